"""Convolutions and their transposes, in one, two and three dims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.lazy import _LazyLayer
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Device, DType, Sizes, changed_settings, new_parameter, repeated, reset_affine
from minigrad.nn.parameter import Parameter

PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The settings and parameters. Users' own convolutions subclass this, and pass tuples for the sizes."""

    weight: Parameter
    bias: Parameter  # None with bias=False
    _dims = 0
    _function: str

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        transposed: bool,
        output_padding: Sizes,
        groups: int,
        bias: bool,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if groups <= 0:
            raise ValueError("groups must be a positive integer")
        for name, channels in (("in_channels", in_channels), ("out_channels", out_channels)):
            if channels % groups:
                raise ValueError(f"{name} must be divisible by groups")
        if padding_mode not in PADDING_MODES:
            raise ValueError(f"padding_mode must be one of {PADDING_MODES}, but got padding_mode={padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = (
            repeated(self._dims, n) for n in (kernel_size, stride, dilation)
        )
        self.padding = padding if isinstance(padding, str) else repeated(self._dims, padding)
        self.transposed, self.output_padding = transposed, repeated(self._dims, output_padding)
        self.padding_mode = padding_mode
        self._reversed_padding_repeated_twice = tuple(side for sides in self._sides()[::-1] for side in sides)
        self.weight = new_parameter(self._weight_shape(), device, dtype)
        self.register_parameter("bias", new_parameter((out_channels,), device, dtype, bias))
        self.reset_parameters()

    def _sides(self) -> list[tuple[int, int]]:
        """The padding before and after each dim."""
        if not isinstance(self.padding, str):
            return [(amount, amount) for amount in self.padding]
        if self.padding == "valid":
            return [(0, 0)] * len(self.kernel_size)
        if self.padding != "same":
            raise ValueError(f"Invalid padding string {self.padding!r}, should be one of 'same', 'valid'")
        if set(self.stride) != {1}:
            raise ValueError("padding='same' is not supported for strided convolutions")
        reaches = [step * (size - 1) for step, size in zip(self.dilation, self.kernel_size)]
        return [(reach // 2, reach - reach // 2) for reach in reaches]

    def _weight_shape(self) -> tuple[int, ...]:
        whole, grouped = (self.out_channels, self.in_channels)[:: -1 if self.transposed else 1]
        return (whole, grouped // self.groups, *self.kernel_size)

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly within ±1/√fan_in."""
        reset_affine(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.dilation), (1,) * len(self.dilation)
        settings = {**self.__dict__, "bias": self.bias is not None}
        changed = changed_settings(
            settings, padding=zeros, dilation=ones, output_padding=zeros, groups=1, bias=True, padding_mode="zeros"
        )
        return f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, stride={self.stride}{changed}"


class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        geometry = kernel_size, stride, padding, dilation, False, 0
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode), (0,) * self._dims
        return getattr(F, self._function)(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """Slide learned filters along (N, C, L): out[o, i] = bias[o] + Σ weight[o, c, k] · x[c, i + k] over c and k.

    With the other settings, L becomes ⌊(L + 2 · padding - dilation · (kernel_size - 1) - 1) / stride⌋ + 1.
    """

    _dims, _function = 1, "conv1d"


class Conv2d(_Conv):
    """Slide learned filters over (N, C, H, W): out[o, i, j] = bias[o] + Σ weight[o, c, k, l] · x[c, i + k, j + l].

    With the other settings, a side n becomes ⌊(n + 2 · padding - dilation · (kernel_size - 1) - 1) / stride⌋ + 1.
    """

    _dims, _function = 2, "conv2d"


class Conv3d(_Conv):
    """Slide learned filters through (N, C, D, H, W), as `Conv2d` does over an image."""

    _dims, _function = 3, "conv3d"


class _ConvTransposeNd(_ConvNd):
    """The base of users' own transposed convolutions, with the arguments of `_ConvNd`."""

    padding: tuple[int, ...]

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """A strided convolution maps `stride` different sizes to one, so its transpose may be asked for any of them."""
        if output_size is None:
            return self.output_padding
        dims = num_spatial_dims
        if len(output_size) not in (dims, input.ndim):
            raise ValueError(f"output_size must have {dims} or {input.ndim} elements (got {len(output_size)})")
        geometry = zip(input.shape[-dims:], stride, padding, kernel_size, dilation or [1] * dims)
        smallest = [(size - 1) * step - 2 * pad + gap * (width - 1) + 1 for size, step, pad, width, gap in geometry]
        extra = [wanted - least for wanted, least in zip(output_size[-dims:], smallest)]
        if not all(0 <= amount < step for amount, step in zip(extra, stride)):
            largest = [least + step - 1 for least, step in zip(smallest, stride)]
            raise ValueError(
                f"requested an output size of {output_size}, but valid sizes range from {smallest} to {largest}"
            )
        return extra


class _ConvTranspose(_ConvTransposeNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f'Only "zeros" padding mode is supported for {type(self).__name__}')
        geometry = kernel_size, stride, padding, dilation, True, output_padding
        super().__init__(in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Compute the output. `output_size` chooses among the sizes that a stride above 1 leaves open."""
        geometry = self.stride, self.padding, self.kernel_size, self._dims, self.dilation
        extra = self._output_padding(input, output_size, *geometry)
        return getattr(F, self._function)(
            input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation
        )


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`: each element adds a scaled copy of the filter to the output, `stride` apart.

    L becomes (L - 1) · stride - 2 · padding + dilation · (kernel_size - 1) + output_padding + 1.
    """

    _dims, _function = 1, "conv_transpose1d"


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`: each pixel adds a scaled copy of the filter to the output, `stride` apart.

    A side n becomes (n - 1) · stride - 2 · padding + dilation · (kernel_size - 1) + output_padding + 1.
    """

    _dims, _function = 2, "conv_transpose2d"


class ConvTranspose3d(_ConvTranspose):
    """The transpose of `Conv3d`: each voxel adds a scaled copy of the filter to the output, `stride` apart."""

    _dims, _function = 3, "conv_transpose3d"


class _LazyConvNd(_LazyLayer, _ConvNd):
    def __init__(self, out_channels: int, kernel_size: Sizes, *args: Any, **kwargs: Any) -> None:
        """The arguments of the ordinary layer, without `in_channels`."""
        super().__init__(0, out_channels, kernel_size, *args, **kwargs)
        self._defer("weight", "bias")

    def _adopt_input(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        if input.ndim - self._dims not in (1, 2):
            raise RuntimeError(
                f"Expected {self._dims + 1}D (unbatched) or {self._dims + 2}D (batched) input to {self._get_name()}, "
                f"but got input of size: {input.shape}"
            )
        self.in_channels = input.shape[-self._dims - 1]
        if self.in_channels % self.groups:
            raise ValueError("in_channels must be divisible by groups")
        return {"weight": self._weight_shape(), "bias": (self.out_channels,)}


class LazyConv1d(_LazyConvNd, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConvNd, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConvNd, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvNd, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvNd, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvNd, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose3d
