"""GELU: x Φ(x), where Φ is the normal distribution function.

In float32, Φ(x) is sigmoid(x P(x²)) for a polynomial P. The "tanh" form is the same with a shorter one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from minigrad import ops
from minigrad.core.blocks import in_blocks, widened
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Ops,
    Value,
    method,
    record,
    require_float,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

# Coefficients of P, lowest first. The first row is a minimax fit whose error in Φ, 3e-8, is below float32's rounding.
_POLYNOMIALS = {
    "none": (
        1.595769883,
        7.266616915e-2,
        -6.518995175e-5,
        -1.106123871e-4,
        7.929488754e-6,
        -2.645266713e-7,
        3.512341226e-9,
    ),
    "tanh": (math.sqrt(8 / math.pi), math.sqrt(8 / math.pi) * 0.044715),
}


@method
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    if approximate not in _POLYNOMIALS:
        raise RuntimeError("approximate argument must be either none or tanh.")
    data = input._data
    require_float(data, "GeluKernelImpl")
    flat = widened(data).ravel()
    result, cdf = np.empty_like(flat), np.empty_like(flat)
    for x, out, probability in in_blocks(flat, result, cdf):
        if approximate == "none" and x.itemsize == 8:
            probability[:] = (1 + ops.erf(wrap(x * math.sqrt(0.5)))._data) / 2
        else:
            _sigmoid_of_polynomial(x, _POLYNOMIALS[approximate], probability, scratch=out)
        np.multiply(x, probability, out)
    result = result.astype(data.dtype, copy=False).reshape(data.shape)
    return record(GeluBackward0, result, (input,), input, cdf, approximate)


def _sigmoid_of_polynomial(x: Array, coefficients: Sequence[float], out: Array, scratch: Array) -> None:
    square = np.multiply(x, x, scratch)
    np.multiply(square, -coefficients[-1], out)
    for coefficient in coefficients[-2:0:-1]:
        out -= coefficient
        out *= square
    out -= coefficients[0]
    out *= x
    np.exp(out, out)
    out += 1
    np.divide(1, out, out)


class GeluBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, cdf: Array, approximate: str) -> Grads:
        if xp.records:
            values = cdf.reshape(input.shape)
            probability = record(NormalCdfBackward0, values, (input,), input, values, approximate)
            return (grad * _slope(xp, input, probability, approximate),)
        result = np.empty_like(cdf)
        for x, probability, incoming, out in in_blocks(widened(input).ravel(), cdf, grad.ravel(), result):
            np.multiply(_slope(xp, x, probability, approximate), incoming, out)
        return (result.reshape(input.shape),)


class NormalCdfBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value, approximate: str) -> Grads:
        return (grad * _density(xp, input, result, approximate),)


def _slope(xp: Ops, x: Value, cdf: Value, approximate: str) -> Value:
    slope = _density(xp, x, cdf, approximate)
    slope *= x
    slope += cdf
    return slope


def _density(xp: Ops, x: Value, cdf: Value, approximate: str) -> Value:
    """The derivative of Φ."""
    term = x * x
    if approximate == "none":
        term *= -0.5
        return xp.exp(term) * (1 / math.sqrt(2 * math.pi))
    linear, cubic = _POLYNOMIALS["tanh"]
    term *= 3 * cubic
    term += linear
    term *= cdf * (1 - cdf)
    return term
