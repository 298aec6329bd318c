"""What every schedule shares.

Most give the next rate from the present one, so that several can act on one optimizer. Attributes have PyTorch's
names, since they are what `state_dict` saves.
"""

from __future__ import annotations

import types
import warnings
from collections.abc import Iterable
from typing import Any

from minigrad._tensor import Tensor
from minigrad.optim.optimizer import Optimizer, StateDict


class LRScheduler:
    """The base of all schedules, which set an optimizer's learning rates. A subclass gives `get_lr`."""

    _get_lr_called_within_step = _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = checked_optimizer(optimizer)
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", _copy(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(f"param 'initial_lr' is not specified in param_groups[{index}] when resuming")
        self.base_lrs = self._of_groups("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[Any]:
        """Compute each group's rate for `last_epoch`. It is for `step` to call: read rates with `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def get_last_lr(self) -> list[Any]:
        """The rate that this schedule last gave each group."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, and set the rates. Call it after the optimizer's `step`."""
        if self._step_count == 1 and not self.optimizer._opt_called:
            warnings.warn(
                "Detected call of `lr_scheduler.step()` before `optimizer.step()`. In this order the first rate of "
                "the schedule is never used.",
                stacklevel=2,
            )
        self._step_count += 1
        self._update_lr(epoch)

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _update_lr(self, epoch: Any = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        rates = self.get_lr() if epoch is None else self._get_closed_form_lr()
        self._get_lr_called_within_step = False
        self._set_rates(rates)

    def _get_closed_form_lr(self) -> list[Any]:
        """The rates after a jump to `last_epoch`, when the present ones say nothing."""
        return self.get_lr()

    def _set_rates(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates):
            group["lr"] = group["lr"].fill_(float(rate)) if isinstance(group["lr"], Tensor) else rate
        self._last_lr = self._of_groups("lr")

    def _of_groups(self, name: str) -> list[Any]:
        return [_copy(group[name]) for group in self.optimizer.param_groups]

    def state_dict(self) -> StateDict:
        """Where the schedule stands, for a checkpoint. The optimizer is saved separately."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Resume from a `state_dict`."""
        vars(self).update(state_dict)


class _LRScheduler(LRScheduler):
    """The older name, which many scripts subclass."""


def checked_optimizer(optimizer: Any) -> Optimizer:
    """The argument, once it is known to be an optimizer."""
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
    return optimizer


def _copy(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def require(condition: Any, message: str) -> None:
    """Raise a ValueError unless the condition holds."""
    if not condition:
        raise ValueError(message)


def per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    """A setting as a list with one value for each parameter group."""
    count = len(checked_optimizer(optimizer).param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    require(len(values) == count, f"Expected {count} values for {name}, one for each group, but got {len(values)}")
    return values


def saved_attributes(function: Any) -> dict[str, Any] | None:
    """A function is not saved, but the attributes of a callable object are."""
    return None if function is None or isinstance(function, types.FunctionType) else vars(function).copy()


def restore_attributes(function: Any, attributes: dict[str, Any] | None) -> None:
    """Give a callable object back what `saved_attributes` took from it."""
    if attributes:
        vars(function).update(attributes)
