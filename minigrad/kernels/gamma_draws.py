"""Gamma draws by Marsaglia and Tsang's rejection method (2000), with the names of the paper.

An attempt takes a normal x and a uniform, and offers d (1 + c x)³. Normals come in pairs, from two uniforms. A shape
below 1 is raised by 1, and its draw shrunk by one more uniform, which is taken first.

Where a draw starts in the stream depends on the rejections before it. But most attempts succeed, so a table marks every
place at which two draws in a row surely would. The walk jumps from mark to mark, and calculates only in between.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad.kernels.basic import Array

_BLOCK = 2**13  # draws, whose tables stay in the cache
_FEW = 48  # draws, for which a table costs more than it saves


def standard_gamma(shapes: Array, source: Any) -> Array:
    """A float64 draw at rate 1 for each of a flat array of positive shapes. The caller holds the generator's lock."""
    small = shapes < 1
    d = (shapes + small - np.float32(1 / 3)).astype(np.float64)  # rounded as PyTorch rounds it
    c = 1 / np.sqrt(9 * d)
    x, shrink = np.empty((2, len(shapes)))
    done = 0
    while done < len(shapes):
        done += _walk(source, *[each[done : done + _BLOCK] for each in (small, d, c, x, shrink)])
    y = 1 + c * x
    draws = d * (y * y * y)
    if small.any():
        draws[small] *= (1 - shrink[small]) ** (1 / shapes[small])
    return draws


def _walk(source: Any, small: Array, d: Array, c: Array, x: Array, shrink: Array) -> int:
    """Find the accepted `x`, and the uniform to `shrink` by, for the first of these draws. Return for how many."""
    count, tabled = len(d), len(d) > _FEW
    # No more uniforms are taken than these draws must use, so the stream never has to be wound back.
    size = 2 * count - 1 + np.count_nonzero(small)
    uniforms = source._uniform(size)
    if tabled:
        # Two draws with no rejection use [shrink] turn radius test [shrink] test. A place in the table is twice the
        # position of the turn, plus 1 if the second draw shrinks. The last draws have no jump.
        extra = small.view(np.uint8)
        jumps = (8 + extra[1:-2] + 2 * extra[2:-1] + extra[3:]).tobytes() + bytes(3)
        sure = _sure_pairs(uniforms, float(d.min()), extra.any())
        even = jumps[0] if extra.min() == extra.max() else 0
    known, is_small, ds, cs, xs, shrinks = (each.data for each in (uniforms, small, d, c, x, shrink))  # quick to index
    runs: list[int] = []  # the first draw, its place, and the number of draws, for each run of jumps
    draw, spare, i, at = source._one_uniform, source._spare, 0, 0
    while i < count and (at < size or not tabled):
        if tabled and spare is None and i + 3 < count:
            first = i
            place = start = 2 * (at + is_small[i]) + is_small[i + 1]
            if even:  # so the marks can be searched
                pairs = min((sure[place : place + 64 * even : even] + b"\0").find(0), (count - 2 - i) // 2)
                place, i = place + pairs * even, i + 2 * pairs
            while sure[place] and (jump := jumps[i]):
                place += jump
                i += 2
            if i > first:
                runs += first, start, i - first
                at = (place >> 1) - is_small[i]
        if is_small[i]:
            shrinks[i] = known[at] if at < size else draw()
            at += 1
        while True:
            if spare is None:
                angle = math.tau * (known[at] if at < size else draw())
                radius = math.sqrt(-2 * math.log1p(-(known[at + 1] if at + 1 < size else draw())))
                normal, spare, at = radius * math.cos(angle), radius * math.sin(angle), at + 2
            else:
                normal, spare = spare, None
            if (y := 1 + cs[i] * normal) > 0:
                u, at = 1 - (known[at] if at < size else draw()), at + 1
                square, v = normal * normal, y * y * y
                if u < 1 - 0.0331 * square * square or math.log(u) < square / 2 + ds[i] * (1 - v + math.log(v)):
                    break
        xs[i] = normal
        i += 1
    source._spare = spare
    if runs:
        _fill_runs(np.array(runs).reshape(-1, 3).T, np.frombuffer(jumps, np.uint8), uniforms, x, shrink)
    return i


def _sure_pairs(uniforms: Array, d: float, shrinking: bool) -> bytes:
    """For each place, whether both normals made there are accepted at `d`, and so at any larger d too.

    Float32 will do, with margins for its rounding, which would outgrow them if d were large.
    """
    d, logs = min(d, 50), np.log((1 - uniforms).astype(np.float32))
    angle, radius = uniforms[:-4].astype(np.float32) * math.tau, np.sqrt(-2 * logs[1:-3])

    def log_chance(x: Array) -> Array:
        y = 1 + x / math.sqrt(9 * d)
        return x * x / 2 + d * (1 - y * y * y + 3 * np.log(y - 1e-5)) - 1e-3

    first, second = logs[2:-2] < log_chance(radius * np.cos(angle)), log_chance(radius * np.sin(angle))
    table = np.zeros((len(uniforms) + 8, 2), bool)
    table[: len(first), 0] = first & (logs[3:-1] < second)
    if shrinking:
        table[: len(first), 1] = first & (logs[4:] < second)
    return table.tobytes()


def _fill_runs(runs: Array, jumps: Array, uniforms: Array, x: Array, shrink: Array) -> None:
    """Calculate all the pairs of draws that were jumped over."""
    firsts, starts, pairs = runs[0], runs[1], runs[2] // 2
    before = pairs.cumsum() - pairs
    draws = (firsts - 2 * before).repeat(pairs) + 2 * np.arange(pairs.sum())
    steps = jumps[draws].astype(np.int64)
    travelled = steps.cumsum() - steps
    turns = (travelled + (starts - travelled[before]).repeat(pairs)) >> 1
    angle, radius = math.tau * uniforms[turns], np.sqrt(-2 * np.log1p(-uniforms[turns + 1]))
    x[draws], x[draws + 1] = radius * np.cos(angle), radius * np.sin(angle)
    shrink[draws], shrink[draws + 1] = uniforms[turns - 1], uniforms[turns + 3]  # read only for small shapes
