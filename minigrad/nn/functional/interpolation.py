"""Resizing an image by interpolation."""

from __future__ import annotations

from minigrad.nn.functional.pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d
from minigrad.nn.functional.resampling import Mixing, resample
from minigrad.ops.toolkit import *

# The numbers of spatial dims that each mode takes.
_RANKS = {
    **dict.fromkeys(["nearest", "nearest-exact", "area"], (1, 2, 3)),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "lanczos": (2,),
    "trilinear": (3,),
}


@method
def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after batch and channel, to `size` or by `scale_factor`.

    `mode` says how to read between pixels. With `align_corners`, the centres of the corner pixels line up, and
    otherwise their outer edges. `antialias` widens the filter when shrinking.
    """
    data, copies = input._data, mode.startswith("nearest")
    sizes, rank = data.shape[2:], data.ndim - 2
    if align_corners is not None and (copies or mode == "area"):
        raise ValueError(
            "align_corners option can only be set with the interpolating modes: linear | bilinear | bicubic | trilinear"
        )
    new_sizes, factors = _new_sizes(sizes, size, scale_factor, recompute_scale_factor)
    if antialias and not (rank == 2 and mode in ("bilinear", "bicubic", "lanczos")):
        raise ValueError("Anti-alias option is restricted to bilinear and bicubic modes and requires a 4-D tensor")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("Lanczos mode requires antialias=True, and does not support align_corners=True")
    if rank not in _RANKS.get(mode, ()):
        raise NotImplementedError(f"minigrad does not support interpolating a {data.ndim}D input with mode {mode!r}")
    if mode == "area":
        return (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[rank - 1](input, new_sizes)
    if min(*data.shape[1:], *new_sizes) <= 0:
        raise RuntimeError(f"Input and output sizes should be greater than 0, but got {data.shape} and {new_sizes}")
    in_bytes = data.dtype == np.uint8 and rank == 2 and not copies
    if not (in_bytes or copies and data.dtype == np.uint8):
        require_float(data, f"upsample_{mode}")
    if mode == "nearest" and rank == 2 and sum(new_sizes) <= 128:
        # On small images PyTorch goes by the sizes, not the factor, where one is kept or doubled.
        factors = [None if new in (old, 2 * old) else factor for old, new, factor in zip(sizes, new_sizes, factors)]
    # The coordinates are rounded as PyTorch rounds them, since that can decide which pixel is the nearest.
    real = np.float64 if in_bytes or data.dtype == np.float64 and not copies else np.float32
    mixings = [_mixing(*dim, mode, bool(align_corners), antialias, real) for dim in zip(sizes, new_sizes, factors)]
    if in_bytes:
        for dim in 3, 2:
            data = data if data.shape[dim] == new_sizes[dim - 2] else _mix_bytes(data, mixings[dim - 2], dim)
        return wrap(formats.arranged(data.copy() if data is input._data else data, formats.suggested(input._data)))
    return resample(f"Upsample{mode.title().replace('-', '')}{rank}D{'Aa' * antialias}", input, mixings)


def _mix_bytes(data: Array, mixing: Mixing, dim: int) -> Array:
    """Mix a uint8 image along one dim in fixed point, with as many bits as let the largest weight fit an int16."""
    pairs, merged = np.unique(mixing.targets * mixing.size + mixing.sources, return_inverse=True)
    (targets, sources), weights = np.divmod(pairs, mixing.size), np.bincount(merged, mixing.weights)
    largest = max(weights.max(), mixing.weights.max())
    bits = next((bits for bits in range(22) if int(largest * 2 ** (bits + 1) + 0.5) >= 2**15), 22)
    taps = np.arange(len(targets)) - np.searchsorted(targets, targets)
    rows, factors = np.zeros((2, taps.max() + 1, mixing.new_size), np.int32)
    rows[taps, targets], factors[taps, targets] = sources, np.trunc(weights * 2**bits + np.copysign(0.5, weights))
    data = np.ascontiguousarray(np.moveaxis(data, dim, 0))
    total = np.full((mixing.new_size, *data.shape[1:]), 2 ** (bits - 1), np.int32)
    for row, factor in zip(rows, factors):
        total += data[row] * factor[:, None, None, None]
    return np.moveaxis((total >> bits).clip(0, 255).astype(np.uint8), 0, dim)


def _new_sizes(sizes: Shape, size: Any, scale_factor: Any, recompute: bool | None) -> tuple[Shape, Sequence[Any]]:
    """The output's spatial sizes and, for each, the factor by which to map coordinates, if not by the sizes."""
    if (size is None) == (scale_factor is None):
        raise ValueError("only one of size or scale_factor should be defined, and one of them must be")
    given = scale_factor if size is None else size
    values = given if isinstance(given, list | tuple) else [given] * len(sizes)
    if len(values) != len(sizes):
        raise ValueError(
            "Input and output must have the same number of spatial dimensions, but got input with spatial dimensions "
            f"of {list(sizes)} and {'scale_factor' if size is None else 'output size'} of {given}."
        )
    if size is not None and recompute:
        raise ValueError("recompute_scale_factor is not meaningful with an explicit size.")
    new_sizes = integers(values if size is not None else [int(old * factor) for old, factor in zip(sizes, values)])
    return new_sizes, [None if size is not None or recompute else float(factor) for factor in values]


@functools.lru_cache(maxsize=64)
def _mixing(
    size: int, new_size: int, factor: float | None, mode: str, align_corners: bool, antialias: bool, real: Any
) -> Mixing:
    entries = np.arange(new_size, dtype=real)[:, None]
    if size == new_size and (antialias or "linear" in mode):  # PyTorch then ignores a factor such as 1.1
        return Mixing.of_taps(entries, 1, size)
    if align_corners:
        step = real(size - 1) / real(new_size - 1) if new_size > 1 else real(0)
    else:
        step = real(1 / factor) if factor else real(size) / real(new_size)
    centers = (entries + 0.5) * step  # of the new pixels, where old pixel i covers [i, i + 1)
    if mode.startswith("nearest"):
        return Mixing.of_taps(np.floor(entries * step if mode == "nearest" else centers).clip(0, size - 1), 1, size)

    radius = {"bicubic": 2, "lanczos": 3}.get(mode, 1)
    if antialias:  # widen the filter to cover all that a new pixel covers
        width = max(step, real(1))
        sources = np.floor(centers - radius * width + 0.5) + np.arange(2 * math.ceil(radius * width) + 1, dtype=real)
        weights = _filter((sources + 0.5 - centers) / width, radius, -0.5) * ((sources >= 0) & (sources < size))
        return Mixing.of_taps(sources, weights / weights.sum(1, keepdims=True), size)
    places = entries * step if align_corners else centers - 0.5
    if radius == 1:
        places = places.clip(0, size - 1)
    sources = np.floor(places) + np.arange(1 - radius, radius + 1, dtype=real)
    return Mixing.of_taps(sources.clip(0, size - 1), _filter(sources - places, radius, -0.75), size)


def _filter(offsets: Array, radius: int, a: float) -> Array:
    """By radius: a tent; Keys's cubic, whose slope at distance 1 is `a`; or Lanczos's windowed sinc."""
    d = np.abs(offsets).clip(0, radius)
    if radius == 1:
        return 1 - d
    if radius == 3:
        return np.sinc(d) * np.sinc(d / 3) * (d < 3)
    return np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2)


@watchable
def upsample(
    input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest", align_corners: bool | None = None
) -> Tensor:
    """The old name of `interpolate`."""
    warnings.warn("`nn.functional.upsample` is deprecated. Use `nn.functional.interpolate` instead.", stacklevel=3)
    return interpolate(input, size, scale_factor, mode, align_corners)


@watchable
def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """The old spelling of ``interpolate(mode="nearest")``."""
    return upsample(input, size, scale_factor)


@watchable
def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """The old spelling of ``interpolate(mode="bilinear", align_corners=True)``."""
    return upsample(input, size, scale_factor, "bilinear", align_corners=True)
