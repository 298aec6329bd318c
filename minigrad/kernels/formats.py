"""Memory formats: the order in which an array's dims lie in memory, and PyTorch's rules for choosing it.

A batch of images has the shape (batch, channels, *pixels). In the `channels_last` format, it lies in memory as
(batch, *pixels, channels). The order decides whether `reshape` copies, and where seeded numbers land.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from minigrad.compat.public_paths import by_path
from minigrad.kernels import Array, Shape
from minigrad.kernels.blocks import HUGE, LARGE, in_place
from minigrad.kernels.layouts import memory_order
from minigrad.kernels.memory import is_dense


class Constant:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> tuple[object, ...]:
        return by_path(self.name)


class memory_format(Constant):
    """An order of dims in memory."""


contiguous_format, preserve_format = memory_format("contiguous_format"), memory_format("preserve_format")
channels_last, channels_last_3d = memory_format("channels_last"), memory_format("channels_last_3d")
channels_last_1d = memory_format("channels_last_1d")  # has no name in PyTorch, where a sequence is an image of one row
_ORDERS = {
    channels_last_1d: (0, 2, 1),
    channels_last: (0, 2, 3, 1),
    channels_last_3d: (0, 2, 3, 4, 1),
}  # outer to inner
_BY_RANK = {4: channels_last, 5: channels_last_3d}


def strides(data: Array) -> Shape:
    """In elements. NumPy leaves 0 for a new dim of size 1 and for an empty array; PyTorch has the next dim's span."""
    steps, span = [], 1
    for size, step in zip(data.shape[::-1], data.strides[::-1]):
        steps.append(span if not data.size or (size == 1 and step <= 0) else step // data.itemsize)
        span = steps[-1] * max(size, 1)
    return tuple(steps[::-1])


def unsqueezed(data: Array, dim: int) -> Array:
    """A view with a new dim. Its stride can decide an image's format, so it is PyTorch's and not NumPy's 0."""
    shape, steps = list(data.shape), list(data.strides)
    steps.insert(dim, steps[dim] * shape[dim] if dim < data.ndim else data.itemsize)
    shape.insert(dim, 1)
    if data.flags.c_contiguous and data.size:
        return np.ndarray(shape, data.dtype, data, 0, steps)  # several times quicker
    return np.lib.stride_tricks.as_strided(data, shape, steps)


def suggested(data: Array) -> memory_format:
    """The format that an array's strides resemble, even if it has gaps. Ops on images give it to their results."""
    format = _BY_RANK.get(data.ndim)
    if format is None or not data.size or (data.shape[1] > 1 and data.strides[1] > data.strides[-1]):
        return contiguous_format
    steps, span = strides(data), 1
    for dim in _ORDERS[format][::-1]:
        if steps[dim] < span or (dim == 0 and span == steps[1]):  # one number for each sample is row order
            return contiguous_format
        span = steps[dim] * data.shape[dim]
    return format


def is_contiguous(data: Array, format: memory_format) -> bool:
    """Whether an array is in a format, with no gaps. With dims of size 1, it can be in two at once."""
    if format is contiguous_format or format is preserve_format:
        return data.flags.c_contiguous
    _check(format)
    return data.ndim == len(_ORDERS[format]) and data.transpose(_ORDERS[format]).flags.c_contiguous


def empty(shape: Sequence[int], dtype: np.dtype, format: memory_format) -> Array:
    """New memory in a format."""
    if format is contiguous_format:
        return np.empty(shape, dtype)
    _check(format)
    if format is preserve_format:
        raise RuntimeError("unsupported memory format Preserve")
    if len(shape) != len(_ORDERS[format]):
        raise RuntimeError(f"required rank {len(_ORDERS[format])} tensor to use {format.name} format")
    return _empty_in_order(shape, dtype, _ORDERS[format])


def empty_like(data: Array, dtype: np.dtype | None = None, format: memory_format | None = None) -> Array:
    """New memory of the same shape and, unless a format is given, with its dims in the same order."""
    dtype = dtype or data.dtype
    if format is not None and format is not preserve_format:
        return empty(data.shape, dtype, format)
    if _plainly_in_row_order(data):
        return np.empty(data.shape, dtype)
    steps = strides(data)
    if is_dense(data):
        return np.ndarray(data.shape, dtype, np.empty(data.size, dtype), 0, [step * dtype.itemsize for step in steps])
    return _empty_in_order(data.shape, dtype, memory_order(data.shape, (data.shape, steps)))


def copy(data: Array, dtype: np.dtype | None = None, format: memory_format | None = None) -> Array:
    """`empty_like`, filled with the array's values."""
    if format is None and _plainly_in_row_order(data):
        return data.astype(dtype or data.dtype, "C")
    return _fill(empty_like(data, dtype, format), data)


def copy_laid_like(model: Array, data: Array) -> Array:
    """A copy of `data`, with its dims in the order that those of `model` have in memory."""
    if model.flags.c_contiguous and (model.size < LARGE or data.flags.c_contiguous):
        return np.array(data, order="C")
    return _fill(np.empty_like(model), data)


def _fill(result: Array, data: Array) -> Array:
    """``result[...] = data``, for two of one shape."""
    if data.size < LARGE:
        result[...] = data
    else:  # a copy into another order is slow enough to share sooner
        in_place(_assign, result, data, least=HUGE if result.strides[-1] == data.strides[-1] else LARGE)
    return result


def _assign(target: Array, source: Array) -> None:
    """NumPy runs along the target's rows. Reads a multiple of 2 KB apart evict one another, so eight go at a time."""
    inner = min(range(target.ndim), key=lambda dim: (target.shape[dim] == 1, target.strides[dim]))
    width = target.shape[inner]
    if source.strides[inner] and not source.strides[inner] % 2048 and target.size >= 32 * width:
        width = 8
    for start in range(0, target.shape[inner], width):
        strip = (slice(None),) * inner + (slice(start, start + width),)
        target[strip] = source[strip]


def arranged(data: Array, format: memory_format) -> Array:
    """A new result in the format that it is due, copied only if need be."""
    if format is contiguous_format and (data.size < LARGE or data.flags.c_contiguous):
        return np.asarray(data, order="C")
    return copy(data, None, format)


def _plainly_in_row_order(data: Array) -> bool:
    """In an image, even the stride of a dim of size 1 tells the formats apart."""
    return data.flags.c_contiguous and (data.ndim < 3 or 1 not in data.shape or not data.size)


def _empty_in_order(shape: Sequence[int], dtype: np.dtype, order: Sequence[int]) -> Array:
    return np.empty([shape[dim] for dim in order], dtype).transpose([order.index(dim) for dim in range(len(order))])


def _check(format: memory_format) -> None:
    if not isinstance(format, memory_format):
        raise TypeError(f"argument 'memory_format' must be torch.memory_format, not {type(format).__name__}")
