"""Adadelta (Zeiler, 2012)."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule, average_square, descend
from minigrad.optim.optimizer import Group, ParamsT


class Adadelta(ElementwiseOptimizer):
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
            spare = average_square(grad_square, grad, rho)
            delta = np.sqrt((delta_square + eps) / (grad_square + eps)) * grad
            average_square(delta_square, delta, rho, spare)
            descend(param, delta, lr)

        return ("square_avg", "acc_delta"), update
