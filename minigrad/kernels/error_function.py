"""The error function and its relatives on float arrays, which NumPy lacks."""

from __future__ import annotations

import functools
import math

import numpy as np

from minigrad.kernels import Array
from minigrad.kernels.blocks import blockwise

SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)

# erf(x) = tanh(x · P(x²)) for this P, highest power first: a minimax fit with a relative error below 1e-7.
_INSIDE_TANH = (1.41852123e-7, -5.66847385e-6, 8.76373165e-5, -6.19784629e-4, -1.91830838e-4, 0.102769056, 1.12837927)

# erfinv(y) = y · Q(t - 0.36) / t with t = 1 / √(4 - log(1 - y²)), for this Q: a fit to float32's range, within 5e-8.
_INVERSE = (
    43303754.79, 473870228.4, -50678441.54, -46294403.83, 6116665.361, 2014119.656,
    -377311.891, -49842.01057, 15913.72603, 661.1485187, -554.1173404, -2.569078839,
    21.81232516, 0.3594292835, -1.792978733, 0.6456099329,
)  # fmt: skip

_STEPS = 128  # points of the float64 tables in each unit of x
_UNDERFLOW = 28  # erfc is 0 in float64 from here on


@blockwise
def erf(input: Array) -> Array:
    """A new array, within three units in the last place in float32 and float64 alike."""
    if input.dtype.char == "d":
        point, area = _area_from_nearest_point(np.abs(input), terms=7)
        return np.copysign(_tables()[0].take(point) + area, input)
    x = input.astype(np.float32, copy=False)
    square = x * x
    total = square * _INSIDE_TANH[0]
    for coefficient in _INSIDE_TANH[1:-1]:
        total += coefficient
        total *= square
    total += _INSIDE_TANH[-1]
    total *= x
    return np.tanh(total).astype(input.dtype, copy=False)


@blockwise
def erfc(input: Array) -> Array:
    """1 - erf, with all its digits far into the tail."""
    point, area = _area_from_nearest_point(np.abs(input, dtype=np.float64), terms=12)
    tail = _tables()[1].take(point) - area
    return np.where(input < 0, 2 - tail, tail).astype(input.dtype, copy=False)


def _area_from_nearest_point(x: Array, terms: int) -> tuple[Array, Array]:
    """The table's nearest point a to each x ≥ 0, and erf(x) - erf(a) by Taylor's series about it."""
    x = np.minimum(x, _UNDERFLOW)
    nearest = np.rint(np.fmin(x, _UNDERFLOW) * _STEPS)  # fmin gives NaN a point too
    point, step = nearest.astype(np.intp), x - nearest / _STEPS
    area: Array = 0.0
    for coefficients in _tables()[2][terms - 1 :: -1]:
        area += coefficients.take(point)
        area *= step
    return point, area


@functools.cache
def _tables() -> tuple[Array, Array, list[Array]]:
    """At each point: erf, erfc, and erf's Taylor coefficients from the first power on."""
    points = np.arange(_UNDERFLOW * _STEPS + 1) / _STEPS
    # The slope g = erf' satisfies g' = -2xg, which gives each of its coefficients from the two before.
    slope = [np.zeros_like(points), SLOPE_AT_ZERO * np.exp(-points * points)]
    for power in range(1, 12):
        slope.append(-2 * (points * slope[-1] + slope[-2]) / power)
    series = [coefficients / power for power, coefficients in enumerate(slope[1:], 1)]
    return np.vectorize(math.erf)(points), np.vectorize(math.erfc)(points), series


@blockwise
def erfinv(input: Array) -> Array:
    y = np.abs(input, dtype=np.float64)
    if input.dtype.char == "d":
        return np.copysign(invert(y, 1 - y), input)
    t = 1 / np.sqrt(4 - np.log(1 - y * y))
    total, shifted = np.zeros_like(t), t - 0.36
    for coefficient in _INVERSE:
        total *= shifted
        total += coefficient
    return (input * np.abs(total) / t).astype(input.dtype)


def invert(value: Array, complement: Array) -> Array:
    """The x ≥ 0 with erf(x) = `value` and erfc(x) = `complement`, in float64. The smaller one has the digits."""
    central = value < 0.5
    # Start from the inverse of 1 - erf² ≈ exp(-x² (4/π + ax²) / (1 + ax²)), and let Halley's method cube its error.
    a, log = 0.147, np.where(central, np.log1p(-value * value), np.log(complement * (1 + value)))
    middle = 2 / (math.pi * a) + log / 2
    x = np.sqrt(np.sqrt(middle * middle - log / a) - middle)
    for _ in range(4):
        step = np.where(central, erf(x) - value, complement - erfc(x)) / (SLOPE_AT_ZERO * np.exp(-x * x))
        x = x - step / (1 + x * step)
    return np.where(complement == 0, np.inf, x)
