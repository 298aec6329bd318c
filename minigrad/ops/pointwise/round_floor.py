"""Rounding."""

from __future__ import annotations

from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.toolkit import *


@elementwise
def floor(input: Tensor) -> Tensor:
    """Round down to a whole number. Its gradient is 0."""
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
    """Round up to a whole number. Its gradient is 0."""
    return record(CeilBackward0, _whole(np.ceil, input._data), (input,))


class CeilBackward0(FlatBackward):
    pass


@elementwise
def trunc(input: Tensor) -> Tensor:
    """Round towards zero. Its gradient is 0."""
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
    """x - trunc(x): the part after the point, with the sign of x."""
    require_float(input._data, "frac")
    return record(FracBackward0, input._data - np.trunc(input._data), (input,))


class FracBackward0(CloneBackward0):
    pass


fix = trunc
