"""The geometry of a window that slides over an image, for convolution, pooling and `unfold`."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.kernels import SMALL, Array, Shape
from minigrad.kernels.blocks import in_place

Sizes = int | Sequence[int]


class Window(NamedTuple):
    """Along one dim: at stop i, tap t of the window reads entry ``i * stride + t * dilation - padding``."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int
    stops: int

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1


Windows = tuple[Window, ...]


def sliding(
    sizes: Shape, kernel_size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil_mode: bool = False
) -> Windows:
    """A window for each spatial dim. The caller decides what to say if one has no stops."""
    rank = len(sizes)
    return _sliding(
        sizes,
        per_dim(kernel_size, rank, "kernel_size"),
        per_dim(stride, rank, "stride"),
        per_dim(padding, rank, "padding"),
        per_dim(dilation, rank, "dilation"),
        ceil_mode,
    )


@functools.lru_cache(maxsize=256)
def _sliding(sizes: Shape, kernels: Shape, strides: Shape, paddings: Shape, dilations: Shape, ceil: bool) -> Windows:
    for name, values in ("kernel size", kernels), ("stride", strides), ("dilation", dilations):
        if min(values) <= 0:
            raise RuntimeError(f"{name} should be greater than zero, but got {list(values)}")
    if min(paddings) < 0:
        raise RuntimeError(f"negative padding is not supported, but got {list(paddings)}")
    windows = []
    for size, kernel, stride, padding, dilation in zip(sizes, kernels, strides, paddings, dilations):
        room = size + 2 * padding - dilation * (kernel - 1) - 1
        last = -(-room // stride) if ceil else room // stride
        if ceil and last * stride >= size + padding:  # a window may overhang the end, but not start beyond it
            last -= 1
        windows.append(Window(size, kernel, stride, padding, dilation, last + 1))
    return tuple(windows)


@functools.lru_cache(maxsize=256)
def stops_of(windows: Windows) -> Shape:
    return tuple([window.stops for window in windows])


@functools.lru_cache(maxsize=256)
def tap_count(windows: Windows) -> int:
    return math.prod([window.kernel for window in windows])


def _has_short_rows(array: Array) -> bool:
    """Whether NumPy would spend longer starting each run of adjacent elements than going through it."""
    return array.size >= 4 * SMALL and array.strides[-1] == array.itemsize and array.shape[-1] <= 64


def copy_rows(target: Array, source: Array) -> None:
    """``target[...] = source``, with each short row moved as one wide element."""
    if target.size < 4 * SMALL:
        target[...] = source
    else:
        in_place(_copy_rows, target, source, least=2**18)


def _copy_rows(target: Array, source: Array) -> None:
    if _has_short_rows(target) and _has_short_rows(source):
        row = f"V{target.shape[-1] * target.itemsize}"
        target, source = target.view(row), source.view(row)
    target[...] = source


def gather_taps(image: Array, columns: Array, windows: Windows) -> None:
    """Copy an image, (..., *sizes), into columns, (..., taps, *stops), with zeros for what falls on padding."""
    planes = image.shape[: image.ndim - len(windows)]
    if any(window.padding for window in windows):
        padded = np.zeros((*planes, *[window.size + 2 * window.padding for window in windows]), image.dtype)
        inside: Any = ..., *[slice(window.padding, window.padding + window.size) for window in windows]
        copy_rows(padded[inside], image)
        image = padded
    shape, steps = (*planes, *[window.kernel for window in windows], *stops_of(windows)), image.strides[len(planes) :]
    by_tap = [step * window.dilation for step, window in zip(steps, windows)]
    by_stop = [step * window.stride for step, window in zip(steps, windows)]
    strides = *image.strides[: len(planes)], *by_tap, *by_stop
    if isinstance(image, np.ndarray) and image.flags.c_contiguous and image.size:
        taps = np.ndarray(shape, image.dtype, image, 0, strides)  # the same view, made ten times sooner
    else:
        taps = np.lib.stride_tricks.as_strided(image, shape, strides)
    copy_rows(columns.reshape(shape), taps)


def scatter_taps(image: Array, columns: Array, windows: Windows) -> None:
    """The transpose of `gather_taps`: add each entry of the columns to the pixel that it would have come from."""
    for in_columns, in_image in _tap_ranges(windows):
        pixels = image[in_image]
        if (
            _has_short_rows(pixels) and 2 * pixels.size > image.size
        ):  # copying short rows is far quicker than adding them
            term = np.zeros_like(image)
            copy_rows(term[in_image], columns[in_columns])
            image += term
        else:
            pixels += columns[in_columns]


@functools.lru_cache(maxsize=256)
def _tap_ranges(windows: Windows) -> list[tuple[Any, Any]]:
    """For each tap: the stops at which it is inside the image, and the pixels that it reads there."""
    each_dim = [[_inside(window, tap) for tap in range(window.kernel)] for window in windows]
    return [
        ((..., tap, *[stops for stops, _ in ranges]), (..., *[pixels for _, pixels in ranges]))
        for tap, ranges in enumerate(itertools.product(*each_dim))
    ]


def _inside(window: Window, tap: int) -> tuple[slice, slice]:
    offset, stride = tap * window.dilation - window.padding, window.stride
    first = max(0, -(offset // stride))
    count = max(0, min(window.stops, (window.size - 1 - offset) // stride + 1) - first)
    start = offset + first * stride
    return slice(first, first + count), slice(start, start + count * stride, stride)


def check_spatial(name: str, shape: Shape, rank: int) -> Shape:
    """The spatial sizes of an input that has channels and, perhaps, a batch dim."""
    if len(shape) not in (rank + 1, rank + 2) or 0 in shape[-rank - 1 :]:
        raise RuntimeError(
            f"{name}: Expected {rank + 1}D or {rank + 2}D (batch mode) tensor with optional 0 dim batch size for "
            f"input, but got: {list(shape)}"
        )
    return shape[-rank:]


def pooling_windows(
    name: str,
    shape: Shape,
    rank: int,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Windows:
    stride = stride_or_kernel(stride, kernel_size)
    windows = sliding(check_spatial(name, shape, rank), kernel_size, stride, padding, dilation, ceil_mode)
    for window in windows:
        if window.padding > window.kernel // 2:
            raise RuntimeError(
                "pad should be at most half of effective kernel size, "
                f"but got pad={window.padding}, kernel_size={window.kernel} and dilation={window.dilation}"
            )
        if window.stops < 1:
            given, calculated = shape[-rank - 1 :], (shape[-rank - 1], *stops_of(windows))
            raise RuntimeError(
                f"Given input size: ({'x'.join(map(str, given))}). Calculated output size: "
                f"({'x'.join(map(str, calculated))}). Output size is too small"
            )
    return windows


def adaptive_sizes(name: str, shape: Shape, rank: int, output_size: Any) -> Shape:
    """The output's spatial sizes, where None keeps the input's."""
    wanted = output_size if isinstance(output_size, Sequence) else [output_size] * rank
    if len(shape) <= rank and isinstance(output_size, Sequence):
        raise ValueError(f"Input dimension should be at least {rank + 1}")
    if len(shape) - rank not in (1, 2) or len(wanted) != rank or 0 in shape[-rank:]:
        raise RuntimeError(f"{name}: cannot pool an input of size {list(shape)} to the output_size {output_size}")
    sizes = tuple([operator.index(old if new is None else new) for old, new in zip(shape[-rank:], wanted)])
    if min(sizes) < 0:
        raise RuntimeError(f"{name}: elements of output_size must be greater than or equal to 0 but got {list(sizes)}")
    return sizes


def adaptive_bounds(size: int, stops: int) -> tuple[Array, Array]:
    """Where each of `stops` windows starts and ends, if together they are to cover `size` entries evenly."""
    edges = np.arange(stops + 1, dtype=np.int64) * size
    return edges[:-1] // (stops or 1), -(-edges[1:] // (stops or 1))


def as_row(kernel_size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes = 1) -> list[Shape]:
    """PyTorch pools a sequence as an image of one row. These are the same four arguments for that image."""
    given = {
        "kernel_size": kernel_size,
        "stride": stride_or_kernel(stride, kernel_size),
        "padding": padding,
        "dilation": dilation,
    }
    return [(int(name != "padding"), *per_dim(value, 1, name)) for name, value in given.items()]


def stride_or_kernel(stride: Sizes | None, kernel_size: Sizes) -> Sizes:
    return kernel_size if stride is None or stride in ((), []) else stride


def per_dim(value: Any, rank: int, name: str) -> Shape:
    """One integer for each spatial dim, from an argument such as ``stride=2`` or ``stride=(2, 1)``."""
    if not isinstance(value, (tuple, list)):
        return (operator.index(value),) * rank
    values = tuple(map(operator.index, value))
    if len(values) not in (1, rank):
        raise RuntimeError(f"expected {name} to be a single integer or a list of {rank} values, but got {list(values)}")
    return values if len(values) == rank else values * rank
