"""Sums of arrays that stay accurate at any length and in any layout. Every long sum goes through `sum`.

NumPy adds pairwise only along the dim that is innermost in memory. Along any other it keeps a running total, whose
error grows with its length: in float32, adding ones stops at 2²⁴. Here no running total gets longer than a few dozen.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.kernels.basic import NARROW, SMALL, Array, Shape, for_blas, wide

_RUN = 32  # the longest running total in a long sum
_ROW = 16 * _RUN  # the longest row for a product with a matrix
_SHORT = 256  # a small array may have one this long, to save calls
_FEW = 4  # along so few entries, a reduction rounds as PyTorch does, and a product does not
_PIECE = 2**18  # an array with gaps is copied this many elements at a time
_add_up: Any = np.add.reduce


def sum(input: Array, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Array:
    kind = input.dtype.char
    if kind in "fd" and input.size < 16 and input.ndim:  # on so few numbers, the reduction rounds just as PyTorch does
        return _add_up(input, tuple(dim) if type(dim) is list else dim, None, None, keepdim)
    if kind in "fd" and 16 <= input.size < SMALL:  # a product with ones starts three times faster than a reduction
        if dim is None and not keepdim:
            return input.ravel().dot(_ones(input.size, kind))
        if input.ndim == 2:
            rows, columns = input.shape
            if (dim == 0 or dim == (0,)) and rows <= _SHORT:
                return _ones((1, rows) if keepdim else rows, kind).dot(input)
            if (dim == 1 or (dim == (1,) and columns > _FEW)) and columns <= _SHORT:
                return input.dot(_ones((columns, 1) if keepdim else columns, kind))
    is_plain = kind in "fd" and input.size >= 16 and dim is not None and input.flags.c_contiguous
    if ends := is_plain and _summed_ends(input.shape, tuple(dim) if type(dim) is list else dim, keepdim, kind):
        before, after, shape = ends
        input = input if after is None else input.reshape(-1, len(after)).dot(after)
        for ones in before:
            input = ones.dot(input.reshape(len(ones), -1))
        return input.reshape(shape)
    if kind in NARROW:
        return _wide_sum(input, dim, keepdim).astype(input.dtype)
    return _wide_sum(input, dim, keepdim)


@functools.lru_cache(256)
def _summed_ends(shape: Shape, dims: Any, keepdim: bool, kind: str) -> tuple[list[Array], Array, Shape] | None:
    """If `dims` are some first ones and a few last ones: ones to multiply by on each side, and the result's shape."""
    dims = (dims,) if isinstance(dims, int) else dims
    kept = [dim for dim in range(len(shape)) if dim not in dims and dim - len(shape) not in dims]
    if not kept or kept[-1] - kept[0] >= len(kept):
        return None
    first, last = math.prod(shape[: kept[0]]), math.prod(shape[kept[-1] + 1 :])
    longest, before = _SHORT if math.prod(shape) < SMALL else 2 * _RUN, []
    if max(first, last) <= _FEW or last > _SHORT:
        return None
    while first > 1:  # lay equal parts over one another, as `_sum_middle` does
        count = first if first <= longest else next(each for each in range(_RUN, 0, -1) if not first % each)
        if count == 1:
            return None
        before.append(_ones(count, kind))
        first //= count
    result = [size if dim in kept else 1 for dim, size in enumerate(shape) if keepdim or dim in kept]
    return before, _ones(last, kind) if last > 1 else None, tuple(result)


def mean(input: Array, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Array:
    if input.dtype.char in NARROW:
        total = _wide_sum(input, dim, keepdim)
        return (total / (input.size // (total.size or 1))).astype(input.dtype)
    total = sum(input, dim, keepdim)
    return total / (input.size // (total.size or 1))


def sum_of_products(input: Array, other: Array, dims: Shape) -> Array:
    """``sum(input * other, dims, keepdim=True)``, without storing the products where BLAS can do that."""
    if not input.ndim:
        return input * other
    if dims and dims[-1] == input.ndim - 1 and 16 <= input.shape[-1] == other.shape[-1] and input.size > 2 * SMALL:
        is_one_row = input.ndim == other.ndim == 2 and len(other) == 1 and other.size <= _SHORT
        rows = for_blas(input) @ other.T if is_one_row else _along_rows(input, other)[..., None]
        return sum(rows, dims[:-1], True) if dims[:-1] else rows
    if dims == (0,) and other.shape == (len(input), 1) and input.size > 4 * SMALL and not len(input) % _RUN:
        return sum(other.reshape(-1, 1, _RUN) @ for_blas(input).reshape(-1, _RUN, input.shape[1]), 0)
    return sum(input * other, dims, True)


def _along_rows(input: Array, other: Array = None) -> Array:
    """The sum of each row, or of its products with another. BLAS keeps `_RUN` totals side by side along a row."""
    length = input.shape[-1]
    if length <= _RUN * _RUN:
        return np.vecdot(input, _ones(length, input.dtype.char) if other is None else other)
    count = -(-length // (_RUN * _RUN))  # a long row, as this many short ones and a few entries more
    end, arrays = length - length % count, (input,) if other is None else (input, other)
    total = sum(_along_rows(*[each[..., :end].reshape(*each.shape[:-1], count, end // count) for each in arrays]), -1)
    return total + _along_rows(*[each[..., end:] for each in arrays]) if end < length else total


def _wide_sum(input: Array, dim: int | Sequence[int] | None, keepdim: bool) -> Array:
    everything = dim is None or not input.ndim
    dims = tuple(range(input.ndim)) if everything else (dim,) if isinstance(dim, int) else tuple(dim)  # type: ignore[arg-type]
    if input.size < SMALL and math.prod([input.shape[each] for each in dims]) <= _SHORT or input.dtype.kind in "biu":
        input = wide(input)
        return _add_up(input, dims, input.dtype, None, keepdim)
    dims = tuple(sorted(each % input.ndim for each in dims))
    if (
        dims
        and dims[-1] == input.ndim - 1
        and _has_rows(input)
        and not (input.flags.c_contiguous and dims[0] == input.ndim - len(dims))
    ):
        result = sum(_along_rows(input)[..., None], dims[:-1], True)  # with no copy, even if there are gaps
    elif input.flags.c_contiguous:
        result = _sum_in_pieces(input, dims)
    else:  # work in the order of memory; a dim that was expanded goes first
        order = sorted(range(input.ndim), key=lambda each: -abs(input.strides[each]) or -math.inf)
        result = _sum_in_pieces(input.transpose(order), tuple(sorted(map(order.index, dims))))
        result = result.transpose(np.argsort(order))
    return result if keepdim else result.squeeze(dims)[()]


def _sum_in_pieces(input: Array, dims: Shape) -> Array:
    """Halve an array that needs copying or widening until the copy is small."""
    if not input.size:
        return _add_up(wide(input), dims, keepdims=True)
    if input.size <= _PIECE or (input.flags.c_contiguous and input.dtype.char not in NARROW):
        return _sum_dense(np.ascontiguousarray(wide(input)), dims)
    outer = next(dim for dim, size in enumerate(input.shape) if size > 1)
    first, second = (_sum_in_pieces(half, dims) for half in np.array_split(input, 2, outer))
    return first + second if outer in dims else np.concatenate([first, second], outer)


def _has_rows(input: Array) -> bool:
    return input.dtype.char in "fd" and input.strides[-1] == input.itemsize and input.shape[-1] >= _RUN


def _sum_dense(input: Array, dims: Shape) -> Array:
    """Sum each run of adjacent dims as one."""
    if not dims:
        return input.copy()
    while dims:
        first = last = dims[-1]
        while first - 1 in dims:
            first -= 1
        shape = input.shape
        block = input.reshape(math.prod(shape[:first]), -1, math.prod(shape[last + 1 :]))
        input = _sum_middle(block).reshape(shape[:first] + (1,) * (last + 1 - first) + shape[last + 1 :])
        dims = dims[: dims.index(first)]
    return input


def _sum_middle(block: Array) -> Array:
    """By products with ones: NumPy's own loop is slow unless it runs along long rows."""
    (before, count, after), kind = block.shape, block.dtype.char
    if count == 1:
        return block[:, 0].copy()
    if after == 1:
        rows = block.reshape(before, count)
        return rows @ _ones(count, kind) if count <= _ROW else _along_rows(rows)
    if count <= 2 * _RUN:
        return _ones(count, kind) @ block
    # Lay `_RUN` equal parts over one another, and go on with what is left.
    length = count // _RUN
    folded = _ones(_RUN, kind) @ block[:, : length * _RUN].reshape(before, _RUN, length * after)
    total = _sum_middle(folded.reshape(before, length, after))
    return total + _sum_middle(block[:, length * _RUN :]) if count % _RUN else total


@functools.lru_cache(256)
def _ones(shape: int | Shape, kind: str) -> Array:
    return np.ones(shape, kind)
