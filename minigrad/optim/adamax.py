"""Adamax (Kingma and Ba, 2015): Adam with a fading maximum in place of the root mean square."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class Adamax(ElementwiseOptimizer):
    """p -= lr · m / u, with m as in `Adam` and u = max(beta2 · u, |g| + eps)."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, "lr betas eps weight_decay foreach maximize differentiable capturable", locals())

    def _update_rule(self, group: Group) -> Rule:
        lr, eps = float(group["lr"]), float(group["eps"])
        beta1, beta2 = map(float, group["betas"])

        def update(step: float, param: Array, grad: Array, mean: Array, peak: Array) -> None:
            mean += (1 - beta1) * (grad - mean)
            np.maximum(beta2 * peak, abs(grad) + eps, out=peak)
            param -= lr / (1 - beta1**step) * mean / peak

        return ("exp_avg", "exp_inf"), update
