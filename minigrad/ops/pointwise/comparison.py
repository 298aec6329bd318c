"""Comparisons: the operators == != < <= > >=, and whether two tensors agree."""

from __future__ import annotations

from minigrad.ops.creation.tensor_from_numpy import from_numpy
from minigrad.ops.toolkit import *


def _compare(compare: np.ufunc, input: Tensor, other: Operand) -> Tensor:
    require_tensor(input)
    return wrap(compare(*promote(input, other)))


@elementwise
def eq(input: Tensor, other: Operand) -> Tensor:
    """Where ``input == other``, as a tensor of bools. The two broadcast."""
    return _compare(np.equal, input, other)


@elementwise
def ne(input: Tensor, other: Operand) -> Tensor:
    """Where ``input != other``, as a tensor of bools. The two broadcast."""
    return _compare(np.not_equal, input, other)


@elementwise
def lt(input: Tensor, other: Operand) -> Tensor:
    """Where ``input < other``, as a tensor of bools. The two broadcast."""
    return _compare(np.less, input, other)


@elementwise
def le(input: Tensor, other: Operand) -> Tensor:
    """Where ``input <= other``, as a tensor of bools. The two broadcast."""
    return _compare(np.less_equal, input, other)


@elementwise
def gt(input: Tensor, other: Operand) -> Tensor:
    """Where ``input > other``, as a tensor of bools. The two broadcast."""
    return _compare(np.greater, input, other)


@elementwise
def ge(input: Tensor, other: Operand) -> Tensor:
    """Where ``input >= other``, as a tensor of bools. The two broadcast."""
    return _compare(np.greater_equal, input, other)


not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge


@watchable
def equals(input: Tensor, other: Any) -> Tensor:
    """``==`` is the one comparison for which PyTorch takes an array."""
    return eq(input, from_numpy(other) if isinstance(other, np.ndarray) else other)


@op
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape and the same entries, as one Python bool."""
    return input._data.shape == other._data.shape and not np.count_nonzero(np.not_equal(*promote(input, other)))


@elementwise
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Where |input - other| ≤ atol + rtol · |other|."""
    a, b = input._data, other._data
    if a.dtype != b.dtype:
        raise RuntimeError(f"{dtypes.legacy_name(a.dtype)} did not match {dtypes.legacy_name(b.dtype)}")
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance < 0:
            raise RuntimeError(f"{name} must be greater than or equal to zero, but got {tolerance}")
    error = np.abs(floating(input) - floating(other))
    close = (a == b) | (np.isfinite(error) & (error <= number(atol) + np.abs(number(rtol) * floating(other))))
    return wrap(close | (np.isnan(a) & np.isnan(b)) if equal_nan else close)


@op
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether |input - other| ≤ atol + rtol · |other| everywhere, as one Python bool."""
    return bool(isclose(input, other, rtol, atol, equal_nan)._data.all())


@op
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """For each of `elements`, whether it occurs among `test_elements`."""
    if any(getattr(each, "dtype", None) is dtypes.bool for each in (elements, test_elements)):
        raise RuntimeError("Unsupported input type encountered for isin(): Bool")
    values, candidates = promote_all(elements, test_elements)
    if values.size * candidates.size > 8 * kernels.SMALL:
        return wrap(np.isin(values, candidates, invert=invert))
    found = np.logical_or.reduce(candidates.reshape(-1, *[1] * values.ndim) == values)  # which starts far sooner
    return wrap(np.asarray(~found if invert else found, order="C"))
