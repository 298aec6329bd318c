"""Random choices: integers, permutations, coins and weighted dice. It builds on `sampling`."""

from __future__ import annotations

from operator import index as as_integer

from minigrad.kernels import poisson_draws
from minigrad.kernels.blocks import BLOCK
from minigrad.kernels.sorting import sorted_order
from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.options import Options, chosen_dtype, finish, new_shape
from minigrad.ops.creation.rand_normal import draw_nodes, in_memory_order, insist, lay_out, lower_bound, overwritten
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
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint(): argument 'size' must be tuple of ints, not {type(size).__name__}")
    result = np.empty(new_shape((size,)), chosen_dtype(options, dtypes.INT64))
    return finish(
        _integers(result, low, high, generator).astype(result.dtype, copy=False).reshape(result.shape), options
    )


@op
def randint_like(
    input: Tensor, low: Any = 0, high: Any = None, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randint`, in the shape and type of `input`."""
    result = blank_like(input, options)
    low, high = (0, low) if high is None else (low, high)
    return finish(lay_out(result, _integers(result, low, high, generator)), options)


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
        return overwritten(_RANDOM[2], input, chosen_generator(generator)._below(data.size, end, data.itemsize == 8))
    values = _integers(data, low, end if high is None else high, generator)
    return overwritten(_RANDOM[0 if start or named else 1], input, values)


def _limits(kind: np.dtype) -> tuple[int, int]:
    if kind.kind in FLOATING:
        return int(np.finfo(kind).min), int(np.finfo(kind).max)
    half = 2 ** (8 * kind.itemsize - 1)
    return (-half, half - 1) if kind.kind == "i" else (0, 2 * half - 1 if kind.kind == "u" else 1)


def _integers(like: Array, low: Any, high: Any, generator: Generator | None) -> Array:
    low, high = as_integer(low), as_integer(high)
    if low >= high:
        raise RuntimeError(f"random_ expects 'from' to be less than 'to', but got from={low} >= to={high}")
    least, most = _limits(like.dtype)
    if low < least or high - 1 > most:
        raise RuntimeError(f"{'from' if low < least else 'to - 1'} is out of bounds for {like.dtype}")
    # The remainder of one word would favour the small values of a wide range.
    values = chosen_generator(generator)._below(like.size, high - low, long=high - low >= 2**28)
    return values + low if low and high - low < 2**64 else values


@op
def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Fisher-Yates: step i swaps place i with a random place from i onwards."""
    n, kind = as_integer(n), chosen_dtype(options, dtypes.INT64)
    insist(n >= 0, f"n must be non-negative, got {n}")
    most = 2 ** (np.finfo(kind).nmant + 1) if kind.kind in FLOATING else _limits(kind)[1]
    insist(n - 1 <= most, f"n cannot be greater than {most + 1} for {dtypes.legacy_name(kind)} type.")
    source = chosen_generator(generator)
    if n > BLOCK:
        return finish(_swap_in_batches(n, source).astype(kind, copy=False), options)
    partners = _partners(0, n, n, source)
    if n > 256:
        return finish(_swap_all_at_once(partners).astype(kind, copy=False), options)
    order = list(range(n))
    for place, partner in enumerate(partners.tolist()):
        order[place], order[partner] = order[partner], order[place]
    return finish(np.array(order, kind), options)


def _partners(start: int, stop: int, n: int, source: Generator) -> Array:
    """For the steps from `start` to `stop`. The last of all draws no number."""
    partners = np.arange(start, stop, dtype=np.int64)
    drawn = partners[: max(n - 1 - start, 0)]
    drawn += source._words(len(drawn)).view(np.int64) % (n - drawn)
    return partners


def _swap_in_batches(n: int, source: Generator) -> Array:
    """A batch of steps shuffles only its own places and its partners', so it is a small shuffle of those."""
    order = np.arange(n, dtype=np.int64)
    for start in range(0, n, BLOCK // 2):
        stop = min(start + BLOCK // 2, n)
        partners = _partners(start, stop, n, source)
        far = np.flatnonzero(partners >= stop)
        places, slots = partners[far], np.arange(stop - start, stop - start + len(far))
        values = np.concatenate([order[start:stop], order[places]])
        order[places] = slots  # steps with the same partner then read the same slot
        partners -= start
        partners[far] = shared = order[places]
        values = values[_swap_mostly_apart(np.concatenate([partners, slots]), stop - start)]
        order[start:stop], order[places] = values[: stop - start], values[shared]
    return order


def _swap_mostly_apart(partners: Array, count: int) -> Array:
    """Of `count` steps, most share neither of their places with another step, and are plain swaps."""
    result, chosen, steps = np.arange(len(partners)), partners[:count], np.arange(count)
    result[chosen] = steps
    clashing = np.flatnonzero((chosen < count) | (result[chosen] != steps))
    result[:count] = chosen
    tangled = np.zeros(len(partners), bool)
    tangled[clashing] = tangled[chosen[clashing]] = True
    tangled[:count] |= tangled[chosen]
    tangled[chosen[tangled[:count]]] = True
    if len(places := np.flatnonzero(tangled)):
        result[places] = places[_swap_all_at_once((tangled.cumsum(dtype=np.int64) - 1)[partners[places]])]
    return result


def _swap_all_at_once(partners: Array) -> Array:
    """A step takes what the last step with the same partner left there, or else the partner's own number."""
    count = len(partners)
    bits = count.bit_length()
    places = np.arange(count, dtype=np.int64)
    keys = np.sort(partners << bits | places)
    partner, step = keys >> bits, keys & (2**bits - 1)
    repeated = partner[1:] == partner[:-1]
    # What a step leaves is what its own place held, which the last step to pick that place left: follow the chain.
    left, last = places, np.flatnonzero(np.append(~repeated, True))
    left[partner[last]] = step[last]
    while not np.array_equal(left, further := left[left]):
        left = further
    partner[1:] += (left[step[:-1]] - partner[1:]) * repeated
    result = np.empty(count, np.int64)
    result[step] = partner
    return result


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
    values = _coins(input._data, p, generator)
    if isinstance(p, TensorBase):
        return overwritten(_BERNOULLI[1], input, values, p)
    return overwritten(_BERNOULLI[2], input, values)


def _coins(like: Array, p: Operand, generator: Generator | None) -> Array:
    if not isinstance(p, TensorBase):
        return coin_flips(like.size, number(p), generator)
    require_float(p._data, "bernoulli_tensor_cpu_p_")
    insist(((p._data >= 0) & (p._data <= 1)).all(), "Expected p_in >= 0 && p_in <= 1 to be true, but got false.")
    chances = p._data if p._data.shape == like.shape else np.broadcast_to(p._data, like.shape)
    return (
        chosen_generator(generator)._uniform(like.size, chances.itemsize == 8) < in_memory_order(chances, like).ravel()
    )


def coin_flips(count: int, p: float, generator: Generator | None = None) -> Array:
    """Booleans, true with probability `p`: whether a uniform of 53 bits is below it, asked of the bits themselves."""
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p}")
    words = chosen_generator(generator)._long_words(count)
    words &= 2**53 - 1
    return words < math.ceil(p * 2**53)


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
    if options.keys() - {"dtype"} or chosen_dtype(options, dtypes.INT64) != dtypes.INT64:  # the type of `out`
        raise RuntimeError(f"multinomial expects Long tensor out and no other options, but got {options}")
    insist(weights.ndim in (1, 2), "prob_dist must be 1 or 2 dim")
    insist(weights.dtype.kind in FLOATING, "multinomial only supports floating-point dtypes for input")
    insist(count > 0, "cannot sample n_sample <= 0 samples")
    insist(
        replacement or count <= weights.shape[-1],
        "cannot sample n_sample > prob_dist.size(-1) samples without replacement",
    )
    insist(weights.shape[-1], "invalid multinomial distribution (there are no categories)")
    if weights.size:
        insist(
            np.minimum.reduce(weights, None) >= 0 and np.maximum.reduce(weights, None) < math.inf,
            "probability tensor contains either `inf`, `nan` or element < 0",
        )
        sums = kernels.sum(weights, weights.ndim - 1)
        insist(sums.all() if sums.ndim else sums, "invalid multinomial distribution (sum of probabilities <= 0)")
    if replacement and count > 1:
        totals = np.atleast_2d(kernels.wide(weights).cumsum(-1))
        shares, draws = totals / totals[:, -1:], source._uniform(len(totals) * count).reshape(-1, count)
        return wrap(_search_rows(shares, draws).reshape(*weights.shape[:-1], count))
    # A race: each category finishes after an exponential time, at a rate equal to its weight.
    speeds = weights / lay_out(np.empty_like(weights), -np.log1p(-source._uniform(weights.size)))
    last = weights.ndim - 1
    winners = speeds.argmax(-1, keepdims=True) if count == 1 else sorted_order(-speeds, last)[..., :count]
    return wrap(winners.astype(np.int64, "C"))


def _search_rows(shares: Array, draws: Array) -> Array:
    """For each draw, how many shares in its row are below it. The last share is 1, which none is above."""
    (rows, size), count = shares.shape, draws.shape[1]
    if rows < 32 or count > 64:
        return np.array([row.searchsorted(draw) for row, draw in zip(shares, draws)], np.int64)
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
    insist((rates >= 0).all(), "invalid Poisson rate, expected rate to be non-negative")
    with source._lock:
        counts = poisson_draws.poisson(rates.astype(np.float64).ravel(), source)
    return record(_POISSON, counts.astype(rates.dtype).reshape(rates.shape), (input,))
