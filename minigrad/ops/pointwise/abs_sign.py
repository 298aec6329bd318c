"""Sizes and signs, and the names of complex arithmetic as they apply to real numbers."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def abs(input: Tensor) -> Tensor:
    """|x|. Its gradient at 0 is 0."""
    if input._data.dtype.kind == "b":
        require_float(input._data, "abs_cpu")
    return record(AbsBackward0, np.abs(input._data), (input,), input)


class AbsBackward0(Node):
    @cheap_blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.sign(input),)  # 0 at the kink


@elementwise
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1, as x is negative, zero or positive."""
    return record(SignBackward0, kernels.sign(input._data), (input,))


class SignBackward0(FlatBackward):
    pass


absolute = abs


@elementwise
def sgn(input: Tensor) -> Tensor:
    """The same as `sign`, since there are no complex numbers."""
    return record(SgnBackward0, kernels.sign(input._data), (input,))


class SgnBackward0(FlatBackward):
    pass


@elementwise
def copysign(input: Tensor, other: Operand) -> Tensor:
    """|input| with the sign of `other`."""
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
    """The step function: 0 for x < 0, 1 for x > 0, and `values` at 0."""
    data, at_zero = input._data, values._data
    same_dtype(data, at_zero)
    return without_derivative("heaviside", np.where(data == 0, at_zero, data > 0), input, values)


@elementwise
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The float next to each entry, in the direction of `other`."""
    return record(
        NextafterBackward0, np.nextafter(*float_pair("nextafter", input, other)), (input, other), input, other
    )


class NextafterBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return only_where(xp, input != other, grad), needs[1] and xp.zeros_like(grad)


@elementwise
def angle(input: Tensor) -> Tensor:
    """The angle of x in the complex plane: π if it is negative, and otherwise 0."""
    data = floating(input)
    return record(AngleBackward0, np.where(data == data, (data < 0) * data.dtype.type(np.pi), data), (input,))


class AngleBackward0(FlatBackward):
    pass


@op
def real(input: Tensor) -> Tensor:
    """The real part, which is all of the tensor."""
    require_tensor(input)
    return input


conj = conj_physical = resolve_conj = resolve_neg = real
