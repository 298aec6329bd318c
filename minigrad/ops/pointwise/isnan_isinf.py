"""Finding NaN and infinities, and replacing them."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def isnan(input: Tensor) -> Tensor:
    """Where the entries are NaN."""
    return wrap(np.isnan(input._data))


@elementwise
def isinf(input: Tensor) -> Tensor:
    """Where the entries are inf or -inf."""
    return wrap(np.isinf(input._data))


@elementwise
def isfinite(input: Tensor) -> Tensor:
    """Where the entries are neither infinite nor NaN."""
    return wrap(np.isfinite(input._data))


@elementwise
def isposinf(input: Tensor) -> Tensor:
    """Where the entries are inf."""
    return wrap(input._data == np.inf)


@elementwise
def isneginf(input: Tensor) -> Tensor:
    """Where the entries are -inf."""
    return wrap(input._data == -np.inf)


@elementwise
def isreal(input: Tensor) -> Tensor:
    """Where the entries are real numbers, which is everywhere."""
    return wrap(np.ones_like(input._data, bool))


@elementwise
def signbit(input: Tensor) -> Tensor:
    """Where the sign bit is set: in negative numbers, and in -0.0."""
    return wrap(np.signbit(input._data))


@elementwise
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN, inf and -inf: by default with 0, and the largest and the lowest number of the type."""
    data = input._data
    result = np.array(data)
    if data.dtype.kind in FLOATING:
        largest = np.finfo(data.dtype).max
        result[data != data] = 0 if nan is None else number(nan)
        result[data == np.inf] = largest if posinf is None else number(posinf)
        result[data == -np.inf] = -largest if neginf is None else number(neginf)
    return record(NanToNumBackward0, result, (input,), input)


class NanToNumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.isfinite(input),)
