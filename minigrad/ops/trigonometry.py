"""Circular and hyperbolic functions beyond sin, cos and tanh, and their inverses."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from minigrad.ops.flat import only_where
from minigrad.ops.toolkit import (
    Grads,
    Needs,
    Node,
    Ops,
    Value,
    elementwise,
    float_pair,
    floating,
    inplace,
    kernels,
    promote_all,
    record,
    widened,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@elementwise
def tan(input: Tensor) -> Tensor:
    data = floating(input)
    # NumPy's float32 sine and cosine are vectorised and its tangent is not. Their quotient is right to a few ulp.
    result = np.sin(data) / np.cos(data) if data.dtype.char == "f" and data.size >= kernels.SMALL else np.tan(data)
    return record(TanBackward0, result, (input,), result)


class TanBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * (1 + result**2),)


@elementwise
def asin(input: Tensor) -> Tensor:
    return record(AsinBackward0, np.arcsin(floating(input)), (input,), input)


class AsinBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.rsqrt(-input * input + 1),)


@elementwise
def acos(input: Tensor) -> Tensor:
    return record(AcosBackward0, np.arccos(floating(input)), (input,), input)


class AcosBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * -xp.rsqrt(-input * input + 1),)


@elementwise
def atan(input: Tensor) -> Tensor:
    return record(AtanBackward0, np.arctan(floating(input)), (input,), input)


class AtanBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (input * input + 1),)


@elementwise
def atan2(input: Tensor, other: Tensor) -> Tensor:
    result = np.arctan2(*promote_all(wrap(input._data), wrap(other._data), to_float=True))
    return record(Atan2Backward0, result, (input, other), input, other)


class Atan2Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        input, other = xp.type_as(input, grad), xp.type_as(other, grad)
        square = input * input + other * other
        inverse = only_where(xp, square != 0, 1 / square)  # 0 at the origin
        return needs[0] and grad * other * inverse, needs[1] and grad * -input * inverse


@elementwise
def hypot(input: Tensor, other: Tensor) -> Tensor:
    result = np.hypot(*float_pair("hypot", input, other))
    return record(HypotBackward0, result, (input, other), input, other, result)


class HypotBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value, result: Value) -> Grads:
        return needs[0] and grad * input / result, needs[1] and grad * other / result


@elementwise
def sinh(input: Tensor) -> Tensor:
    return record(SinhBackward0, np.sinh(floating(input)), (input,), input)


class SinhBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.cosh(input),)


@elementwise
def cosh(input: Tensor) -> Tensor:
    return record(CoshBackward0, np.cosh(floating(input)), (input,), input)


class CoshBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.sinh(input),)


@elementwise
def asinh(input: Tensor) -> Tensor:
    return record(AsinhBackward0, np.arcsinh(floating(input)), (input,), input)


class AsinhBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.rsqrt(input**2 + 1),)


@elementwise
def acosh(input: Tensor) -> Tensor:
    return record(AcoshBackward0, np.arccosh(floating(input)), (input,), input)


class AcoshBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.rsqrt(input * input - 1),)


@elementwise
def atanh(input: Tensor) -> Tensor:
    return record(AtanhBackward0, np.arctanh(floating(input)), (input,), input)


class AtanhBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (1 - input**2),)


@elementwise
@widened
def sinc(input: Tensor) -> Tensor:
    angle = floating(input) * math.pi
    result = np.where(angle == 0, 1, np.sin(angle) / angle)
    return record(SincBackward0, result, (input,), input)


class SincBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        angle = xp.scale(input, math.pi)
        bottom = angle * input
        return (only_where(xp, bottom != 0, grad * ((angle * xp.cos(angle) - xp.sin(angle)) / bottom)),)


@elementwise
@widened
def deg2rad(input: Tensor) -> Tensor:
    return record(Deg2RadBackward0, floating(input) * (math.pi / 180), (input,))


class Deg2RadBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad * (math.pi / 180),)


@elementwise
@widened
def rad2deg(input: Tensor) -> Tensor:
    return record(Rad2DegBackward0, floating(input) * (180 / math.pi), (input,))


class Rad2DegBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad * (180 / math.pi),)


arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh = asinh, acosh, atanh


class TrigonometryMethods:
    __slots__ = ()

    tan, tan_ = tan, inplace(tan)
    asin, asin_ = arcsin, arcsin_ = asin, inplace(asin)
    acos, acos_ = arccos, arccos_ = acos, inplace(acos)
    atan, atan_ = arctan, arctan_ = atan, inplace(atan)
    atan2, atan2_ = arctan2, arctan2_ = atan2, inplace(atan2)
    hypot, hypot_ = hypot, inplace(hypot)
    sinh, sinh_ = sinh, inplace(sinh)
    cosh, cosh_ = cosh, inplace(cosh)
    asinh, asinh_ = arcsinh, arcsinh_ = asinh, inplace(asinh)
    acosh, acosh_ = arccosh, arccosh_ = acosh, inplace(acosh)
    atanh, atanh_ = arctanh, arctanh_ = atanh, inplace(atanh)
    sinc, sinc_ = sinc, inplace(sinc)
    deg2rad, deg2rad_ = deg2rad, inplace(deg2rad)
    rad2deg, rad2deg_ = rad2deg, inplace(rad2deg)
