"""A multiplication and an addition in one op: the steps that optimizers and moving averages are written in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.ops.copying import cast
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Number,
    Operand,
    Ops,
    TensorBase,
    Value,
    fitting,
    inplace,
    number,
    op,
    promote_all,
    record,
    require_float,
    same_dtype,
    widened,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@op
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    start = input._data
    same_dtype(start, end._data)
    require_float(start, "lerp")
    gap = end._data - widened(start)
    # Measuring from the nearer end makes the weights 0 and 1 give the ends exactly.
    if not isinstance(weight, TensorBase):
        weight = number(weight)
        result = start + weight * gap if abs(weight) < 0.5 else end._data - gap * (1 - weight)
        return record(LerpBackward0, result.astype(start.dtype, copy=False), (input, end), weight)
    if weight._data.ndim == 0:
        weight = cast(weight, start.dtype)
    share = weight._data
    same_dtype(start, share)
    result = np.where(np.abs(share) < 0.5, start + share * gap, end._data - gap * (1 - share))
    return record(LerpBackward1, result.astype(start.dtype, copy=False), (input, end, weight), input, end, weight)


class LerpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, weight: float) -> Grads:
        return needs[0] and xp.scale(grad, 1 - weight), needs[1] and xp.scale(grad, weight)


class LerpBackward1(Node):
    read_by = {0: 2, 1: 2}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, end: Value, weight: Value) -> Grads:
        return needs[0] and grad * (1 - weight), needs[1] and grad * weight, needs[2] and grad * (end - input)


@op
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, last: Any = None, *, value: Number = 1) -> Tensor:
    if last is not None:  # the old order, with the value first
        return addcmul(input, tensor2, last, value=number(tensor1))
    a, b, c = _common_type(input, tensor1, tensor2)
    if a.dtype.kind == "b":
        require_float(a, "addcmul")
    value = fitting(value, widened(a).dtype)
    result = (a + value * widened(b) * c).astype(a.dtype, copy=False)
    return record(AddcmulBackward0, result, (input, tensor1, tensor2), tensor1, tensor2, value)


def _common_type(input: Tensor, tensor1: Tensor, tensor2: Tensor) -> Sequence[Array]:
    a, b, c = input._data, tensor1._data, tensor2._data
    return (a, b, c) if a.dtype is b.dtype is c.dtype else promote_all(input, tensor1, tensor2)


class AddcmulBackward0(Node):
    read_by = {0: 2, 1: 1}

    def backward(self, xp: Ops, grad: Value, needs: Needs, tensor1: Value, tensor2: Value, value: float) -> Grads:
        return grad, needs[1] and grad * xp.scale(tensor2, value), needs[2] and grad * xp.scale(tensor1, value)


@op
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, last: Any = None, *, value: Number = 1) -> Tensor:
    if last is not None:  # the old order, with the value first
        return addcdiv(input, tensor2, last, value=number(tensor1))
    a, b, c = _common_type(input, tensor1, tensor2)
    if "f" not in (tensor1._data.dtype.kind, tensor2._data.dtype.kind):
        raise RuntimeError("Integer division with addcdiv is no longer supported. Convert tensor1 to a float type.")
    value = number(value)
    result = (a + value * widened(b) / c).astype(a.dtype, copy=False)
    return record(AddcdivBackward0, result, (input, tensor1, tensor2), tensor1, tensor2, value)


class AddcdivBackward0(Node):
    read_by = {0: 2}

    def backward(self, xp: Ops, grad: Value, needs: Needs, tensor1: Value, tensor2: Value, value: float) -> Grads:
        slope = value / tensor2
        return grad, needs[1] and grad * slope, needs[2] and -grad * (slope * tensor1 / tensor2)


class BlendingMethods:
    __slots__ = ()

    lerp, lerp_ = lerp, inplace(lerp)
    addcmul, addcmul_ = addcmul, inplace(addcmul)
    addcdiv, addcdiv_ = addcdiv, inplace(addcdiv)
