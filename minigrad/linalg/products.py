"""A chain of matrix products in its cheapest order, and the spellings that ``torch.linalg`` gives to other ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from minigrad import ops, return_types
from minigrad.kernels import FLOATING
from minigrad.ops.toolkit import (
    method,
    same_dtype,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@method
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of a chain of matrices, bracketed so that it takes the fewest multiplications."""
    if len(tensors) < 2:
        raise RuntimeError(f"multi_dot(): expected at least 2 tensors but got {len(tensors)}")
    first, *middle, last = tensors
    shape = first._data.shape[:-1] + last._data.shape[1:]
    chain = [ops.unsqueeze(first, 0) if first.ndim == 1 else first, *middle]
    chain.append(ops.unsqueeze(last, -1) if last.ndim == 1 else last)
    if any(matrix.ndim != 2 for matrix in chain):
        raise RuntimeError("multi_dot(): the first and last tensors must be 1D or 2D, and the others 2D")
    sizes = [len(chain[0]), *[matrix.size(1) for matrix in chain]]

    # For each run chain[start:stop], the fewest multiplications that it takes, and where its last product falls.
    best = {(start, start + 1): (0, start) for start in range(len(chain))}
    for length in range(2, len(chain) + 1):
        for start, stop in enumerate(range(length, len(chain) + 1)):
            best[start, stop] = min(
                (best[start, cut][0] + best[cut, stop][0] + sizes[start] * sizes[cut] * sizes[stop], cut)
                for cut in range(start + 1, stop)
            )
    if len(chain) == 3 and sizes[0] * sizes[2] * (sizes[1] + sizes[3]) == best[0, 3][0]:
        best[0, 3] = (0, 2)  # of three, PyTorch starts from the left if that is as cheap
    return ops.view(_multiply(chain, best, 0, len(chain)), shape)


def _multiply(chain: list[Tensor], best: dict[tuple[int, int], tuple[int, int]], start: int, stop: int) -> Tensor:
    if stop - start == 1:
        return chain[start]
    cut = best[start, stop][1]
    return ops.mm(_multiply(chain, best, start, cut), _multiply(chain, best, cut, stop))


@method
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """Σ x · y along `dim`, with broadcasting."""
    same_dtype(x._data, y._data)
    if x._data.dtype.kind not in FLOATING:
        raise RuntimeError(f"linalg.vecdot: Expected a floating point tensor as input. Got {x.dtype}")
    return ops.vdot(x, y) if x.ndim == y.ndim == 1 else ops.sum(x * y, dim)


@method
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of 3-vectors along `dim`."""
    return ops.cross(input, other, dim)


@method
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of a diagonal of each matrix, by default in the last two dimensions."""
    return ops.diagonal(A, offset, dim1, dim2)


@method
def slogdet(A: Tensor) -> return_types.Fields:
    """The sign of the determinant and log |det|, which stays finite where the determinant would overflow."""
    return return_types.linalg_slogdet(ops.slogdet(A))
