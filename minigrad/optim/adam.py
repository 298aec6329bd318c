"""Adam (Kingma and Ba, 2015), and its AMSGrad variant (Reddi et al., 2018)."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class Adam(ElementwiseOptimizer):
    """p -= lr · m / (√v + eps), with m and v running means of g and g², corrected for having started at zero."""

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

        def update(t: float, param: Array, grad: Array, m: Array, v: Array, v_max: Array = None) -> None:
            m += (1 - beta1) * (grad - m)  # running means of the gradient and of its square
            v *= beta2
            v += (1 - beta2) * grad * grad
            if v_max is not None:
                v = np.maximum(v_max, v, out=v_max)
            # Both start at zero, which makes them too small: m̂ = m / (1 - β₁ᵗ) and v̂ = v / (1 - β₂ᵗ). As at the end
            # of the paper's section 2, the step lr · m̂ / (√v̂ + eps) moves these factors onto the plain numbers.
            correction = (1 - beta2**t) ** 0.5
            param -= lr * correction / (1 - beta1**t) * m / (np.sqrt(v) + eps * correction)

        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if group["amsgrad"] else 2], update
