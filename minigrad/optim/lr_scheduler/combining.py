"""Schedules made of others."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    require,
)
from minigrad.optim.lr_scheduler.plateau import ReduceLROnPlateau
from minigrad.optim.optimizer import Optimizer, StateDict


class _Combination(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        name = type(self).__name__
        require(schedulers, f"{name} expects at least one scheduler, but got no scheduler.")
        if not all(hasattr(scheduler, "optimizer") for scheduler in schedulers):
            raise TypeError(f"{name} takes schedulers, which have an `optimizer` attribute")
        self.optimizer, self._schedulers = optimizer or schedulers[0].optimizer, schedulers
        for scheduler in schedulers:
            require(not isinstance(scheduler, ReduceLROnPlateau), f"{name} does not support `ReduceLROnPlateau`")
            require(
                scheduler.optimizer is self.optimizer, f"{name} expects all schedulers to belong to the same optimizer"
            )

    def state_dict(self) -> StateDict:
        state = super().state_dict()
        state["_schedulers"] = [scheduler.state_dict() for scheduler in state.pop("_schedulers")]
        return state

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"]):
            scheduler.load_state_dict(state)


class ChainedScheduler(_Combination):
    """Several schedules at once: each step applies all of them in turn."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(optimizer, schedulers)
        self._last_lr = self._of_groups("lr")

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._of_groups("lr")


class SequentialLR(_Combination):
    """Several schedules one after another, changing at the `milestones`: a warm-up and then a decay, say."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, schedulers)
        require(len(milestones) == len(schedulers) - 1, "SequentialLR expects one more scheduler than milestones")
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler took its first step when it was made, but only the first of them should have.
        self._set_rates(self._of_groups("initial_lr"))
        _rewind(self)
        schedulers[0]._initial_step()
        self._last_lr = schedulers[0].get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._update_lr(0)
        else:
            scheduler.step()
        self._last_lr = scheduler.get_last_lr()


def _rewind(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combination):
        for part in scheduler._schedulers:
            _rewind(part)
    else:
        scheduler.last_epoch -= 1
