"""Random tensors. Each op uses the generator's words exactly as PyTorch does, so a seed gives the same numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from minigrad.core.generator import Generator, chosen_generator
from minigrad.ops.creation import Options, chosen_dtype, finish, new_shape
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Operand,
    Ops,
    TensorBase,
    Value,
    broadcast_shape,
    destination,
    dtypes,
    inplace,
    method,
    number,
    op,
    record,
    require_float,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def _fill(target: Array, values: Array) -> Array:
    """Write flat `values` to `target` in the order of its memory."""
    ordered = _in_memory_order(target, target)
    ordered[...] = values.reshape(ordered.shape)
    return target


def _in_memory_order(data: Array, like: Array) -> Array:
    if like.flags.c_contiguous:
        return data
    return data.transpose(sorted(range(like.ndim), key=lambda dim: -like.strides[dim]))


class DrawBackward(Node):
    """A draw is not a differentiable function of anything: its gradient is zero. `rsample` is the way around that."""

    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return [need and xp.zeros_like(grad) for need in needs]


def _draw_nodes(name: str, count: int) -> list[type[Node]]:
    """PyTorch numbers a node for each signature of an op."""
    return [type(f"{name}Backward{index}", (DrawBackward,), {}) for index in range(count)]


_UNIFORM, _EXPONENTIAL, _LOG_NORMAL, _CAUCHY, _GEOMETRIC, _POISSON = (
    _draw_nodes(name, 1)[0] for name in ("Uniform", "Exponential", "LogNormal", "Cauchy", "Geometric", "Poisson")
)
_NORMAL, _BERNOULLI, _RANDOM = _draw_nodes("Normal", 4), _draw_nodes("Bernoulli", 3), _draw_nodes("Random", 3)
_NO_DERIVATIVE = type("NotImplemented", (Node,), {})


def _overwritten(kind: type[Node], input: Tensor, values: Array, *others: Any) -> Tensor:
    result = _fill(destination(input), values)
    return record(kind, result, (input, *others)) if result.dtype.kind == "f" else wrap(result)


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


# Uniform


@op
def rand(
    *sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    result = np.empty(new_shape(sizes, size), chosen_dtype(options))
    return finish(_uniform(result, 0.0, 1.0, generator).reshape(result.shape), options)


@op
def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    result = _blank_like(input, options)
    return finish(_fill(result, _uniform(result, 0.0, 1.0, generator)), options)


def _blank_like(input: Tensor, options: Options) -> Array:
    return finish(np.empty_like(input._data, chosen_dtype(options, input._data.dtype)), options)._data


@method
def uniform(input: Tensor, a: Any = 0.0, to: Any = 1.0, *, generator: Generator | None = None, **named: Any) -> Tensor:
    low, high = number(_lower_bound(a, named)), number(to)
    _require(low <= high, f"uniform_ expects to return a [from, to) range, but found from={low} > to={high}")
    require_float(input._data, "check_uniform_bounds")
    largest = float(np.finfo(input._data.dtype).max)
    _require(max(-low, high, high - low) <= largest, f"uniform_: [{low}, {high}) is out of bounds for {input.dtype}")
    return _overwritten(_UNIFORM, input, _uniform(input._data, low, high, generator))


def _lower_bound(given: Any, named: dict[str, Any]) -> Any:
    """PyTorch calls this argument `from`, which a Python signature cannot."""
    for name in named.keys() - {"from"}:
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    return named.get("from", given)


def _uniform(like: Array, low: float, high: float, generator: Generator | None) -> Array:
    require_float(like, "check_uniform_bounds")
    values = chosen_generator(generator)._uniform(like.size, like.itemsize == 8)
    if (low, high) == (0, 1) and like.itemsize > 2:
        return values
    start, end = values.dtype.type(low), values.dtype.type(high)
    # By way of float64, float32 is rounded once, as by PyTorch's fused multiply-add.
    wide = np.multiply(values, end - start, dtype=np.float64)
    values[...] = np.add(wide, start, out=wide)
    values = values.astype(like.dtype, copy=False)
    values[values == like.dtype.type(high)] = low  # rounding must not reach the open end
    return values


# Normal


@op
def randn(
    *sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    result = np.empty(new_shape(sizes, size), chosen_dtype(options))
    return finish(_normal(result, 0.0, 1.0, generator).reshape(result.shape), options)


@op
def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    result = _blank_like(input, options)
    return finish(_fill(result, _normal(result, 0.0, 1.0, generator)), options)


@method
def normal_fill(input: Tensor, mean: Any = 0.0, std: Any = 1.0, *, generator: Generator | None = None) -> Tensor:
    return _overwritten(_NORMAL[0], input, _normal(input._data, number(mean), number(std), generator))


@op
def normal(
    mean: Operand,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    tensors: list[Any] = [each for each in (mean, std) if isinstance(each, TensorBase)]
    if size is not None or not tensors:
        result = np.empty(new_shape((), size), chosen_dtype(options))
        return finish(_normal(result, number(mean), number(std), generator).reshape(result.shape), options)
    if options.keys() - {"dtype"}:
        raise TypeError(f"normal() takes {', '.join(options)} only together with size")
    result = np.empty(broadcast_shape(*[each._data.shape for each in tensors]), tensors[0]._data.dtype)
    if isinstance(std, TensorBase):
        _require((std._data >= 0).all(), "normal expects all elements of std >= 0.0")
        _fill(result, _normal(result, 0.0, 1.0, generator))
        result *= std._data
    else:
        _fill(result, _normal(result, 0.0, number(std), generator))
    result += mean._data if isinstance(mean, TensorBase) else number(mean)
    return record(_NORMAL[isinstance(mean, TensorBase) + 2 * isinstance(std, TensorBase)], result, tensors)


def _normal(like: Array, mean: float, std: float, generator: Generator | None) -> Array:
    require_float(like, "normal_kernel_cpu")
    if not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    if like.size >= 16 and like.flags.c_contiguous:
        values = chosen_generator(generator)._normal_in_blocks(like.size, like.itemsize)
    else:
        values = chosen_generator(generator)._normal_in_pairs(like.size)
    if std != 1:
        values *= std
    if mean or not std:
        values += mean
    return values.astype(like.dtype, copy=False)


# Integers


@op
def randint(
    low: Any = 0, high: Any = None, size: Any = None, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint(): argument 'size' must be tuple of ints, not {type(size).__name__}")
    result = np.empty(new_shape((size,)), chosen_dtype(options, dtypes.INT64))
    return finish(_fill(result, _integers(result, low, high, generator)), options)


@op
def randint_like(
    input: Tensor, low: Any = 0, high: Any = None, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    result = _blank_like(input, options)
    low, high = (0, low) if high is None else (low, high)
    return finish(_fill(result, _integers(result, low, high, generator)), options)


@method
def random_fill(input: Tensor, *bounds: Any, generator: Generator | None = None, **named: Any) -> Tensor:
    """Below ``to``, from ``from`` to ``to``, or up to the largest integer that the type holds exactly."""
    data = input._data
    if "to" in named:
        bounds = (*bounds, named.pop("to"))
    *start, high = bounds or (None,)
    low = _lower_bound(start[0] if start else 0, named)
    end = 2 ** (np.finfo(data.dtype).nmant + 1) + 1 if data.dtype.kind == "f" else _limits(data.dtype)[1] + 1
    if not bounds:
        return _overwritten(_RANDOM[2], input, chosen_generator(generator)._below(data.size, end, data.itemsize == 8))
    values = _integers(data, low, end if high is None else high, generator)
    return _overwritten(_RANDOM[0 if start or named else 1], input, values)


def _limits(kind: np.dtype) -> tuple[int, int]:
    if kind.kind == "f":
        return int(np.finfo(kind).min), int(np.finfo(kind).max)
    half = 2 ** (8 * kind.itemsize - 1)
    return (-half, half - 1) if kind.kind == "i" else (0, 255 if kind.kind == "u" else 1)


def _integers(like: Array, low: Any, high: Any, generator: Generator | None) -> Array:
    low, high = operator.index(low), operator.index(high)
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
    n, kind = operator.index(n), chosen_dtype(options, dtypes.INT64)
    _require(n >= 0, f"n must be non-negative, got {n}")
    most = 2 ** (np.finfo(kind).nmant + 1) if kind.kind == "f" else _limits(kind)[1]
    _require(n - 1 <= most, f"n cannot be greater than {most + 1} for {dtypes.legacy_name(kind)} type.")
    partners = np.arange(n, dtype=np.int64)
    partners[:-1] += chosen_generator(generator)._words(max(n - 1, 0)).view(np.int64) % (n - partners[:-1])
    if n > 256:
        return finish(_swap_all_at_once(partners).astype(kind, copy=False), options)
    order = list(range(n))
    for place, partner in enumerate(partners.tolist()):
        order[place], order[partner] = order[partner], order[place]
    return finish(np.array(order, kind), options)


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
    result = np.empty(input._data.shape, input._data.dtype)
    _fill(result, _coins(result, input if p is None else p, generator))
    return record(_BERNOULLI[0] if p is None else _NO_DERIVATIVE, result, (input,))


@method
def bernoulli_fill(input: Tensor, p: Operand = 0.5, *, generator: Generator | None = None) -> Tensor:
    values = _coins(input._data, p, generator)
    if isinstance(p, TensorBase):
        return _overwritten(_BERNOULLI[1], input, values, p)
    return _overwritten(_BERNOULLI[2], input, values)


def _coins(like: Array, p: Operand, generator: Generator | None) -> Array:
    if not isinstance(p, TensorBase):
        return coin_flips(like.size, number(p), generator)
    require_float(p._data, "bernoulli_tensor_cpu_p_")
    _require(((p._data >= 0) & (p._data <= 1)).all(), "Expected p_in >= 0 && p_in <= 1 to be true, but got false.")
    chances = p._data if p._data.shape == like.shape else np.broadcast_to(p._data, like.shape)
    return (
        chosen_generator(generator)._uniform(like.size, chances.itemsize == 8) < _in_memory_order(chances, like).ravel()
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
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    weights, count, source = input._data, operator.index(num_samples), chosen_generator(generator)
    _require(weights.ndim in (1, 2), "prob_dist must be 1 or 2 dim")
    _require(weights.dtype.kind == "f", "multinomial only supports floating-point dtypes for input")
    _require(count > 0, "cannot sample n_sample <= 0 samples")
    _require(
        replacement or count <= weights.shape[-1],
        "cannot sample n_sample > prob_dist.size(-1) samples without replacement",
    )
    _require(weights.shape[-1], "invalid multinomial distribution (there are no categories)")
    if weights.size:
        largest = np.maximum.reduce(weights, -1).ravel().tolist()
        _require(
            np.minimum.reduce(weights, None) >= 0 and max(largest) < math.inf,
            "probability tensor contains either `inf`, `nan` or element < 0",
        )
        _require(min(largest) > 0, "invalid multinomial distribution (sum of probabilities <= 0)")
    if replacement and count > 1:
        totals = np.atleast_2d(weights.cumsum(-1))
        shares, draws = totals / totals[:, -1:], source._uniform(len(totals) * count).reshape(-1, count)
        chosen = np.array([row.searchsorted(draw) for row, draw in zip(shares, draws)], np.int64)
        return wrap(chosen.reshape(*weights.shape[:-1], count))
    # A race: each category finishes after an exponential time, at a rate equal to its weight.
    speeds = weights / _fill(np.empty_like(weights), -np.log1p(-source._uniform(weights.size)))
    winners = speeds.argmax(-1, keepdims=True) if count == 1 else (-speeds).argsort(-1, "stable")[..., :count]
    return wrap(winners.astype(np.int64, "C"))


@op
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    rates, source = input._data, chosen_generator(generator)
    require_float(rates, "poisson_cpu")
    _require((rates >= 0).all(), "invalid Poisson rate, expected rate to be non-negative")
    # How many words a count uses depends on the words, so the counts can only be drawn one after another.
    counts = [_count_events(rate, lambda: source._uniform(1).item()) for rate in rates.ravel().tolist()]
    return record(_POISSON, np.array(counts, rates.dtype).reshape(rates.shape), (input,))


def _count_events(rate: float, draw: Callable[[], float]) -> float:
    if rate in (0, math.inf):
        return rate
    if rate < 10:  # Knuth: multiply uniforms until the product falls to exp(-rate)
        count, product = 0, draw()
        while product > math.exp(-rate):
            count, product = count + 1, product * draw()
        return count
    # Hörmann's transformed rejection (1993), with the names and constants of the paper.
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = draw() - 0.5, draw()
        us = 0.5 - abs(u)
        k = math.floor((2 * a / us + b) * u + rate + 0.43)
        if us >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return k
        if k >= 0 and (us >= 0.013 or v <= us):
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / us**2 + b)
            if math.log(height) <= k * math.log(rate) - rate - math.lgamma(k + 1):
                return k


# The rest invert their cumulative distribution, or transform a normal.


@method
def exponential(input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    _require(lambd > 0, f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    _require(input._data.dtype.kind == "f", "Exponential distribution is continuous: dtype must be a floating point")
    uniform = chosen_generator(generator)._uniform(input._data.size)
    return _overwritten(_EXPONENTIAL, input, -1 / number(lambd) * np.log1p(-uniform))


@method
def cauchy(input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    _require(sigma > 0, f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    _require(input._data.dtype.kind == "f", "Cauchy distribution is continuous: dtype must be a floating point")
    uniform = chosen_generator(generator)._uniform(input._data.size)
    return _overwritten(_CAUCHY, input, number(median) + number(sigma) * np.tan(math.pi * (uniform - 0.5)))


@method
def geometric(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    _require(0 < p < 1, f"geometric_ expects p to be in (0, 1), but got p={p}")
    uniform = chosen_generator(generator)._uniform(input._data.size)
    return _overwritten(_GEOMETRIC, input, np.ceil(np.log(uniform) / math.log1p(-p)))


@method
def log_normal(input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None) -> Tensor:
    _require(std > 0, f"log_normal_ expects std > 0.0, but found std={std}")
    require_float(input._data, "log_normal_cpu")
    normals = chosen_generator(generator)._normal_in_pairs(input._data.size)
    return _overwritten(_LOG_NORMAL, input, np.exp(normals * number(std) + number(mean)))


class SamplingMethods(TensorBase):
    __slots__ = ()

    bernoulli, multinomial = bernoulli, multinomial
    uniform_, normal_, random_ = inplace(uniform), inplace(normal_fill), inplace(random_fill)
    bernoulli_, exponential_, cauchy_ = inplace(bernoulli_fill), inplace(exponential), inplace(cauchy)
    geometric_, log_normal_ = inplace(geometric), inplace(log_normal)
