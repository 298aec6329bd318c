"""Reading and writing whole slices along one dim, chosen by a vector of indices."""

from __future__ import annotations

from minigrad.ops.creation.copy_fill import contiguous_destination, filler
from minigrad.ops.indexing.gather_scatter import ScatterReduceBackward0, check_indices, from_the_front, reduce_into
from minigrad.ops.shapes.select_narrow import WHOLE
from minigrad.ops.toolkit import *


@op
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """A copy of the slices along `dim` that `index` lists. For dim=0, result[i] = input[index[i]]."""
    data = input._data
    dim = wrap_dim(dim, data.ndim)
    chosen = _vector(data, dim, index._data, "index_select", RuntimeError if dim else IndexError)
    if not data.ndim:
        if chosen.size != 1:
            raise RuntimeError(f"index_select(): Index to scalar can have only 1 value, got {chosen.size} value(s)")
        result = data.copy()
    elif data.flags.c_contiguous:
        result = data.take(chosen, dim)
    else:  # where `take` would first copy the whole input
        result = np.ascontiguousarray(data[(WHOLE,) * dim + (chosen,)])
    return record(IndexSelectBackward0, result, (input,), data.shape, dim, index)


def _vector(data: Array, dim: int, index: Array, name: str, error: type[Exception] = IndexError) -> Array:
    if index.ndim > 1:
        raise IndexError(f"{name}(): Index is supposed to be a vector, but got one of size {list(index.shape)}")
    check_indices(index, dim, data.shape[dim] if data.ndim else 1, name, error)
    return index if index.ndim else index[None]


class IndexSelectBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, dim: int, index: Value) -> Grads:
        return (xp.index_add_(xp.new_zeros(grad, self_sym_sizes), dim, index, grad),)


@op
@widened
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
    """Add slices along `dim`; repeats pile up. For dim=0, result[index[i]] += alpha · source[i]."""
    dim = wrap_dim(dim, input._data.ndim)
    values = _slices(input._data, dim, index._data, source._data, "index_add")
    if alpha != 1:
        values = values * values.dtype.type(fitting(alpha, values.dtype))
    result = index_kernels.index_add_(contiguous_destination(input), dim, index._data, values)
    return record(IndexAddBackward0, result, (input, source), dim, index, source, alpha)


def _slices(data: Array, dim: int, index: Array, source: Array, name: str) -> Array:
    """`source`, once it is clear that it has one slice of `data` for each index."""
    same_dtype(data, source)
    _vector(data, dim, index, name, RuntimeError if name == "index_add" and data.ndim > 1 else IndexError)
    shape, given = data.shape or (1,), source.shape or (1,)
    if len(given) == len(shape) and given[dim] != index.size:
        raise (IndexError if name == "index_copy" else RuntimeError)(
            f"{name}(): Number of indices ({index.size}) should be equal to source.size(dim) ({given[dim]})"
        )
    if given != (*shape[:dim], index.size, *shape[dim + 1 :]):
        raise RuntimeError(
            f"{name}(): source tensor shape must match self tensor shape, excluding the specified dimension. "
            f"Got self.shape = {list(data.shape)} source.shape = {list(source.shape)}"
        )
    return source


class IndexAddBackward0(Node):
    read_by = {"source": 1}

    def backward(
        self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value, source: Value, alpha: float
    ) -> Grads:
        return grad, needs[1] and _read_slices(xp, grad if alpha == 1 else grad * alpha, dim, index, source)


def _read_slices(xp: Ops, grad: Value, dim: int, index: Value, source: Value) -> Value:
    return xp.index_select(grad if grad.ndim else grad.reshape(1), dim, index).reshape(source.shape)


@op
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Replace slices along `dim`. For dim=0, result[index[i]] = source[i]."""
    dim = wrap_dim(dim, input._data.ndim)
    values = _slices(input._data, dim, index._data, source._data, "index_copy")
    result = _overwrite(contiguous_destination(input), dim, index._data, values)
    return record(IndexCopyBackward0, result, (input, source), dim, index, source)


def _overwrite(data: Array, dim: int, index: Array, values: Array) -> Array:
    (data if data.ndim else data[None])[(WHOLE,) * dim + (index.reshape(-1),)] = values
    return data


class IndexCopyBackward0(Node):
    read_by = {"source": 1}

    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value, source: Value) -> Grads:
        return needs[0] and xp.index_fill(grad, dim, index, 0), needs[1] and _read_slices(xp, grad, dim, index, source)


@op
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Set the slices along `dim` that `index` lists to `value`."""
    data = input._data
    dim = wrap_dim(dim, data.ndim)
    if index._data.dtype != dtypes.INT64:
        raise IndexError("index_fill(): Expected dtype int64 for index.")
    if index._data.ndim > 1:
        raise RuntimeError("index_fill(): Index has to be a vector/scalar")
    chosen = _vector(data, dim, from_the_front(index._data, data.shape[dim] if data.ndim else 1), "index_fill")
    result = _overwrite(destination(input), dim, chosen, filler(value, data.dtype, "index_fill"))
    if isinstance(value, TensorBase) and data.dtype.kind in FLOATING:
        return record(IndexFillBackward1, result, (input, value), dim, index)
    return record(IndexFillBackward0, result, (input,), dim, index)


class IndexFillBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value) -> Grads:
        return (xp.index_fill(grad, dim, index, 0),)


class IndexFillBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value) -> Grads:
        filled = xp.index_fill(xp.zeros_like(grad), dim, index, 1) != 0
        return xp.masked_fill(grad, filled, 0), xp.masked_fill(grad, ~filled, 0)


@op
@widened
def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`index_add` with another way to combine: "prod", "mean", "amax" or "amin"."""
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(f"index_reduce(): Expected reduce to be one of prod, mean, amax or amin but got {reduce}.")
    dim = wrap_dim(dim, input._data.ndim)
    shape = _slices(input._data, dim, index._data, source._data, "index_reduce").shape
    every = np.broadcast_to(index._data.reshape([-1 if axis == dim else 1 for axis in range(len(shape))]), shape)
    return reduce_into(IndexReduceBackward0, input, dim, wrap(every), source, reduce, include_self)


class IndexReduceBackward0(ScatterReduceBackward0):
    pass


index_add_ = inplace(index_add)
