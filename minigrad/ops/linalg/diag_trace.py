"""Diagonals: reading them, and building matrices around them."""

from __future__ import annotations

from minigrad.ops.creation.copy_fill import fill_
from minigrad.ops.shapes.unfold_as_strided import as_strided
from minigrad.ops.shapes.view_reshape import ravel
from minigrad.ops.toolkit import *


@op
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the entries [i, i + offset] of `dim1` and `dim2`, as a new last dimension."""
    data = input._data
    return record_view(DiagonalBackward0, _diagonal(data, offset, dim1, dim2), input, data.shape, offset, dim1, dim2)


def _diagonal(data: Array, offset: int, dim1: int, dim2: int) -> Array:
    if wrap_dim(dim1, data.ndim) == wrap_dim(dim2, data.ndim):
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    result = data.diagonal(offset, dim1, dim2)
    result.flags.writeable = data.flags.writeable
    return result


class DiagonalBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, offset: int, dim1: int, dim2: int
    ) -> Grads:
        return (diagonal_backward(grad, self_sym_sizes, offset, dim1, dim2),)


class DiagonalBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, offset: int, dim1: int, dim2: int) -> Grads:
        return (xp.diagonal(grad, offset, dim1, dim2),)


@fused(DiagonalBackwardBackward0)
def diagonal_backward(grad_output: Array, shape: Sequence[int], offset: int, dim1: int, dim2: int) -> Array:
    result = np.zeros(shape, grad_output.dtype)
    _diagonal(result, offset, dim1, dim2)[...] = grad_output
    return result


@op
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """The reverse of `diagonal`: matrices of zeros with the last dimension laid along a diagonal."""
    data, shape = input._data, list(input._data.shape[:-1])
    for dim in sorted(wrap_dim(dim, data.ndim + 1) for dim in (dim1, dim2)):
        shape.insert(dim, input.size(-1) + abs(offset))
    return record(DiagEmbedBackward0, diagonal_backward(data, shape, offset, dim1, dim2), (input,), offset, dim1, dim2)


class DiagEmbedBackward0(DiagonalBackwardBackward0):
    pass


@op
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Of a vector, the matrix with it on a diagonal; of a matrix, a copy of that diagonal."""
    data = input._data
    if data.ndim == 1:
        return diag_embed(input, diagonal)
    if data.ndim != 2:
        raise RuntimeError(f"diag(): Supports 1D or 2D tensors. Got {data.ndim}D")
    return record(DiagonalBackward0_copy, data.diagonal(diagonal).copy(), (input,), data.shape, diagonal, 0, 1)


class DiagonalBackward0_copy(DiagonalBackward0):
    pass


@op
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix with the flattened input on a diagonal."""
    return diag_embed(ravel(input), offset)


@op
@widened
def trace(input: Tensor) -> Tensor:
    """Σ A[i, i], the sum of a matrix's diagonal."""
    data = input._data
    if data.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got tensor with dim {data.ndim}")
    result = data.trace(dtype=data.dtype if data.dtype.kind in FLOATING else np.int64)
    return record(TraceBackward0, result, (input,), data.shape)


class TraceBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape) -> Grads:
        return (diagonal_backward(grad, self_sym_sizes, 0, 0, 1),)


@method
def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Write `fill_value` along the main diagonal. With `wrap`, it starts again further down a tall matrix."""
    shape = input._data.shape
    if len(shape) < 2:
        raise RuntimeError("dimensions must larger than 1")
    if len(shape) > 2 and len(set(shape)) > 1:
        raise RuntimeError("all dimensions of input must be of equal length")
    # With `wrap`, a tall matrix starts its diagonal again after skipping a row.
    for row in range(0, shape[0] if wrap else 1, shape[1] + 1):
        part = input[row:]
        fill_(as_strided(part, (min(part._data.shape),), (sum(input.stride()),)), fill_value)
    return input


@op
def block_diag(*tensors: Tensor) -> Tensor:
    """One matrix with the given ones along its diagonal, corner to corner, and zeros elsewhere."""
    arrays = [tensor._data for tensor in tensors]
    keys, rows, columns = [], 0, 0
    for array in arrays:
        if array.ndim > 2:
            raise RuntimeError(f"torch.block_diag: Input tensors must have 2 or fewer dimensions, got {array.ndim}")
        height, width = (1, 1, *array.shape)[-2:]
        keys.append((slice(rows, rows + height), slice(columns, columns + width)))
        rows, columns = rows + height, columns + width
    if not arrays:
        return wrap(np.zeros((1, 0), dtypes.default_float))
    result = np.zeros((rows, columns), functools.reduce(dtypes.common, [array.dtype for array in arrays]))
    for key, array in zip(keys, arrays):
        result[key] = array
    return record(BlockDiagBackward0, result, tensors, keys)


class BlockDiagBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, keys: list[Any]) -> Grads:
        return [need and grad[key].reshape(need.shape) for key, need in zip(keys, needs)]
