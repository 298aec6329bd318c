"""Grids of coordinates, and all the ways to pair entries."""

from __future__ import annotations

import itertools

from minigrad.ops.indexing.where_masked import masked_select
from minigrad.ops.shapes.cat_stack import stack
from minigrad.ops.shapes.expand_broadcast import expand, listed
from minigrad.ops.shapes.view_reshape import flatten, view
from minigrad.ops.toolkit import *


@op
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """A grid of coordinates for each vector: the k-th varies along dimension k. "xy" swaps the first two."""
    axes = listed(tensors)
    if not axes:
        raise RuntimeError("meshgrid expects a non-empty TensorList")
    if len({axis._data.dtype for axis in axes}) > 1:
        raise RuntimeError("meshgrid expects all tensors to have the same dtype")
    if any(axis._data.ndim > 1 for axis in axes):
        raise RuntimeError("torch.meshgrid: Expected 0D or 1D tensor in the tensor list")
    if indexing is None:
        warnings.warn("torch.meshgrid: it will be required to pass the indexing argument.", stacklevel=3)
    elif indexing not in ("ij", "xy"):
        raise RuntimeError(f'torch.meshgrid: indexing must be one of "xy" or "ij", but received: {indexing}')
    dims = list(range(len(axes)))
    if indexing == "xy":
        dims[:2] = dims[1::-1]
    shape = [axes[dim]._data.size for dim in dims]
    lines = [view(axis, [-1 if each == dim else 1 for each in range(len(axes))]) for axis, dim in zip(axes, dims)]
    return tuple([expand(line, shape) for line in lines])


@op
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Every way to take one entry from each vector, a row for each."""
    _require_vectors(*tensors)
    if len(tensors) == 1:
        return tensors[0]
    return stack([flatten(grid) for grid in meshgrid(tensors, indexing="ij")], 1)


def _require_vectors(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor._data.ndim != 1:
            raise RuntimeError(f"Expect a 1D vector, but got shape {list(tensor._data.shape)}")


@op
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every way to choose `r` entries of a vector, a row for each."""
    _require_vectors(input)
    if r < 0:
        raise RuntimeError(f"Expect a non-negative number, but got {r}")
    if r == 0:
        return wrap(np.empty(0, input._data.dtype))
    rising = np.ones((input._data.size,) * r, bool)
    positions = np.ix_(*[np.arange(size) for size in rising.shape])
    for first, second in itertools.pairwise(positions):
        rising &= first <= second if with_replacement else first < second
    return stack([masked_select(grid, wrap(rising)) for grid in meshgrid([input] * r, indexing="ij")], 1)


@op
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Positions in a flattened tensor of this shape as coordinates: one tensor for each dimension."""
    if indices._data.dtype.kind not in "iu":
        raise TypeError(f"expected 'indices' to be integer dtype, but got {indices.dtype}")
    shape, flat = integers((shape,)), indices._data.astype(np.int64)
    if min(shape, default=0) < 0:
        raise ValueError(f"'shape' cannot have negative values, but got {shape}")
    if 0 in shape and flat.size:
        raise RuntimeError(f"ZeroDivisionError: the shape {shape} has no elements")
    return tuple([wrap(flat // math.prod(shape[dim + 1 :]) % size) for dim, size in enumerate(shape)])
