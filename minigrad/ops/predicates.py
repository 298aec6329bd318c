"""Questions about values: which are NaN or infinite, and whether two tensors agree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigrad.ops.toolkit import (
    Operand,
    dtypes,
    elementwise,
    floating,
    number,
    op,
    promote,
    promote_all,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@elementwise
def isnan(input: Tensor) -> Tensor:
    return wrap(np.isnan(input._data))


@elementwise
def isinf(input: Tensor) -> Tensor:
    return wrap(np.isinf(input._data))


@elementwise
def isfinite(input: Tensor) -> Tensor:
    return wrap(np.isfinite(input._data))


@elementwise
def isposinf(input: Tensor) -> Tensor:
    return wrap(input._data == np.inf)


@elementwise
def isneginf(input: Tensor) -> Tensor:
    return wrap(input._data == -np.inf)


@elementwise
def isreal(input: Tensor) -> Tensor:
    return wrap(np.ones_like(input._data, bool))


@elementwise
def signbit(input: Tensor) -> Tensor:
    return wrap(np.signbit(input._data))


@op
def equal(input: Tensor, other: Tensor) -> bool:
    return input._data.shape == other._data.shape and bool(np.equal(*promote(input, other)).all())


@elementwise
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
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
    return bool(isclose(input, other, rtol, atol, equal_nan)._data.all())


@op
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    if any(getattr(each, "dtype", None) is dtypes.bool for each in (elements, test_elements)):
        raise RuntimeError("Unsupported input type encountered for isin(): Bool")
    values, candidates = promote_all(elements, test_elements)
    return wrap(np.isin(values, candidates, invert=invert))


class PredicateMethods:
    __slots__ = ()

    isnan, isinf, isfinite, isposinf, isneginf = isnan, isinf, isfinite, isposinf, isneginf
    isreal, signbit = isreal, signbit
    equal, isclose, allclose = equal, isclose, allclose
