"""Covariances and correlations, which are made of other ops."""

from __future__ import annotations

from minigrad.ops.pointwise.arithmetic import scale
from minigrad.ops.toolkit import *


@op
@widened
def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """Each row is a variable. `fweights` counts repeats of each column, and `aweights` gives its importance."""
    if input._data.ndim > 2 or input._data.dtype.kind == "b":
        raise RuntimeError("cov(): expected input to have two or fewer dimensions, and a dtype other than bool")
    rows = input if input.ndim == 2 else input.view(1, -1)
    weights = _column_weights(rows.shape[1], fweights, aweights)
    total = (
        wrap(np.array(rows.shape[1], rows._data.dtype if rows.is_floating_point() else np.int64))
        if weights is None
        else weights.sum()
    )
    centered = rows - ((rows if weights is None else rows * weights).sum(1) / total).unsqueeze(1)
    if weights is None or aweights is None:
        freedom = total - correction
    else:
        freedom = total - scale((weights * aweights).sum(), correction) / total if correction else total
    if freedom <= 0:
        warnings.warn("cov(): degrees of freedom is <= 0: the correction leaves nothing to divide by.", stacklevel=4)
        freedom = freedom.clone().zero_()
    return (centered.mm((centered if weights is None else centered * weights).t()) / freedom).squeeze()


def _column_weights(count: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor | None:
    product = None
    for name, weights, kinds in (("fweights", fweights, "iu"), ("aweights", aweights, FLOATING)):
        if weights is not None:
            data = weights._data
            if data.ndim > 1 or data.size != count or data.dtype.kind not in kinds or (data < 0).any():
                numbers = "floats" if kinds == FLOATING else "integers"
                raise RuntimeError(f"cov(): expected {name} to be a vector of {count} {numbers}, none of them negative")
            product = weights if product is None else product * weights
    if product is not None and count and not product._data.any():
        raise RuntimeError("cov(): weights sum to zero, can't be normalized")
    return product


@op
def corrcoef(input: Tensor) -> Tensor:
    """The correlation of each pair of rows: C[i, j] / √(C[i, i] C[j, j]), where C is `cov`."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance  # 1, or NaN for a constant
    spread = covariance.diagonal().sqrt()
    return (covariance / spread.view(-1, 1) / spread.view(1, -1)).clamp(-1, 1)
