"""RAdam (Liu et al., 2020): Adam that trusts its mean square only as far as enough gradients went into it."""

from __future__ import annotations

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class RAdam(ElementwiseOptimizer):
    """`Adam` with a warm-up built in: momentum alone at first, and then a growing share of the adaptive step."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        names = "lr betas eps weight_decay maximize foreach capturable decoupled_weight_decay differentiable"
        super().__init__(params, names, locals())

    def _update_rule(self, group: Group) -> Rule:
        lr, eps = float(group["lr"]), float(group["eps"])
        beta1, beta2 = map(float, group["betas"])
        longest = 2 / (1 - beta2) - 1

        def update(step: float, param: Array, grad: Array, mean: Array, square: Array) -> None:
            mean += (1 - beta1) * (grad - mean)
            square[...] = beta2 * square + (1 - beta2) * grad * grad
            size, bias2 = lr / (1 - beta1**step), 1 - beta2**step
            length = longest - 2 * step * beta2**step / bias2  # of the plain average that is as noisy
            if length <= 5:
                param -= size * mean
                return
            trust = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
            param -= size * (trust * bias2) ** 0.5 * mean / (np.sqrt(square) + eps)

        return ("exp_avg", "exp_avg_sq"), update
