"""The p-norms of vectors, and what is built on them."""

from __future__ import annotations

from minigrad.ops.reductions.max_min import reduce_by, share_among
from minigrad.ops.reductions.sum_mean import accumulating, unreduce
from minigrad.ops.toolkit import *


@method
def vector_norm(
    input: Tensor, ord: Number = 2, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """(Σ |x|^ord)^(1 / ord) over `dim`. ord=inf gives the largest |x|, and ord=0 counts what is not 0."""
    data = input._data
    if data.dtype.kind not in FLOATING:
        kind = dtypes.legacy_name(data.dtype)
        raise RuntimeError(f"linalg.vector_norm: Expected a floating point or complex tensor as input. Got {kind}")
    if dtype is not None:
        if dtypes.common(data.dtype, dtypes.to_numpy(dtype)) != dtypes.to_numpy(dtype):
            raise RuntimeError(
                f"linalg.vector_norm: the input ({input.dtype}) should be convertible without narrowing to {dtype}"
            )
        data = accumulating(input, dtype)
    ord, dims = number(ord), wrap_dims(dim, data.ndim)
    result = p_norm(data, ord, dims, keepdim)
    return record(LinalgVectorNormBackward0, result, (input,), input, ord, dims, result)


def p_norm(data: Array, p: float, dims: Shape, keepdim: bool) -> Array:
    values = kernels.wide(data)
    if (
        p == 2 and len(dims) == data.ndim and not keepdim and data.size < kernels.SMALL
    ):  # a longer dot product loses digits
        result = np.sqrt(np.vdot(values, values))
    elif p == 2:
        result = np.sqrt(kernels.sum(values * values, dims, keepdim))
    elif p == 1:
        result = kernels.sum(np.abs(values), dims, keepdim)
    elif p == 0:
        result = kernels.sum((values != 0).astype(values.dtype), dims, keepdim)
    elif (p < 0 or p == math.inf) and any(data.shape[dim] == 0 for dim in dims):
        raise RuntimeError(
            f"linalg.vector_norm cannot compute the {p} norm on an empty tensor "
            "because the operation does not have an identity"
        )
    elif math.isinf(p):
        result = reduce_by(np.maximum if p > 0 else np.minimum, np.abs(values), dims, keepdim)
    else:
        result = kernels.sum(np.abs(values) ** p, dims, keepdim) ** (1 / p)
    return np.asarray(result, data.dtype, order="C")


class LinalgVectorNormBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, ord: float, dim: Shape, result: Value
    ) -> Grads:
        return (_through_norm(xp, grad, input, ord, dim, result),)


def _through_norm(xp: Ops, grad: Value, input: Value, p: float, dims: Shape, result: Value) -> Value:
    """The slope is sign(x) (|x| / norm)ᵖ⁻¹, taken as 0 wherever x is 0."""
    if p == 0:
        return None
    grad, result = unreduce(grad, input.shape, dims), unreduce(result, input.shape, dims)
    if p == 2 and xp.records:  # PyTorch's order, in which the second derivative at 0 is NaN
        return grad * only_where(xp, result != 0, input / result)
    if p == 2:
        return input * quotient_or_zero(xp, grad, result)
    if p == 1:
        return xp.sign(input) * grad
    size = xp.abs(input)
    if math.isinf(p):
        return xp.sign(input) * share_among(xp, (size == result) | (size != size), grad, dims)
    if p < 1:
        return xp.sign(input) * only_where(xp, input != 0, size ** (p - 1)) * grad * result ** (1 - p)
    slope = xp.sign(input) * size ** (p - 1) if p < 2 else input * size ** (p - 2)
    return slope * quotient_or_zero(xp, grad, result ** (p - 1))


@op
def norm(
    input: Tensor,
    p: Number | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """(Σ |x|^p)^(1 / p) over `dim`, by default with p = 2 over all entries. `linalg` has the matrix norms."""
    if not isinstance(p, str):
        return vector_norm(input, 2 if p is None else p, dim, keepdim, dtype=dtype)
    if p == "fro" and not (isinstance(dim, list | tuple) and len(dim) > 2):
        return vector_norm(input, 2, dim, keepdim, dtype=dtype)
    from minigrad.linalg import matrix_norm  # loaded on first use, as the nuclear norm needs the SVD

    return matrix_norm(input, p, tuple(range(input.ndim)) if dim is None else dim, keepdim, dtype=dtype)


@op
@widened
def dist(input: Tensor, other: Tensor, p: Number = 2) -> Tensor:
    """The p-norm of input - other, over all entries."""
    result = vector_norm(wrap(input._data) - wrap(other._data), p)._data
    return record(DistBackward0, result, (input, other), input, other, number(p), result)


class DistBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value, p: float, result: Value
    ) -> Grads:
        difference = input - other
        grad = _through_norm(xp, grad, difference, p, tuple(range(difference.ndim)), result)
        return grad, None if grad is None else -grad


_GUARD = 1e-7  # added to the norm that renorm divides by


@op
@widened
def renorm(input: Tensor, p: Number, dim: int, maxnorm: Number) -> Tensor:
    """Shrink each slice along `dim` whose norm is above `maxnorm`."""
    data, p, maxnorm = input._data, number(p), number(maxnorm)
    if p <= 0 or maxnorm < 0:
        raise RuntimeError(f"renorm: expected a positive p and a maxnorm >= 0, but got {p} and {maxnorm}")
    if data.ndim < 2:
        raise RuntimeError(f"renorm: input needs at least 2 dimensions, got {data.ndim} dimensions")
    others = tuple(each for each in range(data.ndim) if each != wrap_dim(dim, data.ndim))
    norms = vector_norm(wrap(data), p, others, True)._data
    result = (data * np.where(norms > maxnorm, maxnorm / (norms + _GUARD), 1)).astype(data.dtype, "C", copy=False)
    return record(RenormBackward0, result, (input,), input, p, others, maxnorm)


class RenormBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, p: float, others: Shape, maxnorm: float
    ) -> Grads:
        norms = xp.vector_norm(input, p, others, True)
        inverse = 1 / (norms + _GUARD)
        via_norm = _through_norm(xp, xp.sum(input * grad, others, True), input, p, others, norms)
        return (xp.where(norms > maxnorm, maxnorm * inverse * (grad - inverse * via_norm), grad),)
