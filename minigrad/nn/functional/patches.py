"""Moving pixels about: patches into columns and back, and channels into space and back."""

from __future__ import annotations

from minigrad.kernels.windows import (
    Sizes,
    Windows,
    check_spatial,
    gather_taps,
    per_dim,
    scatter_taps,
    sliding,
    stops_of,
    tap_count,
)
from minigrad.nn.functional.common import in_format
from minigrad.ops.toolkit import *


@method
def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """Each patch that a convolution would see, as a column: (N, C, H, W) becomes (N, C · kh · kw, patches)."""
    sizes = check_spatial("unfold", input._data.shape, 2)
    return _to_columns(input, _blocks(input, sizes, kernel_size, dilation, padding, stride))


@method
def fold(
    input: Tensor, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Put the columns of `unfold` back in an image, adding where patches overlap."""
    check_spatial("fold", input._data.shape, 1)
    windows = _blocks(input, per_dim(output_size, 2, "output_size"), kernel_size, dilation, padding, stride)
    taps, blocks = tap_count(windows), math.prod(stops_of(windows))
    if input.shape[-2] % taps or input.shape[-1] != blocks:
        raise RuntimeError(
            f"fold: expected the input to have a multiple of {taps} rows (the product of kernel_size) and {blocks} "
            f"columns (the number of sliding blocks), but got size {list(input.shape)}"
        )
    return _from_columns(input, windows)


def _blocks(input: Tensor, sizes: Shape, kernel_size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Windows:
    if input._data.dtype.kind != "b":
        require_float(input._data, "im2col_out_cpu")
    windows = sliding(sizes, kernel_size, stride, padding, dilation)
    if min(stops_of(windows)) < 1:
        raise RuntimeError(
            f"Given spatial size {sizes}, calculated shape of the array of sliding blocks as {stops_of(windows)}, "
            "but its components must be at least one."
        )
    return windows


class Im2ColBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, windows: Windows) -> Grads:
        return (_from_columns(grad, windows),)


@fused(Im2ColBackward0)
def _to_columns(image: Array, windows: Windows) -> Array:
    taps, stops = tap_count(windows), stops_of(windows)
    columns = np.empty((*image.shape[:-2], taps, *stops), image.dtype)
    gather_taps(image, columns, windows)
    return columns.reshape(*image.shape[:-3], image.shape[-3] * taps, math.prod(stops))


class Col2ImBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, windows: Windows) -> Grads:
        return (_to_columns(grad, windows),)


@fused(Col2ImBackward0)
def _from_columns(columns: Array, windows: Windows) -> Array:
    taps = tap_count(windows)
    planes = *columns.shape[:-2], columns.shape[-2] // taps
    image = np.zeros((*planes, *[window.size for window in windows]), columns.dtype)
    scatter_taps(image, columns.reshape(*planes, taps, *stops_of(windows)), windows)
    return image


@method
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Trade channels for resolution: (C · r², H, W) becomes (C, H · r, W · r)."""
    *batch, channels, height, width = _image_shape("pixel_shuffle", input, upscale_factor)
    r = upscale_factor
    if channels % (r * r):
        raise RuntimeError(
            "pixel_shuffle expects its input's 'channel' dimension to be divisible by the square of upscale_factor, "
            f"but input.size(-3)={channels} is not divisible by {r * r}"
        )
    split, shape = (channels // r**2, r, r, height, width), (*batch, channels // r**2, height * r, width * r)
    return _shuffle("PixelShuffle", input, (math.prod(batch), *split), (0, 1, 4, 2, 5, 3), shape)


@method
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Trade resolution for channels: (C, H · r, W · r) becomes (C · r², H, W)."""
    *batch, channels, height, width = _image_shape("pixel_unshuffle", input, downscale_factor)
    r = downscale_factor
    if height % r or width % r:
        raise RuntimeError(f"pixel_unshuffle expects height and width to be divisible by {r}, but got {height}x{width}")
    split, shape = (channels, height // r, r, width // r, r), (*batch, channels * r * r, height // r, width // r)
    return _shuffle("PixelUnshuffle", input, (math.prod(batch), *split), (0, 1, 3, 5, 2, 4), shape)


@method
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the groups of channels: the first of each group, then the second of each, and so on."""
    shape = _image_shape("channel_shuffle", input, groups)
    if shape[1] % groups:
        raise RuntimeError(
            f"Number of channels must be divisible by groups. Got {shape[1]} channels and {groups} groups."
        )
    split = shape[0], groups, shape[1] // groups, math.prod(shape[2:])
    return _shuffle("ChannelShuffle", input, split, (0, 2, 1, 3), shape)


def _image_shape(name: str, input: Tensor, factor: int) -> Shape:
    if input._data.ndim < 3:
        raise RuntimeError(f"{name} expects input to have at least 3 dimensions, but got {input._data.ndim}")
    if factor <= 0:
        raise RuntimeError(f"{name} expects a positive factor, but got {factor}")
    return input._data.shape


def _shuffle(name: str, input: Tensor, split: Shape, order: Shape, shape: Shape) -> Tensor:
    moved = input._data.reshape(split).transpose(order).copy()
    result = formats.arranged(moved.reshape(shape), formats.suggested(input._data))
    return record(node_named(name, ShuffleBackward), result, (input,), moved.shape, order, input.shape)


class ShuffleBackward(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, moved: Shape, order: Shape, self_sym_sizes: Shape) -> Grads:
        back = [order.index(dim) for dim in range(len(order))]
        result = xp.permute(grad.reshape(moved), back).reshape(self_sym_sizes)
        return (in_format(result, formats.suggested(xp.to_tensor(grad)._data)),)
