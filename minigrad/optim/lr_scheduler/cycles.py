"""Rates that fall and rise again: cosines (Loshchilov and Hutter, 2017), and cycles."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    per_group,
    require,
    restore_attributes,
    saved_attributes,
)
from minigrad.optim.optimizer import Group, Optimizer, StateDict


def _annealed(start: float, end: float, angle: float) -> float:
    return end + (start - end) * (1 + math.cos(angle)) / 2


class CosineAnnealingLR(LRScheduler):
    """lr = eta_min + (initial_lr - eta_min) · (1 + cos(π · epoch / T_max)) / 2."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        rates, epoch, span, floor = self._of_groups("lr"), self.last_epoch, self.T_max, self.eta_min
        if self._is_initial:
            return rates
        if (epoch - 1) % (2 * span) == span:  # leaving the floor, where no factor could lift the rate
            return [
                rate + (base - floor) * (1 - math.cos(math.pi / span)) / 2 for rate, base in zip(rates, self.base_lrs)
            ]
        factor = (1 + math.cos(math.pi * epoch / span)) / (1 + math.cos(math.pi * (epoch - 1) / span))
        return [floor + factor * (rate - floor) for rate in rates]

    def _get_closed_form_lr(self) -> list[Any]:
        return [_annealed(rate, self.eta_min, math.pi * self.last_epoch / self.T_max) for rate in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """`CosineAnnealingLR` that jumps back to the top after `T_0` epochs, each run `T_mult` times the last."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        require(isinstance(T_0, int) and T_0 > 0, f"Expected positive integer T_0, but got {T_0}")
        require(isinstance(T_mult, int) and T_mult >= 1, f"Expected integer T_mult >= 1, but got {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min, self.T_cur = T_0, T_0, T_mult, eta_min, last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [_annealed(rate, self.eta_min, math.pi * self.T_cur / self.T_i) for rate in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, or to `epoch`, which may be fractional to move the rate after every batch."""
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            epoch = epoch or 0
            require(epoch >= 0, f"Expected non-negative epoch, but got {epoch}")
            start, self.T_i = epoch // self.T_0 * self.T_0 if self.T_mult == 1 else 0, self.T_0
            while epoch >= start + self.T_i:
                start, self.T_i = start + self.T_i, self.T_i * self.T_mult
            self.T_cur = epoch - start
        self._update_lr(math.floor(epoch))


# In these, momentum falls as the rate rises (Smith, 2017 and 2018).


def _keeps_momentum_in_betas(optimizer: Optimizer) -> bool:
    require(
        optimizer.defaults.keys() & {"momentum", "betas"},
        "optimizer must support momentum or beta1 with `cycle_momentum` option enabled",
    )
    return "betas" in optimizer.defaults


def _set_momentum(group: Group, momentum: float) -> None:
    group.update({"betas": (momentum, *group["betas"][1:])} if "betas" in group else {"momentum": momentum})


def _add_to_groups(optimizer: Optimizer, **settings: Any) -> None:
    for name, value in settings.items():
        for group, each in zip(optimizer.param_groups, per_group(optimizer, name, value)):
            group[name] = each


class CyclicLR(LRScheduler):
    """A rate that runs from `base_lr` up to `max_lr` and back in straight lines, over and over. Step it each batch."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Any,
        max_lr: Any,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.8,
        max_momentum: Any = 0.9,
        last_epoch: int = -1,
    ) -> None:
        require(scale_fn or mode in ("triangular", "triangular2", "exp_range"), "mode is invalid and scale_fn is None")
        lowest, self.max_lrs = per_group(optimizer, "base_lr", base_lr), per_group(optimizer, "max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio, self.mode, self.gamma = step_size_up / self.total_size, mode, gamma
        self.scale_mode = scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        self._scale_fn_custom, self.cycle_momentum = scale_fn, cycle_momentum
        if cycle_momentum:
            self.use_beta1 = _keeps_momentum_in_betas(optimizer)
            self.base_momentums = per_group(optimizer, "base_momentum", base_momentum)
            self.max_momentums = per_group(optimizer, "max_momentum", max_momentum)
        if last_epoch == -1:
            _add_to_groups(optimizer, lr=lowest)
            if cycle_momentum:
                _add_to_groups(optimizer, max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = lowest

    def scale_fn(self, x: float) -> float:
        """The share of the full height that is reached in cycle x, or at step x, as `scale_mode` says."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        return self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        cycle, position = divmod(1 + self.last_epoch / self.total_size, 1)
        height = position / self.step_ratio if position <= self.step_ratio else (position - 1) / (self.step_ratio - 1)
        scale = self.scale_fn(int(cycle) if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            for group, low, high in zip(self.optimizer.param_groups, self.base_momentums, self.max_momentums):
                _set_momentum(group, high - (high - low) * height * scale)
        return [low + (high - low) * height * scale for low, high in zip(self.base_lrs, self.max_lrs)]

    def state_dict(self) -> StateDict:
        state = super().state_dict()
        state["_scale_fn_custom"] = saved_attributes(state.pop("_scale_fn_custom"))
        return state

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})
        restore_attributes(self._scale_fn_custom, state_dict["_scale_fn_custom"])


class OneCycleLR(LRScheduler):
    """A rate that rises to `max_lr` over the share `pct_start` of training, and then falls. Step it each batch."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: Any,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: Any = 0.85,
        max_momentum: Any = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        require(
            all(isinstance(count, int) and count > 0 for count in counts),
            f"You must define either total_steps OR (epochs AND steps_per_epoch) as positive integers: {counts}",
        )
        require(
            isinstance(pct_start, float) and 0 <= pct_start <= 1,
            f"Expected float between 0 and 1 pct_start, but got {pct_start}",
        )
        require(
            anneal_strategy in ("cos", "linear"), f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy}"
        )
        self.total_steps = total = math.prod(counts)
        # The corners of the schedule: a step, and the names in each group of the rate and the momentum there.
        corners = [(0.0, "initial_lr", "max_momentum"), (pct_start * total - 1, "max_lr", "base_momentum")]
        corners += [(2 * pct_start * total - 2, "initial_lr", "max_momentum")] * three_phase
        corners += [(total - 1, "min_lr", "max_momentum")]
        self._schedule_phases: list[dict[str, Any]] = [
            {
                "end_step": end[0],
                "start_lr": start[1],
                "end_lr": end[1],
                "start_momentum": start[2],
                "end_momentum": end[2],
            }
            for start, end in itertools.pairwise(corners)
        ]
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        first = [rate / div_factor for rate in per_group(optimizer, "max_lr", max_lr)]
        if cycle_momentum:
            self.use_beta1 = _keeps_momentum_in_betas(optimizer)
        if last_epoch == -1:
            _add_to_groups(
                optimizer, initial_lr=first, max_lr=max_lr, min_lr=[rate / final_div_factor for rate in first]
            )
            if cycle_momentum:
                _add_to_groups(optimizer, max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        step, phases, groups = self.last_epoch, self._schedule_phases, self.optimizer.param_groups
        require(
            step <= self.total_steps,
            f"Tried to step {step} times. The specified number of total steps is {self.total_steps}",
        )
        index = next((index for index, phase in enumerate(phases) if step <= phase["end_step"]), len(phases) - 1)
        phase, began = phases[index], phases[index - 1]["end_step"] if index else 0
        progress = (step - began) / (phase["end_step"] - began)

        def between(group: Group, name: str) -> float:
            start, end = group[phase[f"start_{name}"]], group[phase[f"end_{name}"]]
            return (
                _annealed(start, end, math.pi * progress)
                if self._anneal_func_type == "cos"
                else start + (end - start) * progress
            )

        for group in groups if self.cycle_momentum else ():
            _set_momentum(group, between(group, "momentum"))
        return [between(group, "lr") for group in groups]
