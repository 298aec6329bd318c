"""Views that look at the same memory in another shape or order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core import devices, formats
from minigrad.core.views import mark_view
from minigrad.ops.copying import CloneBackward0, clone, contiguous, detach
from minigrad.ops.toolkit import (
    Array,
    Dims,
    Grads,
    Needs,
    Node,
    Ops,
    Shape,
    Value,
    dtypes,
    inplace_layout,
    integers,
    kernels,
    method,
    op,
    record,
    record_view,
    watchable,
    wrap,
    wrap_dim,
    wrap_dims,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@method
def view(input: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    if dtype is not None or (sizes and isinstance(sizes[0], dtypes.dtype)):
        return _reinterpret(input, dtypes.to_numpy(dtype or sizes[0]))
    data = _viewed(input._data, integers(sizes, size))
    if data is None:
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one dimension spans across two "
            "contiguous subspaces). Use .reshape(...) instead."
        )
    return record_view(ViewBackward0, data, input, input._data.shape)


class ViewBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape) -> Grads:
        return (grad.reshape(self_sym_sizes),)


def _viewed(data: Array, shape: Shape) -> Array:
    """The array in a new shape, or None if that would take a copy."""
    if shape and min(shape) < -1:
        raise RuntimeError(f"invalid shape dimension {min(shape)}")
    try:
        return data.reshape(shape, copy=False)
    except ValueError as error:
        if "copy" in str(error):
            return None
    if shape.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {data.size}")


def _reinterpret(input: Tensor, kind: np.dtype) -> Tensor:
    try:
        return mark_view(wrap(input._data.view(kind)), detach(input))
    except ValueError as error:
        raise RuntimeError(f"cannot view {input.dtype} as torch.{kind}: {error}") from None


@op
def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    shape, old = integers(sizes, shape), input._data
    data = _viewed(old, shape)
    if data is None:
        return unsafe_view(clone(input, memory_format=devices.contiguous_format), shape)
    return record_view(ViewBackward0 if old.flags.c_contiguous else ReshapeAliasBackward0, data, input, old.shape)


class ReshapeAliasBackward0(ViewBackward0):
    pass


def unsafe_view(input: Tensor, shape: Shape) -> Tensor:
    """Reshape a temporary that nobody else holds, so that the result need not count as a view."""
    return record(UnsafeViewBackward0, input._data.reshape(shape), (input,), input._data.shape)


class UnsafeViewBackward0(ViewBackward0):
    pass


@op
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    shape = input._data.shape
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if shape and start == end:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


@op
def ravel(input: Tensor) -> Tensor:
    return view(contiguous(input), -1)


@op
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    shape, sizes = input._data.shape, integers((sizes,))
    dim = wrap_dim(dim, len(shape))
    if not (shape and sizes):
        raise RuntimeError("unflatten: sizes must be non-empty, and the tensor must have a dimension")
    known = math.prod(size for size in sizes if size != -1)
    full = [shape[dim] // known if size == -1 and known else size for size in sizes]
    if math.prod(full) != shape[dim] or min(full) < 0 or sizes.count(-1) > 1:
        raise RuntimeError(
            f"unflatten: Provided sizes {list(sizes)} don't multiply up to the size of dim {dim} ({shape[dim]}) "
            "in the input tensor"
        )
    return view(input, (*shape[:dim], *full, *shape[dim + 1 :]))


@op
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    data = input._data
    dim = wrap_dim(dim, data.ndim + 1)
    result = formats.unsqueezed(data, dim) if data.ndim > 1 else kernels.unsqueeze(data, dim)
    return record_view(UnsqueezeBackward0, result, input, data.shape)


class UnsqueezeBackward0(ViewBackward0):
    pass


class UnsqueezeBackward1(ViewBackward0):
    pass


@op
def squeeze(input: Tensor, *dims: Any, dim: Dims = None) -> Tensor:
    data = input._data
    chosen = dims if len(dims) > 1 else dims[0] if dims else dim
    kind = (
        SqueezeBackward0
        if chosen is None
        else SqueezeBackward2
        if isinstance(chosen, tuple | list)
        else SqueezeBackward1
    )
    dropped = () if chosen in ((), []) else wrap_dims(chosen, data.ndim)
    result = data.squeeze(tuple([dim for dim in dropped if data.shape[dim] == 1]))
    return record_view(kind, result, input, data.shape)


class SqueezeBackward0(ViewBackward0):
    pass


class SqueezeBackward1(ViewBackward0):
    pass


class SqueezeBackward2(ViewBackward0):
    pass


class SqueezeBackward3(ViewBackward0):
    pass


class SqueezeBackward4(ViewBackward0):
    pass


class SqueezeBackward5(ViewBackward0):
    pass


@op
def t(input: Tensor) -> Tensor:
    if input._data.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {input._data.ndim}D")
    return record_view(TBackward0, input._data.T, input)


class TBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (xp.t(grad),)


class TBackward1(TBackward0):
    pass


@op
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    data = input._data
    dim0, dim1 = wrap_dim(dim0, data.ndim), wrap_dim(dim1, data.ndim)
    return record_view(TransposeBackward0, kernels.transpose(data, dim0, dim1), input, dim0, dim1)


class TransposeBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim0: int, dim1: int) -> Grads:
        return (xp.transpose(grad, dim0, dim1),)


class TransposeBackward1(TransposeBackward0):
    pass


@op
def permute(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    data, dims = input._data, integers(order, dims)
    if len(dims) != data.ndim:
        raise RuntimeError(
            "permute(sparse_coo): number of dimensions in the tensor input does not match the length of the desired "
            f"ordering of dimensions i.e. input.dim() = {data.ndim} is not equal to len(dims) = {len(dims)}"
        )
    dims = [wrap_dim(dim, data.ndim) for dim in dims]
    if len(set(dims)) != len(dims):
        raise RuntimeError("permute(): duplicate dims are not allowed.")
    return record_view(PermuteBackward0, data.transpose(dims), input, dims)


class PermuteBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dims: list[int]) -> Grads:
        return (xp.permute(grad, [dims.index(dim) for dim in range(len(dims))]),)


@op
def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    ndim = input._data.ndim
    moved, places = ([wrap_dim(dim, ndim) for dim in integers((dims,))] for dims in (source, destination))
    if not len(moved) == len(places) == len(set(moved)) == len(set(places)):
        raise RuntimeError(
            f"movedim: Invalid source or destination dims: {moved} and {places} should contain the same number of "
            "dims, and no repeated dim"
        )
    if not ndim:
        return record_view(AliasBackward0, input._data, input)
    order = [dim for dim in range(ndim) if dim not in moved]
    for place, dim in sorted(zip(places, moved)):
        order.insert(place, dim)
    return permute(input, order)


class AliasBackward0(CloneBackward0):
    pass


def _reversed(input: Tensor) -> Tensor:
    return permute(input, tuple(range(input._data.ndim))[::-1])


@op
def adjoint(input: Tensor) -> Tensor:
    if input._data.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices. Got 1-D tensor.")
    return transpose(input, -2, -1) if input._data.ndim else input


@method
def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    data, wanted = input._data, integers(sizes, size)
    added = len(wanted) - data.ndim
    if added < 0:
        raise RuntimeError(
            f"expand: the number of sizes provided ({len(wanted)}) must be greater or equal to the number of "
            f"dimensions in the tensor ({data.ndim})"
        )
    if added and min(wanted[:added]) < 0:
        raise RuntimeError("The expanded size of the tensor (-1) isn't allowed in a leading, non-existing dimension")
    shape = list(wanted)
    for dim, old in enumerate(data.shape, added):
        if shape[dim] == -1:
            shape[dim] = old
        elif shape[dim] != old and (old != 1 or shape[dim] < 0):
            raise RuntimeError(
                f"The expanded size of the tensor ({shape[dim]}) must match the existing size ({old}) at non-singleton "
                f"dimension {dim}.  Target sizes: {list(wanted)}.  Tensor sizes: {list(data.shape)}"
            )
    if tuple(shape) != data.shape:
        writeable, data = data.flags.writeable, np.broadcast_to(data, shape)
        data.flags.writeable = writeable
    return record_view(ExpandBackward0, data, input)


class ExpandBackward0(CloneBackward0):
    """Nothing to do: the backward pass sums every gradient down to the shape of its tensor."""


@method
def view_as(input: Tensor, other: Tensor) -> Tensor:
    return view(input, other._data.shape)


@method
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return reshape(input, other._data.shape)


@method
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return expand(input, other._data.shape)


swapaxes = swapdims = transpose
moveaxis = movedim


class ShapeMethods:
    __slots__ = ()

    view, view_as, reshape, reshape_as, flatten = view, view_as, reshape, reshape_as, flatten
    expand, expand_as, permute, adjoint = expand, expand_as, permute, adjoint
    ravel, unflatten, movedim, moveaxis = ravel, unflatten, movedim, movedim
    unsqueeze, unsqueeze_ = unsqueeze, inplace_layout(unsqueeze, {UnsqueezeBackward0: UnsqueezeBackward1})
    squeeze = squeeze
    squeeze_ = inplace_layout(
        squeeze,
        {SqueezeBackward0: SqueezeBackward3, SqueezeBackward1: SqueezeBackward4, SqueezeBackward2: SqueezeBackward5},
    )
    t, t_ = t, inplace_layout(t, {TBackward0: TBackward1})
    transpose = swapaxes = swapdims = transpose
    transpose_ = swapaxes_ = swapdims_ = inplace_layout(transpose, {TransposeBackward0: TransposeBackward1})

    @property
    @watchable
    def T(self: Any) -> Tensor:
        return _reversed(self)

    @property
    @watchable
    def mT(self: Any) -> Tensor:
        return adjoint(self)

    mH = mT  # there are no complex numbers to conjugate

    @property
    @watchable
    def H(self: Any) -> Tensor:
        if self._data.ndim not in (0, 2):
            raise RuntimeError(f"tensor.H is only supported on matrices (2-D tensors). Got {self._data.ndim}-D tensor.")
        return adjoint(self)
