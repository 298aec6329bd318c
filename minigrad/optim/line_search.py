"""Finding a step length that meets the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6).

Lengths and slopes are left as NumPy scalars of the parameters' type, so that they round as PyTorch's do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.kernels import Array

DECREASE, CURVATURE = 1e-4, 0.9  # c1 and c2
SHORTEST_MOVE = 1e-9


class Point(NamedTuple):
    """The loss at a distance `t` along the search direction."""

    t: Any
    loss: float
    slope: Any
    grad: Array


def strong_wolfe(probe: Callable[[Any], Point], start: Point, t: Any, scale: float, tries: int) -> Point:
    """Probe at `t`, then up to `tries` more times. `scale` is how far a unit of `t` moves a parameter at most."""

    def too_high(point: Point) -> bool:
        return point.loss > start.loss + DECREASE * point.t * start.slope

    def flat_enough(point: Point) -> bool:
        return abs(point.slope) <= -CURVATURE * start.slope

    # Stride out until a minimum lies between the last two points.
    last, point = start, probe(t)
    for used in range(tries):
        if too_high(point) or (used > 1 and point.loss >= last.loss):
            break
        if flat_enough(point):
            return point
        if point.slope >= 0:
            break
        last, point = point, probe(_cubic_minimum(last, point, point.t + 0.01 * (point.t - last.t), point.t * 10))
    else:
        return start if start.loss <= point.loss else point

    # Then close in on it, keeping the lower end as `best`.
    best, other = (last, point) if last.loss <= point.loss else (point, last)
    crept = False
    for _ in range(tries - used):
        left, right = sorted((best.t, other.t))
        if (right - left) * scale < SHORTEST_MOVE:
            break
        t, margin = _cubic_minimum(best, other, left, right), 0.1 * (right - left)
        # A point near an end narrows the interval by little. Allow that once, but not twice in a row.
        near_end = min(right - t, t - left) < margin
        if near_end and (crept or not left < t < right):
            t, near_end = right - margin if right - t < t - left else left + margin, False
        point, crept = probe(t), near_end
        if too_high(point) or point.loss >= best.loss:
            best, other = (best, point) if best.loss <= point.loss else (point, best)
        elif flat_enough(point):
            return point
        else:
            best, other = point, best if point.slope * (other.t - best.t) >= 0 else other
    return best


def _cubic_minimum(one: Point, another: Point, low: Any, high: Any) -> Any:
    """Where the cubic with both points' losses and slopes is least (equation 3.59), kept within bounds."""
    a, b = (one, another) if one.t <= another.t else (another, one)
    d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
    discriminant = d1**2 - a.slope * b.slope
    if not discriminant >= 0:
        return (low + high) / 2
    d2 = np.sqrt(discriminant)
    return min(max(b.t - (b.t - a.t) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)), low), high)
