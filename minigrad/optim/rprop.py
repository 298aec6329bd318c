"""Rprop (Riedmiller and Braun, 1993): each number has a step size, which grows while its gradient keeps its sign."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array, sign
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class Rprop(ElementwiseOptimizer):
    """p -= sign(g) · size. A size grows by etas[1] while g keeps its sign, and shrinks by etas[0] when it flips."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas[0]}, {etas[1]}")
        super().__init__(params, "lr etas step_sizes foreach maximize differentiable capturable", locals())

    def _update_rule(self, group: Group) -> Rule:
        shrink, grow = group["etas"]

        def update(step: float, param: Array, grad: Array, previous: Array, size: Array) -> None:
            if step == 1:
                size[...] = float(group["lr"])
            agreement = grad * previous
            size[...] = np.where(agreement > 0, size * grow, np.where(agreement < 0, size * shrink, size))
            size.clip(*group["step_sizes"], out=size)
            previous[...] = np.where(agreement < 0, 0, grad)  # after overshooting, wait for one step
            param -= sign(previous) * size

        return ("prev", "step_size"), update
