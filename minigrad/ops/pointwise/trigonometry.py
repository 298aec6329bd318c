"""Circular and hyperbolic functions and their inverses. `tanh` is among the activations."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def sin(input: Tensor) -> Tensor:
    """The sine of an angle in radians. Its derivative is cos x."""
    return record(SinBackward0, elementary.sin(floating(input)), (input,), input)


class SinBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.cos(input),)


@elementwise
def cos(input: Tensor) -> Tensor:
    """The cosine of an angle in radians. Its derivative is -sin x."""
    return record(CosBackward0, elementary.cos(floating(input)), (input,), input)


class CosBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * -xp.sin(input),)


@elementwise
def tan(input: Tensor) -> Tensor:
    """sin x / cos x, for an angle in radians."""
    result = elementary.tan(floating(input))
    return record(TanBackward0, result, (input,), result)


class TanBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * (1 + result**2),)


@elementwise
def asin(input: Tensor) -> Tensor:
    """The angle in [-π/2, π/2] whose sine is x."""
    return record(AsinBackward0, elementary.arcsin(floating(input)), (input,), input)


class AsinBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.rsqrt(-input * input + 1),)


@elementwise
def acos(input: Tensor) -> Tensor:
    """The angle in [0, π] whose cosine is x."""
    return record(AcosBackward0, elementary.arccos(floating(input)), (input,), input)


class AcosBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * -xp.rsqrt(-input * input + 1),)


@elementwise
def atan(input: Tensor) -> Tensor:
    """The angle between -π/2 and π/2 whose tangent is x."""
    return record(AtanBackward0, elementary.arctan(floating(input)), (input,), input)


class AtanBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (input * input + 1),)


@elementwise
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle in [-π, π] of the point with y = input and x = other."""
    result = elementary.arctan2(*promote_all(wrap(input._data), wrap(other._data), to_float=True))
    return record(Atan2Backward0, result, (input, other), input, other)


class Atan2Backward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        input, other = xp.type_as(input, grad), xp.type_as(other, grad)
        square = input * input + other * other
        inverse = only_where(xp, square != 0, 1 / square)  # 0 at the origin
        return needs[0] and grad * other * inverse, needs[1] and grad * -input * inverse


@elementwise
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """√(input² + other²)."""
    result = elementary.hypot(*float_pair("hypot", input, other))
    return record(HypotBackward0, result, (input, other), input, other, result)


class HypotBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value, result: Value) -> Grads:
        return needs[0] and grad * input / result, needs[1] and grad * other / result


@elementwise
def sinh(input: Tensor) -> Tensor:
    """(eˣ - e⁻ˣ) / 2."""
    return record(SinhBackward0, elementary.sinh(floating(input)), (input,), input)


class SinhBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.cosh(input),)


@elementwise
def cosh(input: Tensor) -> Tensor:
    """(eˣ + e⁻ˣ) / 2."""
    return record(CoshBackward0, elementary.cosh(floating(input)), (input,), input)


class CoshBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.sinh(input),)


@elementwise
def asinh(input: Tensor) -> Tensor:
    """log(x + √(x² + 1)), the inverse of `sinh`."""
    return record(AsinhBackward0, elementary.arcsinh(floating(input)), (input,), input)


class AsinhBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.rsqrt(input**2 + 1),)


@elementwise
def acosh(input: Tensor) -> Tensor:
    """log(x + √(x² - 1)), the inverse of `cosh`, for x ≥ 1."""
    return record(AcoshBackward0, elementary.arccosh(floating(input)), (input,), input)


class AcoshBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.rsqrt(input * input - 1),)


@elementwise
def atanh(input: Tensor) -> Tensor:
    """log((1 + x) / (1 - x)) / 2, the inverse of `tanh`."""
    return record(AtanhBackward0, elementary.arctanh(floating(input)), (input,), input)


class AtanhBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (1 - input**2),)


@elementwise
@widened
def sinc(input: Tensor) -> Tensor:
    """sin(πx) / (πx), and 1 at 0."""
    angle = floating(input) * math.pi
    result = np.where(angle == 0, 1, np.sin(angle) / angle)
    return record(SincBackward0, result, (input,), input)


class SincBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        angle = input * math.pi
        bottom = angle * input
        return (only_where(xp, bottom != 0, grad * ((angle * xp.cos(angle) - xp.sin(angle)) / bottom)),)


@elementwise
@widened
def deg2rad(input: Tensor) -> Tensor:
    """Degrees to radians: x · π / 180."""
    return record(Deg2RadBackward0, floating(input) * (math.pi / 180), (input,))


class Deg2RadBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad * (math.pi / 180),)


@elementwise
@widened
def rad2deg(input: Tensor) -> Tensor:
    """Radians to degrees: x · 180 / π."""
    return record(Rad2DegBackward0, floating(input) * (180 / math.pi), (input,))


class Rad2DegBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad * (180 / math.pi),)


arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2


arcsinh, arccosh, arctanh = asinh, acosh, atanh
