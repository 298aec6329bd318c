"""Schedules for the learning rate.

Most give the next rate from the present one, so that several can act on one optimizer. Attributes have PyTorch's
names, since they are what `state_dict` saves.
"""

from __future__ import annotations

import bisect
import itertools
import math
import types
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigrad._tensor import Tensor
from minigrad.optim.optimizer import Group, Optimizer, StateDict


class LRScheduler:
    _get_lr_called_within_step = _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = _checked(optimizer)
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", _copy(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(f"param 'initial_lr' is not specified in param_groups[{index}] when resuming")
        self.base_lrs = self._of_groups("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def get_last_lr(self) -> list[Any]:
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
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
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: StateDict) -> None:
        vars(self).update(state_dict)


class _LRScheduler(LRScheduler):
    """The older name, which many scripts subclass."""


def _checked(optimizer: Any) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
    return optimizer


def _copy(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    count = len(_checked(optimizer).param_groups)
    values = list(value) if isinstance(value, list | tuple) else [value] * count
    _require(len(values) == count, f"Expected {count} values for {name}, one for each group, but got {len(values)}")
    return values


# Schedules that scale every group's rate by one factor.


class _Scaling(LRScheduler):
    def _change(self, epoch: int) -> float:
        """The factor from the epoch before to this one."""
        raise NotImplementedError

    def _total(self, epoch: int) -> float:
        """The factor from the start to this epoch."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        factor = self._change(self.last_epoch)
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._total(self.last_epoch) for rate in self.base_lrs]


class ExponentialLR(_Scaling):
    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma

    def _total(self, epoch: int) -> float:
        return self.gamma**epoch


class StepLR(_Scaling):
    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1

    def _total(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_Scaling):
    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma ** self.milestones[epoch] if epoch in self.milestones else 1

    def _total(self, epoch: int) -> float:
        return self.gamma ** sum(milestone <= epoch for milestone in self.milestones.elements())


class ConstantLR(_Scaling):
    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        _require(0 <= factor <= 1, "Constant multiplicative factor expected to be between 0 and 1.")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: int) -> float:
        return self.factor if epoch == 0 else 1 / self.factor if epoch == self.total_iters else 1

    def _total(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_Scaling):
    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        _require(0 < start_factor <= 1, "Starting multiplicative factor expected to be greater than 0 and at most 1.")
        _require(0 <= end_factor <= 1, "Ending multiplicative factor expected to be between 0 and 1.")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        rise = self.end_factor - self.start_factor
        return 1 + rise / (self.total_iters * self.start_factor + (epoch - 1) * rise)

    def _total(self, epoch: int) -> float:
        rise = self.end_factor - self.start_factor
        return self.start_factor + rise * min(epoch, self.total_iters) / self.total_iters


class PolynomialLR(_Scaling):
    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _change(self, epoch: int) -> float:
        if self._is_initial or epoch > self.total_iters:
            return 1
        return ((1 - epoch / self.total_iters) / (1 - (epoch - 1) / self.total_iters)) ** self.power

    def _total(self, epoch: int) -> float:
        return (1 - min(epoch, self.total_iters) / self.total_iters) ** self.power


# Schedules given as a function of the epoch.


class _FromFunction(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = _per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> StateDict:
        state = super().state_dict()
        state["lr_lambdas"] = [_attributes(function) for function in state.pop("lr_lambdas")]
        return state

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for function, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            _restore(function, attributes)


def _attributes(function: Any) -> dict[str, Any] | None:
    """A function is not saved, but the attributes of a callable object are."""
    return None if function is None or isinstance(function, types.FunctionType) else vars(function).copy()


def _restore(function: Any, attributes: dict[str, Any] | None) -> None:
    if attributes:
        vars(function).update(attributes)


class LambdaLR(_FromFunction):
    def get_lr(self) -> list[Any]:
        return [rate * factor(self.last_epoch) for rate, factor in zip(self.base_lrs, self.lr_lambdas)]


class MultiplicativeLR(_FromFunction):
    def get_lr(self) -> list[Any]:
        rates = self._of_groups("lr")
        return (
            rates
            if self._is_initial
            else [rate * factor(self.last_epoch) for rate, factor in zip(rates, self.lr_lambdas)]
        )


# Cosines (Loshchilov and Hutter, 2017).


def _annealed(start: float, end: float, angle: float) -> float:
    return end + (start - end) * (1 + math.cos(angle)) / 2


class CosineAnnealingLR(LRScheduler):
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
    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        _require(isinstance(T_0, int) and T_0 > 0, f"Expected positive integer T_0, but got {T_0}")
        _require(isinstance(T_mult, int) and T_mult >= 1, f"Expected integer T_mult >= 1, but got {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min, self.T_cur = T_0, T_0, T_mult, eta_min, last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [_annealed(rate, self.eta_min, math.pi * self.T_cur / self.T_i) for rate in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """`epoch` may be fractional, to move the rate after every batch."""
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            epoch = epoch or 0
            _require(epoch >= 0, f"Expected non-negative epoch, but got {epoch}")
            start, self.T_i = epoch // self.T_0 * self.T_0 if self.T_mult == 1 else 0, self.T_0
            while epoch >= start + self.T_i:
                start, self.T_i = start + self.T_i, self.T_i * self.T_mult
            self.T_cur = epoch - start
        self._update_lr(math.floor(epoch))


# Cycles, in which momentum falls as the rate rises (Smith, 2017 and 2018).


def _keeps_momentum_in_betas(optimizer: Optimizer) -> bool:
    _require(
        optimizer.defaults.keys() & {"momentum", "betas"},
        "optimizer must support momentum or beta1 with `cycle_momentum` option enabled",
    )
    return "betas" in optimizer.defaults


def _set_momentum(group: Group, momentum: float) -> None:
    group.update({"betas": (momentum, *group["betas"][1:])} if "betas" in group else {"momentum": momentum})


def _add_to_groups(optimizer: Optimizer, **settings: Any) -> None:
    for name, value in settings.items():
        for group, each in zip(optimizer.param_groups, _per_group(optimizer, name, value)):
            group[name] = each


class CyclicLR(LRScheduler):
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
        _require(scale_fn or mode in ("triangular", "triangular2", "exp_range"), "mode is invalid and scale_fn is None")
        lowest, self.max_lrs = _per_group(optimizer, "base_lr", base_lr), _per_group(optimizer, "max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio, self.mode, self.gamma = step_size_up / self.total_size, mode, gamma
        self.scale_mode = scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        self._scale_fn_custom, self.cycle_momentum = scale_fn, cycle_momentum
        if cycle_momentum:
            self.use_beta1 = _keeps_momentum_in_betas(optimizer)
            self.base_momentums = _per_group(optimizer, "base_momentum", base_momentum)
            self.max_momentums = _per_group(optimizer, "max_momentum", max_momentum)
        if last_epoch == -1:
            _add_to_groups(optimizer, lr=lowest)
            if cycle_momentum:
                _add_to_groups(optimizer, max_momentum=max_momentum, base_momentum=base_momentum)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = lowest

    def scale_fn(self, x: float) -> float:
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
        state["_scale_fn_custom"] = _attributes(state.pop("_scale_fn_custom"))
        return state

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})
        _restore(self._scale_fn_custom, state_dict["_scale_fn_custom"])


class OneCycleLR(LRScheduler):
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
        _require(
            all(isinstance(count, int) and count > 0 for count in counts),
            f"You must define either total_steps OR (epochs AND steps_per_epoch) as positive integers, but got {counts}",
        )
        _require(
            isinstance(pct_start, float) and 0 <= pct_start <= 1,
            f"Expected float between 0 and 1 pct_start, but got {pct_start}",
        )
        _require(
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
        first = [rate / div_factor for rate in _per_group(optimizer, "max_lr", max_lr)]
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
        _require(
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


# A schedule that watches a metric.


class ReduceLROnPlateau(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: Any = 0,
        eps: float = 1e-8,
    ) -> None:
        _require(factor < 1, "Factor should be < 1.0.")
        _require(mode in ("min", "max"), f"mode {mode} is unknown!")
        _require(threshold_mode in ("rel", "abs"), f"threshold mode {threshold_mode} is unknown!")
        self.optimizer, self.factor = _checked(optimizer), factor
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs = _per_group(optimizer, "min_lr", min_lr)
        self.patience, self.cooldown, self.eps, self.last_epoch = patience, cooldown, eps, 0
        self._last_lr, self.mode_worse = self._of_groups("lr"), math.inf if mode == "min" else -math.inf
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self._reset()

    def _reset(self) -> None:
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        value, rates = float(metrics), self._of_groups("lr")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.best, self.num_bad_epochs = (
            (value, 0) if self._is_better(value, self.best) else (self.best, self.num_bad_epochs + 1)
        )
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            if len(self.min_lrs) != len(rates):
                if self.default_min_lr is None:
                    raise RuntimeError("The optimizer has gained a param group: add its floor to `min_lrs`.")
                self.min_lrs = [self.default_min_lr] * len(rates)
            lowered = [max(float(rate) * self.factor, floor) for rate, floor in zip(rates, self.min_lrs)]
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lowered)]
        self._set_rates(rates)

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return value < bar if self.mode == "min" else value > bar


# Schedules made of others.


class _Combination(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        name = type(self).__name__
        _require(schedulers, f"{name} expects at least one scheduler, but got no scheduler.")
        if not all(hasattr(scheduler, "optimizer") for scheduler in schedulers):
            raise TypeError(f"{name} takes schedulers, which have an `optimizer` attribute")
        self.optimizer, self._schedulers = optimizer or schedulers[0].optimizer, schedulers
        for scheduler in schedulers:
            _require(not isinstance(scheduler, ReduceLROnPlateau), f"{name} does not support `ReduceLROnPlateau`")
            _require(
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
    """All of them at every step."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(optimizer, schedulers)
        self._last_lr = self._of_groups("lr")

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._of_groups("lr")


class SequentialLR(_Combination):
    """One after another, changing at the milestones."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, schedulers)
        _require(len(milestones) == len(schedulers) - 1, "SequentialLR expects one more scheduler than milestones")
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
