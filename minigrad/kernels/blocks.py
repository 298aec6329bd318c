"""Tools for array kernels that make many passes over their data."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from minigrad.kernels.basic import SMALL, Array, Shape, repeats_memory
from minigrad.kernels.threads import share

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

BLOCK = 2**15  # elements: a few arrays of this size fit in a core's own cache
SHARED_BLOCK = 2**16  # for threads. On smaller ones, they spend their time waiting for Python's lock.
LARGE = 2 * SHARED_BLOCK  # from here on, work is worth sharing


def blockwise(kernel: Kernel) -> Kernel:
    """Run a kernel that treats each element by itself on blocks of its arrays, in threads, if the first is large.

    It may be a node's `backward`. It returns an array, or a tuple of arrays and None, of its arrays' broadcast shape.
    Cutting and handing over costs about as much as five additions, so a kernel that does less is better left whole.
    """
    first = 2 if kernel.__name__ == "backward" else 0  # after `self` and `xp`

    @functools.wraps(kernel, updated=())
    def call(*args: Any) -> Any:
        if isinstance(args[first], np.ndarray) and args[first].size >= LARGE:
            return _on_blocks(kernel, args)
        return kernel(*args)

    return cast(Kernel, call)


def _on_blocks(kernel: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    places = [place for place, arg in enumerate(args) if isinstance(arg, np.ndarray) and arg.ndim]
    shape = np.broadcast_shapes(*[args[place].shape for place in places])
    if 0 in shape:
        return kernel(*args)
    # Put the dims in the order in which the first whole array lies in memory, so that a block is one stretch of it.
    whole = [args[place] for place in places if args[place].shape == shape and not repeats_memory(args[place])]
    order = [*range(len(shape))]
    if whole and not whole[0].flags.c_contiguous:
        order.sort(key=lambda dim: -abs(whole[0].strides[dim]))
    arrays = {place: args[place][(None,) * (len(shape) - args[place].ndim)].transpose(order) for place in places}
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
    share(run, zip(pieces(shape, SHARED_BLOCK)))
    back = [order.index(dim) for dim in range(len(shape))]
    outputs = tuple([None if result is None else result.transpose(back) for result in results])
    return outputs if type(sample) is tuple else outputs[0]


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
    ranges = [[slice(at, min(at + step, size)) for at in range(0, size, step)] for size, step in zip(shape, steps)]
    return itertools.product(*ranges)


def part_of(array: Array, piece: tuple[slice, ...]) -> Array:
    """The view of `array` that broadcasts to one of the `pieces` of a larger shape."""
    ranges = piece[len(piece) - array.ndim :]
    return array[(*[slice(None) if size == 1 else each for size, each in zip(array.shape, ranges)], ...)]


def has_short_rows(array: Array) -> bool:
    """Whether NumPy would spend longer starting each run of adjacent elements than going through it."""
    return array.size >= 4 * SMALL and array.strides[-1] == array.itemsize and array.shape[-1] <= 64


def copy_rows(target: Array, source: Array) -> None:
    """``target[...] = source``, with each short row moved as one wide element."""
    if has_short_rows(target) and has_short_rows(source):
        row = f"V{target.shape[-1] * target.itemsize}"
        target, source = target.view(row), source.view(row)
    target[...] = source
