"""Tools for array kernels that make many passes over their data."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from minigrad.kernels.threads import has_help, share

if TYPE_CHECKING:
    from minigrad.kernels.basic import Array, Shape

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

BLOCK = 2**15  # elements: a few arrays of this size fit in a core's own cache
SHARED_BLOCK = 2**16  # for threads. On smaller ones, they spend their time waiting for Python's lock.
LARGE = 2 * SHARED_BLOCK  # from here on, work is worth sharing
HUGE = 4 * LARGE  # the same, for a kernel that makes only a cheap pass or two
_SHORTEST_RUN = 512  # of adjacent elements, for NumPy's loops to go at their speed


def block_count(size: int, least: int = LARGE) -> int:
    """Into how many blocks to cut work that is shared from `least` elements on: an even number, and not many."""
    return 2 * -(-size // (4 * least)) if size >= least else 1


def ranges(length: int, count: int) -> list[slice]:
    """At most `count` about equal parts of a dim."""
    count = max(1, min(count, length))
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def blockwise(kernel: Kernel, least: int = LARGE) -> Kernel:
    """Run a kernel that treats each element by itself on blocks of its arrays, in threads, if the first is large.

    It may be a node's `backward`. It returns an array, or a tuple of arrays and None, of its arrays' broadcast shape.
    """
    first = 2 if kernel.__name__ == "backward" else 0  # after `self` and `xp`

    @functools.wraps(kernel, updated=())
    def call(*args: Any) -> Any:
        if isinstance(args[first], np.ndarray) and args[first].size > least:
            return on_blocks(kernel, *args)
        return kernel(*args)

    return cast(Kernel, call)


def cheap_blockwise(kernel: Kernel) -> Kernel:
    """`blockwise` for a few cheap passes, which gain only once their temporaries no longer fit in the cache."""
    return blockwise(kernel, HUGE)


def on_blocks(kernel: Callable[..., Any], *args: Any) -> Any:
    """What `blockwise` does, for a caller that has tested the size itself."""
    places = [place for place, arg in enumerate(args) if isinstance(arg, np.ndarray) and arg.ndim]
    shape = np.broadcast_shapes(*[args[place].shape for place in places])
    if 0 in shape:
        return kernel(*args)
    whole = [args[place] for place in places if args[place].shape == shape and 0 not in args[place].squeeze().strides]
    order = _memory_order(whole[0]) if whole else [*range(len(shape))]
    arrays = {place: _in_order(args[place], order) for place in places}
    shape = tuple([shape[dim] for dim in order])

    def given(piece: tuple[slice, ...]) -> list[Any]:
        return [part_of(arrays[place], piece) if place in arrays else arg for place, arg in enumerate(args)]

    def run(piece: tuple[slice, ...]) -> None:
        if isinstance(kernel, np.ufunc):
            kernel(*given(piece), out=results[0][piece])
            return
        for result, block in zip(results, _as_tuple(kernel(*given(piece)))):
            if result is not None:
                result[piece] = block

    sample = kernel(*given((slice(1),) * len(shape)))  # one element shows what the results are
    results: list[Array] = [None if each is None else np.empty(shape, each.dtype) for each in _as_tuple(sample)]
    share(run, zip(shared_pieces(shape)), uses_blas=False)
    back = [order.index(dim) for dim in range(len(shape))]
    outputs = tuple([None if result is None else result.transpose(back) for result in results])
    return outputs if type(sample) is tuple else outputs[0]


def _memory_order(array: Array) -> list[int]:
    """With the dims in this order, a block is one stretch of the array's memory."""
    dims = range(array.ndim)
    return [*dims] if array.flags.c_contiguous else sorted(dims, key=lambda dim: -abs(array.strides[dim]))


def _in_order(array: Array, order: list[int]) -> Array:
    return array[(None,) * (len(order) - array.ndim)].transpose(order)


def on_slices(kernel: Callable[..., Any], dims: Shape, *args: Any, least: int = LARGE) -> Any:
    """``kernel(*args, out)``, for one that treats each slice over `dims` by itself. Threads share another dim.

    All arrays have one rank, and the first has the whole shape. `out` is None, or like the first and in row order: a
    place for a large result. The others are joined along the dim that was cut, so a sum over it stays in parts.
    """
    first = args[0]
    if first.size < least:
        return kernel(*args, None)
    counts = [
        1 if dim in dims else min(block_count(first.size, least), size, math.prod(first.shape[dim:]) // _SHORTEST_RUN)
        for dim, size in enumerate(first.shape)
    ]
    if max(counts) < 2:
        return kernel(*args, None)
    dim, out = counts.index(max(counts)), np.empty(first.shape, first.dtype)
    parts = ranges(first.shape[dim], counts[dim])
    jobs = [[_cut(arg, dim, part) for arg in (*args, out)] for part in parts]
    with np.errstate():  # which restores the buffer's size too
        if first.shape[-1] >= 256:  # to broadcast, NumPy copies the rows that fit its buffer twice
            np.setbufsize(256)
        found = share(kernel, jobs)
    results = [
        None if blocks[0] is None else out if blocks[0] is jobs[0][-1] else np.concatenate(blocks, dim)
        for blocks in zip(*map(_as_tuple, found))
    ]
    return tuple(results) if type(found[0]) is tuple else results[0]


def _cut(arg: Any, dim: int, part: slice) -> Any:
    return arg[(slice(None),) * dim + (part,)] if isinstance(arg, np.ndarray) and arg.shape[dim] > 1 else arg


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if type(results) is tuple else (results,)


def rows_per_block(row_size: int) -> int:
    return max(1, BLOCK // (row_size or 1))


def in_blocks(*arrays: Array, step: int = BLOCK) -> Iterator[list[Array]]:
    """Matching ranges of rows from each array, so that a kernel's later passes find them still in the cache."""
    for start in range(0, len(arrays[0]), step):
        yield [array[start : start + step] for array in arrays]


def pieces(shape: Shape, limit: int = BLOCK) -> Iterator[tuple[slice, ...]]:
    """Keys that cover an array of `shape` row by row, at most `limit` elements at a time."""
    steps: list[int] = []
    for size in reversed(shape):
        count = -(-size // max(1, limit))  # of steps along this dim, which are made about equal
        steps.insert(0, -(-size // count) if count else 1)
        limit //= size or 1
    cuts = [[slice(at, min(at + step, size)) for at in range(0, size, step)] for size, step in zip(shape, steps)]
    return itertools.product(*cuts)


def shared_pieces(shape: Shape) -> Iterator[tuple[slice, ...]]:
    """`pieces` for threads. None is above `LARGE`, so a `blockwise` kernel inside another is not cut again."""
    size = math.prod(shape)
    return pieces(shape, -(-size // block_count(size, SHARED_BLOCK)))


def part_of(array: Array, piece: tuple[slice, ...]) -> Array:
    """The view of `array` that broadcasts to one of the `pieces` of a larger shape."""
    cuts = piece[len(piece) - array.ndim :]
    return array[(*[slice(None) if size == 1 else each for size, each in zip(array.shape, cuts)], ...)]


def in_place(kernel: Callable[..., Any], target: Array, *others: Array, least: int = HUGE) -> None:
    """``kernel(target, *others)``, for one that writes to each element by itself. The others broadcast to `target`."""
    if target.size < least or not has_help():
        kernel(target, *others)
    else:
        arrays = [_in_order(each, _memory_order(target)) for each in (target, *others)]
        jobs = [[part_of(each, piece) for each in arrays] for piece in shared_pieces(arrays[0].shape)]
        share(kernel, jobs, uses_blas=False)
