"""The error function, the gamma function and their relatives. The arrays are computed in `minigrad.kernels`."""

from __future__ import annotations

from minigrad.kernels import error_function, gamma_function
from minigrad.ops.toolkit import *


@elementwise
def erf(input: Tensor) -> Tensor:
    """The error function: 2 / √π times the integral of exp(-t²) from 0 to x."""
    return record(ErfBackward0, error_function.erf(floating(input)), (input,), input)


class ErfBackward0(Node):
    slope = error_function.SLOPE_AT_ZERO

    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (xp.exp(-(input**2)) * self.slope * grad,)


@elementwise
def erfc(input: Tensor) -> Tensor:
    """1 - erf(x), accurate also where erf(x) is close to 1."""
    return record(ErfcBackward0, error_function.erfc(floating(input)), (input,), input)


class ErfcBackward0(ErfBackward0):
    slope = -error_function.SLOPE_AT_ZERO


@elementwise
def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`, on [-1, 1]."""
    return record(ErfinvBackward0, error_function.erfinv(floating(input)), (input,), input)


class ErfinvBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (xp.exp(xp.erfinv(input) ** 2) * (1 / error_function.SLOPE_AT_ZERO) * grad,)


@elementwise
def lgamma(input: Tensor) -> Tensor:
    """log |Γ(x)|. For a positive integer, log((x - 1)!)."""
    return record(LgammaBackward0, gamma_function.lgamma(floating(input)), (input,), input)


class LgammaBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.digamma(input),)


@elementwise
def digamma(input: Tensor) -> Tensor:
    """ψ(x) = Γ'(x) / Γ(x), the derivative of `lgamma`."""
    return record(DigammaBackward0, gamma_function.polygamma(floating(input), 0), (input,), input)


class DigammaBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.polygamma(1, input),)


@elementwise
def polygamma(n: int, input: Tensor) -> Tensor:
    """The n-th derivative of `digamma`."""
    n = n.__index__()
    if n < 0:
        raise RuntimeError("polygamma(n, x) does not support negative n.")
    return record(PolygammaBackward0, gamma_function.polygamma(floating(input), n), (input,), input, n)


class PolygammaBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, n: int) -> Grads:
        return (grad * xp.polygamma(n + 1, input),)


@watchable
def polygamma_method(input: Tensor, n: int) -> Tensor:
    """The n-th derivative of `digamma`."""
    return polygamma(n, input)


@elementwise
@widened
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the gamma function of `p` dimensions."""
    if p < 1:
        raise RuntimeError("p has to be greater than or equal to 1")
    data = floating(input)
    terms = gamma_function.lgamma(data[..., None] - np.arange(p, dtype=data.dtype) / 2)
    return record(MvlgammaBackward0, terms.sum(-1) + p * (p - 1) * math.log(math.pi) / 4, (input,), input, p)


class MvlgammaBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, p: int) -> Grads:
        return (grad * sum(xp.digamma(input - step / 2) for step in range(p)),)
