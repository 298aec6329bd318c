"""Pooling by averages, and the functions that are built on it."""

from __future__ import annotations

from minigrad import ops
from minigrad.kernels.windows import (
    Sizes,
    Windows,
    adaptive_bounds,
    adaptive_sizes,
    as_row,
    check_spatial,
    per_dim,
    pooling_windows,
)
from minigrad.nn.functional.max_pooling import max_pool1d, max_pool2d, max_pool3d
from minigrad.nn.functional.resampling import Mixing, resample
from minigrad.ops.toolkit import *


@method
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window along the last dimension. The stride is by default the window's size."""
    check_spatial("avg_pool1d", input._data.shape, 1)
    window = as_row(kernel_size, stride, padding)[:3]
    return avg_pool2d(input.unsqueeze(-2), *window, ceil_mode, count_include_pad).squeeze(-2)


def _average_pooling(rank: int) -> Callable[..., Tensor]:
    def pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        if rank == 2:
            wrap_dim(-3, input._data.ndim)  # an image with no channels is an IndexError here alone
        windows = pooling_windows(pool.__name__, input._data.shape, rank, kernel_size, stride, padding, 1, ceil_mode)
        if divisor_override == 0:
            raise RuntimeError("divisor must be not zero")
        if rank == 3 and any(window.size < window.kernel for window in windows):
            raise RuntimeError(f"input image of size {list(input.shape[-3:])} smaller than kernel size {kernel_size}")
        mixings, counts = _window_sums(windows, count_include_pad)
        if divisor_override is not None:
            counts = np.array(number(divisor_override))
        if input._data.dtype == np.int64:
            return ops.div(resample(f"AvgPool{rank}D", input, mixings), wrap(counts), rounding_mode="trunc")
        require_float(input._data, pool.__name__)
        return resample(f"AvgPool{rank}D", input, mixings, counts)

    doc = f"The mean of each {rank}-D window. The stride is by default the window's size."
    return method(named(pool, f"avg_pool{rank}d", doc))


avg_pool2d, avg_pool3d = map(_average_pooling, (2, 3))


@functools.lru_cache(maxsize=64)
def _window_sums(windows: Windows, count_padding: bool) -> tuple[list[Mixing], Array]:
    """The mixings that add up each window, and how many of its entries count."""
    mixings, counts = [], []
    for window in windows:
        sources = np.arange(window.stops)[:, None] * window.stride - window.padding + np.arange(window.kernel)
        inside = (sources >= 0) & (sources < window.size)
        mixings.append(Mixing.of_taps(sources, inside, window.size))
        counts.append((sources < window.size + window.padding if count_padding else inside).sum(1))
    return mixings, functools.reduce(np.multiply.outer, counts)


@method
def adaptive_avg_pool1d(input: Tensor, output_size: Sizes) -> Tensor:
    """The means of `output_size` windows that together cover the last dimension."""
    check_spatial("adaptive_avg_pool1d", input._data.shape, 1)
    return adaptive_avg_pool2d(input.unsqueeze(-2), (1, *per_dim(output_size, 1, "output_size"))).squeeze(-2)


@method
def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of windows that cover the last two dimensions, sized to give `output_size`."""
    return _adaptive_average(input, output_size, 2)


@method
def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of windows that cover the last three dimensions, sized to give `output_size`."""
    return _adaptive_average(input, output_size, 3)


def _adaptive_average(input: Tensor, output_size: Any, rank: int) -> Tensor:
    name, shape = f"adaptive_avg_pool{rank}d", input._data.shape
    sizes = adaptive_sizes(name, shape, rank, output_size)
    if sizes == (1,) * rank:
        mean = input.mean(tuple(range(-rank, 0)), True)
        if len(shape) == rank + 2 and formats.suggested(input._data) is not formats.contiguous_format:
            return mean.as_strided_(mean.shape, (shape[1], 1, *[shape[1]] * rank))  # the same memory, channels last
        return mean
    require_float(input._data, name)
    return resample(f"AdaptiveAvgPool{rank}D", input, *_adaptive_sums(shape[-rank:], sizes))


@functools.lru_cache(maxsize=64)
def _adaptive_sums(sizes: Shape, stops: Shape) -> tuple[list[Mixing], Array]:
    mixings, counts = [], []
    for size, (starts, ends) in zip(sizes, map(adaptive_bounds, sizes, stops)):
        sources = starts[:, None] + np.arange((ends - starts).max(initial=0))
        mixings.append(Mixing.of_taps(sources, sources < ends[:, None], size))
        counts.append(ends - starts)
    return mixings, functools.reduce(np.multiply.outer, counts)


def _power_pooling(rank: int, average: Callable[..., Tensor], largest: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def pool(
        input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> Tensor:
        if norm_type == 0:
            raise ValueError("norm_type must be a non-zero value")
        if math.isinf(norm_type):
            if norm_type > 0:
                return largest(input.abs(), kernel_size, stride, 0, 1, ceil_mode)
            return -largest(-input.abs(), kernel_size, stride, 0, 1, ceil_mode)
        mean = average(input**norm_type, kernel_size, stride, 0, ceil_mode)
        # The relu stops the root's infinite slope at 0 from reaching the input.
        total = mean.sign() * mean.abs().relu() * math.prod(per_dim(kernel_size, rank, "kernel_size"))
        return total ** (1 / norm_type)

    doc = f"(Σ x^p)^(1 / p) over each {rank}-D window, where p is `norm_type`."
    return watchable(named(pool, f"lp_pool{rank}d", doc))


lp_pool1d = _power_pooling(1, avg_pool1d, max_pool1d)
lp_pool2d = _power_pooling(2, avg_pool2d, max_pool2d)
lp_pool3d = _power_pooling(3, avg_pool3d, max_pool3d)


@watchable
def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """x / (k + alpha · mean(x²))^beta, with the mean over `size` neighbouring channels."""
    if input.ndim < 3:
        raise ValueError(f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)")
    if not input.numel():
        return input
    # The channels become the first spatial dim of a one-channel image, so that pooling averages over neighbours.
    squares, flat = input * input, input.ndim == 3
    image = squares.unsqueeze(1) if flat else squares.view(len(input), 1, *input.shape[1:3], -1)
    others = image.ndim - 3
    padded = ops.constant_pad_nd(image, (0, 0) * others + (size // 2, (size - 1) // 2))
    energy = (avg_pool2d if flat else avg_pool3d)(padded, (size,) + (1,) * others, 1).squeeze(1)
    return input / ((energy if flat else energy.view(input.shape)) * alpha + k) ** beta
