"""Adadelta (Zeiler, 2012)."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class Adadelta(ElementwiseOptimizer):
    """p -= lr · g · √((u + eps) / (v + eps)), with u and v running means of the squared steps and gradients."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, "lr rho eps weight_decay maximize capturable foreach differentiable", locals())

    def _update_rule(self, group: Group) -> Rule:
        lr, rho, eps = float(group["lr"]), float(group["rho"]), float(group["eps"])

        def update(step: float, param: Array, grad: Array, grad_square: Array, delta_square: Array) -> None:
            grad_square[...] = rho * grad_square + (1 - rho) * grad * grad
            delta = np.sqrt((delta_square + eps) / (grad_square + eps)) * grad
            delta_square[...] = rho * delta_square + (1 - rho) * delta * delta
            param -= lr * delta

        return ("square_avg", "acc_delta"), update
