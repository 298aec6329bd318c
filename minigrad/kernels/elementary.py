"""NumPy's slow functions, shared among threads on large arrays."""

from __future__ import annotations

import numpy as np

from minigrad.kernels.basic import SMALL, Array, keep
from minigrad.kernels.blocks import blockwise

exp, exp2, expm1, log, log2, log10 = map(blockwise, (np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10))
sin, cos, arcsin, arccos, arctan = map(blockwise, (np.sin, np.cos, np.arcsin, np.arccos, np.arctan))
sinh, cosh, tanh = map(blockwise, (np.sinh, np.cosh, np.tanh))
arcsinh, arccosh, arctanh = map(blockwise, (np.arcsinh, np.arccosh, np.arctanh))
arctan2, hypot, logaddexp, power = map(blockwise, (np.arctan2, np.hypot, np.logaddexp, np.power))


@blockwise
def tan(x: Array) -> Array:
    """NumPy's float32 sine and cosine are vectorised and its tangent is not. Their quotient is right to a few ulp."""
    return np.sin(x) / np.cos(x) if x.dtype.char == "f" and x.size >= SMALL else np.tan(x)


@blockwise
def log1p(x: Array) -> Array:
    """NumPy vectorises log and not log1p. This is the log of u = 1 + x, plus what rounding u lost times the slope."""
    if x.dtype.char != "f" or x.size < SMALL:
        return np.log1p(x)
    rounded = 1 + x
    correction = (x - (rounded - 1)) / rounded
    result = np.log(rounded)
    result += keep(correction, np.isfinite(correction))
    return result if x.all() else np.copysign(result, x, result)  # a zero has a sign too


# NumPy's division with a remainder is slow. For float32, ⌊a / b⌋ and a - b ⌊a / b⌋ are exact in float64, up to a point.


@blockwise
def floor_divide(a: Array, b: Array) -> Array:
    found = _whole_quotient(a, b, np.floor, 2**21)  # beyond, PyTorch's own steps round
    return a // b if found is None else found[0].astype(np.float32)


@blockwise
def remainder(a: Array, b: Array) -> Array:
    found = _whole_quotient(a, b, np.floor, 2**28)
    return a % b if found is None else _left_over(a, *found, b)


@blockwise
def fmod(a: Array, b: Array) -> Array:
    found = _whole_quotient(a, b, np.trunc, 2**28)
    return np.fmod(a, b) if found is None else _left_over(a, *found, a)


def _whole_quotient(a: Array, b: Array, round_off: np.ufunc, limit: int) -> tuple[Array, Array] | None:
    """And the divisor, in float64. None unless the work is large, in float32, and has only quotients below `limit`."""
    if not isinstance(a, np.ndarray) or a.size < SMALL or a.dtype.char != "f":
        return None
    divisor = np.asarray(b, np.float32).astype(np.float64)
    quotient = round_off(a / divisor)
    fits = quotient.size and max(quotient.max(), -quotient.min()) < limit and np.isfinite(divisor).all()
    return (quotient, divisor) if fits else None


def _left_over(a: Array, quotient: Array, divisor: Array, signed_like: Array) -> Array:
    quotient *= divisor
    result = np.subtract(a, quotient, quotient).astype(np.float32)
    return result if result.all() else np.copysign(result, signed_like, result)  # a zero has a sign too
