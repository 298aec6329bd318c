"""Arithmetic: the operators + - * / and their named forms. Read this file first among the ops.

An op is a function that computes with arrays and calls `record`, and beside it a node that holds the derivative.
`ops/methods.py` makes it a method, an operator and an in-place op.
"""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def neg(input: Tensor) -> Tensor:
    """-x."""
    if input._data.dtype.kind == "b":
        raise _no_bool("Negation, the `-` operator,")
    return record(NegBackward0, -input._data, (input,))


class NegBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (-grad,)


@elementwise
@widened
def mul(input: Operand, other: Operand) -> Tensor:
    """input · other, entry by entry, with broadcasting."""
    a, b = promote(input, other)
    return record(MulBackward0, a * b, (input, other), input, other)


class MulBackward0(Node):
    read_by = {"input": 1, "other": 0}  # each factor is needed only for the gradient of the other

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        for_other = needs[1] and grad * input  # first, as in PyTorch, so that a second derivative adds up in its order
        return needs[0] and grad * other, for_other


@elementwise
def add(input: Operand, other: Operand, last: Any = None, *, alpha: Number = 1) -> Tensor:
    """input + alpha · other, with broadcasting."""
    if last is not None:  # the old order, add(input, alpha, other)
        alpha, other = number(other), last
    a, b = promote(input, other)
    if alpha == 1:
        return record(AddBackward0, a + b, (input, other))
    return record(AddBackward0, a + _scaled(b, alpha, a), (input, other), alpha)


class AddBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, alpha: float = 1) -> Grads:
        return grad, grad if alpha == 1 else needs[1] and grad * alpha


@elementwise
def sub(input: Operand, other: Operand, last: Any = None, *, alpha: Number = 1) -> Tensor:
    """input - alpha · other, with broadcasting."""
    if last is not None:
        alpha, other = number(other), last
    a, b = promote(input, other)
    if b is not other:  # `promote` passes on a Python number only beside a float tensor
        _refuse_bools(input, other)
    if alpha == 1:
        return record(SubBackward0, a - b, (input, other))
    return record(SubBackward0, a - _scaled(b, alpha, a), (input, other), alpha)


class SubBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, alpha: float = 1) -> Grads:
        return grad, needs[1] and (-grad if alpha == 1 else -grad * alpha)


@op
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """other - alpha · input: `sub` with its operands swapped."""
    require_tensor(input)
    return _subtract_from(other, input, alpha)


@elementwise
def _subtract_from(other: Operand, input: Tensor, alpha: Number) -> Tensor:
    b, a = promote(input, other)
    _refuse_bools(input, other)
    data = a - (b if alpha == 1 else _scaled(b, alpha, b))
    if isinstance(other, TensorBase):
        return record(RsubBackward0, data, (input, other), alpha)
    return record(RsubBackward1, data, (input,), alpha)


class RsubBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, alpha: float) -> Grads:
        return needs[0] and (-grad if alpha == 1 else -grad * alpha), grad


class RsubBackward1(RsubBackward0):
    pass


def _refuse_bools(input: Operand, other: Operand) -> None:
    for operand in input, other:
        if operand._data.dtype.kind == "b" if isinstance(operand, TensorBase) else type(operand) is bool:
            raise _no_bool("Subtraction, the `-` operator,")


def _scaled(values: Array, alpha: Number, like: Array) -> Array:
    alpha = number(alpha)
    if isinstance(alpha, float) and like.dtype.kind not in FLOATING:
        raise RuntimeError("For integral input tensors, argument alpha must not be a floating point number.")
    if isinstance(alpha, bool) and like.dtype.kind != "b":
        raise RuntimeError("Boolean alpha only supported for Boolean results.")
    return values * np.asarray(fitting(alpha, like.dtype), like.dtype)


def _no_bool(what: str) -> RuntimeError:
    return RuntimeError(
        f"{what} with a bool tensor is not supported. If you are trying to invert a mask, use the `~` or "
        "`logical_not()` operator instead."
    )


@elementwise
@widened
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, in floats. A `rounding_mode` rounds it towards zero ("trunc") or down ("floor")."""
    a, b = promote(input, other)
    if rounding_mode is not None:
        return record(DivBackward2, _rounded_quotient(a, b, rounding_mode), (input, other))
    if a.dtype.kind not in FLOATING:
        a, b = promote_all(input, other, to_float=True)
    return record(DivBackward0, a / b, (input, other), input, other)


class DivBackward0(Node):
    read_by = {"input": 1}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        # Dividing twice avoids the overflow of other².
        slope = needs[1] and input / other / other
        for_other = needs[1] and -grad * slope
        return needs[0] and grad / other, for_other


class DivBackward2(FlatBackward):
    pass


def _rounded_quotient(a: Array, b: Array, rounding_mode: str) -> Array:
    if rounding_mode not in ("floor", "trunc"):
        raise RuntimeError(
            f"div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '{rounding_mode}'"
        )
    check_divisor(a, b)
    if rounding_mode == "floor":
        return elementary.floor_divide(a, b)
    return np.trunc(a / b) if a.dtype.kind in FLOATING else (a - np.fmod(a, b)) // b


def check_divisor(a: Array, b: Array) -> None:
    if a.dtype.kind == "b":
        require_float(a, "integer division")
    if a.dtype.kind not in FLOATING and a.size and not kernels.every(b):
        raise RuntimeError("ZeroDivisionError")


@elementwise
def reciprocal(input: Tensor) -> Tensor:
    """1 / x."""
    result = 1 / floating(input)
    return record(ReciprocalBackward0, result, (input,), result)


class ReciprocalBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (-grad * (result * result),)


@watchable
def divide_into(input: Tensor, other: Operand) -> Tensor:
    """``6 / x``, which PyTorch computes as ``x.reciprocal() * 6``."""
    return reciprocal(input) * other


@method
@widened
def scale(input: Tensor, factor: float) -> Tensor:
    """The product with a constant, under the node that PyTorch has for it inside other ops."""
    return record(MulBackward1, np.multiply(*promote(input, factor)), (input,), factor)


class MulBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, other: float) -> Grads:
        return (xp.scale(grad, other),)


@method
def shift(input: Tensor, amount: float) -> Tensor:
    """Likewise the sum with a constant."""
    return record(AddBackward1, floating(input) + number(amount), (input,))


class AddBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad,)


@method
@widened
def shrink(input: Tensor, divisor: float) -> Tensor:
    """And the quotient by one."""
    return record(DivBackward1, floating(input) / divisor, (input,), divisor)


class DivBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, other: float) -> Grads:
        return (grad / other,)


@op
def positive(input: Tensor) -> Tensor:
    """+x: the tensor itself."""
    if input._data.dtype.kind == "b":
        raise _no_bool("The `+` operator")
    return input


@elementwise
def true_divide(input: Operand, other: Operand) -> Tensor:
    """input / other, in floats even for integers."""
    return div(input, other)


negative, multiply, subtract, divide = neg, mul, sub, div
