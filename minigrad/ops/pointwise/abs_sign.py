"""Sizes and signs, and the names of complex arithmetic as they apply to real numbers."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def abs(input: Tensor) -> Tensor:
    if input._data.dtype.kind == "b":
        require_float(input._data, "abs_cpu")
    return record(AbsBackward0, np.abs(input._data), (input,), input)


class AbsBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.sign(input),)  # 0 at the kink


@elementwise
def sign(input: Tensor) -> Tensor:
    return record(SignBackward0, kernels.sign(input._data), (input,))


class SignBackward0(FlatBackward):
    pass


absolute = abs


@elementwise
def sgn(input: Tensor) -> Tensor:
    return record(SgnBackward0, kernels.sign(input._data), (input,))


class SgnBackward0(FlatBackward):
    pass


@elementwise
def copysign(input: Tensor, other: Operand) -> Tensor:
    require_tensor(input)
    result = np.copysign(*promote_all(input, other, to_float=True))
    if isinstance(other, TensorBase):
        return record(CopysignBackward0, result, (input, other), input, result)
    return record(CopysignBackward1, result, (input,), input, result)


class CopysignBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value) -> Grads:
        return (grad * only_where(xp, input != 0, result / input),)


class CopysignBackward0(CopysignBackward1):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value) -> Grads:
        return *super().backward(xp, grad, needs, input, result), needs[1] and xp.zeros_like(grad)


@elementwise
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    data, at_zero = input._data, values._data
    same_dtype(data, at_zero)
    return without_derivative("heaviside", np.where(data == 0, at_zero, data > 0), input, values)


@elementwise
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    return record(
        NextafterBackward0, np.nextafter(*float_pair("nextafter", input, other)), (input, other), input, other
    )


class NextafterBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return only_where(xp, input != other, grad), needs[1] and xp.zeros_like(grad)


@elementwise
def angle(input: Tensor) -> Tensor:
    data = floating(input)
    return record(AngleBackward0, np.where(data == data, (data < 0) * data.dtype.type(np.pi), data), (input,))


class AngleBackward0(FlatBackward):
    pass


@op
def real(input: Tensor) -> Tensor:
    require_tensor(input)
    return input


conj = conj_physical = resolve_conj = resolve_neg = real
