"""The indices that put an array in order, or that pick out its largest or smallest entries."""

from __future__ import annotations

import numpy as np

from minigrad.kernels import FLOATING, SMALL, Array
from minigrad.kernels.indexing import gather

_PIECE = 2**18  # elements that are searched at once
_GROUP = 16


def sorted_order(data: Array, dim: int, descending: bool = False) -> Array:
    if not (descending and data.ndim):
        return _stable_order(data, dim)
    # Reversing before as well as after leaves equal values in their first order.
    backwards = (slice(None),) * dim + (slice(None, None, -1),)
    return data.shape[dim] - 1 - _stable_order(data[backwards], dim)[backwards]


def _stable_order(data: Array, dim: int) -> Array:
    if data.size < SMALL or (ranks := _as_small_integers(data)) is None:
        return data.argsort(dim, "stable")
    # NumPy's unstable sort of plain integers is vectorised. So sort keys that hold each value above its position.
    keys = ranks.astype(np.int64)
    keys <<= 32
    keys |= np.arange(data.shape[dim]).reshape(-1, *[1] * (data.ndim - 1 - dim))
    keys.sort(dim)
    keys &= 0xFFFFFFFF
    return keys


def _as_small_integers(data: Array) -> Array:
    """Integers that fit in 32 bits and are in the order of the entries, or None."""
    if data.dtype.char == "f":
        bits = (data + 0).view(np.int32)  # adding 0 turns -0 into 0
        bits ^= (bits >> 31) & 0x7FFFFFFF
        bits[np.isnan(data)] = 0x7FFFFFFF
        return bits
    fits = data.dtype.kind == "i" and data.itemsize > 2 and data.min() >= -(2**31) and data.max() < 2**31
    return data if fits else None  # narrower types have a quick stable sort


def top_indices(data: Array, k: int, dim: int, size: int, largest: bool) -> Array:
    before = (slice(None),) * dim
    if k == 1 and largest:
        return data.argmax(dim, keepdims=True)
    if data.size > _PIECE and k:
        if size > 4 * _GROUP * k:
            return _top_among(data, _in_best_groups(data, k, dim, largest), k, dim, largest)
        # Each way below takes several times the room of what it searches, so search by halves.
        for axis, length in enumerate(data.shape):
            if length > 1 and axis != dim:
                return np.concatenate(
                    [top_indices(half, k, dim, size, largest) for half in np.array_split(data, 2, axis)], axis
                )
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


def _in_best_groups(data: Array, k: int, dim: int, largest: bool) -> Array:
    """Deal the entries into groups. The k best are in the k groups whose best are best, or are left over."""
    outer, (count, spare), inner = data.shape[:dim], divmod(data.shape[dim], _GROUP), data.shape[dim + 1 :]
    dealt = data[(*[slice(None)] * dim, slice(count * _GROUP))].reshape(*outer, _GROUP, count, *inner)
    bests = (np.maximum if largest else np.fmin).reduce(dealt, dim)  # NaN counts as the largest
    groups = top_indices(bests, k, dim, count, largest)
    first = np.zeros_like(groups.take([0], dim))
    members = [groups + turn * count for turn in range(_GROUP)]
    return np.concatenate(members + [first + (count * _GROUP + place) for place in range(spare)], dim)


def _top_among(data: Array, candidates: Array, k: int, dim: int, largest: bool) -> Array:
    chosen = np.sort(candidates, dim)
    order = sorted_order(np.take_along_axis(data, chosen, dim), dim, largest)
    return gather(chosen, dim, order[(*(slice(None),) * dim, slice(k))])
