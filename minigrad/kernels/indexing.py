"""Array kernels that read and add through indices. NumPy is fast at this in one dim only, so they use flat positions.

Like `core.kernels`, they are what a derivative's `xp` reaches in an ordinary pass.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.kernels import SMALL, Array, Shape


def gather(input: Array, dim: int, index: Array) -> Array:
    source, key = locate(input, positions_along(input.shape, dim, index))
    return source[key].reshape(index.shape)


def scatter_add_(input: Array, dim: int, index: Array, src: Array) -> Array:
    np.add.at(*locate(input, positions_along(input.shape, dim, index)), src.reshape(-1))
    return input


def positions_along(shape: Shape, dim: int, index: Array) -> Array:
    """Flat positions in an array of `shape`: each entry of `index` keeps its own coordinates, except along `dim`."""
    offsets, step = (_remembered_offsets if index.size < SMALL else _offsets)(shape, dim, index.shape)
    return (offsets + (index if step == 1 else index * step)).ravel()


def _offsets(shape: Shape, dim: int, extent: Shape) -> tuple[Array, Array]:
    offsets, step = np.zeros((), np.int64), 1
    for axis, (size, used) in enumerate(zip(shape, extent)):
        along = axis == dim % len(shape)
        offsets = np.add.outer(offsets * size, np.arange(1 if along else used))
        step = 1 if along else step * size
    return offsets, np.int64(step)


_remembered_offsets = functools.lru_cache(64)(_offsets)


def locate(data: Array, positions: Array) -> tuple[Array, Any]:
    """An array and a key that reach the given flat positions of `data` without a copy, however it is laid out."""
    return (data.ravel(), positions) if data.flags.c_contiguous else (data, np.unravel_index(positions, data.shape))


def add_at(target: Array, indices: Sequence[Array | None], values: Array) -> None:
    """``target[indices] += values``, where an index that repeats counts each time. None stands for a whole dim."""
    key: Any = tuple(slice(None) if index is None else index for index in indices)
    if target.size == 0 or not target.flags.c_contiguous or np.size(values) < 64:
        np.add.at(target, key, values)
        return
    indexed = [dim for dim, index in enumerate(indices) if index is not None]
    if indexed == [0] and values.shape == key[0].shape + target.shape[1:]:  # whole rows, as after a lookup
        rows, width = key[0].reshape(-1, 1), target.size // len(target)
        if -len(target) <= rows.item(rows.argmin()) and rows.item(rows.argmax()) < len(target):
            np.add.at(target.ravel(), (rows * np.int64(width) + np.arange(width)).ravel(), values.ravel())
            return
    steps = [math.prod(target.shape[dim + 1 :]) for dim in range(target.ndim)]
    chosen: Array = 0
    for dim in indexed:
        index, size = np.asarray(indices[dim], np.int64), target.shape[dim]
        if index.size and not -size <= index.min() <= index.max() < size:
            target[key]  # raises NumPy's own IndexError
        chosen = chosen + (index + size * (index < 0)) * steps[dim]
    offsets = [np.arange(size) * steps[dim] for dim, size in enumerate(target.shape) if dim not in indexed]
    adjacent = indexed[-1] - indexed[0] == len(indexed) - 1
    offsets.insert(indexed[0] if adjacent else 0, chosen)
    positions = offsets[0]
    for offset in offsets[1:]:
        positions = np.add.outer(positions, offset)
    np.add.at(target.reshape(-1), positions.reshape(-1), np.broadcast_to(values, positions.shape).reshape(-1))


def index_add_(input: Array, dim: int, index: Array, source: Array) -> Array:
    target = input if input.ndim else input[None]
    add_at(target, [index.reshape(-1) if axis == dim % target.ndim else None for axis in range(target.ndim)], source)
    return input
