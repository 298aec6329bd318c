"""The entry of a given rank, and the commonest one."""

from __future__ import annotations

from typing import overload

from minigrad.kernels.sorting import sorted_order
from minigrad.ops.reductions.max_min import MaxBackward1, PickBackward, counting_along, nonempty_dim, pick
from minigrad.ops.reductions.sum_mean import ALL
from minigrad.ops.toolkit import *


@op
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> return_types.Fields:
    """The k-th smallest entry along `dim`, counting from 1, and its index."""
    data = np.atleast_1d(input._data)
    dim = nonempty_dim("kthvalue", data, dim)
    if data.dtype.kind == "b":
        require_float(data, "kthvalue")
    if not 1 <= k <= data.shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    return return_types.kthvalue(
        pick(KthvalueBackward0, input, dim, sorted_order(data, dim).take([k - 1], dim), keepdim)
    )


class KthvalueBackward0(PickBackward):
    pass


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@overload
def median(input: Tensor, *, axis: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@op
def median(input: Tensor, dim: int = ALL, keepdim: bool = False) -> Any:
    """Of two middle values, the lower."""
    if dim is ALL:
        return _median_of_all(MedianBackward0, input, skip_nan=False)
    dim = nonempty_dim("median", input._data, dim)
    return return_types.median(pick(MedianBackward1, input, dim, _middle(input._data, dim, skip_nan=False), keepdim))


@overload
def nanmedian(input: Tensor) -> Tensor: ...
@overload
def nanmedian(input: Tensor, dim: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@overload
def nanmedian(input: Tensor, *, axis: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@op
def nanmedian(input: Tensor, dim: int = ALL, keepdim: bool = False) -> Any:
    """`median` of the entries that are not NaN."""
    if dim is ALL:
        return _median_of_all(NanmedianBackward0, input, skip_nan=True)
    dim = nonempty_dim("nanmedian", input._data, dim)
    indices = _middle(input._data, dim, skip_nan=True)
    return return_types.nanmedian(pick(NanmedianBackward1, input, dim, indices, keepdim))


def _middle(data: Array, dim: int, skip_nan: bool) -> Array:
    data = np.atleast_1d(data)
    return index_kernels.gather(sorted_order(data, dim), dim, _middle_rank(data, dim, skip_nan))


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
    order = sorted_order(data, dim)
    ranked = index_kernels.gather(data, dim, order)
    ranks = counting_along(data, dim)
    previous = ranked.take(ranks.ravel() - 1, dim)
    run_starts = np.maximum.accumulate(ranks * (ranked != previous), dim)
    longest = (ranks - run_starts).argmax(dim, keepdims=True)
    return return_types.mode(pick(ModeBackward0, input, dim, index_kernels.gather(order, dim, longest), keepdim))


class ModeBackward0(PickBackward):
    pass
