"""Max pooling. A table lists the pixels of every window; the gradient goes to the first of the largest in each."""

from __future__ import annotations

from minigrad.core.mode import mode
from minigrad.kernels.blocks import block_count, ranges
from minigrad.kernels.threads import share
from minigrad.kernels.windows import (
    Sizes,
    Windows,
    adaptive_bounds,
    adaptive_sizes,
    as_row,
    check_spatial,
    per_dim,
    pooling_windows,
    sliding,
    stride_or_kernel,
)
from minigrad.nn.functional.common import PlaceBackward0, in_format, place
from minigrad.ops.toolkit import *


def _max_pooling(rank: int) -> Callable[..., Any]:
    def pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        shape = input._data.shape
        if rank == 1:
            check_spatial(pool.__name__, shape, 1)
            window = as_row(kernel_size, stride, padding, dilation)
            if not (return_indices or (mode.recording and input.requires_grad)):
                # PyTorch then has a kernel for sequences, which gives rows.
                return max_pool2d(input.unsqueeze(-2), *window, ceil_mode).squeeze(-2).contiguous()
            return _without_row(max_pool2d(input.unsqueeze(-2), *window, ceil_mode, return_indices))
        windows = pooling_windows(pool.__name__, shape, rank, kernel_size, stride, padding, dilation, ceil_mode)
        return _pool(f"MaxPool{rank}DWithIndices", input, _sliding_reach(windows), return_indices)

    doc = f"The largest entry of each {rank}-D window, and if asked its index. By default windows lie side by side."
    return method(named(pool, f"max_pool{rank}d", doc))


def _adaptive_max_pooling(rank: int) -> Callable[..., Any]:
    def pool(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        shape = input._data.shape
        if rank == 1:
            check_spatial(pool.__name__, shape, 1)
            sizes = 1, *per_dim(output_size, 1, "output_size")
            return _without_row(adaptive_max_pool2d(input.unsqueeze(-2), sizes, return_indices))
        sizes = adaptive_sizes(pool.__name__, shape, rank, output_size)
        reach = _adaptive_reach(check_spatial(pool.__name__, shape, rank), sizes)
        require_float(input._data, pool.__name__)
        return _pool(f"AdaptiveMaxPool{rank}D", input, reach, return_indices)

    doc = f"`max_pool{rank}d` with windows that cover the input, sized to give `output_size`."
    return method(named(pool, f"adaptive_max_pool{rank}d", doc))


def _without_row(result: Any) -> Any:
    return tuple(each.squeeze(-2) for each in result) if isinstance(result, tuple) else result.squeeze(-2)


class Reach:
    """Which pixels each window covers. Along a dim, `entries[tap, stop]` is the one that a tap reads."""

    def __init__(self, each_dim: Sequence[Array], sizes: Sequence[int]) -> None:
        self.each_dim, self.sizes = each_dim, sizes
        self.stops = tuple(entries.shape[1] for entries in each_dim)
        self.is_global = all(np.array_equal(each, np.arange(size)[:, None]) for each, size in zip(each_dim, sizes))
        self.reads = math.prod(entries.size for entries in each_dim)

    @functools.cached_property
    def table(self) -> Array:
        """(taps, stops): the flat pixel that each tap reads."""
        table = np.zeros(1, np.intp)
        for entries, size in zip(self.each_dim, self.sizes):
            grown = np.moveaxis(np.add.outer(table * size, entries), -2, 1)
            table = grown.reshape(len(table) * len(entries), *grown.shape[2:])
        return np.ascontiguousarray(table, np.intp).reshape(len(table), math.prod(self.stops))


@functools.lru_cache(maxsize=32)
def _sliding_reach(windows: Windows) -> Reach:
    """A tap that would fall outside repeats its neighbour."""
    each_dim = []
    for size, kernel, stride, padding, dilation, stops in windows:
        starts = np.arange(stops) * stride - padding
        first, last = starts % dilation, size - 1 - (size - 1 - starts) % dilation
        if (first > last).any():
            raise NotImplementedError("minigrad does not support a pooling window that covers nothing but padding")
        each_dim.append((starts + np.arange(kernel)[:, None] * dilation).clip(first, last))
    return Reach(each_dim, [window.size for window in windows])


@functools.lru_cache(maxsize=32)
def _adaptive_reach(sizes: Shape, stops: Shape) -> Reach:
    each_dim = [
        np.minimum(starts + np.arange((ends - starts).max(initial=1))[:, None], ends - 1)
        for starts, ends in map(adaptive_bounds, sizes, stops)
    ]
    return Reach(each_dim, sizes)


_MAX_TABLE = 2**21  # entries


def _pool(name: str, input: Tensor, reach: Reach, return_indices: bool) -> Any:
    data, rank = input._data, len(reach.sizes)
    if data.dtype.kind == "b":
        require_float(data, "max_pool")
    shape, pixels = data.shape[:-rank] + reach.stops, math.prod(reach.sizes)
    located = return_indices or (mode.recording and input.requires_grad)
    if reach.is_global and (found := _global_maxima(data.reshape(-1, pixels))):
        result, positions = found
    elif reach.reads > _MAX_TABLE and data.size:
        result, positions = _maxima_by_dim(data, reach, located)
    else:
        planes = formats.arranged(data, formats.contiguous_format).reshape(-1, pixels)
        result, positions = _maxima(planes, _lookups_for(reach, planes.shape), located)
    keeps = data.ndim == rank + 2 and name != "AdaptiveMaxPool3D"
    format = formats.suggested(data) if keeps else formats.contiguous_format
    result = _arranged_like(data, result.reshape(shape), format, name)
    if not located:
        return wrap(result)
    positions = positions.reshape(shape)
    pooled = record(node_named(name, MaxPoolBackward), result, (input,), input, positions, format, pixels, False)
    return (pooled, wrap(_arranged_like(data, positions % pixels, format, name))) if return_indices else pooled


def _global_maxima(planes: Array) -> tuple[Array, Array] | None:
    """None if there is a NaN, as `argmax` finds the first of those, and pooling the last."""
    positions = planes.argmax(1) + np.arange(0, planes.size, planes.shape[1], dtype=np.int64)
    result = planes.take(positions)
    return None if (result != result).any() else (result, positions)


def _maxima_by_dim(data: Array, reach: Reach, located: bool) -> tuple[Array, Array]:
    """The largest of the rows' maxima is the window's. Going from the last dim to the first keeps the same ties."""
    positions = np.arange(data.size).reshape(data.shape) if located else None
    for dim, entries in enumerate(reversed(reach.each_dim), 1):
        rows = data.swapaxes(-dim, -1)
        shape = *rows.shape[:-1], entries.shape[1]
        lines = rows.reshape(-1, rows.shape[-1])
        largest, found = _maxima(lines, _lookups(entries, *lines.shape), located)
        data = largest.reshape(shape).swapaxes(-dim, -1)
        if positions is not None:
            positions = positions.swapaxes(-dim, -1).take(found).reshape(shape).swapaxes(-dim, -1)
    return data, positions


def _arranged_like(data: Array, result: Array, format: formats.memory_format, name: str) -> Array:
    """Alone among the poolings, `max_pool3d` leaves the channels last without a batch dim too."""
    lone = name == "MaxPool3DWithIndices" and data.ndim == 4 and not data.flags.c_contiguous
    if lone and formats.is_contiguous(data[None], formats.channels_last_3d):
        return formats.arranged(result[None], formats.channels_last_3d)[0]
    return formats.arranged(result, format)


def _lookups(table: Array, count: int, pixels: int) -> tuple[Array, ...]:
    """What `_maxima` needs for `count` planes. Small ones are taken several at a time, which gives it long rows."""
    together = math.gcd(count, 1 << (1024 // (table.shape[1] or 1)).bit_length())
    table = (table[:, None] + np.arange(together, dtype=np.intp)[:, None] * pixels).reshape(len(table), -1)
    # Counted from the end, the first tap to hold the maximum is the one with the largest count.
    countdown = np.arange(len(table), 0, -1, dtype=np.min_scalar_type(len(table)))[:, None]
    beyond = np.arange(table.size, table.size + table.shape[1])  # where a tap after the last would be in the table
    return table, countdown, beyond, np.arange(0, count * pixels, together * pixels)[:, None]


def _lookups_for(reach: Reach, planes: Shape) -> tuple[Array, ...]:
    return _kept_lookups(reach, planes) if reach.reads * planes[0] < 2**16 else _lookups(reach.table, *planes)


@functools.lru_cache(maxsize=32)
def _kept_lookups(reach: Reach, planes: Shape) -> tuple[Array, ...]:
    return _lookups(reach.table, *planes)


def _maxima(planes: Array, lookups: tuple[Array, ...], located: bool) -> tuple[Array, Array]:
    """The largest value in each window of each plane and, if `located`, its flat position."""
    table, countdown, beyond, starts = lookups
    planes, stops = planes.reshape(len(starts), planes.size // (len(starts) or 1)), table.shape[1]
    result, positions = np.empty((len(planes), stops), planes.dtype), np.empty((len(planes), stops), np.int64)

    def pool(part: slice) -> None:
        read = planes[part].take(table, 1, mode="wrap")
        best = np.maximum.reduce(read, 1, out=result[part])
        if located:
            winners = np.maximum.reduce((read == best[:, None]).view(np.uint8) * countdown, 1)
            places = table.take(beyond - winners * np.intp(stops), mode="clip")
            if not kernels.every(winners):  # NaN equals nothing. The last one wins.
                np.copyto(places, (np.isnan(read) * table).max(1), where=winners == 0)
            np.add(places, starts[part], positions[part])

    share(pool, zip(ranges(len(planes), block_count(len(planes) * table.size))), uses_blas=False)
    return result, positions


class MaxPoolBackward(Node):
    def for_hooks(self, input: Any, positions: Array, pixels: int, **_: Any) -> dict[str, Any]:
        return {"input": input, "positions": positions % pixels, "by_plane": True}  # as PyTorch counts them

    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        input: Value,
        positions: Array,
        format: formats.memory_format,
        pixels: int,
        by_plane: bool,
    ) -> Grads:
        if by_plane and positions.size:
            starts = np.arange(0, math.prod(input.shape), pixels)
            positions = (positions.reshape(len(starts), -1) + starts[:, None]).reshape(positions.shape)
        return (in_format(place(grad, positions, input.shape, True), format),)


def _max_unpooling(rank: int) -> Callable[..., Tensor]:
    def unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        stops = check_spatial(unpool.__name__, input._data.shape, rank)
        windows = sliding(stops, kernel_size, stride_or_kernel(stride, kernel_size), padding, 1)
        sizes = _unpooled_sizes(windows, output_size)
        if rank == 1:
            return _unpool(input.unsqueeze(-1), indices.unsqueeze(-1), (*sizes, 1)).squeeze(-1)
        return _unpool(input, indices, sizes)

    doc = f"Put each value back at the index that `max_pool{rank}d` gave for it, with zeros elsewhere."
    return method(named(unpool, f"max_unpool{rank}d", doc))


def _unpooled_sizes(windows: Windows, output_size: Sequence[int] | None) -> Shape:
    usual = tuple((each.size - 1) * each.stride + each.kernel - 2 * each.padding for each in windows)
    sizes = usual if output_size is None else tuple(output_size)
    sizes = sizes[2:] if len(sizes) == len(windows) + 2 else sizes
    if len(sizes) != len(windows) or any(abs(a - b) >= each.stride for a, b, each in zip(sizes, usual, windows)):
        raise ValueError(f"invalid output_size {list(sizes)}: it must be within one stride of {list(usual)}")
    if min(sizes) < 0:
        raise ValueError(f"max_unpooling: output_size must contain non-negative spatial dimensions, got {list(sizes)}")
    return sizes


def _unpool(input: Tensor, indices: Tensor, sizes: Shape) -> Tensor:
    data, chosen, pixels = input._data, indices._data, math.prod(sizes)
    if chosen.dtype != np.int64 or chosen.shape != data.shape:
        raise RuntimeError(f"Expected indices of type int64 and shape {list(data.shape)}, the same as the input's")
    if chosen.size and not 0 <= chosen.min() <= chosen.max() < pixels:
        raise RuntimeError(f"Found an invalid max index (output volumes are of size {'x'.join(map(str, sizes))})")
    require_float(data, "max_unpool")
    planes = data.shape[: -len(sizes)]
    positions = chosen + np.arange(math.prod(planes)).reshape(planes + (1,) * len(sizes)) * pixels
    format = formats.suggested(data) if len(sizes) == 2 else formats.contiguous_format
    result = formats.arranged(place(data, positions, planes + sizes, False), format)
    return record(node_named(f"MaxUnpool{len(sizes)}D", PlaceBackward0), result, (input,), positions, result.shape)


max_pool1d, max_pool2d, max_pool3d = map(_max_pooling, (1, 2, 3))
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_adaptive_max_pooling, (1, 2, 3))
max_unpool1d, max_unpool2d, max_unpool3d = map(_max_unpooling, (1, 2, 3))
