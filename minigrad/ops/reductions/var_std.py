"""Variance and standard deviation."""

from __future__ import annotations

from minigrad.ops.reductions.sum_mean import mean, unreduce
from minigrad.ops.toolkit import *


@op
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> Tensor:
    """Σ (x - mean)² / (n - correction) over `dim`. The correction is 1 by default."""
    return _moments("var", VarBackward0, input, dim, unbiased, keepdim, correction)


@op
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> Tensor:
    """The standard deviation over `dim`: the square root of `var`."""
    return _moments("std", StdBackward0, input, dim, unbiased, keepdim, correction)


@op
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean` together."""
    return _moments("var_mean", VarMeanBackward0, input, dim, unbiased, keepdim, correction)


@op
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean` together."""
    return _moments("std_mean", StdMeanBackward0, input, dim, unbiased, keepdim, correction)


def _moments(
    name: str, kind: Any, input: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: Number | None
) -> Any:
    """The four ops take the same arguments, among them the old form ``var(x, False)`` for `unbiased`."""
    root, with_mean = name.startswith("std"), name.endswith("mean")
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if not isinstance(unbiased, bool | None) or (unbiased is not None and correction is not None):
        raise TypeError(f"{name}() takes either `unbiased`, a bool, or the keyword `correction`")
    data = input._data
    if data.dtype.kind not in FLOATING:
        raise RuntimeError("std and var only support floating point and complex dtypes")
    dims = wrap_dims(dim, data.ndim)
    count = math.prod([data.shape[each] for each in dims])
    freedom = count - ((unbiased is not False) if correction is None else number(correction))
    if freedom <= 0:
        warnings.warn(
            f"{name}(): degrees of freedom is <= 0: the correction leaves nothing to divide by.", stacklevel=4
        )
    variance = _sum_of_squares(kernels.wide(data), dims, keepdim) / max(freedom, 0)
    result = np.asarray(np.sqrt(variance) if root else variance, data.dtype, order="C")
    over = None if dim is None or not data.ndim else dims
    saved = (input, over, freedom, result) if root else (input, over, freedom)
    if with_mean:
        return tuple(record_many(kind, (result, mean(wrap(data), dims, keepdim)._data), (input,), *saved))
    return record(kind, result, (input,), *saved)


def _sum_of_squares(data: Array, dims: Shape, keepdim: bool) -> Array:
    """Of the distances from the mean. Measuring from the first entry makes them exactly 0 where all are equal."""
    shifted = np.asarray(data - data[tuple([slice(1) if dim in dims else slice(None) for dim in range(data.ndim)])])
    shifted -= kernels.mean(shifted, dims, True)
    total = kernels.sum(np.square(shifted, shifted), dims, keepdim)
    if data.dtype == np.float32 and not ((total > 1e-25) & (total < np.inf)).all():  # the squares left float32's range
        return _sum_of_squares(data.astype(np.float64), dims, keepdim)
    return total


class VarBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, freedom: float) -> Grads:
        return (_through_variance(xp, grad, input, dim, freedom),)


def _through_variance(xp: Ops, grad: Value, input: Value, dims: Shape | None, freedom: float) -> Value:
    if dims is None and freedom <= 0:  # the variance is inf or NaN, and PyTorch's slopes have no sign
        return grad * xp.type_as(xp.where(input == xp.mean(input), math.nan, math.inf), input)
    # The deviations add up to 0, so the mean's own dependence on the input drops out.
    factor = unreduce(grad, input.shape, dims) * (2 / freedom if freedom else math.inf)
    deviations = input - xp.mean(input, dims, True)
    rounding = xp.mean(deviations, dims, True)  # of the mean
    return factor * (deviations - only_where(xp, xp.isfinite(rounding), rounding))


class StdBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, freedom: float, result: Value
    ) -> Grads:
        return (_through_variance(xp, _through_root(xp, grad, result), input, dim, freedom),)


def _through_root(xp: Ops, grad: Value, result: Value) -> Value:
    return quotient_or_zero(xp, grad, 2 * result)  # 0 at the kink


class VarMeanBackward0(MultiNode):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: Shape, freedom: float, result0: Value = None
    ) -> Grads:
        parts = []
        if 0 in grad:
            of_variance = grad[0] if result0 is None else _through_root(xp, grad[0], result0)
            parts.append(_through_variance(xp, of_variance, input, dim, freedom))
        if 1 in grad:
            count = math.prod(input.shape if dim is None else [input.shape[each] for each in dim])
            parts.append(xp.expand(unreduce(grad[1] / count, input.shape, dim), input.shape))
        return (sum(parts[1:], parts[0]),)


class StdMeanBackward0(VarMeanBackward0):
    pass
