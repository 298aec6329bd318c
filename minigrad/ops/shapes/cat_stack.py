"""Joining tensors along a dim, old or new."""

from __future__ import annotations

from minigrad.ops.shapes.expand_broadcast import at_least_dims
from minigrad.ops.shapes.select_narrow import WHOLE
from minigrad.ops.shapes.split_chunk import cut
from minigrad.ops.shapes.view_reshape import reshape
from minigrad.ops.toolkit import *


@op
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors end to end along a dimension that they have. Their other sizes must agree."""
    arrays = _arrays(tensors, "cat")
    if not arrays:
        raise ValueError("torch.cat(): expected a non-empty list of Tensors")
    # A tensor of shape (0,) joins with anything, so that a result can grow from torch.tensor([]).
    shapes = [array.shape for array in arrays]
    parts = [array for array in arrays if array.shape != (0,)] if (0,) in shapes else arrays
    dim = wrap_dim(dim, parts[0].ndim) if parts else 0
    try:
        result = np.concatenate(parts or arrays, dim, dtype=_common_dtype(arrays))
    except ValueError:
        raise RuntimeError(_describe_misfit(arrays, dim)) from None
    if result.ndim > 3 or not result.flags.c_contiguous:
        result = formats.arranged(result, joint_format(arrays))
    return record(CatBackward0, result, tensors, shapes, dim)


def joint_format(arrays: Sequence[Array]) -> formats.memory_format:
    """Joined images have their channels last only if all the parts do."""
    format = formats.suggested(arrays[0])
    if format is formats.contiguous_format or all(formats.suggested(array) is format for array in arrays):
        return format
    return formats.contiguous_format


class CatBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, shapes: list[Shape], dim: int) -> Grads:
        pieces = cut(grad, [0 if shape == (0,) else shape[dim] for shape in shapes], dim)
        return [xp.new_zeros(grad, shape) if shape == (0,) else piece for shape, piece in zip(shapes, pieces)]


def _arrays(tensors: Sequence[Tensor], name: str) -> list[Array]:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}")
    return [tensor._data for tensor in tensors]


def _common_dtype(arrays: Sequence[Array]) -> np.dtype:
    kind = arrays[0].dtype
    for array in arrays:
        if array.dtype is not kind:
            kind = dtypes.common(kind, array.dtype)
    return kind


def _describe_misfit(arrays: Sequence[Array], dim: int) -> str:
    first = next(array for array in arrays if array.shape != (0,))
    for position, array in enumerate(arrays):
        if not array.ndim:
            return f"zero-dimensional tensor (at position {position}) cannot be concatenated"
        if array.shape == (0,):
            continue
        if array.ndim != first.ndim:
            return f"Tensors must have same number of dimensions: got {first.ndim} and {array.ndim}"
        for axis, (expected, size) in enumerate(zip(first.shape, array.shape)):
            if axis != dim and size != expected:
                return (
                    f"Sizes of tensors must match except in dimension {dim}. Expected size {expected} "
                    f"but got size {size} for tensor number {position} in the list."
                )
    return "cat(): can't allocate memory for the result"


@op
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    arrays = _arrays(tensors, "stack")
    if not arrays:
        raise RuntimeError("stack expects a non-empty TensorList")
    shape = arrays[0].shape
    dim = wrap_dim(dim, len(shape) + 1)
    for array in arrays:
        if array.shape != shape:
            position = [each.shape for each in arrays].index(array.shape)
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(shape)} at entry 0 "
                f"and {list(array.shape)} at entry {position}"
            )
    result = _empty_stack(arrays, dim)
    slots = result.transpose(dim, *range(dim), *range(dim + 1, result.ndim)) if dim else result
    slots[...] = arrays
    return record(StackBackward0, result, tensors, dim)


def _empty_stack(arrays: Sequence[Array], dim: int) -> Array:
    """Laid out as by `cat` along the dim that follows the new one or, if none does, along the new one."""
    shape, kind = arrays[0].shape, _common_dtype(arrays)
    stacked = shape[:dim] + (len(arrays),) + shape[dim:]
    if len(shape) < 3:
        return np.empty(stacked, kind)
    if dim == len(shape):
        return formats.empty(stacked, kind, joint_format([formats.unsqueezed(array, dim) for array in arrays]))
    joined = *shape[:dim], len(arrays) * shape[dim], *shape[dim + 1 :]
    return formats.empty(joined, kind, joint_format(arrays)).reshape(stacked)


class StackBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int) -> Grads:
        return [need and grad[(WHOLE,) * dim + (position,)] for position, need in enumerate(needs)]


concat = concatenate = cat


def _to_stack(tensors: Sequence[Tensor], ndim: int, name: str) -> Sequence[Tensor]:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}")
    if not tensors:
        raise RuntimeError(f"{name} expects a non-empty TensorList")
    return at_least_dims(ndim, (tensors,))


@op
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side: along dimension 1, or end to end for vectors."""
    parts = _to_stack(tensors, 1, "hstack")
    return cat(parts, 0 if parts[0]._data.ndim == 1 else 1)


@op
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along dimension 0, with each vector as a row."""
    return cat(_to_stack(tensors, 2, "vstack"), 0)


@op
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along dimension 2, after `atleast_3d`."""
    return cat(_to_stack(tensors, 3, "dstack"), 2)


@op
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along dimension 1, with each vector as a column."""
    parts = _to_stack(tensors, 0, "column_stack")
    return cat([part if part._data.ndim > 1 else reshape(part, (part._data.size, 1)) for part in parts], 1)


row_stack = vstack
