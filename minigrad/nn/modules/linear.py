"""Linear layers. `Linear` is the pattern for every layer: keep the settings, make the parameters, call a function."""

from __future__ import annotations

import math
from typing import Any

from minigrad._tensor import Tensor
from minigrad.nn import functional as F, init
from minigrad.nn.modules.lazy import _LazyLayer
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Device, DType, new_parameter, reset_affine
from minigrad.nn.parameter import Parameter


class Linear(Module):
    """y = x Wᵀ + b over the last dim, with a learned `weight` of (out_features, in_features) and `bias`."""

    weight: Parameter
    bias: Parameter  # None with bias=False

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = new_parameter((out_features, in_features), device, dtype)
        self.register_parameter("bias", new_parameter((out_features,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly within ±1/√in_features."""
        reset_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"


class NonDynamicallyQuantizableLinear(Linear):
    """Attention's output projection, under the name that PyTorch prints and pickles."""


class LazyLinear(_LazyLayer, Linear):
    """A `Linear` that takes `in_features` from its first input."""

    cls_to_become = Linear

    def __init__(self, out_features: int, bias: bool = True, device: Device = None, dtype: DType = None) -> None:
        super().__init__(0, out_features, bias, device, dtype)
        self._defer("weight", "bias")

    def _adopt_input(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        self.in_features = input.shape[-1]
        return {"weight": (self.out_features, self.in_features), "bias": (self.out_features,)}


class Bilinear(Module):
    """yₖ = x₁ᵀ Wₖ x₂ + bₖ: a learned weight for each product of a feature of one input with one of the other."""

    weight: Parameter
    bias: Parameter  # None with bias=False

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if in1_features <= 0:
            raise ValueError(f"in1_features must be > 0, but got {in1_features}")
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self.weight = new_parameter((out_features, in1_features, in2_features), device, dtype)
        self.register_parameter("bias", new_parameter((out_features,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly within ±1/√in1_features."""
        bound = 1 / math.sqrt(self.in1_features)
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in1_features={self.in1_features}, in2_features={self.in2_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Identity(Module):
    """Return the input itself. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input
