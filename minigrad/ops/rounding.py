"""Rounding, and division with a remainder."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigrad.ops.arithmetic import check_divisor
from minigrad.ops.copying import CloneBackward0
from minigrad.ops.flat import FlatBackward, without_derivative
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Operand,
    Ops,
    TensorBase,
    Value,
    elementwise,
    inplace,
    operator,
    promote,
    record,
    require_float,
    require_tensor,
    tensor_pair,
    widened,
    wrap,
    wrong_dtype,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@elementwise
def floor(input: Tensor) -> Tensor:
    return record(FloorBackward0, _whole(np.floor, input._data), (input,))


class FloorBackward0(FlatBackward):
    pass


def _whole(round_off: np.ufunc, data: Array) -> Array:
    if data.dtype.kind in "iu":
        return np.array(data)
    require_float(data, round_off.__name__)
    return round_off(data)


@elementwise
def ceil(input: Tensor) -> Tensor:
    return record(CeilBackward0, _whole(np.ceil, input._data), (input,))


class CeilBackward0(FlatBackward):
    pass


@elementwise
def trunc(input: Tensor) -> Tensor:
    return record(TruncBackward0, _whole(np.trunc, input._data), (input,))


class TruncBackward0(FlatBackward):
    pass


@elementwise
@widened
def round(input: Tensor, *, decimals: int | None = None) -> Tensor:
    """Halves go to the even neighbour."""
    data = input._data
    if not decimals:
        return record(RoundBackward0 if decimals is None else RoundBackward1, _whole(np.rint, data), (input,))
    require_float(data, "round")
    unit = (np.float64(10) ** abs(decimals.__index__())).astype(data.dtype)
    result = np.rint(data * unit) / unit if decimals > 0 else np.rint(data / unit) * unit
    return record(RoundBackward1, result, (input,))


class RoundBackward0(FlatBackward):
    pass


class RoundBackward1(FlatBackward):
    pass


@elementwise
def frac(input: Tensor) -> Tensor:
    require_float(input._data, "frac")
    return record(FracBackward0, input._data - np.trunc(input._data), (input,))


class FracBackward0(CloneBackward0):
    pass


@elementwise
@widened
def floor_divide(input: Operand, other: Operand) -> Tensor:
    a, b = promote(input, other)
    check_divisor(a, b)
    return without_derivative("floor_divide", a // b, input, other)


@elementwise
def remainder(input: Operand, other: Operand) -> Tensor:
    """Python's ``%``, which has the sign of the divisor."""
    require_tensor(input, other)
    a, b = promote(input, other)
    check_divisor(a, b)
    if not isinstance(input, TensorBase):
        return without_derivative("remainder", a % b, other)
    if isinstance(other, TensorBase):
        return record(RemainderBackward1, a % b, (input, other), input, other)
    return record(RemainderBackward0, a % b, (input,))


class RemainderBackward0(CloneBackward0):
    pass


class RemainderBackward1(Node):
    read_by = {"input": 1, "other": 1}
    rounding_mode = "floor"

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return grad, needs[1] and -grad * xp.div(input, other, rounding_mode=self.rounding_mode)


@elementwise
def fmod(input: Tensor, other: Operand) -> Tensor:
    """C's ``%``, which has the sign of the dividend."""
    require_tensor(input)
    a, b = promote(input, other)
    check_divisor(a, b)
    if isinstance(other, TensorBase):
        return record(FmodBackward1, np.fmod(a, b), (input, other), input, other)
    return record(FmodBackward0, np.fmod(a, b), (input,))


class FmodBackward0(CloneBackward0):
    pass


class FmodBackward1(RemainderBackward1):
    rounding_mode = "trunc"


@elementwise
def gcd(input: Tensor, other: Tensor) -> Tensor:
    return wrap(np.gcd(*_integer_pair("gcd", input, other)))


@elementwise
def lcm(input: Tensor, other: Tensor) -> Tensor:
    return wrap(np.abs(np.lcm(*_integer_pair("lcm", input, other))))


def _integer_pair(name: str, input: Tensor, other: Tensor) -> tuple[Array, Array]:
    a, b = tensor_pair(input, other)
    if a.dtype.kind not in "iu":
        raise wrong_dtype(a, name)
    return a, b


fix = trunc


class RoundingMethods:
    __slots__ = ()

    floor, floor_ = floor, inplace(floor)
    ceil, ceil_ = ceil, inplace(ceil)
    round, round_ = round, inplace(round)
    trunc = fix = trunc
    trunc_ = fix_ = inplace(trunc)
    frac, frac_ = frac, inplace(frac)
    floor_divide, floor_divide_ = floor_divide, inplace(floor_divide)
    remainder, remainder_ = remainder, inplace(remainder)
    fmod, fmod_ = fmod, inplace(fmod)
    gcd, gcd_, lcm, lcm_ = gcd, inplace(gcd), lcm, inplace(lcm)

    __floordiv__, __rfloordiv__ = operator(floor_divide), operator(floor_divide, reflected=True)
    __mod__, __rmod__ = operator(remainder), operator(remainder, reflected=True)
    __ifloordiv__, __imod__ = operator(floor_divide_), operator(remainder_)
