"""Running sums, products and extremes along a dim, and the product of all."""

from __future__ import annotations

from minigrad.ops.reductions.max_min import counting_along, pick
from minigrad.ops.reductions.sum_mean import accumulating, record_if_float, unreduce
from minigrad.ops.toolkit import *


@op
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Running sums along `dim`: result[i] = x[0] + ... + x[i]."""
    dim = wrap_dim(dim, input._data.ndim)
    return record_if_float(CumsumBackward0, _running(np.add, accumulating(input, dtype), dim), input, dim)


def _running(combine: np.ufunc, data: Array, dim: int) -> Array:
    if not data.ndim:
        return data.copy()
    if data.dtype.kind == "b":
        require_float(data, "cumulative " + combine.__name__)
    # A running total gathers rounding errors, so floats keep theirs in float64.
    kind = np.dtype(np.float64) if data.dtype.kind in FLOATING else data.dtype
    length, adjacent = data.shape[dim], math.prod(data.shape[dim + 1 :])
    if data.size < 256 * length or not data.size or (adjacent < 16 and length > 16):
        return combine.accumulate(data, dim, kind).astype(data.dtype, order="C", copy=False)
    # NumPy would run down each column in turn. Whole rows are far quicker, unless they are short or scattered.
    result, total = np.empty(data.shape, data.dtype), None
    for row, place in zip(np.moveaxis(data, dim, 0), np.moveaxis(result, dim, 0)):
        place[...] = total = row.astype(kind) if total is None else combine(total, row, total)
    return result


class CumsumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int) -> Grads:
        return (_from_the_end(xp, xp.cumsum, grad, dim),)


def _from_the_end(xp: Ops, running: Callable[[Value, int], Value], value: Value, dim: int) -> Value:
    return xp.flip(running(xp.flip(value, (dim,)), dim), (dim,)) if value.ndim else value


@op
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """Running products along `dim`: result[i] = x[0] · ... · x[i]."""
    dim = wrap_dim(dim, input._data.ndim)
    result = _running(np.multiply, accumulating(input, dtype), dim)
    return record_if_float(CumprodBackward0, result, input, input, dim, result)


class CumprodBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: int, result: Value) -> Grads:
        if not input.ndim or input.shape[dim] <= 1:
            return (grad,)
        if not (input == 0).any():
            return (_from_the_end(xp, xp.cumsum, grad * result, dim) / input,)
        if not xp.records:
            return (_through_first_zero(xp, grad, input, dim, result),)
        # Without dividing: the product before each xᵢ, times sᵢ = gᵢ + xᵢ₊₁ sᵢ₊₁. Each round of the loop doubles
        # the number of terms of that recurrence that `total` holds.
        total, factor, reach = grad, _shifted(xp, input, dim, -1, 0), 1
        while reach < input.shape[dim]:
            total = total + factor * _shifted(xp, total, dim, -reach, 0)
            factor, reach = factor * _shifted(xp, factor, dim, -reach, 0), 2 * reach
        return (_shifted(xp, result, dim, 1, 1) * total,)


def _through_first_zero(xp: Ops, grad: Array, input: Array, dim: int, result: Array) -> Array:
    """Entries before the first zero can be divided out. Those after it have no slope, whatever they hold."""
    zeros = np.cumsum(input == 0, dim)
    before, first = zeros == 0, (zeros == 1) & (input == 0)
    early = _from_the_end(xp, xp.cumsum, np.where(before, grad * result, 0), dim) / input
    onward = np.where(zeros == 1, grad, 0) * xp.cumprod(np.where((zeros == 1) & ~first, input, 1), dim)
    at_zero = _shifted(xp, result, dim, 1, 1) * xp.sum(onward, dim, True)
    return np.where(before, early, np.where(first, at_zero, 0))


def _shifted(xp: Ops, value: Value, dim: int, places: int, fill: float) -> Value:
    """Move the entries along `dim` towards its end, or its start if `places` is negative, and fill the gap."""
    size, gap = value.shape[dim], abs(places)
    padding = xp.new_zeros(value, (*value.shape[:dim], gap, *value.shape[dim + 1 :])) + fill
    kept = xp.narrow(value, dim, 0 if places > 0 else gap, size - gap)
    return xp.cat([padding, kept] if places > 0 else [kept, padding], dim)


@op
def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The product of all entries, or along `dim`."""
    data = accumulating(input, dtype)
    dims = wrap_dims(None if dim is None else wrap_dim(dim, data.ndim), data.ndim)
    result = np.asarray(kernels.wide(data).prod(dims, keepdims=keepdim), data.dtype, order="C")
    return record_if_float(ProdBackward0 if dim is None else ProdBackward1, result, input, input, dims, result)


class ProdBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, result: Value) -> Grads:
        if not input.ndim:
            return (grad,)
        grad = unreduce(grad, input.shape, dim)
        if not (input == 0).any():
            return (grad * (unreduce(result, input.shape, dim) / input),)
        if type(self) is ProdBackward0 and not xp.records and (input == 0).sum() > 1:
            return (xp.new_zeros(grad, input.shape),)  # each slope has a factor 0, which PyTorch lets beat inf and NaN
        # A zero cannot be divided out, so multiply what comes before each entry by what comes after it.
        factors, along = (input, dim[0]) if len(dim) == 1 else (input.reshape(-1), 0)
        before = xp.cumprod(_shifted(xp, factors, along, 1, 1), along)
        after = _from_the_end(xp, xp.cumprod, _shifted(xp, factors, along, -1, 1), along)
        return (grad * (before * after).reshape(input.shape),)


class ProdBackward1(ProdBackward0):
    pass


@op
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """log(cumsum(exp(x))) along `dim`, without overflow."""
    require_float(input._data, "logcumsumexp")
    dim = wrap_dim(dim, input._data.ndim)
    result = _running(np.logaddexp, input._data, dim)
    return record(LogcumsumexpBackward0, result, (input,), input, dim, result)


class LogcumsumexpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: int, result: Value) -> Grads:
        if not input.ndim:
            return (grad,)

        # The sum over j ≥ i of gⱼ exp(xᵢ - yⱼ). To stay among logarithms, each sign of g is added up by itself.
        def positive_part(grad: Value) -> Value:
            logs = xp.where(grad > 0, xp.log(xp.abs(grad)), lowest)
            return xp.exp(_from_the_end(xp, xp.logcumsumexp, logs - result, dim) + input)

        lowest = float(np.finfo(np.promote_types(self.dtype, kernels.WIDE)).min)
        return (positive_part(grad) - positive_part(-grad),)


@op
def cummax(input: Tensor, dim: int) -> return_types.Fields:
    """The largest entry so far along `dim`, and its index."""
    return return_types.cummax(_running_extreme(CummaxBackward0, np.maximum, input, dim))


@op
def cummin(input: Tensor, dim: int) -> return_types.Fields:
    """The smallest entry so far along `dim`, and its index."""
    return return_types.cummin(_running_extreme(CumminBackward0, np.minimum, input, dim))


def _running_extreme(kind: type[Node], choose: np.ufunc, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Of equal entries, the latest is the one returned."""
    data = np.atleast_1d(input._data)
    dim = wrap_dim(dim, data.ndim)
    leads = (data == choose.accumulate(data, dim)) | (data != data)
    return pick(kind, input, dim, np.maximum.accumulate(leads * counting_along(data, dim), dim))


class CummaxBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, dim: int, indices: Value) -> Grads:
        return (xp.scatter_add(xp.new_zeros(grad, self_sym_sizes), dim, indices, grad),)


class CumminBackward0(CummaxBackward0):
    pass
