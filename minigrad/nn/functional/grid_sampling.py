"""Reading an image at any points, as spatial transformers do. In a grid, -1 and 1 are the image's edges."""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from minigrad import ops
from minigrad.nn.functional.one_node import as_one_node
from minigrad.ops.toolkit import method, same_dtype, widened

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@method
@widened
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The centre of each pixel, as (x, y, 1), times each matrix."""
    corners, spatial = _corners(align_corners), list(size[2:])
    if not theta.is_floating_point():
        raise ValueError(f"Expected theta to have floating point type, but got {theta.dtype}")
    if len(spatial) not in (2, 3):
        raise NotImplementedError(f"affine_grid only supports 4D and 5D sizes. Got size {size}.")
    if theta.shape != (size[0], len(spatial), len(spatial) + 1) or min(size) <= 0:
        raise ValueError(f"Expected a batch of affine matrices, Nx2x3 or Nx3x4, for size {size}. Got {theta.shape}.")
    axes = [ops.linspace(-1, 1, n, dtype=theta.dtype) * ((n - 1) / n if n == 1 or not corners else 1) for n in spatial]
    points = ops.stack([*reversed(ops.meshgrid(*axes, indexing="ij")), theta.new_ones(spatial)], -1)
    return as_one_node("AffineGridGenerator", functools.partial(_moved, points), theta)


def _moved(points: Tensor, theta: Tensor) -> Tensor:
    return (points.flatten(0, -2) @ theta.mT).unflatten(1, points.shape[:-1]).contiguous()


@method
@widened
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Read the input at the points in `grid`, whose (x, y) run from -1 at the top left to 1 at the bottom right.

    `mode` says how to read between pixels, and `padding_mode` what lies outside. With `align_corners`, ±1 are the
    centres of the corner pixels, not their outer edges.
    """
    if mode not in ("bilinear", "nearest", "bicubic") or padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(f"grid_sample(): unknown mode '{mode}' or padding_mode '{padding_mode}'")
    corners, sizes = _corners(align_corners), input.shape[2:]
    fits = grid.ndim == input.ndim in (4, 5) and len(grid) == len(input) and grid.shape[-1] == len(sizes)
    if not fits or 0 in sizes or (mode == "bicubic" and input.ndim == 5):
        raise RuntimeError(f"grid_sampler(): cannot {mode} sample input {input.shape} at grid {grid.shape}")
    same_dtype(input._data, grid._data)
    if not input.is_floating_point():
        raise NotImplementedError(f"grid_sample is not implemented for {input.dtype}")
    read = functools.partial(_read, mode, padding_mode, corners)
    return as_one_node(f"GridSampler{len(sizes)}D", read, input, grid)


def _read(mode: str, padding_mode: str, corners: bool, input: Tensor, grid: Tensor) -> Tensor:
    sizes = input.shape[2:]
    points = grid.flatten(1, -2).unsqueeze(1).unbind(-1)[::-1]  # a point gives the last dim first
    pixels, total = input.flatten(2), input.new_zeros(())
    for taps in itertools.product(*(_taps(*each, mode, padding_mode, corners) for each in zip(points, sizes))):
        index: Any = 0
        outside: Any = False
        for (place, _), size in zip(taps, sizes):
            index = index * size + place.long().clamp(0, size - 1)
            outside = (place < 0) | (place >= size) | outside
        values = pixels.gather(2, index.expand(-1, input.shape[1], -1)).masked_fill(outside, 0)
        total = total + math.prod([weight for _, weight in taps], start=values)
    return ops.reshape(total, (*input.shape[:2], *grid.shape[1:-1]))


def _taps(point: Tensor, size: int, mode: str, padding: str, corners: bool) -> list[tuple[Tensor, Tensor]]:
    """Along one dim, the pixels that a point reads, each with its weight."""
    x = (point + 1) / 2 * (size - 1) if corners else ((point + 1) * size - 1) / 2
    if mode != "bicubic":
        x = _folded(x, size, padding, corners)
    left = x.detach().floor()
    if mode == "nearest":
        return [(x.detach().round(), 1 + 0 * x)]  # the grid gets a gradient, of zeros
    if mode == "bilinear":
        return [(left, left + 1 - x), (left + 1, x - left)]
    t = x - left  # Keys' cubic with a = -3/4
    inner = [(1.25 * d - 2.25) * d * d + 1 for d in (t, 1 - t)]
    outer = [((-0.75 * d + 3.75) * d - 6) * d + 3 for d in (t + 1, 2 - t)]
    weights = enumerate([outer[0], *inner, outer[1]], -1)
    return [(_folded(left + step, size, padding, corners), weight) for step, weight in weights]


def _folded(x: Tensor, size: int, padding: str, corners: bool) -> Tensor:
    if padding == "zeros":
        return x
    low, span = (0, size - 1) if corners else (-0.5, size)
    if padding == "reflection" and span:
        distance = ops.where(x < low, low - x, x - low) % (2 * span)
        x = low + ops.where(distance < span, distance, 2 * span - distance)
    return x.masked_fill(x <= 0, 0).masked_fill(x >= size - 1, size - 1)  # unlike `clamp`, flat on the edge itself


def _corners(align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn("Default grid_sample and affine_grid behavior has changed to align_corners=False", stacklevel=4)
    return bool(align_corners)
