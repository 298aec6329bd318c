"""Putting entries in order. Equal ones keep theirs."""

from __future__ import annotations

from minigrad.kernels.sorting import sorted_order, top_indices
from minigrad.ops.reductions.max_min import PickBackward, pick
from minigrad.ops.toolkit import *


@op
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Tensor:
    """The indices that put the entries along `dim` in order."""
    data = input._data
    order = sorted_order(data, wrap_dim(dim, data.ndim), descending)
    return wrap(_laid_like(np.asarray(order, np.int64).reshape(data.shape), data))


def _laid_like(result: Array, data: Array) -> Array:
    if data.flags.c_contiguous:
        return np.asarray(result, order="C")
    return kernels.copy_(formats.empty_like(data, result.dtype), result)


@op
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> return_types.Fields:
    """The entries in order along `dim`, and the indices that they came from. NaN counts as the largest."""
    dim = wrap_dim(dim, input._data.ndim)
    kind = SortBackward0 if stable is None else SortBackward1
    results = pick(kind, input, dim, sorted_order(input._data, dim, descending))
    for result in results:
        result._data = _laid_like(result._data, input._data)
    return return_types.sort(results)


class SortBackward0(PickBackward):
    pass


class SortBackward1(PickBackward):
    pass


@op
def msort(input: Tensor) -> Tensor:
    """The entries in order along the first dimension, without indices."""
    return sort(input, 0).values


@op
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> return_types.Fields:
    """The result is sorted in any case, which is one of the orders that ``sorted=False`` allows."""
    data = input._data
    dim, k = wrap_dim(dim, data.ndim), k.__index__()
    size = data.shape[dim] if data.ndim else 1
    if not 0 <= k <= size:
        raise RuntimeError("selected index k out of range")
    if data.dtype.kind == "b":
        raise RuntimeError("topk does not support bool dtypes on CPU")
    return return_types.topk(pick(TopkBackward0, input, dim, top_indices(data, k, dim, size, largest)))


class TopkBackward0(PickBackward):
    pass
