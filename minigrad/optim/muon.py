"""Muon (Jordan et al., 2024): momentum for weight matrices, with all the singular values of each step made about 1."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.base import count_write
from minigrad.kernels import Array, sum, wide
from minigrad.optim.elementwise import ElementwiseOptimizer
from minigrad.optim.optimizer import Group, ParamsT


class Muon(ElementwiseOptimizer):
    """p -= lr · U Vᵀ, roughly, where U S Vᵀ is the momentum. It takes only matrices: give the rest to `AdamW`."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        if adjust_lr_fn not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"Adjust learning rate function {adjust_lr_fn} is not supported")
        super().__init__(
            params, "lr weight_decay momentum nesterov ns_coefficients eps ns_steps adjust_lr_fn", locals()
        )
        for group in self.param_groups:
            _require_matrices(group["params"])

    def _step_group(self, group: Group) -> None:
        lr, momentum = group["lr"], float(group["momentum"])
        lr = lr._data.flat[0] if isinstance(lr, Tensor) else lr  # which rounds its products as the tensor would
        params = [param for param in group["params"] if param._grad is not None]
        _require_matrices(params)
        if group["ns_steps"] >= 100 or len(group["ns_coefficients"]) != 3:
            raise ValueError("Muon needs ns_steps below 100, and exactly 3 ns_coefficients")
        for param in params:
            state, grad, (rows, columns) = self.state[param], wide(param._grad._data), param.shape
            if "momentum_buffer" not in state:
                state["momentum_buffer"] = self._new_buffer(param, group)
            mean = state["momentum_buffer"]._data
            mean += (1 - momentum) * (grad - mean)
            direction = mean + (1 - momentum) * (grad - mean) if group["nesterov"] else mean
            step = _orthogonalized(direction, group["ns_coefficients"], group["ns_steps"], group["eps"])
            like_adamw = group["adjust_lr_fn"] == "match_rms_adamw"
            size = lr * (0.2 * math.sqrt(max(rows, columns)) if like_adamw else math.sqrt(max(1, rows / columns)))
            value = wide(param._data)
            param._data[...] = value * (1 - lr * group["weight_decay"]) - size * step.astype(value.dtype)
            count_write(param)


def _require_matrices(params: Sequence[Tensor]) -> None:
    for param in params:
        if param.ndim != 2:
            raise ValueError(f"Muon only supports 2D parameters, but one has the size {param.shape}")


def _orthogonalized(matrix: Array, coefficients: Sequence[float], steps: int, eps: float) -> Array:
    """Newton-Schulz: each step takes every singular value s to a s + b s³ + c s⁵, which draws it towards 1."""
    if matrix.shape[0] > matrix.shape[1]:  # so that the square matrix below is the smaller one
        return _orthogonalized(matrix.T, coefficients, steps, eps).T
    (a, b, c), x = coefficients, _rounded(matrix)
    x = _rounded(x / _rounded(np.maximum(np.sqrt(sum(x * x)), eps)))
    for _ in range(steps):
        gram = _rounded(x @ x.T)
        x = _rounded(a * x + _rounded(b * gram + c * (gram @ gram)) @ x)
    return x


def _rounded(values: Array) -> Array:
    """As float32, but with the 8 significant bits of bfloat16, in which PyTorch iterates. Ties go to even."""
    fraction, exponent = np.frexp(values.astype(np.float32, copy=False))
    return np.ldexp(np.rint(fraction * 256), exponent - 8)
