"""The triangles of a matrix."""

from __future__ import annotations

from minigrad.ops.creation.options import Options, chosen_dtype, finish, new_shape
from minigrad.ops.toolkit import *


@op
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle: entries [i, j] with j - i ≤ diagonal stay, and the rest become 0."""
    result = kernels.masked_fill(input._data, _above(_matrix_size(input, "tril"), diagonal), 0)
    return record(TrilBackward0, result, (input,), diagonal)


@op
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle: entries [i, j] with j - i ≥ diagonal stay, and the rest become 0."""
    result = kernels.masked_fill(input._data, ~_above(_matrix_size(input, "triu"), diagonal - 1), 0)
    return record(TriuBackward0, result, (input,), diagonal)


def _matrix_size(input: Tensor, name: str) -> Shape:
    if input._data.ndim < 2:
        raise RuntimeError(f"{name}: input tensor must have at least 2 dimensions")
    return input._data.shape[-2:]


def _above(size: Shape, diagonal: int) -> Array:
    """The mask of the entries that lie strictly above a diagonal."""
    rows, columns = size
    first = max(-rows, min(diagonal.__index__(), columns))
    return np.arange(first, first + rows)[:, None] < np.arange(columns)


class TrilBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, diagonal: int) -> Grads:
        return (xp.tril(grad, diagonal),)


class TriuBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, diagonal: int) -> Grads:
        return (xp.triu(grad, diagonal),)


@op
def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """Where the lower triangle of a row × col matrix lies, as a 2 × N tensor: rows, then columns."""
    mask = ~_above(new_shape((row, col)), offset)
    return finish(np.array(mask.nonzero(), chosen_dtype(options, dtypes.INT64)), options)


@op
def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """Where the upper triangle of a row × col matrix lies, as a 2 × N tensor: rows, then columns."""
    mask = _above(new_shape((row, col)), offset - 1)
    return finish(np.array(mask.nonzero(), chosen_dtype(options, dtypes.INT64)), options)
