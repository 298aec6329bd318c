"""A schedule that watches a metric, and lowers the rate when it stops improving."""

from __future__ import annotations

import math
from typing import Any

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    checked_optimizer,
    per_group,
    require,
)
from minigrad.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """lr *= factor whenever a metric has gone more than `patience` epochs without improving."""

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
        require(factor < 1, "Factor should be < 1.0.")
        require(mode in ("min", "max"), f"mode {mode} is unknown!")
        require(threshold_mode in ("rel", "abs"), f"threshold mode {threshold_mode} is unknown!")
        self.optimizer, self.factor = checked_optimizer(optimizer), factor
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs = per_group(optimizer, "min_lr", min_lr)
        self.patience, self.cooldown, self.eps, self.last_epoch = patience, cooldown, eps, 0
        self._last_lr, self.mode_worse = self._of_groups("lr"), math.inf if mode == "min" else -math.inf
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self._reset()

    def _reset(self) -> None:
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether the rate was lowered so lately that bad epochs are not being counted."""
        return self.cooldown_counter > 0

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Note this epoch's metric, such as the validation loss, and lower the rates if it has stalled."""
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
