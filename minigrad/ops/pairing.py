"""Products and distances between the vectors of two tensors, beyond the matrix product."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.ops.arithmetic import mul
from minigrad.ops.copying import contiguous
from minigrad.ops.norms import p_norm
from minigrad.ops.products import dot, mm
from minigrad.ops.reducing import sum
from minigrad.ops.shapes import expand, flatten, permute, reshape, squeeze, unsafe_view, view
from minigrad.ops.toolkit import (
    Grads,
    Needs,
    Node,
    Ops,
    Shape,
    TensorBase,
    Value,
    broadcast_shape,
    kernels,
    op,
    record,
    same_dtype,
    widened,
    wrap_dim,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@op
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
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


# For each compute_mode, the number of points above which Euclidean distances come from a matrix product.
_PRODUCT_ABOVE = {"use_mm_for_euclid_dist_if_necessary": 25, "use_mm_for_euclid_dist": 0}
_PRODUCT_ABOVE["donot_use_mm_for_euclid_dist"] = 2**63


@op
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    a, b = x1._data, x2._data
    if compute_mode not in _PRODUCT_ABOVE:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    if min(a.ndim, b.ndim) < 2 or a.dtype.kind != "f" or p < 0:
        raise RuntimeError(
            "cdist only supports at least 2D tensors of floating-point dtypes, and non-negative p values"
        )
    if a.shape[-1] != b.shape[-1]:
        raise RuntimeError(f"X1 and X2 must have the same number of columns. X1: {a.shape[-1]} X2: {b.shape[-1]}")
    same_dtype(a, b)
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-2])
    if p == 2 and max(shape[-2:]) > _PRODUCT_ABOVE[compute_mode] and a.size and b.size:
        if math.prod(batch) != 1:
            x1, x2 = (view(contiguous(expand(x, batch + x.shape[-2:])), (-1, *x.shape[-2:])) for x in (x1, x2))
        return view(_euclidean(x1, x2), shape)
    result = np.zeros(shape, a.dtype)
    if a.shape[-1]:
        for rows in _row_blocks(shape, a.shape[-1]):
            result[..., rows, :] = p_norm(a[..., rows, None, :] - b[..., None, :, :], p, (len(shape),), False)
    return record(CdistBackward0, result, (x1, x2), x1, x2, p, result)


def _row_blocks(shape: Shape, features: int) -> list[slice]:
    """Ranges of the rows of a result, few enough at a time that all their differences fit in the cache."""
    rows = shape[-2] or 1
    step = 1 + 2**17 * rows // (math.prod(shape) * features or 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


class CdistBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, x1: Value, x2: Value, p: float, result: Value) -> Grads:
        firsts, second = [], 0
        for rows in _row_blocks(result.shape, x1.shape[-1]):
            difference, distance = x1[..., rows, None, :] - x2[..., None, :, :], result[..., rows, :, None]
            # The slope of the p-norm is sign(d) (|d| / norm)^(p - 1), and is taken to be 0 where d is.
            slope = xp.sign(difference)
            if p in (0, math.inf):
                slope = slope * (xp.abs(difference) == distance) * (p != 0)
            elif p != 1:
                slope = slope * xp.masked_fill(xp.abs(difference) / distance, difference == 0, 1) ** (p - 1)
            pull = grad[..., rows, :, None] * slope
            firsts.append(xp.sum(pull, -2))
            second = second - xp.sum(pull, -3)
        return xp.cat(firsts, -2), second


def _euclidean(x1: Tensor, x2: Tensor) -> Tensor:
    """|a - b|² = |a|² - 2 a·b + |b|², which is fast but loses digits for points that are close together."""
    a, b = x1._data, x2._data
    result = (-2 * a) @ b.mT
    result += kernels.sum(a * a, -1, True)
    result += kernels.sum(b * b, -1, True).mT
    np.sqrt(np.maximum(result, 0, out=result), out=result)
    return record(EuclideanDistBackward0, result, (x1, x2), x1, x2, result)


class EuclideanDistBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, x1: Value, x2: Value, result: Value) -> Grads:
        ratio = xp.masked_fill(grad / result, result == 0, 0)
        return (
            needs[0] and x1 * xp.sum(ratio, -1, True) - ratio @ x2,
            needs[1] and x2 * xp.sum(ratio, -2, True).mT - ratio.mT @ x1,
        )


class PairingMethods:
    __slots__ = ()

    inner, kron, cross = inner, kron, cross
