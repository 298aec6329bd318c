"""Signs, steps and stand-ins for NaN, and the names of complex arithmetic as they apply to real numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigrad.ops.flat import FlatBackward, only_where, without_derivative
from minigrad.ops.toolkit import (
    Grads,
    Needs,
    Node,
    Operand,
    Ops,
    TensorBase,
    Value,
    elementwise,
    float_pair,
    floating,
    inplace,
    kernels,
    number,
    op,
    promote_all,
    record,
    require_tensor,
    same_dtype,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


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
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    data = input._data
    result = np.array(data)
    if data.dtype.kind == "f":
        largest = np.finfo(data.dtype).max
        result[data != data] = 0 if nan is None else number(nan)
        result[data == np.inf] = largest if posinf is None else number(posinf)
        result[data == -np.inf] = -largest if neginf is None else number(neginf)
    return record(NanToNumBackward0, result, (input,), input)


class NanToNumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.isfinite(input),)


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


class SignMethods:
    __slots__ = ()

    sgn, sgn_ = sgn, inplace(sgn)
    copysign, copysign_ = copysign, inplace(copysign)
    heaviside, heaviside_ = heaviside, inplace(heaviside)
    nan_to_num, nan_to_num_ = nan_to_num, inplace(nan_to_num)
    nextafter, nextafter_ = nextafter, inplace(nextafter)
    angle = angle
    conj = conj_physical = resolve_conj = resolve_neg = conj
    real = property(real)
