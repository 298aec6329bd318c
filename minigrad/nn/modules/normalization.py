"""Layers that normalize each sample by itself."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad._tensor import Tensor
from minigrad.nn import functional as F, init
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Device, DType, Sizes, new_parameter, repeated
from minigrad.nn.parameter import Parameter, is_lazy


class _ScaleAndShift(Module):
    """The learned `weight` and `bias` that follow a normalization."""

    weight: Parameter  # each is None if it is switched off
    bias: Parameter

    def _add_affine(self, shape: Sequence[int], affine: bool, bias: bool, device: Device, dtype: DType) -> None:
        self.register_parameter("weight", new_parameter(shape, device, dtype, affine))
        self.register_parameter("bias", new_parameter(shape, device, dtype, affine and bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set `weight` to 1 and `bias` to 0."""
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None and not is_lazy(parameter):
                init.constant_(parameter, value)

    def extra_repr(self) -> str:
        return self._repr_template.format_map({**self.__dict__, "bias": self.bias is not None})


class LayerNorm(_ScaleAndShift):
    """(x - mean) / √(var + eps) · weight + bias, over the last dims, whose sizes are `normalized_shape`."""

    _repr_template = "{normalized_shape}, eps={eps}, elementwise_affine={elementwise_affine}, bias={bias}"

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = (
            repeated(1, normalized_shape),
            eps,
            elementwise_affine,
        )
        self._add_affine(self.normalized_shape, elementwise_affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(_ScaleAndShift):
    """(x - mean) / √(var + eps) within each group of a sample's channels, then a weight and bias for each channel."""

    _repr_template = "{num_groups}, {num_channels}, eps={eps}, affine={affine}, bias={bias}"

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if num_channels % num_groups:
            raise ValueError(f"num_channels ({num_channels}) must be divisible by num_groups ({num_groups})")
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        self._add_affine((num_channels,), affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class RMSNorm(Module):
    """x / √(mean(x²) + eps) · weight over the last dims: `LayerNorm` without the centring."""

    weight: Parameter  # None with elementwise_affine=False
    _repr_template = "{normalized_shape}, eps={eps}, elementwise_affine={elementwise_affine}"

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = (
            repeated(1, normalized_shape),
            eps,
            elementwise_affine,
        )
        self.register_parameter("weight", new_parameter(self.normalized_shape, device, dtype, elementwise_affine))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set `weight` to 1."""
        if self.weight is not None:
            init.ones_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class LocalResponseNorm(Module):
    """x / (k + alpha · mean(x²)) ** beta, with the mean over `size` neighbouring channels, as in AlexNet."""

    _repr_template = "{size}, alpha={alpha}, beta={beta}, k={k}"

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta = size, alpha, beta
        self.k = k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)
