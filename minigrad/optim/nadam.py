"""NAdam (Dozat, 2016): Adam with Nesterov's look ahead, and a momentum that warms up."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule, scalar
from minigrad.optim.optimizer import Group, ParamsT


class NAdam(ElementwiseOptimizer):
    """`Adam` that steps along a blend of the gradient and of the next step's momentum, as Nesterov's method does."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        names = "lr betas eps weight_decay momentum_decay decoupled_weight_decay"
        super().__init__(params, names + " maximize foreach capturable differentiable", locals())

    def _advance_clock(self, state: dict[str, Any], group: Group) -> tuple[float, float, float]:
        """The step, and the weights of the gradient and of its mean in the direction."""
        step = super()._advance_clock(state, group)
        beta1, decay = float(group["betas"][0]), group["momentum_decay"]
        mu, next_mu = (beta1 * (1 - 0.5 * 0.96 ** (t * decay)) for t in (step, step + 1))
        if not isinstance(state.get("mu_product"), Tensor):
            state["mu_product"] = scalar(state.get("mu_product", 1))
        state["mu_product"]._data *= mu
        product = state["mu_product"].item()
        return step, (1 - mu) / (1 - product), next_mu / (1 - product * next_mu)

    def _update_rule(self, group: Group) -> Rule:
        lr, eps = float(group["lr"]), float(group["eps"])
        beta1, beta2 = map(float, group["betas"])

        def update(clock: tuple[float, float, float], param: Array, grad: Array, mean: Array, square: Array) -> None:
            step, of_grad, of_mean = clock
            mean += (1 - beta1) * (grad - mean)
            square[...] = beta2 * square + (1 - beta2) * grad * grad
            param -= lr * (of_grad * grad + of_mean * mean) / (np.sqrt(square / (1 - beta2**step)) + eps)

        return ("exp_avg", "exp_avg_sq"), update
