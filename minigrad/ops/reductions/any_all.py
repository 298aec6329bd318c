"""Reductions of truth values."""

from __future__ import annotations

from minigrad.ops.reductions.sum_mean import sum
from minigrad.ops.toolkit import *


def _reduce(combine: np.ufunc, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    data = input._data
    dims = () if dim in ((), []) else wrap_dims(dim, data.ndim)  # here alone, no dims means none
    kind = np.uint8 if data.dtype.char == "B" else bool
    return wrap(np.asarray(combine.reduce(data, dims, bool, keepdims=keepdim), kind, order="C"))


@op
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some entry is not 0, in all or along `dim`."""
    return _reduce(np.logical_or, input, dim, keepdim)


@op
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether no entry is 0, in all or along `dim`."""
    return _reduce(np.logical_and, input, dim, keepdim)


@op
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many entries are not 0, in all or along `dim`."""
    return sum(input != 0, dim)
