"""Schedules that multiply the rate by a factor which depends on the epoch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    per_group,
    require,
    restore_attributes,
    saved_attributes,
)
from minigrad.optim.optimizer import Optimizer, StateDict


class _Scaling(LRScheduler):
    def _factor_this_epoch(self, epoch: int) -> float:
        raise NotImplementedError

    def _factor_since_start(self, epoch: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        factor = self._factor_this_epoch(self.last_epoch)
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._factor_since_start(self.last_epoch) for rate in self.base_lrs]


class ExponentialLR(_Scaling):
    """lr = initial_lr · gamma ** epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor_this_epoch(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma

    def _factor_since_start(self, epoch: int) -> float:
        return self.gamma**epoch


class StepLR(_Scaling):
    """lr = initial_lr · gamma ** (epoch // step_size)."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor_this_epoch(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1

    def _factor_since_start(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_Scaling):
    """lr *= gamma at each epoch in `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor_this_epoch(self, epoch: int) -> float:
        return self.gamma ** self.milestones[epoch] if epoch in self.milestones else 1

    def _factor_since_start(self, epoch: int) -> float:
        return self.gamma ** sum(milestone <= epoch for milestone in self.milestones.elements())


class ConstantLR(_Scaling):
    """lr = initial_lr · factor for the first `total_iters` epochs, and initial_lr after them."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        require(0 <= factor <= 1, "Constant multiplicative factor expected to be between 0 and 1.")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor_this_epoch(self, epoch: int) -> float:
        return self.factor if epoch == 0 else 1 / self.factor if epoch == self.total_iters else 1

    def _factor_since_start(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_Scaling):
    """lr = initial_lr · a factor that runs straight from `start_factor` to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require(0 < start_factor <= 1, "Starting multiplicative factor expected to be greater than 0 and at most 1.")
        require(0 <= end_factor <= 1, "Ending multiplicative factor expected to be between 0 and 1.")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor_this_epoch(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        rise = self.end_factor - self.start_factor
        return 1 + rise / (self.total_iters * self.start_factor + (epoch - 1) * rise)

    def _factor_since_start(self, epoch: int) -> float:
        rise = self.end_factor - self.start_factor
        return self.start_factor + rise * min(epoch, self.total_iters) / self.total_iters


class PolynomialLR(_Scaling):
    """lr = initial_lr · (1 - epoch / total_iters) ** power, and 0 after `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor_this_epoch(self, epoch: int) -> float:
        if self._is_initial or epoch > self.total_iters:
            return 1
        return ((1 - epoch / self.total_iters) / (1 - (epoch - 1) / self.total_iters)) ** self.power

    def _factor_since_start(self, epoch: int) -> float:
        return (1 - min(epoch, self.total_iters) / self.total_iters) ** self.power


# The user's own factors.


class _FromFunction(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> StateDict:
        state = super().state_dict()
        state["lr_lambdas"] = [saved_attributes(function) for function in state.pop("lr_lambdas")]
        return state

    def load_state_dict(self, state_dict: StateDict) -> None:
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for function, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            restore_attributes(function, attributes)


class LambdaLR(_FromFunction):
    """lr = initial_lr · lr_lambda(epoch)."""

    def get_lr(self) -> list[Any]:
        return [rate * factor(self.last_epoch) for rate, factor in zip(self.base_lrs, self.lr_lambdas)]


class MultiplicativeLR(_FromFunction):
    """lr *= lr_lambda(epoch) at each epoch."""

    def get_lr(self) -> list[Any]:
        rates = self._of_groups("lr")
        return (
            rates
            if self._is_initial
            else [rate * factor(self.last_epoch) for rate, factor in zip(rates, self.lr_lambdas)]
        )
