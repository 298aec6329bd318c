"""Tools for array kernels that make many passes over their data."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from minigrad.core import kernels
from minigrad.core.kernels import Array, Shape

BLOCK = 2**16  # elements: a few arrays of this size fit in a core's own cache


def in_blocks(*arrays: Array) -> Iterator[list[Array]]:
    """Matching ranges of rows from each array, so that a kernel's later passes find them still in the cache."""
    count = len(arrays[0])
    step = max(1, BLOCK * count // (arrays[0].size or 1))
    for start in range(0, count, step):
        yield [array[start : start + step] for array in arrays]


def widened(data: Array) -> Array:
    """float16 is computed in float32 and rounded once, at the end."""
    return data.astype(np.float32) if data.dtype.char == "e" else data


def sum_of_products(input: Array, other: Array, dims: Shape) -> Array:
    """``sum(input * other, dims, keepdim=True)``, without storing the products if the last dim is summed."""
    if dims and dims[-1] == input.ndim - 1 and input.shape[-1] >= 16:
        rows = np.vecdot(input, other)[..., None]
        return kernels.sum(rows, dims[:-1], True) if dims[:-1] else rows
    return kernels.sum(input * other, dims, True)
