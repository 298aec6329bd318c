"""Adagrad (Duchi et al., 2011)."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.base import wrap
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule, scalar
from minigrad.optim.optimizer import Group, ParamsT


class Adagrad(ElementwiseOptimizer):
    """p -= lr · g / (√(Σ g²) + eps), summed over all steps so far: what has had large gradients moves less."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        names = "lr lr_decay eps weight_decay initial_accumulator_value foreach maximize differentiable fused"
        super().__init__(params, names, locals())
        for group in self.param_groups:  # unlike the others, it has a state before its first step
            for param in group["params"]:
                self.state[param].update(step=scalar(0), sum=self._new_buffer(param, group))

    def _update_rule(self, group: Group) -> Rule:
        lr, lr_decay, eps = float(group["lr"]), float(group["lr_decay"]), float(group["eps"])

        def update(step: float, param: Array, grad: Array, total: Array) -> None:
            total += grad * grad
            param -= lr / (1 + (step - 1) * lr_decay) * grad / (np.sqrt(total) + eps)

        return ("sum",), update

    def _new_buffer(self, param: Tensor, group: Group) -> Tensor:
        return wrap(np.full_like(param._data, self.defaults["initial_accumulator_value"]))
