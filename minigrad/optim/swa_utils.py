"""Averages of a model's weights over training: equal ones (arXiv:1803.05407) and exponential ones."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.nn.modules.batchnorm import _BatchNorm
from minigrad.nn.modules.module import Module
from minigrad.optim.lr_scheduler.base import LRScheduler, per_group, require
from minigrad.optim.optimizer import Optimizer

Rule = Callable[[Any, Any, Any], Any]  # of the average so far, the new value, and how many came before it


def get_swa_avg_fn() -> Rule:
    """The rule for an equal average: average + (new - average) / (count + 1)."""
    return lambda average, new, count: average + (new - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Rule:
    """The rule for an exponential average: decay · average + (1 - decay) · new."""
    require(0 <= decay <= 1, f"Invalid decay value {decay} provided. It must lie in [0, 1].")
    return lambda average, new, count: decay * average + (1 - decay) * new


def get_swa_multi_avg_fn() -> Rule:
    """The rule of `get_swa_avg_fn`, in place on lists of tensors."""
    return _for_lists(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> Rule:
    """The rule of `get_ema_avg_fn`, in place on lists of tensors."""
    return _for_lists(get_ema_avg_fn(decay))


def _for_lists(rule: Rule) -> Rule:
    def update(averages: list[Tensor], values: list[Tensor], count: Tensor) -> None:
        for average, new in zip(averages, values):
            average.copy_(rule(average, new, count))

    return update


class AveragedModel(Module):
    """A copy of a model that holds the average of its weights over training: an equal one, unless given a rule."""

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Rule | None = None,
        multi_avg_fn: Rule | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn and multi_avg_fn:
            raise AssertionError("Only one of avg_fn and multi_avg_fn should be provided")
        self.module = copy.deepcopy(model).to(device or "cpu")
        self.register_buffer("n_averaged", ops.tensor(0))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Take the model's present weights into the average."""
        ours, theirs = ([*each.parameters(), *each.buffers()] for each in (self.module, model))
        # The first values are copied, and so are buffers unless they are to be averaged too.
        averaged = 0 if not self.n_averaged else len(ours) if self.use_buffers else len([*model.parameters()])
        update = self.multi_avg_fn or _for_lists(self.avg_fn or get_swa_avg_fn())
        with no_grad():
            if averaged:
                update(ours[:averaged], theirs[:averaged], self.n_averaged)
            for kept, new in zip(ours[averaged:], theirs[averaged:]):
                kept.copy_(new)
            self.n_averaged.add_(1)


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Measure the batch norms' statistics anew, since those of training do not fit the averaged weights."""
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)}
    if not momenta:
        return
    for layer in momenta:
        layer.reset_running_stats()
        layer.momentum = None
    was_training = model.training
    model.train()
    with no_grad():
        for batch in loader:
            input = batch[0] if isinstance(batch, list | tuple) else batch
            model(input if device is None else input.to(device))
    for layer, momentum in momenta.items():
        layer.momentum = momentum
    model.train(was_training)


class SWALR(LRScheduler):
    """Moves each rate to `swa_lr` over `anneal_epochs`, and keeps it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: Any,
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        require(anneal_strategy in ("cos", "linear"), f"anneal_strategy must be cos or linear, got {anneal_strategy}")
        require(anneal_epochs >= 0, f"anneal_epochs must be equal or greater than 0, got {anneal_epochs}")
        for rate, group in zip(per_group(optimizer, "swa_lr", swa_lr), optimizer.param_groups):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _gap_left(self, step: int) -> float:
        done = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return (1 + math.cos(math.pi * done)) / 2 if self._anneal_strategy == "cos" else 1 - done

    def get_lr(self) -> list[Any]:
        before, now = self._gap_left(self._step_count - 2), self._gap_left(self._step_count - 1)
        share = before and now / before
        return [share * group["lr"] + (1 - share) * group["swa_lr"] for group in self.optimizer.param_groups]
