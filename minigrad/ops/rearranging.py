"""Copies with the elements in other places: reversed, rotated, repeated or padded."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core import devices, formats
from minigrad.ops.copying import clone
from minigrad.ops.joining import joint_format
from minigrad.ops.selecting import index_select
from minigrad.ops.shapes import expand, flatten, unsqueeze
from minigrad.ops.slicing import WHOLE
from minigrad.ops.toolkit import (
    Array,
    Dims,
    Grads,
    Needs,
    Node,
    Number,
    Ops,
    Shape,
    TensorBase,
    Value,
    fitting,
    integers,
    kernels,
    method,
    op,
    record,
    wrap,
    wrap_dim,
    wrap_dims,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@op
def flip(input: Tensor, *chosen: Any, dims: Sequence[int] | None = None) -> Tensor:
    dims = integers(chosen, dims)
    dims = dims and wrap_dims(dims, input._data.ndim)
    return record(FlipBackward0, _flipped(input._data, dims), (input,), dims)


def _flipped(data: Array, dims: Sequence[int]) -> Array:
    index = [slice(None, None, -1) if dim in dims else WHOLE for dim in range(data.ndim)]
    return kernels.copy_(formats.empty_like(data), data[(*index, ...)])


class FlipBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dims: Shape) -> Grads:
        return (xp.flip(grad, dims),)


@op
def flipud(input: Tensor) -> Tensor:
    if input._data.ndim < 1:
        raise RuntimeError("Input must be >= 1-d.")
    return flip(input, 0)


@op
def fliplr(input: Tensor) -> Tensor:
    if input._data.ndim < 2:
        raise RuntimeError("Input must be >= 2-d.")
    return flip(input, 1)


@op
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    data = input._data
    if len(dims) != 2 or not all(-data.ndim <= dim < data.ndim for dim in dims) or (dims[0] - dims[1]) % data.ndim == 0:
        raise RuntimeError(
            f"rot90 expected two different rotation dims of a {data.ndim}-D tensor, but got {list(dims)}"
        )
    first, second, k = dims[0] % data.ndim, dims[1] % data.ndim, k.__index__() % 4
    result = _flipped(data, [(second,), (first, second), (first,)][k - 1]) if k else data.copy()
    return record(Rot90Backward0, result.swapaxes(first, second) if k % 2 else result, (input,), k, dims)


class Rot90Backward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, k: int, dims: Shape) -> Grads:
        return (xp.rot90(grad, -k, dims),)


@op
def roll(input: Tensor, shifts: int | Sequence[int], dims: Dims = None) -> Tensor:
    data, shifts, dims = input._data, integers((shifts,)), () if dims is None else integers((dims,))
    if not shifts:
        raise RuntimeError("`shifts` required")
    if len(shifts) != (len(dims) or 1):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {len(shifts)}, dims:{len(dims)}")
    if dims and not data.ndim:
        raise IndexError(f"Dimension specified as {dims[0]} but tensor has no dimensions")
    result = data if dims else data.reshape(-1)
    for shift, dim in zip(shifts, dims or (0,)) if data.size else ():
        dim = wrap_dim(dim, result.ndim)
        before, start = (WHOLE,) * dim, -shift % result.shape[dim]
        parts = result[(*before, slice(start, None))], result[(*before, slice(start))]
        result = formats.arranged(np.concatenate(parts, dim), joint_format(parts))
    return record(RollBackward0, result.reshape(data.shape) if data.size else data.copy(), (input,), shifts, dims)


class RollBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, shifts: Shape, dims: Shape) -> Grads:
        return (xp.roll(grad, [-shift for shift in shifts], dims),)


@method
def repeat(input: Tensor, *counts: Any, repeats: Sequence[int] | None = None) -> Tensor:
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
    repeats = integers(counts, dims)
    return repeat(input, (1,) * (input._data.ndim - len(repeats)) + repeats)


@op
def repeat_interleave(
    input: Tensor, repeats: Tensor | int | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    if repeats is None:  # the input is the counts, and what is repeated is their positions
        input, repeats = wrap(np.arange(input._data.size, dtype=input._data.dtype)), input
    if dim is None:
        input, dim = flatten(input), 0
    shape = input._data.shape
    dim, size = wrap_dim(dim, len(shape)), input.size(dim)
    counts = repeats._data if isinstance(repeats, TensorBase) else np.asarray(repeats.__index__())
    if counts.dtype.kind != "i":
        raise NotImplementedError(f"repeat_interleave is not implemented for repeats of type torch.{counts.dtype}")
    if counts.shape not in ((), (1,), (size,)):
        raise RuntimeError(
            f"repeats must have the same size as input along dim, but got {list(counts.shape)} for a size of {size}"
        )
    if counts.min(initial=0) < 0:
        raise RuntimeError("repeats can not be negative")
    if isinstance(repeats, TensorBase):
        result = index_select(input, dim, wrap(np.arange(size).repeat(counts.astype(np.intp))))
    else:
        copies = expand(unsqueeze(input, dim + 1), (*shape[: dim + 1], repeats, *shape[dim + 1 :]))
        result = flatten(clone(copies, memory_format=devices.contiguous_format), dim, dim + 1)
    if output_size not in (None, result._data.shape[dim]):
        raise RuntimeError(f"Invalid output_size, expected {result._data.shape[dim]} but got {output_size}")
    return result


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


class RearrangingMethods:
    __slots__ = ()

    flip, flipud, fliplr, rot90, roll = flip, flipud, fliplr, rot90, roll
    repeat, tile, repeat_interleave = repeat, tile, repeat_interleave

    def __reversed__(self: Any) -> Tensor:
        return flip(self, 0) if self._data.ndim else self
