"""The indices that put an array in order, or that pick out its largest or smallest entries."""

from __future__ import annotations

import numpy as np

from minigrad.kernels import FLOATING, SMALL, Array
from minigrad.kernels.indexing import gather

_PIECE = 2**18  # elements that are searched at once


def sorted_order(data: Array, dim: int, descending: bool = False) -> Array:
    if not (descending and data.ndim):
        return _stable_order(data, dim)
    # Reversing before as well as after leaves equal values in their first order.
    backwards = (slice(None),) * dim + (slice(None, None, -1),)
    return data.shape[dim] - 1 - _stable_order(data[backwards], dim)[backwards]


def _stable_order(data: Array, dim: int) -> Array:
    if data.dtype.char != "f" or data.size < SMALL:
        return data.argsort(dim, "stable")
    # NumPy's unstable sort of plain integers is vectorised. So sort keys that hold each value above its position.
    bits = (data + 0).view(np.int32)  # adding 0 turns -0 into 0
    bits ^= (bits >> 31) & 0x7FFFFFFF  # now the integers are in the order of the floats
    bits[np.isnan(data)] = 0x7FFFFFFF
    keys = bits.astype(np.int64) << 32
    keys |= np.arange(data.shape[dim]).reshape(-1, *[1] * (data.ndim - 1 - dim))
    keys.sort(dim)
    return keys & 0xFFFFFFFF


def top_indices(data: Array, k: int, dim: int, size: int, largest: bool) -> Array:
    before = (slice(None),) * dim
    if k == 1 and largest:
        return data.argmax(dim, keepdims=True)
    if data.size > _PIECE and k:
        # Each way below takes several times the room of what it searches, so search by halves.
        for axis, length in enumerate(data.shape):
            if length > (32 * k if axis == dim else 1):
                halves = np.array_split(data, 2, axis)
                first, second = (top_indices(half, k, dim, half.shape[dim], largest) for half in halves)
                if axis != dim:
                    return np.concatenate([first, second], axis)
                return _top_among(data, np.concatenate([first, second + halves[0].shape[dim]], dim), k, dim, largest)
    if 2 * k > size or not k or data.size < SMALL:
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
    return gather(chosen, dim, order[(*(slice(None),) * dim, slice(k))])
