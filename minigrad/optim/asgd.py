"""Averaged SGD (Polyak and Juditsky, 1992): a shrinking step, and in `ax` the mean of the values since step `t0`."""

from __future__ import annotations

from typing import Any

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.optim.elementwise import ElementwiseOptimizer, Rule, scalar
from minigrad.optim.optimizer import Group, ParamsT


class ASGD(ElementwiseOptimizer):
    """p -= eta · (g + lambd · p) with a shrinking eta. The state's "ax" is the mean of p since step `t0`."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, "lr lambd alpha t0 weight_decay foreach maximize differentiable capturable", locals())

    def _advance_clock(self, state: dict[str, Any], group: Group) -> tuple[float, float]:
        """The step size and the newest value's share of the mean, both as the step before left them."""
        step, lr = super()._advance_clock(state, group), float(group["lr"])
        for name, first in (("eta", lr), ("mu", 1)):
            if not isinstance(state.get(name), Tensor):
                state[name] = scalar(state.get(name, first))
        eta, mu = state["eta"].item(), state["mu"].item()
        state["eta"]._data[()] = lr / (1 + group["lambd"] * lr * step) ** group["alpha"]
        state["mu"]._data[()] = 1 / max(1, step - group["t0"])
        return eta, mu

    def _update_rule(self, group: Group) -> Rule:
        def update(clock: tuple[float, float], param: Array, grad: Array, mean: Array) -> None:
            eta, mu = clock
            param *= 1 - group["lambd"] * eta
            param -= eta * grad
            mean[...] = param if mu == 1 else mean + mu * (param - mean)

        return ("ax",), update
