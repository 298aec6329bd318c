"""Random choices: integers, permutations, coins and weighted dice. It builds on `rand_normal`."""

from __future__ import annotations

import sys
from operator import index as as_integer

from minigrad.kernels import every, poisson_draws
from minigrad.kernels.blocks import BLOCK, in_blocks, pieces, rows_per_block
from minigrad.kernels.shuffling import shuffled
from minigrad.kernels.sorting import sorted_order
from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.options import Options, chosen_dtype, finish, new_shape
from minigrad.ops.creation.rand_normal import (
    draw_nodes,
    drawn_into,
    in_memory_order,
    insist,
    lay_out,
    lower_bound,
    overwritten,
)
from minigrad.ops.creation.zeros_ones import blank_like
from minigrad.ops.toolkit import *

_RANDOM, _BERNOULLI, (_POISSON,) = draw_nodes("Random", 3), draw_nodes("Bernoulli", 3), draw_nodes("Poisson", 1)


# Integers


@op
def randint(
    low: Any = 0, high: Any = None, size: Any = None, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Random integers from `low` (0 if left out) to high - 1, all equally likely."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, (tuple, list)):
        raise TypeError(f"randint(): argument 'size' must be tuple of ints, not {type(size).__name__}")
    shape, kind = new_shape((size,)), chosen_dtype(options, dtypes.INT64)
    values = _integers(math.prod(shape), kind, low, high, generator).reshape(shape)
    return finish(values if kind is dtypes.INT64 else values.astype(kind), options)


@op
def randint_like(
    input: Tensor, low: Any = 0, high: Any = None, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randint`, in the shape and type of `input`."""
    result = blank_like(input, options)
    low, high = (0, low) if high is None else (low, high)
    return finish(lay_out(result, _integers(result.size, result.dtype, low, high, generator)), options)


@method
def random_fill(input: Tensor, *bounds: Any, generator: Generator | None = None, **named: Any) -> Tensor:
    """Random integers from ``from`` (or 0) to below ``to``, or up to the largest that the type holds exactly."""
    data = input._data
    if "to" in named:
        bounds = (*bounds, named.pop("to"))
    *start, high = bounds or (None,)
    low = lower_bound(start[0] if start else 0, named)
    end = 2 ** (np.finfo(data.dtype).nmant + 1) + 1 if data.dtype.kind in FLOATING else _limits(data.dtype)[1] + 1
    if not bounds:
        below = chosen_generator(generator)._below
        return overwritten(_RANDOM[2], input, generator, lambda count: below(count, end, data.itemsize == 8))
    kind, high = _RANDOM[0 if start or named else 1], end if high is None else high
    return overwritten(kind, input, generator, lambda count: _integers(count, data.dtype, low, high, generator))


@functools.cache
def _limits(kind: np.dtype) -> tuple[int, int]:
    if kind.kind in FLOATING:
        return int(np.finfo(kind).min), int(np.finfo(kind).max)
    half = 2 ** (8 * kind.itemsize - 1)
    return (-half, half - 1) if kind.kind == "i" else (0, 2 * half - 1 if kind.kind == "u" else 1)


def _integers(count: int, kind: np.dtype, low: Any, high: Any, generator: Generator | None) -> Array:
    low, high = as_integer(low), as_integer(high)
    if low >= high:
        raise RuntimeError(f"random_ expects 'from' to be less than 'to', but got from={low} >= to={high}")
    least, most = _limits(kind)
    if low < least or high - 1 > most:
        raise RuntimeError(f"{'from' if low < least else 'to - 1'} is out of bounds for {kind}")
    # The remainder of one word would favour the small values of a wide range.
    values = chosen_generator(generator)._below(count, high - low, high - low >= 2**28)
    if low and high - low < 2**64:
        values += low
    return values


@op
def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Fisher-Yates: step i swaps place i with a random place from i onwards."""
    n, kind = as_integer(n), chosen_dtype(options, dtypes.INT64)
    if n < 0:
        raise RuntimeError(f"n must be non-negative, got {n}")
    most = 2 ** (np.finfo(kind).nmant + 1) if kind.kind in FLOATING else _limits(kind)[1]
    if n - 1 > most:
        raise RuntimeError(f"n cannot be greater than {most + 1} for {dtypes.legacy_name(kind)} type.")
    return finish(shuffled(n, chosen_generator(generator)._words).astype(kind, copy=False), options)


# Coins, dice and counts


@op
def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None) -> Tensor:
    """1 with the probability that each entry gives (or with `p`), and otherwise 0."""
    result = np.empty(input._data.shape, input._data.dtype)
    lay_out(result, _coins(result, input if p is None else p, generator))
    return record(_BERNOULLI[0], result, (input,)) if p is None else record(NoDerivative, result, (input,), "bernoulli")


@method
def bernoulli_fill(input: Tensor, p: Operand = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Draws that are 1 with probability `p`, and otherwise 0."""
    if not isinstance(p, TensorBase):
        return overwritten(_BERNOULLI[2], input, generator, lambda count: coin_flips(count, number(p), generator))
    values = _coins(input._data, p, generator)
    result = lay_out(destination(input), values)
    return record(_BERNOULLI[1], result, (input, p)) if result.dtype.kind in FLOATING else wrap(result)


def _coins(like: Array, p: Operand, generator: Generator | None) -> Array:
    if not isinstance(p, TensorBase):
        return coin_flips(like.size, number(p), generator)
    chances = p._data
    require_float(chances, "bernoulli_tensor_cpu_p_")
    insist(_between(chances, 0, 1), "Expected p_in >= 0 && p_in <= 1 to be true, but got false.")
    if chances.shape != like.shape:
        chances = np.broadcast_to(chances, like.shape)
    uniforms = chosen_generator(generator)._uniform(like.size, chances.itemsize == 8)
    return uniforms < in_memory_order(chances, like).ravel()


def _between(values: Array, low: float, high: float) -> bool:
    """NaN is not. `argmin` starts far quicker than `min`."""
    return not values.size or (low <= values.item(values.argmin()) and values.item(values.argmax()) <= high)


def coin_flips(count: int, p: float, generator: Generator | None = None) -> Array:
    """Booleans, true with probability `p`: whether a uniform of 53 bits is below it, asked of the bits themselves."""
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p}")
    words = chosen_generator(generator)._long_words(count)
    words &= np.uint64(2**53 - 1)
    return words < np.uint64(math.ceil(p * 2**53))


@op
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw `num_samples` indices from each row, with chances in proportion to its entries."""
    weights, count, source = input._data, as_integer(num_samples), chosen_generator(generator)
    if options and (options.keys() - {"dtype"} or chosen_dtype(options, dtypes.INT64) != dtypes.INT64):  # of `out`
        raise RuntimeError(f"multinomial expects Long tensor out and no other options, but got {options}")
    insist(weights.ndim in (1, 2), "prob_dist must be 1 or 2 dim")
    insist(weights.dtype.kind in FLOATING, "multinomial only supports floating-point dtypes for input")
    insist(count > 0, "cannot sample n_sample <= 0 samples")
    insist(
        replacement or count <= weights.shape[-1],
        "cannot sample n_sample > prob_dist.size(-1) samples without replacement",
    )
    insist(weights.shape[-1], "invalid multinomial distribution (there are no categories)")
    insist(_between(weights, 0, sys.float_info.max), "probability tensor contains either `inf`, `nan` or element < 0")
    has_weight = np.count_nonzero(weights) if weights.ndim == 1 else every(np.logical_or.reduce(weights, 1))
    insist(has_weight, "invalid multinomial distribution (sum of probabilities <= 0)")
    if replacement and count > 1:
        return wrap(_with_replacement(weights, count, source))
    # A race: each category finishes after an exponential time, at a rate equal to its weight.
    times = drawn_into(np.empty_like(weights), source, lambda size: -np.log1p(-source._uniform(size)))
    speeds = np.divide(weights, times, times)
    last = weights.ndim - 1
    winners = speeds.argmax(-1, keepdims=True) if count == 1 else sorted_order(-speeds, last)[..., :count]
    return wrap(winners.astype(np.int64, "C"))


def _with_replacement(weights: Array, count: int, source: Generator) -> Array:
    if weights.ndim == 2 and len(weights) > (step := 2 * rows_per_block(weights.shape[1])):
        with source._lock:
            return np.concatenate([_with_replacement(rows, count, source) for (rows,) in in_blocks(weights, step=step)])
    totals = kernels.wide(weights).cumsum(-1)
    draws = source._uniform(totals.size // totals.shape[-1] * count).reshape(*weights.shape[:-1], count)
    return _search_rows(totals / totals[..., -1:], draws)


def _search_rows(shares: Array, draws: Array) -> Array:
    """For each draw, how many shares in its row are below it. The last share is 1, which none is above."""
    if shares.ndim == 1:
        return shares.searchsorted(draws).astype(np.int64, copy=False)
    (rows, size), count = shares.shape, draws.shape[1]
    if rows * size * count <= 8 * kernels.SMALL:
        return (shares[:, None] >= draws[..., None]).argmax(2).astype(np.int64, copy=False)
    if rows < 32 or count > 64:
        return np.array([row.searchsorted(draw) for row, draw in zip(shares, draws)], np.int64).reshape(rows, count)
    # A call for each row would cost more than its search, so bisect all rows at once.
    starts = np.arange(0, rows * size, size, dtype=np.int64)[:, None]
    places, shares = starts.repeat(count, 1), shares.ravel()
    while size > 1:
        half = size // 2
        places += half * (shares[half - 1 :].take(places) < draws)
        size -= half
    return places - starts


@op
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """A count for each rate λ in `input`: P(k) = λ^k exp(-λ) / k!."""
    rates, source = input._data, chosen_generator(generator)
    require_float(rates, "poisson_cpu")
    insist(_between(rates, 0, math.inf), "invalid Poisson rate, expected rate to be non-negative")
    counts = np.empty(rates.shape, rates.dtype)
    with source._lock:
        for piece in pieces(rates.shape, 4 * BLOCK) if rates.size > 4 * BLOCK else [...]:
            part = rates[piece]
            counts[piece] = poisson_draws.poisson(part.astype(np.float64).ravel(), source).reshape(part.shape)
    return record(_POISSON, counts, (input,))
