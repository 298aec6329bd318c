"""Random tensors. Each op uses the generator's words exactly as PyTorch does, so a seed gives the same numbers."""

from __future__ import annotations

from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.options import Options, chosen_dtype, finish, new_shape
from minigrad.ops.creation.zeros_ones import blank_like
from minigrad.ops.toolkit import *


def lay_out(target: Array, values: Array) -> Array:
    """Write flat `values` to `target` in the order of its memory."""
    ordered = in_memory_order(target, target)
    ordered[...] = values.reshape(ordered.shape)
    return target


def in_memory_order(data: Array, like: Array) -> Array:
    if like.flags.c_contiguous:
        return data
    return data.transpose(sorted(range(like.ndim), key=lambda dim: -like.strides[dim]))


def draw_nodes(name: str, count: int) -> list[type[Node]]:
    """A draw has a gradient of zero (`rsample` is the way around that). PyTorch numbers a node for each signature."""
    return [node_named(name, FlatBackward, index) for index in range(count)]


_UNIFORM, _EXPONENTIAL, _LOG_NORMAL, _CAUCHY, _GEOMETRIC = (
    draw_nodes(name, 1)[0] for name in ("Uniform", "Exponential", "LogNormal", "Cauchy", "Geometric")
)


_NORMAL = draw_nodes("Normal", 4)


def overwritten(kind: type[Node], input: Tensor, values: Array, *others: Any) -> Tensor:
    result = lay_out(destination(input), values)
    return record(kind, result, (input, *others)) if result.dtype.kind in FLOATING else wrap(result)


def insist(condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


# Uniform


@op
def rand(
    *sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Random numbers, uniform on [0, 1)."""
    result = np.empty(new_shape(sizes, size), chosen_dtype(options))
    return finish(_uniform(result, 0.0, 1.0, generator).reshape(result.shape), options)


@op
def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """`rand`, in the shape and type of `input`."""
    result = blank_like(input, options)
    return finish(lay_out(result, _uniform(result, 0.0, 1.0, generator)), options)


@method
def uniform(
    input: Tensor, start: Any = 0.0, to: Any = 1.0, *, generator: Generator | None = None, **named: Any
) -> Tensor:
    """Draws that are uniform between a lower bound and `to`, by default on [0, 1)."""
    low, high = number(lower_bound(start, named)), number(to)
    insist(low <= high, f"uniform_ expects to return a [from, to) range, but found from={low} > to={high}")
    require_float(input._data, "check_uniform_bounds")
    largest = float(np.finfo(input._data.dtype).max)
    insist(max(-low, high, high - low) <= largest, f"uniform_: [{low}, {high}) is out of bounds for {input.dtype}")
    return overwritten(_UNIFORM, input, _uniform(input._data, low, high, generator))


def lower_bound(given: Any, named: dict[str, Any]) -> Any:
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
    """Random numbers from the normal distribution with mean 0 and variance 1."""
    result = np.empty(new_shape(sizes, size), chosen_dtype(options))
    return finish(_normal(result, 0.0, 1.0, generator).reshape(result.shape), options)


@op
def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """`randn`, in the shape and type of `input`."""
    result = blank_like(input, options)
    return finish(lay_out(result, _normal(result, 0.0, 1.0, generator)), options)


@method
def normal_fill(input: Tensor, mean: Any = 0.0, std: Any = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws from the normal distribution with this mean and standard deviation."""
    return overwritten(_NORMAL[0], input, _normal(input._data, number(mean), number(std), generator))


@op
def normal(
    mean: Operand,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """mean + std · z for standard normal z. Either may be a tensor; two numbers need a `size`."""
    tensors: list[Any] = [each for each in (mean, std) if isinstance(each, TensorBase)]
    if size is not None or not tensors:
        result = np.empty(new_shape((), size), chosen_dtype(options))
        return finish(_normal(result, number(mean), number(std), generator).reshape(result.shape), options)
    if options.keys() - {"dtype"}:
        raise TypeError(f"normal() takes {', '.join(options)} only together with size")
    result = np.empty(broadcast_shape(*[each._data.shape for each in tensors]), tensors[0]._data.dtype)
    if isinstance(std, TensorBase):
        insist((std._data >= 0).all(), "normal expects all elements of std >= 0.0")
        lay_out(result, _normal(result, 0.0, 1.0, generator))
        result *= std._data
    else:
        lay_out(result, _normal(result, 0.0, number(std), generator))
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


# The rest invert their cumulative distribution, or transform a normal.


@method
def exponential(input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws with the density λ exp(-λx), for x ≥ 0."""
    insist(lambd > 0, f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    insist(input._data.dtype.kind in FLOATING, "Exponential distribution is continuous: dtype must be a floating point")
    uniform = chosen_generator(generator)._uniform(input._data.size)
    return overwritten(_EXPONENTIAL, input, -1 / number(lambd) * np.log1p(-uniform))


@method
def cauchy(input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws with the density σ / (π ((x - median)² + σ²))."""
    insist(sigma > 0, f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    insist(input._data.dtype.kind in FLOATING, "Cauchy distribution is continuous: dtype must be a floating point")
    uniform = chosen_generator(generator)._uniform(input._data.size)
    return overwritten(_CAUCHY, input, number(median) + number(sigma) * np.tan(math.pi * (uniform - 0.5)))


@method
def geometric(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Draws of the number of trials up to the first success: P(k) = (1 - p)^(k - 1) p, for k ≥ 1."""
    insist(0 < p < 1, f"geometric_ expects p to be in (0, 1), but got p={p}")
    uniform = chosen_generator(generator)._uniform(input._data.size)
    return overwritten(_GEOMETRIC, input, np.ceil(np.log(uniform) / math.log1p(-p)))


@method
def log_normal(input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None) -> Tensor:
    """Draws of exp(z), where z is normal with this mean and standard deviation."""
    insist(std > 0, f"log_normal_ expects std > 0.0, but found std={std}")
    require_float(input._data, "log_normal_cpu")
    normals = chosen_generator(generator)._normal_in_pairs(input._data.size)
    return overwritten(_LOG_NORMAL, input, np.exp(normals * number(std) + number(mean)))
