"""Max pooling by a factor that need not be whole (Graham, 2014): the windows lie at uneven, random distances."""

from __future__ import annotations

from minigrad import ops
from minigrad.kernels.windows import Sizes, check_spatial, per_dim
from minigrad.nn.functional.common import node_named
from minigrad.nn.functional.max_pooling import MaxPoolBackward
from minigrad.ops.creation.rand_normal import insist
from minigrad.ops.toolkit import *


def _fractional_pooling(rank: int) -> Callable[..., Any]:
    def pool(
        input: Tensor,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """The maxima of windows at random distances, as many as `output_size`, or `output_ratio` times the input's."""
        sizes = check_spatial(pool.__name__, input.shape, rank)
        if output_size is None:
            if output_ratio is None:
                raise ValueError(f"{pool.__name__} requires specifying either an output_size or an output_ratio")
            ratios = output_ratio if isinstance(output_ratio, Sequence) else [output_ratio] * rank
            if len(ratios) != rank:
                raise ValueError(f"{pool.__name__} requires output_ratio to be one number or {rank}, got {ratios}")
            output_size = [int(size * ratio) for size, ratio in zip(sizes, ratios)]
        if _random_samples is None:
            batch = input.shape[0] if input.ndim == rank + 2 else 1
            _random_samples = ops.rand(batch, input.shape[-rank - 1], rank, dtype=input.dtype)
        kernel, stops = per_dim(kernel_size, rank, "kernel_size"), per_dim(output_size, rank, "output_size")
        for size, width, count in zip(sizes, kernel, stops):
            fits = width > 0 and 0 <= count <= size - width + (rank == 2)  # in three dims PyTorch wants one to spare
            insist(fits, f"{pool.__name__}(): pool size {width} too large for {count} outputs from an input of {size}")
        result, indices = _pool(input, _random_samples, kernel, stops)
        return (result, indices) if return_indices else result

    pool.__name__ = pool.__qualname__ = f"fractional_max_pool{rank}d"
    return watchable(pool)


@method
def _pool(input: Tensor, samples: Tensor, kernel: Shape, stops: Shape) -> tuple[Tensor, Tensor]:
    data, rank = input._data, len(kernel)
    sizes, (batch, channels) = data.shape[-rank:], (1, *data.shape[:-rank])[-2:]
    require_float(data, "fractional_max_pool")
    same_dtype(data, samples._data)
    insist(
        samples.shape[1:] == (channels, rank) and len(samples) >= batch,
        f"Expected _random_samples of size {[batch, channels, rank]}, but got {list(samples.shape)}",
    )
    phases = samples._data[:batch].reshape(-1, rank).T[:: -1 if rank == 2 else 1]  # in two dims, the width's is first
    corners = np.arange(batch * channels)
    for dim, size in enumerate(sizes):
        starts = _starts(phases[dim], size - kernel[dim], stops[dim])
        corners = corners[..., None] * size + np.expand_dims(starts, tuple(range(1, dim + 1)))
    flat, corners = data.ravel(), corners.reshape(data.shape[:-rank] + stops)
    result, positions = flat[corners], corners
    for offset in np.ravel_multi_index(tuple(np.indices(kernel)), sizes).ravel()[1:]:
        tap = flat[offset:][corners]
        positions = np.where((tap > result) | np.isnan(tap), corners + offset, positions)
        result = np.maximum(result, tap)
    kind = node_named(f"FractionalMaxPool{rank}D", MaxPoolBackward)
    pooled = record(kind, result, (input,), input, positions, formats.contiguous_format, math.prod(sizes), False)
    return pooled, wrap(positions % math.prod(sizes))


def _starts(phases: Array, last: int, count: int) -> Array:
    """For each plane, where its windows start: at even steps from its phase, rounded down, and then at the very end."""
    step = phases.dtype.type(last) / max(count - 1, 1)
    places = ((np.arange(count, dtype=phases.dtype) + phases[:, None]) * step).astype(np.int64)
    starts = places - places[:, :1]
    starts[:, -1:] = last
    insist(((starts >= 0) & (starts <= last)).all(), "_random_samples outside [0, 1) put a window outside the input")
    return starts


fractional_max_pool2d, fractional_max_pool3d = map(_fractional_pooling, (2, 3))
