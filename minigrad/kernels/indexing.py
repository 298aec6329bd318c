"""Array kernels that read and add through indices. NumPy is fast at this in one dim only, so they use flat positions.

Like the other kernels, they are what a derivative's `xp` reaches in an ordinary pass.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigrad.kernels import SMALL, Array, Shape, unexpanded
from minigrad.kernels.blocks import BLOCK, in_blocks, part_of, pieces, rows_per_block


def gather(input: Array, dim: int, index: Array) -> Array:
    if index.size <= BLOCK:
        source, key = locate(input, positions_along(input.shape, dim, index))
        return source[key].reshape(index.shape)
    result = np.empty(index.shape, input.dtype)
    for piece, source, key in located_in_pieces(input, dim, index):
        result[piece] = source[key].reshape(result[piece].shape)
    return result


def scatter_add_(input: Array, dim: int, index: Array, src: Array) -> Array:
    for piece, target, key in located_in_pieces(input, dim, index):
        np.add.at(target, key, (src if piece is None else src[piece]).reshape(-1))
    return input


def located_in_pieces(data: Array, dim: int, index: Array) -> Iterator[tuple[Any, Array, Any]]:
    """`locate` for each piece of `index` in turn, as positions take far more room than values. None is all of it."""
    if index.size <= BLOCK:
        yield None, *locate(data, positions_along(data.shape, dim, index))
        return
    shape = data.shape or (1,)
    for piece in pieces(index.shape):
        corner = [0 if axis == dim % len(shape) else each.start for axis, each in enumerate(piece)]
        part = index[piece]
        offsets, step = _offsets(shape, dim, part.shape)
        positions = np.empty(part.shape, np.int64)
        np.add(offsets + np.ravel_multi_index(corner, shape), unexpanded(part) * step, positions)
        yield piece, *locate(data, positions.ravel())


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


def nonzero(data: Array) -> Array:
    """``data.nonzero()``, whose loop is quick only for a vector of booleans. A 0-d array counts as a vector."""
    if data.size < SMALL:
        return (data if data.ndim else data[None]).nonzero()
    positions = np.flatnonzero(data.astype(bool, copy=False))
    coordinates = np.empty((data.ndim, len(positions)), np.int64)
    for rest, rows in in_blocks(positions, coordinates.T):
        for dim in range(data.ndim - 1, 0, -1):
            outer = rest // data.shape[dim]
            rows[:, dim], rest = rest - outer * data.shape[dim], outer
        rows[:, 0] = rest
    return coordinates


def add_at(target: Array, indices: Sequence[Array | None], values: Array) -> None:
    """``target[indices] += values``, where an index that repeats counts each time. None stands for a whole dim."""
    key: Any = tuple([slice(None) if index is None else index for index in indices])
    if target.size == 0 or not target.flags.c_contiguous or values.size < 256:
        np.add.at(target, key, values)
        return
    indexed = [dim for dim, index in enumerate(indices) if index is not None]
    is_flat = values.size <= BLOCK or values.flags.c_contiguous  # an expanded gradient must not be copied whole
    if indexed == [0] and is_flat and values.shape == key[0].shape + target.shape[1:]:
        rows, width = key[0].reshape(-1), target.size // len(target)
        if -len(target) <= rows.item(rows.argmin()) and rows.item(rows.argmax()) < len(target):
            values, table = values.reshape(-1, width), target.reshape(-1, width)
            step = 4 * rows_per_block(width)
            for some, part in in_blocks(rows, values, step=step) if len(rows) > step else [(rows, values)]:
                _add_rows(table, some, part)
            return
    arrays = [np.asarray(indices[dim]) for dim in indexed]
    for dim, index in zip(indexed, arrays):
        if index.size and not -target.shape[dim] <= index.min() <= index.max() < target.shape[dim]:
            target[key]  # raises NumPy's own IndexError
    # Give each dim's coordinates their place among the dims of ``target[indices]``.
    extent = np.broadcast_shapes(*[index.shape for index in arrays]) if len(arrays) > 1 else arrays[0].shape
    whole = [dim for dim in range(target.ndim) if dim not in indexed]
    first = indexed[0] if indexed[-1] - indexed[0] == len(indexed) - 1 else 0
    shape = (*[target.shape[dim] for dim in whole[:first]], *extent, *[target.shape[dim] for dim in whole[first:]])
    chosen = [index.reshape(index.shape + (1,) * (len(whole) - first)) for index in arrays]
    steps = [np.int64(math.prod(target.shape[dim + 1 :])) for dim in range(target.ndim)]
    values = np.broadcast_to(values, shape)
    for piece in pieces(shape):
        positions: Array = 0
        for dim, index in zip(indexed, chosen):
            part = part_of(index, piece)
            positions = positions + (part + target.shape[dim] * (part < 0)) * steps[dim]
        for place, dim in reversed(list(enumerate(whole))):
            axis = place if place < first else place + len(extent)
            offsets = np.arange(piece[axis].start, piece[axis].stop) * steps[dim]
            positions = positions + offsets.reshape(-1, *[1] * (len(shape) - 1 - axis))
        np.add.at(target.reshape(-1), positions.reshape(-1), values[piece].reshape(-1))


def _add_rows(table: Array, rows: Array, values: Array) -> None:
    """`ufunc.at` takes as long for a complex number as for a real one, so floats go two at a time."""
    width, table, values = table.shape[1], table.ravel(), values.ravel()
    if values.size >= SMALL and not width % 2 and values.dtype is table.dtype and table.dtype.char in "fd":
        pair = table.dtype.char.upper()
        width, table, values = width // 2, table.view(pair), values.view(pair)
    np.add.at(table, (rows[:, None] * np.int64(width) + np.arange(width)).ravel(), values)


def index_add_(input: Array, dim: int, index: Array, source: Array) -> Array:
    target = input if input.ndim else input[None]
    add_at(target, [index.reshape(-1) if axis == dim % target.ndim else None for axis in range(target.ndim)], source)
    return input
