"""`softmax`, its logarithm, and the logarithm of what it divides by."""

from __future__ import annotations

from minigrad.kernels.blocks import HUGE, LARGE, on_slices
from minigrad.ops.creation.clone_to import cast
from minigrad.ops.reductions.max_min import reduce_by
from minigrad.ops.reductions.sum_mean import unreduce
from minigrad.ops.toolkit import *


@op
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """exp(xᵢ) / Σⱼ exp(xⱼ) along `dim`: scores become probabilities that sum to 1."""
    return _along(SoftmaxBackward0, _softmax, input, dim, dtype)


def _softmax(data: Array, dim: int, out: Array) -> Array:
    if data.size >= kernels.SMALL:
        # Subtracting the maximum only keeps exp in range. That takes two slow passes, so first try without.
        result = np.exp(data, out)
        total = kernels.sum(result, dim, True)
        if total.min() > 1e-4 and total.max() < 1e30:
            result *= 1 / total
            return result
    result = np.subtract(data, _largest(data, dim), out)
    np.exp(result, out=result)
    result /= kernels.sum(result, dim, True)
    return result


class SoftmaxBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value, dim: int) -> Grads:
        return (softmax_backward(grad, result, dim),)


class SoftmaxBackwardDataBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, grad_output: Value, output: Value, dim: int) -> Grads:
        centered = grad_output - xp.sum(grad_output * output, dim, True)
        return softmax_backward(grad, output, dim), grad * centered - grad_output * xp.sum(grad * output, dim, True)


@fused(SoftmaxBackwardDataBackward0)
def softmax_backward(grad_output: Array, output: Array, dim: int) -> Array:
    return on_slices(_softmax_backward, (dim,), grad_output, output, dim, least=HUGE)


def _softmax_backward(grad_output: Array, output: Array, dim: int, out: Array) -> Array:
    result = np.subtract(grad_output, kernels.sum_of_products(grad_output, output, (dim,)), out)
    result *= output
    return result


@op
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """xᵢ - log Σⱼ exp(xⱼ) along `dim`: the log of `softmax`, accurate also where that rounds to 0."""
    return _along(LogSoftmaxBackward0, _log_softmax, input, dim, dtype)


def _log_softmax(data: Array, dim: int, out: Array) -> Array:
    result = np.subtract(data, _largest(data, dim), out)
    result -= np.log(kernels.sum(np.exp(result), dim, True))
    return result


class LogSoftmaxBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value, dim: int) -> Grads:
        if xp.records or grad.size < LARGE:
            return (_log_softmax_backward(grad, result, dim, xp),)
        return (on_slices(_log_softmax_backward, (dim,), grad, result, dim, xp),)


def _log_softmax_backward(grad: Value, result: Value, dim: int, xp: Ops, out: Array = None) -> Value:
    through_total = xp.exp(result) * xp.sum(grad, dim, True)
    return grad - through_total if out is None else np.subtract(grad, through_total, out)


@method
def safe_softmax(input: Tensor, dim: int) -> Tensor:
    """For attention: a row that is all -inf attends to nothing, where softmax would give NaN."""
    return _along(SafeSoftmaxBackward0, softmax_or_zeros, input, dim, None)


def softmax_or_zeros(data: Array, dim: int, out: Array) -> Array:
    result = _softmax(data, dim, out)
    if np.isnan(result.take(0, dim)).any():
        np.copyto(result, 0, where=_largest(data, dim) == -np.inf)
    return result


class SafeSoftmaxBackward0(SoftmaxBackward0):
    pass


def _along(
    kind: type[Node], kernel: Callable[..., Array], input: Tensor, dim: int, dtype: dtypes.dtype | None
) -> Tensor:
    return _apply(input if dtype is None else cast(input, dtypes.to_numpy(dtype)), kind, kernel, dim)


@widened
def _apply(input: Tensor, kind: type[Node], kernel: Callable[..., Array], dim: int) -> Tensor:
    data = input._data
    dim = wrap_dim(dim, data.ndim)
    if not data.size:
        result = data.copy()
    else:
        require_float(data, "softmax_lastdim_kernel_impl")
        rows = np.ascontiguousarray(data)
        result = kernel(rows, dim, None) if data.size < LARGE else on_slices(kernel, (dim,), rows, dim)
        result = result.reshape(data.shape)
    return record(kind, result, (input,), result, dim)


def _largest(data: Array, dim: int) -> Array:
    if dim == data.ndim - 1 and data.shape[dim] <= 256 and data.size > 16 * data.shape[dim]:
        # on a short row, argmax starts five times faster than max
        places = data.argmax(dim, keepdims=True)
        places += _row_starts(data.shape)
        return data.take(places)
    return np.maximum.reduce(data, dim, keepdims=True)


@functools.lru_cache(8)
def _row_starts(shape: Shape) -> Array:
    return np.arange(0, math.prod(shape), shape[-1]).reshape(*shape[:-1], 1)


@op
@widened
def logsumexp(input: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    """log Σ exp(x) over `dim`, without overflow. Its gradient is the softmax."""
    data = floating(input)
    dims = wrap_dims(dim, data.ndim)
    total = on_slices(_logsumexp, dims, data, dims)
    result = np.asarray(total if keepdim else total.squeeze(dims), order="C")
    return record(LogsumexpBackward0, result, (input,), input, dims, result)


def _logsumexp(data: Array, dims: Shape, out: Array) -> Array:
    shift: Array = 0
    if data.size:
        # Taking out the largest keeps exp from overflowing, unless that is infinite itself.
        largest = reduce_by(np.maximum, data, dims, True)
        shift = kernels.keep(largest, np.isfinite(largest))
    terms = np.asarray(np.subtract(data, shift, out))
    return np.log(kernels.sum(np.exp(terms, terms), dims, True)) + shift


class LogsumexpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, result: Value) -> Grads:
        return (_times_softmax(input, unreduce(result, input.shape, dim), unreduce(grad, input.shape, dim), xp),)


@blockwise
def _times_softmax(input: Value, logsumexp: Value, grad: Value, xp: Ops) -> Value:
    return grad * xp.exp(input - logsumexp)
