"""How a gamma or beta draw moves with its shape if its quantile stays put (Figurnov et al., 2018).

From cdf(x, a) = constant follows dx/da = -(∂cdf/∂a) / pdf. The nearer tail of either cdf is a simple factor over a
continued fraction g, whose derivative comes from evaluating it at a + ih for a tiny h: g(a + ih) = g(a) + ih g'(a).
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.kernels.basic import Array
from minigrad.kernels.gamma_function import polygamma

_H = 1e-60
_HUGE = 1e8  # shapes, whose fractions are long and whose draws are normal to 8 digits: they move as mean + z · spread


def gamma_slope(shape: Array, draw: Array) -> Array:
    """dx/da for x drawn from Gamma(a, 1)."""
    a, x = shape.astype(np.float64).ravel(), draw.astype(np.float64).ravel()
    huge, g = a > _HUGE, np.ones(len(x), complex)
    lower = x < a + 0.9
    for term, part in ((_lower_gamma, lower & ~huge), (_upper_gamma, ~lower & ~huge)):
        g[part] = _fraction(term, draw.dtype, a[part] + _H * 1j, x[part])
    log_slope = np.log(x) - polygamma(a + lower, 0) - g.imag / _H / g.real
    slope = np.where(huge, (1 + x / a) / 2, x / (np.where(lower, -a, 1) * g.real) * log_slope)
    return slope.astype(draw.dtype).reshape(draw.shape)


def dirichlet_slope(concentration: Array, draw: Array) -> Array:
    """dx/da / (1 - x) for each share x, which by itself is drawn from Beta(a, b) with b the sum of the others' a."""
    a, x = concentration.astype(np.float64), draw.astype(np.float64).ravel()
    a, b = a.ravel(), (a.sum(-1, keepdims=True) - a).ravel()
    total, usual = a + b, np.minimum(a, b) <= _HUGE
    lower, moved, g = x < (a + 1) / (total + 2), a + _H * 1j, np.ones(len(x), complex)
    arguments = *np.where(lower, (moved, b), (b, moved)), np.where(lower, x, 1 - x)
    g[usual] = _fraction(_lower_beta, draw.dtype, *[each[usual] for each in arguments])
    log_slope = np.log(x) - polygamma(a + lower, 0) + polygamma(total, 0) - g.imag / _H / g.real
    slope = np.where(b > 0, x / (np.where(lower, -a, b) * g.real) * log_slope, 0)
    normal = (b / total / total + (x - a / total) * (1 / a - 3 / total) / 2) / (1 - x)
    return np.where(usual, slope, normal).astype(draw.dtype).reshape(draw.shape)


# The terms (pₙ, qₙ) of q₀ + p₁ / (q₁ + p₂ / (q₂ + ...)).


def _lower_gamma(n: int, a: Array, x: Array) -> tuple[Any, Any]:
    return n and (-(a + n // 2) if n % 2 else n // 2) * x / ((a + (n - 1)) * (a + n)), 1


def _upper_gamma(n: int, a: Array, x: Array) -> tuple[Any, Any]:
    return n * (a - n), x - a + (2 * n + 1)


def _lower_beta(n: int, a: Array, b: Array, x: Array) -> tuple[Any, Any]:
    m = n // 2
    return n and (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + (n - 1)) * (a + n)), 1


def _fraction(term: Callable[..., tuple[Any, Any]], kind: np.dtype, *arguments: Array) -> Array:
    """Steed's method: add up the differences between convergents, for each element until they no longer count."""
    tolerance, result = float(np.finfo(kind).eps) / 8, np.empty(len(arguments[0]), complex)
    (_, first), (p, q), unfinished = term(0, *arguments), term(1, *arguments), np.arange(len(result))
    ratio = np.ones_like(result) / q
    change = p * ratio
    total = first + change
    for n in itertools.count(2):
        p, q = term(n, *arguments)
        carried = p * ratio
        ratio = 1 / (q + carried)
        before, change = change, -carried * ratio * change
        total += change
        if n % 4 == 0:
            going = abs(before.real) + abs(change.real) > tolerance * abs(total.real)
            going |= abs(before.imag) + abs(change.imag) > tolerance * abs(total.imag)
            result[unfinished] = total
            if not going.any():
                break
            unfinished, ratio, change, total = unfinished[going], ratio[going], change[going], total[going]
            arguments = tuple(each[going] for each in arguments)
    return result
