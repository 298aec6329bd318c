"""Copies with the entries in another order."""

from __future__ import annotations

from minigrad.ops.shapes.cat_stack import joint_format
from minigrad.ops.shapes.select_narrow import WHOLE
from minigrad.ops.toolkit import *


@op
def flip(input: Tensor, *chosen: Any, dims: Sequence[int] | None = None) -> Tensor:
    """A copy with the order reversed along the given dimensions."""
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
    """A copy upside down: reversed along dimension 0."""
    if input._data.ndim < 1:
        raise RuntimeError("Input must be >= 1-d.")
    return flip(input, 0)


@op
def fliplr(input: Tensor) -> Tensor:
    """A copy with left and right swapped: reversed along dimension 1."""
    if input._data.ndim < 2:
        raise RuntimeError("Input must be >= 2-d.")
    return flip(input, 1)


@op
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Make `k` quarter turns in the plane of `dims`: anticlockwise, for a matrix as it prints."""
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
    """Shift entries along `dims`; what falls off one end comes in at the other. Without `dims`, as if flat."""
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
