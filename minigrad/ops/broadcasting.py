"""Bringing tensors to a common shape or rank, and the grids and stacks that are built that way."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.ops.joining import cat, stack
from minigrad.ops.masking import masked_select
from minigrad.ops.reducing import sum
from minigrad.ops.shapes import expand, flatten, reshape, unsqueeze, view
from minigrad.ops.toolkit import (
    Size,
    TensorBase,
    broadcast_shape,
    integers,
    method,
    op,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@op
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    sizes = [integers((shape,)) for shape in shapes]
    if any(size < 0 for shape in sizes for size in shape):
        raise RuntimeError(f"Trying to create tensor with negative dimension: {sizes}")
    return Size(broadcast_shape(*sizes))


@op
def broadcast_to(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    return expand(input, *sizes, size=size)


@op
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    shape = broadcast_shape(*[tensor._data.shape for tensor in tensors])
    return tuple([tensor if tensor._data.shape == shape else expand(tensor, shape) for tensor in tensors])


@method
def sum_to_size(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """The opposite of broadcasting."""
    shape, size = input._data.shape, integers(sizes, size)
    added = len(shape) - len(size)
    if added < 0 or any(new not in (1, old) for new, old in zip(size, shape[added:])):
        raise RuntimeError(f"size {list(size)} is not expandable to size {list(shape)}.")
    if not size:
        return sum(input)
    if size == shape:
        return input
    total = sum(input, [dim for dim, old in enumerate(shape) if dim < added or size[dim - added] != old], True)
    return view(total, size) if added else total


def _listed(tensors: Sequence[Any]) -> Sequence[Tensor]:
    """Tensors given one by one, or in one list."""
    return tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors


def _at_least(ndim: int, tensors: Sequence[Any]) -> Any:
    results = []
    for tensor in _listed(tensors):
        if ndim and not tensor._data.ndim:
            tensor = view(tensor, (1,) * ndim)
        while tensor._data.ndim < ndim:  # a vector becomes a row, and a matrix gets a last dim
            tensor = unsqueeze(tensor, 0 if tensor._data.ndim == 1 else -1)
        results.append(tensor)
    return results[0] if len(tensors) == 1 and isinstance(tensors[0], TensorBase) else tuple(results)


@op
def atleast_1d(*tensors: Any) -> Any:
    return _at_least(1, tensors)


@op
def atleast_2d(*tensors: Any) -> Any:
    return _at_least(2, tensors)


@op
def atleast_3d(*tensors: Any) -> Any:
    return _at_least(3, tensors)


def _to_stack(tensors: Sequence[Tensor], ndim: int, name: str) -> Sequence[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}")
    if not tensors:
        raise RuntimeError(f"{name} expects a non-empty TensorList")
    return _at_least(ndim, (tensors,))


@op
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    parts = _to_stack(tensors, 1, "hstack")
    return cat(parts, 0 if parts[0]._data.ndim == 1 else 1)


@op
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat(_to_stack(tensors, 2, "vstack"), 0)


@op
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat(_to_stack(tensors, 3, "dstack"), 2)


@op
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    parts = _to_stack(tensors, 0, "column_stack")
    return cat([part if part._data.ndim > 1 else reshape(part, (part._data.size, 1)) for part in parts], 1)


@op
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    axes = _listed(tensors)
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
    if indices._data.dtype.kind not in "iu":
        raise TypeError(f"expected 'indices' to be integer dtype, but got {indices.dtype}")
    shape, flat = integers((shape,)), indices._data.astype(np.int64)
    if min(shape, default=0) < 0:
        raise ValueError(f"'shape' cannot have negative values, but got {shape}")
    if 0 in shape and flat.size:
        raise RuntimeError(f"ZeroDivisionError: the shape {shape} has no elements")
    return tuple([wrap(flat // math.prod(shape[dim + 1 :]) % size) for dim, size in enumerate(shape)])


row_stack = vstack


class BroadcastingMethods:
    __slots__ = ()

    broadcast_to, sum_to_size = broadcast_to, sum_to_size
