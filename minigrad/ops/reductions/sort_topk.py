"""Putting entries in order. Equal ones keep theirs."""

from __future__ import annotations

from minigrad.ops.reductions.max_min import PickBackward, pick
from minigrad.ops.shapes.select_narrow import WHOLE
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


def sorted_order(data: Array, dim: int, descending: bool = False) -> Array:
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
    return return_types.topk(pick(TopkBackward0, input, dim, _top_indices(data, k, dim, size, largest)))


_PIECE = 2**18


def _top_indices(data: Array, k: int, dim: int, size: int, largest: bool) -> Array:
    before = (WHOLE,) * dim
    if k == 1 and largest:
        return data.argmax(dim, keepdims=True)
    if data.size > _PIECE and k:
        # Each way below takes several times the room of what it searches, so search by halves.
        for axis, length in enumerate(data.shape):
            if length > (32 * k if axis == dim else 1):
                halves = np.array_split(data, 2, axis)
                first, second = (_top_indices(half, k, dim, half.shape[dim], largest) for half in halves)
                if axis != dim:
                    return np.concatenate([first, second], axis)
                return _top_among(data, np.concatenate([first, second + halves[0].shape[dim]], dim), k, dim, largest)
    if 2 * k > size or not k or data.size < kernels.SMALL:
        return sorted_order(data, dim, largest)[(*before, slice(k))]
    if k <= 8 and largest and dim == data.ndim - 1 and data.dtype.kind in FLOATING and not (data == -np.inf).any():
        # argmax is so fast that a few rounds of it, each striking out its winner, beat a partition.
        rows = data.reshape(-1, size).copy()
        winners = np.empty((len(rows), k), np.intp)
        for rank in range(k):
            winners[:, rank] = rows.argmax(1)
            rows[np.arange(len(rows)), winners[:, rank]] = -np.inf
        return winners.reshape(*data.shape[:-1], k)
    # Set the k apart in linear time, and sort only them.
    part = slice(size - k, None) if largest else slice(k)
    return _top_among(data, data.argpartition(size - k if largest else k - 1, dim)[(*before, part)], k, dim, largest)


def _top_among(data: Array, candidates: Array, k: int, dim: int, largest: bool) -> Array:
    chosen = np.sort(candidates, dim)
    order = sorted_order(np.take_along_axis(data, chosen, dim), dim, largest)
    return index_kernels.gather(chosen, dim, order[(*(WHOLE,) * dim, slice(k))])


class TopkBackward0(PickBackward):
    pass
