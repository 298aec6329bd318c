"""Views of a part of a tensor: one entry, one range, or all the pieces along a dim."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.ops.toolkit import (
    Array,
    Grads,
    MultiNode,
    Needs,
    Node,
    Ops,
    Shape,
    TensorBase,
    Value,
    fused,
    integers,
    op,
    record_view,
    record_views,
    wrap_dim,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


WHOLE = slice(None)


@op
def select(input: Tensor, dim: int, index: int) -> Tensor:
    shape = input._data.shape
    if not shape:
        raise IndexError("select() cannot be applied to a 0-dim tensor.")
    dim = wrap_dim(dim, len(shape))
    return select_along(input, dim, index.__index__(), dim)


def select_along(input: Tensor, dim: int, index: int, reported_dim: int) -> Tensor:
    data = input._data
    if not -data.shape[dim] <= index < data.shape[dim]:
        raise IndexError(f"index {index} is out of bounds for dimension {reported_dim} with size {data.shape[dim]}")
    key = (WHOLE,) * dim + (index, ...)  # with the dots, NumPy gives a 0-d view where it would give a scalar
    return record_view(SelectBackward0, data[key], input, data.shape, key)


class SelectBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, key: Any) -> Grads:
        return (select_backward(grad, self_sym_sizes, key),)


class SelectBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, key: Any) -> Grads:
        return (grad[key],)


def _embed(grad_output: Array, shape: Shape, key: Any) -> Array:
    result = np.zeros(shape, grad_output.dtype)
    result[key] = grad_output
    return result


select_backward = fused(SelectBackwardBackward0)(_embed)


def slice_along(input: Tensor, dim: int, part: slice) -> Tensor:
    if part.step is not None and part.step <= 0:
        raise ValueError("step must be greater than zero" if part.step else "slice step cannot be zero")
    data = input._data
    if isinstance(part.start, TensorBase) or isinstance(part.stop, TensorBase):  # they may change before backward
        part = slice(*part.indices(data.shape[dim]))
    key = (WHOLE,) * dim + (part,)
    return record_view(SliceBackward0, data[key], input, data.shape, key)


class SliceBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, key: Any) -> Grads:
        return (slice_backward(grad, self_sym_sizes, key),)


class SliceBackwardBackward0(SelectBackwardBackward0):
    pass


slice_backward = fused(SliceBackwardBackward0)(_embed)


@op
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    dim, size = _dim_and_size(input, dim, "narrow")
    if isinstance(start, TensorBase) and (start._data.ndim or start._data.dtype.kind not in "iu"):
        raise RuntimeError("start must be an 0-dim integral Tensor.")
    start, length = integers((start, length))
    if length < 0:
        raise RuntimeError("narrow(): length must be non-negative.")
    if not -size <= start <= size:
        raise IndexError(f"start out of range (expected to be in range of [{-size}, {size}], but got {start})")
    start += size if start < 0 else 0
    if start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return slice_along(input, dim, slice(start, start + length))


def _dim_and_size(input: Tensor, dim: int, name: str) -> tuple[int, int]:
    shape = input._data.shape
    if not shape:
        raise RuntimeError(f"{name} expects at least a 1-dimensional tensor")
    dim = wrap_dim(dim, len(shape))
    return dim, shape[dim]


@op
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    data = input._data
    if not data.ndim:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    dim = wrap_dim(dim, data.ndim)
    pieces = [data[(WHOLE,) * dim + (index, ...)] for index in range(data.shape[dim])]
    return record_views(UnbindBackward0, pieces, input, dim)


class UnbindBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int) -> Grads:
        return (xp.stack(self.filled(xp, grad), dim),)


@op
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    if isinstance(split_size_or_sections, Sequence):
        return split_with_sizes(tensor, split_size_or_sections, dim)
    dim, size = _dim_and_size(tensor, dim, "split")
    step = split_size_or_sections.__index__()
    if step < 0 or (step == 0 and size):
        raise RuntimeError(f"split expects split_size be positive for a dimension of size {size}, but got {step}")
    return _pieces(SplitBackward0, tensor, [step] * (-(-size // step) if size else 1), dim)


def _split_method(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    return split(input, split_size, dim)


@op
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    dim, size = _dim_and_size(input, dim, "split")
    sizes = integers((split_sizes,))
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split_with_sizes expects split_sizes to sum exactly to {size} (input tensor's size at dimension {dim}), "
            f"but got split_sizes={list(sizes)}"
        )
    return _pieces(SplitWithSizesBackward0, input, sizes, dim)


@op
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    dim, size = _dim_and_size(input, dim, "chunk")
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    return split(input, -(-size // chunks) if size else [0] * chunks, dim)


@op
def tensor_split(
    input: Tensor, indices_or_sections: Any = None, dim: int = 0, *, sections: int | None = None, indices: Any = None
) -> tuple[Tensor, ...]:
    dim, size = _dim_and_size(input, dim, "tensor_split")
    cuts = next((given for given in (indices_or_sections, sections) if given is not None), indices)
    if isinstance(cuts, TensorBase):
        if cuts._data.ndim > 1 or cuts._data.dtype != np.int64:
            raise RuntimeError("tensor_split expected a zero-dimensional or one-dimensional tensor of dtype long")
        cuts = cuts._data.tolist()
    if not isinstance(cuts, Sequence):
        (count,) = integers((cuts,))
        if count <= 0:
            raise RuntimeError(f"number of sections must be larger than 0, got {count}")
        cuts = [piece * (size // count) + min(piece, size % count) for piece in range(1, count)]
    return tuple([slice_along(input, dim, slice(start, stop)) for start, stop in zip([0, *cuts], [*cuts, size])])


def _split_evenly(input: Tensor, cuts: Any, dim: int, name: str) -> tuple[Tensor, ...]:
    shape = input._data.shape
    if len(shape) <= dim:
        raise RuntimeError(f"torch.{name} requires a tensor with at least {dim + 1} dimension, but got {len(shape)}")
    if not isinstance(cuts, Sequence):
        (cuts,) = integers((cuts,))
        if cuts == 0 or shape[dim] % cuts:
            raise RuntimeError(f"torch.{name}: the size {shape[dim]} of dimension {dim} is not divisible by {cuts}")
    return tensor_split(input, cuts, dim)


@op
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    if input._data.ndim < 2:
        raise RuntimeError(f"torch.vsplit requires a tensor with at least 2 dimension, but got {input._data.ndim}")
    return _split_evenly(input, indices_or_sections, 0, "vsplit")


@op
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    return _split_evenly(input, indices_or_sections, int(input._data.ndim > 1), "hsplit")


@op
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    return _split_evenly(input, indices_or_sections, 2, "dsplit")


def _pieces(kind: type[MultiNode], input: Tensor, sizes: Sequence[int], dim: int) -> tuple[Tensor, ...]:
    return record_views(kind, cut(input._data, sizes, dim), input, dim)


def cut(value: Value, sizes: Sequence[int], dim: int) -> list[Value]:
    """Consecutive ranges of the given sizes, from an array or a tensor."""
    pieces, start = [], 0
    for size in sizes:
        pieces.append(value[(WHOLE,) * dim + (slice(start, start + size),)])
        start += size
    return pieces


class SplitBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int) -> Grads:
        return (xp.cat(self.filled(xp, grad), dim),)


class SplitWithSizesBackward0(SplitBackward0):
    pass


class SlicingMethods:
    __slots__ = ()

    select, narrow, unbind, chunk = select, narrow, unbind, chunk
    split, split_with_sizes = _split_method, split_with_sizes
    tensor_split, hsplit, vsplit, dsplit = tensor_split, hsplit, vsplit, dsplit
