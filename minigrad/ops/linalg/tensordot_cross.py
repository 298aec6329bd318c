"""Products between the vectors of two tensors, beyond the matrix product."""

from __future__ import annotations

from minigrad.ops.linalg.matmul import dot, mm
from minigrad.ops.pointwise.arithmetic import mul
from minigrad.ops.reductions.sum_mean import sum
from minigrad.ops.shapes.squeeze_unsqueeze import squeeze
from minigrad.ops.shapes.transpose_permute import permute
from minigrad.ops.shapes.view_reshape import flatten, reshape, unsafe_view
from minigrad.ops.toolkit import *


@op
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Multiply and sum over the last `dims` dimensions of `a` and the first of `b`, or over two lists of them."""
    same_dtype(a._data, b._data)
    left, right = _paired_dims(dims, a._data.ndim, b._data.ndim)
    depth = 1
    for i, j in zip(left, right):
        sizes = a._data.shape[i], b._data.shape[j]
        if sizes[1] == 1:  # broadcasting: nothing varies on one side, so the other can be added up first
            a = sum(a, i, True, dtype=a.dtype)
        elif sizes[0] == 1:
            b = sum(b, j, True, dtype=b.dtype)
        elif sizes[0] == sizes[1]:
            depth *= sizes[0]
        else:
            raise RuntimeError(
                f"contracted dimensions need to match, but first has size {sizes[0]} in dim {i} "
                f"and second has size {sizes[1]} in dim {j}"
            )
    a = permute(a, [dim for dim in range(a._data.ndim) if dim not in left] + left)
    b = permute(b, right + [dim for dim in range(b._data.ndim) if dim not in right])
    rows, columns = a._data.shape[: a._data.ndim - len(left)], b._data.shape[len(right) :]
    if math.prod(rows + columns) != 1:
        product = mm(reshape(a, (math.prod(rows), depth)), reshape(b, (depth, math.prod(columns))))
    elif a.is_contiguous() and b.is_contiguous():
        product = dot(flatten(a), flatten(b))
    else:
        product = sum(mul(squeeze(a), squeeze(b)), dtype=a.dtype)
    return reshape(product, rows + columns)


def _paired_dims(dims: Any, first: int, second: int) -> tuple[list[int], list[int]]:
    """The dims to contract in each tensor, given as two lists, or as a count of last and first dims."""
    if isinstance(dims, TensorBase):
        dims = dims._data.item() if dims._data.size == 1 else dims._data.tolist()
    if isinstance(dims, int):
        if not 0 <= dims <= min(first, second):
            raise RuntimeError(f"tensordot expects 0 <= dims <= ndim of both tensors, but got dims={dims}")
        dims = range(-dims, 0), range(dims)
    left, right = dims
    if len(left) != len(right):
        raise RuntimeError("both dimension lists should have same length")
    if len(left) and not (first and second):
        raise IndexError("tensordot: a dimension was specified but a tensor has no dimensions")
    return [wrap_dim(dim, first) for dim in left], [wrap_dim(dim, second) for dim in right]


@op
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Dot products along the last dimensions: result[i, j] = Σₖ input[i, k] other[j, k]."""
    a, b = input._data.shape, other._data.shape
    if not (a and b):
        return mul(input, other)
    if a[-1] != b[-1]:
        raise RuntimeError(
            f"inner() the last dimension must match on both input tensors but got {list(a)} and {list(b)}"
        )
    return tensordot(input, other, ([-1], [-1]))


@op
def kron(input: Tensor, other: Tensor) -> Tensor:
    """Interleave the dims of the two tensors, let broadcasting multiply every pair, and merge the dims again."""
    ndim = max(input._data.ndim, other._data.ndim)
    a, b = ((1,) * (ndim - data.ndim) + data.shape for data in (input._data, other._data))
    spread = unsafe_view(input, tuple(each for size in a for each in (size, 1)))
    blocks = mul(spread, unsafe_view(other, tuple(each for size in b for each in (1, size))))
    return unsafe_view(blocks, tuple(m * n for m, n in zip(a, b)))


@op
@widened
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of 3-vectors along `dim`, by default the first dimension of size 3."""
    a, b = input._data, other._data
    same_dtype(a, b)
    if dim is None:
        if 3 not in a.shape:
            raise RuntimeError("no dimension of size 3 in input")
        dim = a.shape.index(3)
        if dim != a.ndim - 1:
            warnings.warn("Using torch.cross without specifying the dim arg is deprecated.", stacklevel=3)
    if a.ndim != b.ndim:
        raise RuntimeError("linalg.cross: inputs must have the same number of dimensions.")
    if input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"linalg.cross: inputs dimension {dim} must have length 3. Got {a.shape[dim]} and {b.shape[dim]}"
        )
    result = a.take([1, 2, 0], dim) * b.take([2, 0, 1], dim) - a.take([2, 0, 1], dim) * b.take([1, 2, 0], dim)
    return record(LinalgCrossBackward0, result, (input, other), input, other, dim)


class LinalgCrossBackward0(Node):
    read_by = {"input": 1, "other": 0}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value, dim: int) -> Grads:
        return needs[0] and xp.cross(other, grad, dim), needs[1] and xp.cross(grad, input, dim)
