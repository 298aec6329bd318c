"""Tools for array kernels that make many passes over their data."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from minigrad import kernels
from minigrad.kernels import Array, Shape

BLOCK = 2**15  # elements: a few arrays of this size fit in a core's own cache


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
        steps.insert(0, max(1, limit))
        limit //= size or 1
    ranges = [[slice(at, min(at + step, size)) for at in range(0, size, step)] for size, step in zip(shape, steps)]
    return itertools.product(*ranges)


def part_of(array: Array, piece: tuple[slice, ...]) -> Array:
    """The view of `array` that broadcasts to one of the `pieces` of a larger shape."""
    ranges = piece[len(piece) - array.ndim :]
    return array[(*[slice(None) if size == 1 else each for size, each in zip(array.shape, ranges)], ...)]


def has_short_rows(array: Array) -> bool:
    """Whether NumPy would spend longer starting each run of adjacent elements than going through it."""
    return array.size >= 4 * kernels.SMALL and array.strides[-1] == array.itemsize and array.shape[-1] <= 64


def copy_rows(target: Array, source: Array) -> None:
    """``target[...] = source``, with each short row moved as one wide element."""
    if has_short_rows(target) and has_short_rows(source):
        row = f"V{target.shape[-1] * target.itemsize}"
        target, source = target.view(row), source.view(row)
    target[...] = source
