"""A multiplication and an addition in one op: the steps that optimizers and moving averages are written in."""

from __future__ import annotations

from minigrad.ops.creation.clone_to import cast
from minigrad.ops.toolkit import *


@elementwise
@widened
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """input + weight · (end - input): the point that far along the line from `input` to `end`."""
    same_dtype(input._data, end._data)
    require_float(input._data, "lerp")
    # Measuring from the nearer end makes the weights 0 and 1 give the ends exactly.
    if not isinstance(weight, TensorBase):
        start, stop, weight = input._data, end._data, number(weight)
        result = start + weight * (stop - start) if abs(weight) < 0.5 else stop - (stop - start) * (1 - weight)
        return record(LerpBackward0, result, (input, end), weight)
    if weight._data.ndim == 0:
        weight = cast(weight, input._data.dtype)
    same_dtype(input._data, weight._data)
    result = _lerp(input._data, end._data, weight._data)
    return record(LerpBackward1, result, (input, end, weight), input, end, weight)


@blockwise
def _lerp(start: Array, stop: Array, weight: Array) -> Array:
    gap = stop - start
    return np.where(np.abs(weight) < 0.5, start + weight * gap, stop - gap * (1 - weight))


class LerpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, weight: float) -> Grads:
        return needs[0] and grad * (1 - weight), needs[1] and grad * weight


class LerpBackward1(Node):
    read_by = {"input": 2, "end": 2}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, end: Value, weight: Value) -> Grads:
        return needs[0] and grad * (1 - weight), needs[1] and grad * weight, needs[2] and grad * (end - input)


@elementwise
@widened
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, last: Any = None, *, value: Number = 1) -> Tensor:
    """input + value · tensor1 · tensor2."""
    if last is not None:  # the old order, with the value first
        return addcmul(input, tensor2, last, value=number(tensor1))
    a, b, c = _common_type(input, tensor1, tensor2)
    if a.dtype.kind == "b":
        require_float(a, "addcmul")
    value = fitting(value, a.dtype)
    result = a + value * b * c
    return record(AddcmulBackward0, result, (input, tensor1, tensor2), tensor1, tensor2, value)


def _common_type(input: Tensor, tensor1: Tensor, tensor2: Tensor) -> Sequence[Array]:
    a, b, c = input._data, tensor1._data, tensor2._data
    return (a, b, c) if a.dtype is b.dtype is c.dtype else promote_all(input, tensor1, tensor2)


class AddcmulBackward0(Node):
    read_by = {"tensor1": 2, "tensor2": 1}

    def backward(self, xp: Ops, grad: Value, needs: Needs, tensor1: Value, tensor2: Value, value: float) -> Grads:
        return grad, needs[1] and grad * (tensor2 * value), needs[2] and grad * (tensor1 * value)


@elementwise
@widened
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, last: Any = None, *, value: Number = 1) -> Tensor:
    """input + value · tensor1 / tensor2."""
    if last is not None:  # the old order, with the value first
        return addcdiv(input, tensor2, last, value=number(tensor1))
    a, b, c = _common_type(input, tensor1, tensor2)
    if tensor1._data.dtype.kind not in FLOATING and tensor2._data.dtype.kind not in FLOATING:
        raise RuntimeError("Integer division with addcdiv is no longer supported. Convert tensor1 to a float type.")
    value = number(value)
    result = a + value * b / c
    return record(AddcdivBackward0, result, (input, tensor1, tensor2), tensor1, tensor2, value)


class AddcdivBackward0(Node):
    read_by = {"tensor1": 2}

    def backward(self, xp: Ops, grad: Value, needs: Needs, tensor1: Value, tensor2: Value, value: float) -> Grads:
        slope = value / tensor2
        return grad, needs[1] and grad * slope, needs[2] and -grad * (slope * tensor1 / tensor2)
