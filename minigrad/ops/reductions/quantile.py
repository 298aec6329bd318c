"""Quantiles, which are made of other ops."""

from __future__ import annotations

from minigrad.ops.pointwise.arithmetic import scale
from minigrad.ops.toolkit import *


@op
def quantile(
    input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """The value at position q · (n - 1) among the n sorted entries; `interpolation` decides between two."""
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=False)


@op
def nanquantile(
    input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """`quantile` of the entries that are not NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, skip_nan=True)


_ROUNDING = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def _quantile(input: Tensor, q: Operand, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool) -> Tensor:
    fractions = _checked_fractions(input, q)
    rows = _sorted_rows(input, dim, keepdim)
    size, numbers = rows.shape[-1], (rows == rows).sum(-1, True)
    if skip_nan:
        ranks = fractions * (numbers - 1)
        ranks = ranks.masked_fill(ranks < 0, 0)
    else:  # a row that holds NaN answers with its last entry, which is one
        ranks = scale(fractions, size - 1)
        shape = broadcast_shape(ranks.shape, numbers.shape)
        ranks = (ranks if ranks.shape == shape else ranks.expand(shape)).masked_fill(numbers < size, size - 1)

    def entries(round_off: np.ufunc) -> Tensor:
        return rows.gather(-1, wrap(round_off(ranks._data).astype(np.int64)))

    if interpolation in _ROUNDING:
        result = entries(_ROUNDING[interpolation])
    elif interpolation in ("linear", "midpoint"):
        weights = ranks - ranks.long() if interpolation == "linear" else wrap(np.full_like(ranks._data, 0.5))
        result = entries(np.floor).lerp(entries(np.ceil), weights)
    else:
        raise RuntimeError(
            f"quantile() interpolation must be linear, lower, higher, midpoint or nearest, but got {interpolation}"
        )
    return (result.unsqueeze_(0).transpose_(0, -1) if fractions.ndim else result).squeeze_(-1)


def _checked_fractions(input: Tensor, q: Operand) -> Tensor:
    data = input._data
    if not data.size or data.dtype.char not in "fd":
        raise RuntimeError("quantile() input tensor must be non-empty, and either float or double dtype")
    fractions = q if isinstance(q, TensorBase) else wrap(np.array(number(q), data.dtype))
    if fractions.ndim > 1 or fractions.dtype is not input.dtype:
        raise RuntimeError("quantile() q must be a scalar or 1D tensor, of the same dtype as the input tensor")
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise RuntimeError("quantile() q values must be in the range [0, 1]")
    return fractions


def _sorted_rows(input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    """In the shape of the reduction's result, with the values behind each entry along one more dim."""
    dims = wrap_dims(None if dim is None else wrap_dim(dim, input.ndim), input.ndim)
    shape = [1 if each in dims else size for each, size in enumerate(input.shape) if keepdim or each not in dims]
    if dim is None:
        input = input.flatten()
    elif dims != (input.ndim - 1,):
        input = input.unsqueeze(-1).transpose(wrap_dim(dim, input.ndim), -1)
    return input.sort().values.view(*shape, -1)
