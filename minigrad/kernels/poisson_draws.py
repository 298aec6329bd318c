"""Poisson draws. Below a rate of 10 they are Knuth's, and from there on Hörmann's (1993), with the names of the paper.

How many uniforms a count uses depends on the uniforms, so counts are drawn one after another, unless they share a rate.
No more uniforms are taken than the counts still to come must use, so the stream never has to be wound back.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.kernels.basic import Array

_BLOCK = 2**14  # uniforms, which stay in the cache
_FEW_ATTEMPTS, _FEW_PRODUCTS = 64, 2048  # counts, for which arrays cost more than they save


def poisson(rates: Array, source: Any) -> Array:
    """A count for each of a flat float64 array of rates."""
    result, drawn = rates.copy(), (rates > 0) & (rates < math.inf)
    rates = rates[drawn]
    counts, done, unused = np.empty(len(rates)), 0, np.empty(0)
    if len(rates) > _FEW_ATTEMPTS and rates.min() == rates.max():
        rate = float(rates[0])
        while (left := len(rates) - done) > (_FEW_PRODUCTS if rate < 10 else _FEW_ATTEMPTS):
            uniforms = np.concatenate([unused, source._uniform(min(left * (1 if rate < 10 else 2), _BLOCK))])
            found, used = _all_products(rate, uniforms) if rate < 10 else _all_attempts(rate, uniforms)
            counts[done : done + len(found)], unused = found, uniforms[used:]
            done += len(found)
    counts[done:] = _one_by_one(rates[done:], unused.tolist(), source)
    result[drawn] = counts
    return result


def _one_by_one(rates: Array, unused: list[float], source: Any) -> list[int]:
    counts: list[int] = []

    def batches() -> Iterator[Any]:
        yield unused
        while True:
            left = len(rates) - len(counts)
            yield source._uniform(min(left, _BLOCK)).tolist() if left > 2 else (source._one_uniform(),)

    stream = itertools.chain.from_iterable(batches())
    large = rates[rates >= 10]
    hats = zip(*[each.tolist() for each in _hat(large)]) if len(large) else iter(())
    for rate in rates.tolist():
        if rate < 10:  # multiply uniforms until the product falls to exp(-rate)
            k, product, limit = 0, 1.0, math.exp(-rate)
            for u in stream:
                product *= u
                if product <= limit:
                    break
                k += 1  # noqa: SIM113 (an enumerate for each count is slower)
        else:
            a, b, quick = next(hats)
            for u in stream:
                u, v = u - 0.5, next(stream)
                us = 0.5 - abs(u)
                k = math.floor((2 * a / us + b) * u + rate + 0.43)
                if us >= 0.07 and v <= quick:
                    break
                if k >= 0 and (us >= 0.013 or v <= us) and _is_under(math, rate, a, b, us, v, k, math.lgamma(k + 1)):
                    break
        counts.append(k)
    return counts


def _hat(rate: Any) -> tuple[Any, Any, Any]:
    """The a and b of the curve that covers the distribution, and the v below which an attempt needs no test."""
    b = 0.931 + 2.53 * np.sqrt(rate)
    return -0.059 + 0.02483 * b, b, 0.9277 - 3.6224 / (b - 2)


def _is_under(library: Any, rate: float, a: float, b: float, us: Any, v: Any, k: Any, log_factorial: Any) -> Any:
    """Whether the point at the share v of the hat's height lies under the probability of k."""
    height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (us * us) + b)
    return library.log(height) <= k * math.log(rate) - rate - log_factorial


# For one rate: the counts that a block of uniforms completes, and how many of the uniforms those used.


def _all_products(rate: float, uniforms: Array) -> tuple[Array, int]:
    """Find the count that would start at each uniform, and then follow the ones that do."""
    size, limit = len(uniforms), math.exp(-rate)
    product, lengths = uniforms.copy(), np.ones(size, np.uint8)
    for ahead in range(1, size + 1):
        going = product > limit
        if not going.any():
            break
        lengths += going.view(np.uint8)
        product[:-ahead] *= uniforms[ahead:]
        product[-ahead] = 0  # it runs past the end, as its length now shows
    steps, at, taken = lengths.tobytes(), 0, bytearray()
    while at < size:
        taken.append(step := steps[at])
        at += step
    if at > size:
        at -= taken.pop()
    return np.frombuffer(taken, np.uint8) - 1, at


def _all_attempts(rate: float, uniforms: Array) -> tuple[Array, int]:
    """Each attempt takes two uniforms, whatever comes of it."""
    (a, b, quick), u, v = _hat(rate), uniforms[::2] - 0.5, uniforms[1::2]
    us = 0.5 - abs(u)
    k = np.floor((2 * a / us + b) * u + rate + 0.43)
    accepted = (us >= 0.07) & (v <= quick)
    tested = np.flatnonzero(~accepted & (k >= 0) & ((us >= 0.013) | (v <= us)))
    distinct, which = np.unique(k[tested], return_inverse=True)
    log_factorials = np.array([math.lgamma(each + 1) for each in distinct.tolist()])[which]
    accepted[tested] = _is_under(np, rate, a, b, us[tested], v[tested], k[tested], log_factorials)
    return k[accepted], len(uniforms)
