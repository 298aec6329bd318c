"""Adafactor (Shazeer and Stern, 2018): Adam's mean square from the means of rows and columns, which saves memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.base import count_write, wrap
from minigrad.kernels import Array, mean, wide
from minigrad.ops import finfo
from minigrad.optim.elementwise import ElementwiseOptimizer
from minigrad.optim.optimizer import Group, ParamsT


class Adafactor(ElementwiseOptimizer):
    """p -= lr · rms(p) · u / max(1, rms(u) / d), where u = g / √v and a matrix's v is (row means) ⊗ (column means)."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not beta2_decay <= 0:
            raise ValueError(f"beta2_decay should be <= 0 but is: {beta2_decay}")
        for number, each in enumerate(eps, 1):
            if each is not None and not each >= 0:
                raise ValueError(f"epsilon{number} should be >= 0 but is: {each}")
        if not d >= 1:
            raise ValueError(f"Clipping threshold d should be >= 1 but is: {d}")
        super().__init__(params, "lr beta2_decay eps d weight_decay foreach maximize", locals())

    def _step_group(self, group: Group) -> None:
        lr, (eps1, eps2) = float(group["lr"]), group["eps"]
        for param in group["params"]:
            if param._grad is None:
                continue
            state, value, grad = self.state[param], wide(param._data), wide(param._grad._data)
            t, eps = self._advance_clock(state, group), finfo(param.dtype).eps if eps1 is None else eps1
            square, share = grad * grad, t ** group["beta2_decay"]
            if grad.ndim > 1:
                rows = _running(state, "row_var", mean(square, (grad.ndim - 1,), True), share, param)
                columns = _running(state, "col_var", mean(square, (grad.ndim - 2,), True), share, param)
                v = rows * columns / np.maximum(mean(rows, (grad.ndim - 2,), True), eps)
            else:
                v = _running(state, "variance", square, share, param)
            u = grad / np.sqrt(np.maximum(v, eps * eps))
            size = min(lr, t**-0.5) * max(eps2, _rms(value)) / max(1, _rms(u) / group["d"])
            param._data[...] = value * (1 - lr * group["weight_decay"]) - (-size if group["maximize"] else size) * u
            count_write(param)


def _running(state: dict[str, Any], name: str, new: Array, share: float, param: Tensor) -> Array:
    """Move a mean in the state towards `new`."""
    if name not in state:
        state[name] = wrap(np.zeros(new.shape, param._data.dtype))
    old = wide(state[name]._data)
    state[name]._data[...] = moved = (1 - share) * old + share * new
    return moved


def _rms(values: Array) -> float:
    return math.sqrt(mean(values * values))
