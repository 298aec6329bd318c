"""RMSprop (Tieleman and Hinton, 2012), and its centered variant (Graves, 2013)."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.core.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule, average, average_square, descend, over_root
from minigrad.optim.optimizer import Group, ParamsT


class RMSprop(ElementwiseOptimizer):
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
            spare = average_square(square, grad, alpha)
            if centered:
                mean = optional[-1]
                average(mean, grad, alpha)
                square = square - mean * mean  # the variance
            direction = over_root(grad, square, eps, spare)
            if momentum > 0:
                velocity = optional[0]
                velocity *= momentum
                velocity += direction
                direction[...] = velocity
            descend(param, direction, lr)

        return ["square_avg"] + ["momentum_buffer"] * (momentum > 0) + ["grad_avg"] * centered, update
