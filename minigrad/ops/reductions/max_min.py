"""The largest and smallest entries, and where they are. NaN counts as both.

At a tie, ``max(dim)`` gives the gradient to the index that it returned; ``max()`` and ``amax`` share it out evenly.
"""

from __future__ import annotations

from typing import overload

from minigrad.ops.pointwise.maximum_minimum import maximum, minimum
from minigrad.ops.reductions.sum_mean import ALL, unreduce
from minigrad.ops.toolkit import *


@op
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest entry along `dim`, or in the flattened tensor."""
    return wrap(_locate("argmax", input._data, dim, keepdim))


@op
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest entry along `dim`, or in the flattened tensor."""
    return wrap(_locate("argmin", input._data, dim, keepdim))


def _locate(name: str, data: Array, dim: int | None, keepdim: bool) -> Array:
    if data.dtype.kind == "b":
        raise RuntimeError(f"{name}(): does not support bool input")
    if dim is not None:
        dim = nonempty_dim(name, data, dim)
    elif not data.size:
        raise IndexError(f"{name}(): Expected reduction dim to be specified for input.numel() == 0.")
    return np.asarray(getattr(data, name)(dim, keepdims=keepdim), np.int64)


def nonempty_dim(name: str, data: Array, dim: int) -> int:
    dim = wrap_dim(dim, data.ndim)
    if data.ndim and not data.shape[dim]:
        raise IndexError(f"{name}(): Expected reduction dim {dim} to have non-zero size.")
    return dim


@overload
def max(input: Tensor, other: Tensor = ..., *, out: Out = ...) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@overload
def max(input: Tensor, *, axis: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@op
def max(input: Tensor, dim: Any = ALL, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Of all entries; along `dim`, with the indices; or, given a second tensor, of each pair."""
    if other is not None or isinstance(dim, TensorBase):
        return maximum(input, dim if other is None else other)
    if dim is ALL and not keepdim:
        return _extreme("max", MaxBackward1, np.maximum, input, None, False)
    dim = nonempty_dim("max", input._data, dim)
    return return_types.max(pick(MaxBackward0, input, dim, input._data.argmax(dim, keepdims=True), keepdim))


@overload
def min(input: Tensor, other: Tensor = ..., *, out: Out = ...) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@overload
def min(input: Tensor, *, axis: int, keepdim: bool = ..., **extras: Unpack[Extras]) -> return_types.Fields: ...
@op
def min(input: Tensor, dim: Any = ALL, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """The three forms of `max`."""
    if other is not None or isinstance(dim, TensorBase):
        return minimum(input, dim if other is None else other)
    if dim is ALL and not keepdim:
        return _extreme("min", MinBackward1, np.minimum, input, None, False)
    dim = nonempty_dim("min", input._data, dim)
    return return_types.min(pick(MinBackward0, input, dim, input._data.argmin(dim, keepdims=True), keepdim))


def pick(kind: type[Node], input: Tensor, dim: int, indices: Array, keepdim: bool = True) -> tuple[Tensor, Tensor]:
    """The entries at `indices` along `dim`, and the indices, as tensors. `indices` has as many dims as `input`."""
    data = input._data
    indices = np.asarray(indices, np.int64, order="C") if data.ndim else np.zeros((), np.int64)
    values = index_kernels.gather(data, dim, indices)
    if not keepdim and data.ndim:
        values, indices = values.squeeze(dim), indices.squeeze(dim)
    found = wrap(indices)
    return record(kind, values, (input,), data.shape, dim, found), found


def counting_along(data: Array, dim: int) -> Array:
    """0, 1, 2... along `dim`, shaped to broadcast against `data`."""
    return np.arange(data.shape[dim]).reshape((data.shape[dim],) + (1,) * (data.ndim - 1 - dim))


class PickBackward(Node):
    """The derivative of `pick`: each gradient goes back to where its value came from."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, dim: int, indices: Value) -> Grads:
        if grad.ndim < len(self_sym_sizes):
            grad, indices = xp.unsqueeze(grad, dim), xp.unsqueeze(indices, dim)
        put = xp.scatter if xp.records else index_kernels.scatter_add_  # the same thing, as no index repeats
        return (put(xp.new_zeros(grad, self_sym_sizes), dim, indices, grad),)


class MaxBackward0(PickBackward):
    pass


class MinBackward0(PickBackward):
    pass


@op
def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """The largest entries over one or more dimensions, without indices. Ties share the gradient."""
    return _extreme("amax", AmaxBackward0, np.maximum, input, dim, keepdim)


@op
def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    """The smallest entries over one or more dimensions, without indices. Ties share the gradient."""
    return _extreme("amin", AminBackward0, np.minimum, input, dim, keepdim)


def _extreme(name: str, kind: type[Node], choose: np.ufunc, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    dims = _nonempty_dims(name, input._data, dim)
    result = reduce_by(choose, input._data, dims, keepdim)
    return record(kind, result, (input,), input, dims, result)


def _nonempty_dims(name: str, data: Array, dim: Dims) -> Shape:
    dims = wrap_dims(dim, data.ndim)
    if not data.size:
        if dim in (None, (), []):
            raise RuntimeError(
                f"{name}(): Expected reduction dim to be specified for input.numel() == 0. "
                "Specify the reduction dim with the 'dim' argument."
            )
        for each in dims:
            nonempty_dim(name, data, each)
    return dims


def reduce_by(combine: np.ufunc, data: Array, dims: Shape, keepdim: bool) -> Array:
    if data.size >= kernels.SMALL and dims == (data.ndim - 1,) and data.shape[-1] <= 32:
        # NumPy starts its loop afresh for each row, so many short rows go faster as a few long columns.
        columns = data.reshape(-1, data.shape[-1]).T.copy()
        return combine.reduce(columns, 0).reshape(data.shape[:-1] + (1,) * keepdim)
    return np.asarray(combine.reduce(data, dims, keepdims=keepdim), order="C")


class AmaxBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, result: Value) -> Grads:
        return (share_among(xp, input == unreduce(result, input.shape, dim), grad, dim),)


class AminBackward0(AmaxBackward0):
    pass


def share_among(xp: Ops, winners: Value, grad: Value, dims: Shape) -> Value:
    """Divide the gradient of a reduction over `dims` evenly among the entries that `winners` marks."""
    counts = xp.sum(xp.cast(winners, np.dtype(np.float32)), dims, True)
    return unreduce(grad, winners.shape, dims) / xp.type_as(counts, grad) * winners


class MaxBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, result: Value) -> Grads:
        winners = input == result if result == result else input != input
        return (xp.where(winners, share_among(xp, winners, grad, dim), 0.0),)


class MinBackward1(MaxBackward1):
    pass


@op
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> return_types.Fields:
    """`amin` and `amax` together, as the fields `min` and `max`."""
    dims = _nonempty_dims("aminmax", input._data, dim)
    results = [reduce_by(choose, input._data, dims, keepdim) for choose in (np.minimum, np.maximum)]
    return return_types.aminmax(record_many(AminmaxBackward0, results, (input,), input, dims, *results))


class AminmaxBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, min: Value, max: Value) -> Grads:
        winners = [input == unreduce(result, input.shape, dim) for result in (min, max)]
        shares = [share_among(xp, winners[index], each, dim) for index, each in grad.items()]
        return (sum(shares[1:], shares[0]),)
