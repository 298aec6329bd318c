"""Copies that are made larger, by repeating or by padding."""

from __future__ import annotations

from minigrad.ops.shapes.select_narrow import WHOLE
from minigrad.ops.toolkit import *


@method
def repeat(input: Tensor, *counts: Any, repeats: Sequence[int] | None = None) -> Tensor:
    """Copy the whole tensor so many times along each dimension: [1, 2] twice is [1, 2, 1, 2]."""
    data = input._data
    once, copies, shape, dims = _tiling(data.shape, integers(counts, repeats))
    result = np.empty(copies, data.dtype)
    result[...] = data.reshape(once)
    return record(RepeatBackward0, result.reshape(shape), (input,), data.shape, copies, dims)


@functools.lru_cache(256)
def _tiling(shape: Shape, repeats: Shape) -> tuple[Shape, Shape, Shape, Shape]:
    """Repeating is broadcasting along new dims: (2, 3) repeated (1, 4) goes (2, 1, 3) -> (2, 4, 3) -> (2, 12).

    Returns those three shapes, and the new dims.
    """
    if len(repeats) < len(shape):
        raise RuntimeError("Number of dimensions of repeat dims can not be smaller than number of dimensions of tensor")
    if repeats and min(repeats) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension: repeats are {list(repeats)}")
    pairs = list(zip(repeats, (1,) * (len(repeats) - len(shape)) + shape))
    copies: list[int] = []
    dims = []
    for count, size in pairs:
        if count != 1:
            dims.append(len(copies))
            copies.append(count)
        copies.append(size)
    once = tuple(1 if dim in dims else size for dim, size in enumerate(copies))
    return once, tuple(copies), tuple(count * size for count, size in pairs), tuple(dims)


class RepeatBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, copies: Shape, dims: Shape) -> Grads:
        return ((xp.sum(grad.reshape(copies), dims) if dims else grad).reshape(self_sym_sizes),)


@op
def tile(input: Tensor, *counts: Any, dims: Sequence[int] | None = None) -> Tensor:
    """`repeat`, where counts left out for the leading dimensions are 1."""
    repeats = integers(counts, dims)
    return repeat(input, (1,) * (input._data.ndim - len(repeats)) + repeats)


@op
def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Number = 0) -> Tensor:
    """`pad` gives (before, after) for the last dim, then the one before it, and so on. A negative amount crops."""
    data, pad = input._data, integers((pad,))
    if len(pad) % 2 or len(pad) > 2 * data.ndim:
        raise RuntimeError(
            "Padding length must be even, and less than or equal to two times the input dimension, "
            f"but got padding length {len(pad)} and input of dimension {data.ndim}"
        )
    shape, kept, placed = list(data.shape), [WHOLE] * data.ndim, [WHOLE] * data.ndim
    for dim, before, after in zip(reversed(range(data.ndim)), pad[::2], pad[1::2]):
        start, stop = max(-before, 0), shape[dim] + min(after, 0)
        if start > stop:
            raise RuntimeError(f"padding ({before}, {after}) crops more than the {shape[dim]} entries of dim {dim}")
        kept[dim], placed[dim] = slice(start, stop), slice(start + before, stop + before)
        shape[dim] += before + after
    if max(pad, default=0) <= 0:
        result = formats.copy(data[(*kept, ...)])
    else:
        result = formats.empty(shape, data.dtype, formats.suggested(data))
        result.fill(fitting(value, data.dtype))
        result[tuple(placed)] = data[tuple(kept)]
    return record(ConstantPadNdBackward0, result, (input,), pad)


class ConstantPadNdBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, pad: Shape) -> Grads:
        return (xp.constant_pad_nd(grad, [-amount for amount in pad]),)
