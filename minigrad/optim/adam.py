"""Adam (Kingma and Ba, 2015), and its AMSGrad variant (Reddi et al., 2018)."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule, average, average_square, descend, over_root
from minigrad.optim.optimizer import Group, ParamsT


class Adam(ElementwiseOptimizer):
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[Any, ...] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        if not any(all(isinstance(beta, kind) for beta in betas) for kind in (float, Tensor)):
            raise ValueError("betas must be either both floats or both Tensors")
        if foreach and not capturable and (isinstance(lr, Tensor) or isinstance(betas[0], Tensor)):
            raise ValueError("lr or betas as a Tensor is not supported for capturable=False and foreach=True")
        betas = tuple(beta.squeeze() if isinstance(beta, Tensor) and beta.ndim else beta for beta in betas)
        names = "lr betas eps weight_decay amsgrad maximize foreach capturable differentiable fused"
        super().__init__(params, names + " decoupled_weight_decay", locals())

    def _update_rule(self, group: Group) -> Rule:
        lr, eps = float(group["lr"]), float(group["eps"])
        beta1, beta2 = map(float, group["betas"])

        def update(step: float, param: Array, grad: Array, mean: Array, square: Array, peak: Array = None) -> None:
            spare = average(mean, grad, beta1)
            average_square(square, grad, beta2, spare)
            if peak is not None:
                square = np.maximum(peak, square, out=peak)
            # Both averages start at zero, so each is too small by a factor 1 - beta**step. As in the paper's
            # section 2, the corrections are applied to the scalars and not to the arrays.
            bias1, root_bias2 = 1 - beta1**step, (1 - beta2**step) ** 0.5
            descend(param, over_root(mean, square, eps * root_bias2, spare), lr * root_bias2 / bias1)

        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if group["amsgrad"] else 2], update
