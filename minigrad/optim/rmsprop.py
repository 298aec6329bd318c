"""RMSprop (Tieleman and Hinton, 2012), and its centered variant (Graves, 2013)."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class RMSprop(ElementwiseOptimizer):
    """p -= lr · g / (√v + eps), where v = alpha · v + (1 - alpha) · g²."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        names = "lr momentum alpha eps centered weight_decay capturable foreach maximize differentiable"
        super().__init__(params, names, locals())

    def _update_rule(self, group: Group) -> Rule:
        lr, alpha, eps, momentum = (float(group[name]) for name in ("lr", "alpha", "eps", "momentum"))
        centered = bool(group["centered"])

        def update(step: float, param: Array, grad: Array, square: Array, *optional: Array) -> None:
            square[...] = alpha * square + (1 - alpha) * grad * grad
            if centered:
                mean = optional[-1]
                mean += (1 - alpha) * (grad - mean)
                square = square - mean * mean  # the variance
            direction = grad / (np.sqrt(square) + eps)
            if momentum > 0:
                velocity = optional[0]
                velocity *= momentum
                velocity += direction
                direction = velocity
            param -= lr * direction

        return ["square_avg"] + ["momentum_buffer"] * (momentum > 0) + ["grad_avg"] * centered, update
