"""Views that put the dims in another order."""

from __future__ import annotations

from minigrad.ops.shapes.view_reshape import AliasBackward0
from minigrad.ops.toolkit import *


@op
def t(input: Tensor) -> Tensor:
    """A view of a matrix with rows and columns swapped. A vector or 0-d tensor keeps its shape."""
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
    """A view with two dimensions swapped."""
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
    """A view with the dimensions in a new order: its dimension i is the input's dims[i]."""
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
    """A view with the dimensions `source` moved to `destination`, and the others in their old order."""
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


@op
def adjoint(input: Tensor) -> Tensor:
    """A view with the last two dimensions swapped."""
    if input._data.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices. Got 1-D tensor.")
    return transpose(input, -2, -1) if input._data.ndim else input


swapaxes = swapdims = transpose


moveaxis = movedim
