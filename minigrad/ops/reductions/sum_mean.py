"""Sums and means, and what every reduction shares."""

from __future__ import annotations

from minigrad.ops.shapes.view_reshape import view
from minigrad.ops.toolkit import *

ALL: Any = object()  # `dim` was left out, which PyTorch tells apart from dim=None in the name of the node


@op
def sum(input: Tensor, dim: Dims = ALL, keepdim: bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Σ x, over all entries or over `dim`. With `keepdim`, the summed dimensions stay with size 1."""
    data = input._data if dtype is None else accumulating(input, dtype)
    dims = None if dim is ALL else wrap_dims(dim, data.ndim)
    if data.dtype.kind not in FLOATING:
        return wrap(_integer_sum(data, dims, keepdim, np.int64 if dtype is None else data.dtype))
    result = np.asarray(kernels.sum(data, dims, keepdim), order="C")
    return record(SumBackward0 if dims is None else SumBackward1, result, (input,), data.shape, dims)


def _integer_sum(data: Array, dims: Shape | None, keepdim: bool, kind: Any) -> Array:
    if data.dtype.kind == "b" and data.size >= kernels.SMALL and dims is None and not keepdim:
        return np.asarray(np.count_nonzero(data), kind)
    return np.asarray(data.sum(dims if data.ndim else None, kind, keepdims=keepdim), order="C")


def accumulating(input: Tensor, dtype: dtypes.dtype | None) -> Array:
    """A tensor's array in the type that it adds up in: `dtype` if given, and otherwise int64 for every integer."""
    data = input._data
    if dtype is not None:
        return data.astype(dtypes.to_numpy(dtype), copy=False)
    return data if data.dtype.kind in FLOATING else data.astype(np.int64, copy=False)


def unreduce(value: Value, shape: Shape, dims: Shape | None) -> Value:
    """Put back, with size 1, the dims that a reduction of `shape` removed, so that `value` broadcasts against it."""
    if dims is None or value.ndim in (0, len(shape)):
        return value
    return value.reshape([1 if dim in dims else size for dim, size in enumerate(shape)])


class SumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, dim: Shape | None) -> Grads:
        return (xp.expand(unreduce(grad, self_sym_sizes, dim), self_sym_sizes),)


class SumBackward1(SumBackward0):
    pass


@op
def mean(input: Tensor, dim: Dims = ALL, keepdim: bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Σ x / n, over all entries or over `dim`. With `keepdim`, those dimensions stay with size 1."""
    data = input._data if dtype is None else accumulating(input, dtype)
    if data.dtype.kind not in FLOATING:
        raise RuntimeError(
            "mean(): could not infer output dtype. Input dtype must be either a floating point or complex dtype. "
            f"Got: {dtypes.legacy_name(data.dtype)}"
        )
    dims = None if dim is ALL else wrap_dims(dim, data.ndim)
    result = np.asarray(kernels.mean(data, dims, keepdim), order="C")
    count = data.size // (result.size or 1)
    return record(MeanBackward0 if dims is None else MeanBackward1, result, (input,), data.shape, dims, count)


class MeanBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, dim: Shape | None, count: int
    ) -> Grads:
        return (xp.expand(unreduce(grad / count, self_sym_sizes, dim), self_sym_sizes),)


class MeanBackward1(MeanBackward0):
    pass


@op
def nansum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """`sum` of the entries that are not NaN."""
    data = input._data
    total = sum(wrap(kernels.keep(data, data == data)), dim, keepdim, dtype=dtype)._data
    return record_if_float(NansumBackward0, total, input, input, wrap_dims(dim, data.ndim))


class NansumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape) -> Grads:
        return (unreduce(grad, input.shape, dim) * (input == input),)


@op
def nanmean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """`mean` of the entries that are not NaN."""
    if input._data.dtype.kind not in FLOATING or not (dtype is None or dtype.is_floating_point):
        raise RuntimeError(f"nanmean(): expected floating point dtypes but got {input.dtype} and dtype={dtype}")
    return nansum(input, dim, keepdim, dtype=dtype) / sum(input == input, dim, keepdim)


def record_if_float(kind: type[Node], result: Array, input: Tensor, *saved: Any) -> Tensor:
    """`record`, for an op whose `dtype` may turn floats into integers."""
    return record(kind, result, (input,), *saved) if result.dtype.kind in FLOATING else wrap(result)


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
