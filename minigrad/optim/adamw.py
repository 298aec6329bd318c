"""AdamW (Loshchilov and Hutter, 2019): Adam that shrinks the weights directly, not through the gradient."""

from __future__ import annotations

from typing import Any

from minigrad._tensor import Tensor
from minigrad.optim.adam import Adam
from minigrad.optim.optimizer import ParamsT


class AdamW(Adam):
    """`Adam` after p *= 1 - lr · weight_decay, so that the decay is not rescaled along with the gradient."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[Any, Any] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # even if the state was saved by an Adam
            group["decoupled_weight_decay"] = True
