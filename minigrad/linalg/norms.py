"""Norms of matrices, from the norms of their rows, columns or singular values."""

from __future__ import annotations

from minigrad.linalg.decompositions import svdvals
from minigrad.ops.linalg.solve_inverse import matrices
from minigrad.ops.reductions.max_min import amax, amin
from minigrad.ops.reductions.norm import vector_norm
from minigrad.ops.reductions.sum_mean import sum
from minigrad.ops.shapes.squeeze_unsqueeze import unsqueeze
from minigrad.ops.shapes.transpose_permute import permute
from minigrad.ops.toolkit import *


@method
def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Dims = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The norm of each matrix in the two dimensions `dim`, by default √(Σ x²).

    "nuc" is the sum of the singular values and 2 the largest of them. 1 is the largest sum of |x| over a column, and
    inf over a row. A negative `ord` takes the smallest instead.
    """
    ndim = matrices(input, "linalg.matrix_norm", square=False, floats=False).ndim
    dims = [wrap_dim(each, ndim) for each in integers((dim,))]
    if len(dims) != 2 or dims[0] == dims[1]:
        raise RuntimeError(f"linalg.matrix_norm: dim must be a 2-tuple of different dims. Got {dim}")
    if not input.is_floating_point():
        raise RuntimeError(f"linalg.matrix_norm: Expected a floating point tensor as input. Got {input.dtype}")
    if ord == "fro":
        return vector_norm(input, 2, dims, keepdim, dtype=dtype)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"linalg.matrix_norm: Order {ord} not supported.")
    if ord in (1, -1, math.inf, -math.inf):  # the extreme among the sums of the columns, or of the rows
        summed, across = dims if ord in (1, -1) else dims[::-1]
        sums = vector_norm(input, 1, summed, keepdim, dtype=dtype)
        return _combine(sums, ord, across - (across > summed and not keepdim), keepdim)
    order = [each for each in range(ndim) if each not in dims] + dims
    result = _combine(svdvals(permute(input.to(dtype), order)), ord, -1, keepdim)
    return permute(unsqueeze(result, -1), [order.index(each) for each in range(ndim)]) if keepdim else result


def _combine(sizes: Tensor, ord: float | str, dim: int, keepdim: bool) -> Tensor:
    if isinstance(ord, str) or (ord > 0 and not sizes.size(dim)):  # the largest of no sizes is 0, like their sum
        return sum(sizes, dim, keepdim)
    return (amax if ord > 0 else amin)(sizes, dim, keepdim)


@method
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """`vector_norm` over one dimension, or `matrix_norm` over two. With no `ord` or `dim`, √(Σ x²) of everything."""
    dims = tuple(range(input._data.ndim)) if dim is None else integers((dim,))
    if len(dims) not in (1, 2) and (dim is not None or ord is not None):
        raise RuntimeError(f"linalg.norm: a norm of some order is over 1 or 2 dims, but got {len(dims)}")
    if isinstance(ord, str) or (ord is not None and len(dims) == 2):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)
