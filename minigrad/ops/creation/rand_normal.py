"""Random tensors. Each op uses the generator's words exactly as PyTorch does, so a seed gives the same numbers."""

from __future__ import annotations

from minigrad.kernels import every
from minigrad.kernels.blocks import BLOCK
from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.options import Options, chosen_dtype, finish, new_shape
from minigrad.ops.creation.zeros_ones import blank_like
from minigrad.ops.toolkit import *


def lay_out(target: Array, values: Array) -> Array:
    """Write flat `values` to `target` in the order of its memory."""
    ordered = in_memory_order(target, target)
    ordered[...] = values.reshape(ordered.shape)
    return target


def drawn_into(target: Array, generator: Generator | None, draw: Callable[[int], Array]) -> Array:
    """``lay_out(target, draw(target.size))``, without ever holding all of a large draw. No piece is a short one."""
    if target.size < 2 * BLOCK or not target.flags.c_contiguous:
        return lay_out(target, draw(target.size))
    with chosen_generator(generator)._lock:
        for piece in np.split(target.reshape(-1), range(BLOCK, target.size - BLOCK, BLOCK)):
            piece[:] = draw(len(piece))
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


def overwritten(kind: type[Node], input: Tensor, generator: Generator | None, draw: Callable[[int], Array]) -> Tensor:
    result = drawn_into(destination(input), generator, draw)
    return record(kind, result, (input,)) if result.dtype.kind in FLOATING else wrap(result)


def insist(condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


# Uniform


@op
def rand(
    *sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Random numbers, uniform on [0, 1)."""
    shape, kind = new_shape(sizes, size), chosen_dtype(options)
    return finish(_uniform(math.prod(shape), kind, 0.0, 1.0, generator).reshape(shape), options)


@op
def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """`rand`, in the shape and type of `input`."""
    result = blank_like(input, options)
    return finish(lay_out(result, _uniform(result.size, result.dtype, 0.0, 1.0, generator)), options)


@method
def uniform(
    input: Tensor, start: Any = 0.0, to: Any = 1.0, *, generator: Generator | None = None, **named: Any
) -> Tensor:
    """Draws that are uniform between a lower bound and `to`, by default on [0, 1)."""
    data, low, high = input._data, number(lower_bound(start, named) if named else start), number(to)
    if not low <= high:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found from={low} > to={high}")
    require_float(data, "check_uniform_bounds")
    if max(-low, high, high - low) > _largest(data.dtype):
        raise RuntimeError(f"uniform_: [{low}, {high}) is out of bounds for {input.dtype}")
    return overwritten(_UNIFORM, input, generator, lambda count: _uniform(count, data.dtype, low, high, generator))


@functools.cache
def _largest(kind: np.dtype) -> float:
    return float(np.finfo(kind).max)


def lower_bound(given: Any, named: dict[str, Any]) -> Any:
    """PyTorch calls this argument `from`, which a Python signature cannot."""
    for name in named.keys() - {"from"}:
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    return named.get("from", given)


def _uniform(count: int, kind: np.dtype, low: float, high: float, generator: Generator | None) -> Array:
    if kind.kind not in FLOATING:
        raise wrong_dtype(np.empty(0, kind), "check_uniform_bounds")
    values = chosen_generator(generator)._uniform(count, kind.itemsize == 8)
    if low == 0 and high == 1 and kind.itemsize > 2:
        return values
    start, end = values.dtype.type(low), values.dtype.type(high)
    # By way of float64, float32 is rounded once, as by PyTorch's fused multiply-add.
    values[:] = values.astype(np.float64) * float(end - start) + float(start)
    if values.dtype is not kind:
        values, end = values.astype(kind), kind.type(high)
    values[values == end] = low  # rounding must not reach the open end
    return values


# Normal


@op
def randn(
    *sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Random numbers from the normal distribution with mean 0 and variance 1."""
    shape, kind = new_shape(sizes, size), chosen_dtype(options)
    return finish(_normal(math.prod(shape), kind, 0.0, 1.0, generator).reshape(shape), options)


@op
def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """`randn`, in the shape and type of `input`."""
    result = blank_like(input, options)
    return finish(drawn_into(result, generator, _normals_for(result, 0.0, 1.0, generator)), options)


@method
def normal_fill(input: Tensor, mean: Any = 0.0, std: Any = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws from the normal distribution with this mean and standard deviation."""
    return overwritten(_NORMAL[0], input, generator, _normals_for(input._data, number(mean), number(std), generator))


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
        shape, kind = new_shape((), size), chosen_dtype(options)
        return finish(_normal(math.prod(shape), kind, number(mean), number(std), generator).reshape(shape), options)
    if options.keys() - {"dtype"}:
        raise TypeError(f"normal() takes {', '.join(options)} only together with size")
    shape, kind = broadcast_shape(*[each._data.shape for each in tensors]), tensors[0]._data.dtype
    if isinstance(std, TensorBase):
        insist(every(std._data >= 0), "normal expects all elements of std >= 0.0")
        result = _normal(math.prod(shape), kind, 0.0, 1.0, generator).reshape(shape)
        result *= std._data
    else:
        result = _normal(math.prod(shape), kind, 0.0, number(std), generator).reshape(shape)
    result += mean._data if isinstance(mean, TensorBase) else number(mean)
    return record(_NORMAL[isinstance(mean, TensorBase) + 2 * isinstance(std, TensorBase)], result, tensors)


def _normals_for(like: Array, mean: float, std: float, generator: Generator | None) -> Callable[[int], Array]:
    return lambda count: _normal(count, like.dtype, mean, std, generator, like.flags.c_contiguous)


def _normal(
    count: int, kind: np.dtype, mean: float, std: float, generator: Generator | None, contiguous: bool = True
) -> Array:
    if kind.kind not in FLOATING:
        raise wrong_dtype(np.empty(0, kind), "normal_kernel_cpu")
    if not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    if count >= 16 and contiguous:
        values = chosen_generator(generator)._normal_in_blocks(count, kind.itemsize)
    else:
        values = chosen_generator(generator)._normal_in_pairs(count)
    if std != 1:
        values *= std
    if mean or not std:
        values += mean
    return values if values.dtype is kind else values.astype(kind)


# The rest invert their cumulative distribution, or transform a normal.


@method
def exponential(input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws with the density λ exp(-λx), for x ≥ 0."""
    if not lambd > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    insist(input._data.dtype.kind in FLOATING, "Exponential distribution is continuous: dtype must be a floating point")
    uniform = chosen_generator(generator)._uniform
    return overwritten(_EXPONENTIAL, input, generator, lambda count: -1 / number(lambd) * np.log1p(-uniform(count)))


@method
def cauchy(input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Draws with the density σ / (π ((x - median)² + σ²))."""
    insist(sigma > 0, f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    insist(input._data.dtype.kind in FLOATING, "Cauchy distribution is continuous: dtype must be a floating point")
    uniform = chosen_generator(generator)._uniform
    centre, width = number(median), number(sigma)
    return overwritten(
        _CAUCHY, input, generator, lambda count: centre + width * np.tan(math.pi * (uniform(count) - 0.5))
    )


@method
def geometric(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Draws of the number of trials up to the first success: P(k) = (1 - p)^(k - 1) p, for k ≥ 1."""
    insist(0 < p < 1, f"geometric_ expects p to be in (0, 1), but got p={p}")
    uniform = chosen_generator(generator)._uniform
    return overwritten(_GEOMETRIC, input, generator, lambda count: np.ceil(np.log(uniform(count)) / math.log1p(-p)))


@method
def log_normal(input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None) -> Tensor:
    """Draws of exp(z), where z is normal with this mean and standard deviation."""
    insist(std > 0, f"log_normal_ expects std > 0.0, but found std={std}")
    require_float(input._data, "log_normal_cpu")
    normals = chosen_generator(generator)._normal_in_pairs
    return overwritten(_LOG_NORMAL, input, generator, lambda count: np.exp(normals(count) * number(std) + number(mean)))
