"""Stochastic gradient descent, with momentum as in Sutskever et al. (2013)."""

from __future__ import annotations

from typing import Any

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule
from minigrad.optim.optimizer import Group, ParamsT


class SGD(ElementwiseOptimizer):
    """p -= lr · g. With momentum, v = momentum · v + g takes the place of g."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params, "lr momentum dampening weight_decay nesterov maximize foreach differentiable fused", locals()
        )
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")

    def _update_rule(self, group: Group) -> Rule:
        lr, momentum = float(group["lr"]), float(group["momentum"])

        def plain(step: None, param: Array, grad: Array) -> None:
            param -= lr * grad

        if not momentum:
            return (), plain
        dampening, nesterov = float(group["dampening"]), group["nesterov"]

        def with_momentum(is_first: bool, param: Array, grad: Array, velocity: Array) -> None:
            velocity *= momentum
            velocity += (1 - dampening) * grad if dampening and not is_first else grad
            param -= lr * (grad + momentum * velocity if nesterov else velocity)

        return ("momentum_buffer",), with_momentum

    def _advance_clock(self, state: dict[str, Any], group: Group) -> bool:
        return state.get("momentum_buffer") is None
