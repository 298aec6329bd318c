"""Sorting, and the entries of a given rank. NaN sorts above everything, and equal values keep their order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import return_types
from minigrad.numerics import index_kernels
from minigrad.ops.extremes import MaxBackward1, PickBackward, counting_along, nonempty_dim, pick
from minigrad.ops.reducing import ALL
from minigrad.ops.slicing import WHOLE
from minigrad.ops.toolkit import Array, Node, kernels, op, record, require_float, wrap, wrap_dim, wrap_dims

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@op
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Tensor:
    data = input._data
    order = _order(data, wrap_dim(dim, data.ndim), descending)
    return wrap(np.asarray(order, np.int64, order="C").reshape(data.shape))


def _order(data: Array, dim: int, descending: bool = False) -> Array:
    if not (descending and data.ndim):
        return _stable_order(data, dim)
    # Reversing before as well as after leaves equal values in their first order.
    backwards = (WHOLE,) * dim + (slice(None, None, -1),)
    return data.shape[dim] - 1 - _stable_order(data[backwards], dim)[backwards]


def _stable_order(data: Array, dim: int) -> Array:
    if data.dtype.char != "f" or data.size < kernels.SMALL:
        return data.argsort(dim, "stable")
    # NumPy's unstable sort of plain integers is vectorised. So sort keys that hold each value above its position.
    bits = (data + 0).view(np.int32)  # adding 0 turns -0 into 0
    bits ^= (bits >> 31) & 0x7FFFFFFF  # now the integers are in the order of the floats
    bits[np.isnan(data)] = 0x7FFFFFFF
    keys = bits.astype(np.int64) << 32
    keys |= np.arange(data.shape[dim]).reshape(-1, *[1] * (data.ndim - 1 - dim))
    keys.sort(dim)
    return keys & 0xFFFFFFFF


@op
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> return_types.Fields:
    dim = wrap_dim(dim, input._data.ndim)
    kind = SortBackward0 if stable is None else SortBackward1
    return return_types.sort(pick(kind, input, dim, _order(input._data, dim, descending)))


class SortBackward0(PickBackward):
    pass


class SortBackward1(PickBackward):
    pass


@op
def msort(input: Tensor) -> Tensor:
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
    return return_types.topk(pick(TopkBackward0, input, dim, _top_indices(data, k, dim, size, largest)))


def _top_indices(data: Array, k: int, dim: int, size: int, largest: bool) -> Array:
    before = (WHOLE,) * dim
    if k == 1 and largest:
        return data.argmax(dim, keepdims=True)
    if 2 * k > size or not k or data.size < kernels.SMALL:
        return _order(data, dim, largest)[(*before, slice(k))]
    if k <= 8 and largest and dim == data.ndim - 1 and data.dtype.kind == "f" and not (data == -np.inf).any():
        # argmax is so fast that a few rounds of it, each striking out its winner, beat a partition.
        rows = data.reshape(-1, size).copy()
        winners = np.empty((len(rows), k), np.intp)
        for rank in range(k):
            winners[:, rank] = rows.argmax(1)
            rows[np.arange(len(rows)), winners[:, rank]] = -np.inf
        return winners.reshape(*data.shape[:-1], k)
    # Set the k apart in linear time, and sort only them.
    part = slice(size - k, None) if largest else slice(k)
    chosen = np.sort(data.argpartition(size - k if largest else k - 1, dim)[(*before, part)], dim)
    return index_kernels.gather(chosen, dim, _order(index_kernels.gather(data, dim, chosen), dim, largest))


class TopkBackward0(PickBackward):
    pass


@op
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> return_types.Fields:
    data = np.atleast_1d(input._data)
    dim = nonempty_dim("kthvalue", data, dim)
    if data.dtype.kind == "b":
        require_float(data, "kthvalue")
    if not 1 <= k <= data.shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    return return_types.kthvalue(pick(KthvalueBackward0, input, dim, _order(data, dim).take([k - 1], dim), keepdim))


class KthvalueBackward0(PickBackward):
    pass


@op
def median(input: Tensor, dim: int = ALL, keepdim: bool = False) -> Any:
    """Of two middle values, the lower."""
    if dim is ALL:
        return _median_of_all(MedianBackward0, input, skip_nan=False)
    dim = nonempty_dim("median", input._data, dim)
    return return_types.median(pick(MedianBackward1, input, dim, _middle(input._data, dim, skip_nan=False), keepdim))


@op
def nanmedian(input: Tensor, dim: int = ALL, keepdim: bool = False) -> Any:
    if dim is ALL:
        return _median_of_all(NanmedianBackward0, input, skip_nan=True)
    dim = nonempty_dim("nanmedian", input._data, dim)
    indices = _middle(input._data, dim, skip_nan=True)
    return return_types.nanmedian(pick(NanmedianBackward1, input, dim, indices, keepdim))


def _middle(data: Array, dim: int, skip_nan: bool) -> Array:
    data = np.atleast_1d(data)
    return index_kernels.gather(_order(data, dim), dim, _middle_rank(data, dim, skip_nan))


def _middle_rank(data: Array, dim: int, skip_nan: bool) -> Array:
    if data.dtype.kind == "b":
        require_float(data, "median")
    size, numbers = data.shape[dim], (data == data).sum(dim, keepdims=True)
    if skip_nan:
        return (np.where(numbers, numbers, size) - 1) // 2
    return np.where(numbers == size, (size - 1) // 2, numbers)  # the first NaN comes just after the numbers


def _median_of_all(kind: type[Node], input: Tensor, skip_nan: bool) -> Tensor:
    flat = input._data.reshape(-1)
    if flat.size:
        rank = _middle_rank(flat, 0, skip_nan)[0]
        result = np.partition(flat, rank)[rank]
    else:
        result = np.array(np.nan).astype(flat.dtype)
    return record(kind, result, (input,), input, wrap_dims(None, input._data.ndim), result)


class MedianBackward0(MaxBackward1):
    pass


class NanmedianBackward0(MaxBackward1):
    pass


class MedianBackward1(PickBackward):
    pass


class NanmedianBackward1(PickBackward):
    pass


@op
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> return_types.Fields:
    """The smallest of the most frequent values, at the last place where it occurs."""
    data = np.atleast_1d(input._data)
    dim = nonempty_dim("mode", data, dim)
    order = _order(data, dim)
    ranked = index_kernels.gather(data, dim, order)
    ranks = counting_along(data, dim)
    run_starts = np.maximum.accumulate(ranks * (ranked != np.roll(ranked, 1, dim)), dim)
    longest = (ranks - run_starts).argmax(dim, keepdims=True)
    return return_types.mode(pick(ModeBackward0, input, dim, index_kernels.gather(order, dim, longest), keepdim))


class ModeBackward0(PickBackward):
    pass


class SortingMethods:
    __slots__ = ()

    sort, argsort, msort, topk = sort, argsort, msort, topk
    kthvalue, median, nanmedian, mode = kthvalue, median, nanmedian, mode
