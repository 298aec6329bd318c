"""The logarithm of the gamma function and its derivatives on float arrays, which NumPy lacks.

Each is Stirling's series, which is exact to float64 for large x. Γ(x + 1) = x Γ(x) moves a small x up to there, and
Γ(x) Γ(1 - x) = π / sin(πx) reflects a negative one.
"""

from __future__ import annotations

import math

import numpy as np

from minigrad.kernels import Array
from minigrad.kernels.blocks import blockwise

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_LARGE = 10


@blockwise
def lgamma(input: Array) -> Array:
    x = input.astype(np.float64)
    negative = x < 0
    z = np.where(negative, 1 - x, x) if negative.any() else x
    small = z < _LARGE
    skipped = np.where(small, math.prod(z + step for step in range(_LARGE)), 1)
    z = z + _LARGE * small
    series = z * _even_powers([bernoulli / (k * (k - 1)) for k, bernoulli in _BERNOULLI.items()], 1 / z)
    result = (z - 0.5) * np.log(z) - z + math.log(2 * math.pi) / 2 + series - np.log(skipped)
    if negative.any():
        result = np.where(negative, np.log(np.pi / np.abs(np.sin(np.pi * (x - np.rint(x))))) - result, result)
    return np.select([np.isinf(x), (x == 1) | (x == 2)], [np.inf, 0], result).astype(input.dtype)


def _even_powers(coefficients: list[float], x: Array) -> Array:
    """c₀ x² + c₁ x⁴ + ..."""
    square, total = x * x, 0.0
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * square
    return total


def _inverse_power(z: Array, power: int) -> Array:
    """Multiplying is far quicker than NumPy's general power."""
    return 1 / z if power == 1 else np.square(1 / z) if power == 2 else z**-power


@blockwise
def polygamma(input: Array, n: int) -> Array:
    """The derivative of lgamma of order n + 1."""
    x = input.astype(np.float64)
    z = np.where(x < 0, 1 - x, x)
    steps, sign = _LARGE + n, (-1) ** (n + 1)
    first = _inverse_power(z, n + 1)  # z + 0 would lose the sign of -0
    skipped = first + sum(_inverse_power(z + step, n + 1) for step in range(1, steps))
    z = z + steps
    # The rest of the sum of (z + step)⁻⁽ⁿ⁺¹⁾, by Euler and Maclaurin's formula.
    power, terms = _inverse_power(z, n), [each * math.comb(k + n - 1, n) / k for k, each in _BERNOULLI.items()]
    rest = (power / n if n else -np.log(z)) + power * (0.5 / z + _even_powers(terms, 1 / z))
    result = sign * np.arange(1.0, n + 1).prod() * (skipped + rest)
    negative = x < 0
    if negative.any():
        fraction = x - np.rint(x)
        reflected = -sign * result - np.pi ** (n + 1) * _cotangent_derivative(n, np.pi * fraction)
        # At the poles PyTorch's trigamma is merely huge, as sin(πx) does not round to 0.
        pole = np.nan if n == 0 else (np.pi / np.sin(np.pi * input)) ** 2 if n == 1 else sign * np.inf
        result = np.where(negative, np.where(fraction == 0, pole, reflected), result)
    return result.astype(input.dtype)


def _cotangent_derivative(n: int, angle: Array) -> Array:
    """Since cot' = -(1 + cot²), every derivative is a polynomial in cot."""
    polynomial: Array = [1.0, 0.0]
    for _ in range(n):
        polynomial = np.polymul(np.polyder(polynomial), [-1, 0, -1])
    return np.polyval(polynomial, 1 / np.tan(angle))
