"""Exponentials and logarithms."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def exp(input: Tensor) -> Tensor:
    """eˣ, which is its own derivative."""
    result = elementary.exp(floating(input))
    return record(ExpBackward0, result, (input,), result)


class ExpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * result,)


@elementwise
def log(input: Tensor) -> Tensor:
    """The natural logarithm: -inf at 0, and NaN below. Its derivative is 1 / x."""
    return record(LogBackward0, elementary.log(floating(input)), (input,), input)


class LogBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / input,)


@elementwise
def expm1(input: Tensor) -> Tensor:
    """eˣ - 1, accurate also for tiny x."""
    result = elementary.expm1(floating(input))
    return record(Expm1Backward0, result, (input,), result)


class Expm1Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * (result + 1),)


@elementwise
def exp2(input: Tensor) -> Tensor:
    """2ˣ."""
    result = elementary.exp2(floating(input))
    return record(Exp2Backward0, result, (input,), result)


class Exp2Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * result * math.log(2),)


@elementwise
def log1p(input: Tensor) -> Tensor:
    """log(1 + x), accurate also for tiny x."""
    return record(Log1PBackward0, elementary.log1p(floating(input)), (input,), input)


class Log1PBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (input + 1),)


@elementwise
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return record(Log2Backward0, elementary.log2(floating(input)), (input,), input)


class Log2Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (input * math.log(2)),)


@elementwise
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return record(Log10Backward0, elementary.log10(floating(input)), (input,), input)


class Log10Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / (input * math.log(10)),)


@elementwise
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """log(exp(input) + exp(other)), without overflow."""
    return record(
        LogaddexpBackward0, elementary.logaddexp(*float_pair("logaddexp", input, other)), (input, other), input, other
    )


class LogaddexpBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        lead = xp.type_as(input, grad) - xp.type_as(other, grad)
        return needs[0] and grad / (xp.exp(-lead) + 1), needs[1] and grad / (xp.exp(lead) + 1)


@elementwise
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """log₂(2^input + 2^other), without overflow."""
    result = np.logaddexp2(*float_pair("logaddexp2", input, other))
    return record(Logaddexp2Backward0, result, (input, other), input, other)


class Logaddexp2Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        lead = xp.type_as(input, grad) - xp.type_as(other, grad)
        return needs[0] and grad / (2**-lead + 1), needs[1] and grad / (2**lead + 1)


@elementwise
@widened
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """log(x / (1 - x)), the inverse of `sigmoid`. With `eps`, x is first clamped to [eps, 1 - eps]."""
    p, margin = floating(input), -1 if eps is None else number(eps)
    if margin >= 0:
        p = np.where(p < margin, margin, np.minimum(p, 1 - margin))
    return record(LogitBackward0, elementary.log(p / (1 - p)), (input,), input, margin)


class LogitBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, eps: float) -> Grads:
        margin, beyond = (0, math.nan) if eps < 0 else (eps, 0.0)
        return (xp.where((input >= margin) & (input <= 1 - margin), grad / (input * (1 - input)), beyond),)


@elementwise
@widened
def xlogy(input: Operand, other: Operand) -> Tensor:
    """x log(y), and 0 where x is 0."""
    return _times_log((XlogyBackward0, XlogyBackward1, XlogyBackward2), elementary.log, input, other)


@method
@widened
def xlog1py(input: Operand, other: Operand) -> Tensor:
    """input · log(1 + other), which is 0 where the input is 0, unless `other` is NaN."""
    kinds = SpecialXlog1PyBackward0, SpecialXlog1PyBackward1, SpecialXlog1PyBackward2
    return _times_log(kinds, elementary.log1p, input, other)


def _times_log(kinds: Sequence[type[Node]], log: Callable[[Array], Array], input: Operand, other: Operand) -> Tensor:
    """`kinds` has the nodes for two tensors, for a number and a tensor, and for a tensor and a number."""
    require_tensor(input, other)
    x, y = promote_all(input, other, to_float=True)
    result = np.where((x == 0) & (y == y), 0, x * log(y))
    if not isinstance(input, TensorBase):
        return record(kinds[1], result, (other,), wrap(x), other)
    if not isinstance(other, TensorBase):
        return record(kinds[2], result, (input,), input, wrap(y))
    return record(kinds[0], result, (input, other), input, other)


class XlogyBackward0(Node):
    offset = 0  # the logarithm is of y + offset

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        for_input = for_other = None
        if needs[0]:
            slope = xp.xlog1py(grad, other) if self.offset else xp.xlogy(grad, other)
            for_input = only_where(xp, ~((input == 0) & (other <= -self.offset)), slope)
        if needs[-1]:
            for_other = grad * input / (other + self.offset if self.offset else other)
        return for_input, for_other


class XlogyBackward1(XlogyBackward0):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return super().backward(xp, grad, (None, *needs), input, other)[1:]


class XlogyBackward2(XlogyBackward0):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return super().backward(xp, grad, (*needs, None), input, other)[:1]


class SpecialXlog1PyBackward0(XlogyBackward0):
    offset = 1


class SpecialXlog1PyBackward1(XlogyBackward1):
    offset = 1


class SpecialXlog1PyBackward2(XlogyBackward2):
    offset = 1


@elementwise
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """input · 2^other."""
    a, b = promote_all(wrap(input._data), wrap(other._data), to_float=True)
    result = (
        np.ldexp(a, other._data.clip(-9999, 9999).astype(np.intc)) if other._data.dtype.kind == "i" else a * np.exp2(b)
    )
    return record(LdexpBackward0, result, (input, other), other, result)


class LdexpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, other: Value, result: Value) -> Grads:
        return needs[0] and grad * 2 ** xp.type_as(other, grad), needs[1] and grad * result * math.log(2)
