"""NumPy's slow functions of floats, shared among threads on large arrays."""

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
    return result
