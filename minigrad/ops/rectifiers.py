"""The two activations, besides `relu`, that are methods of Tensor, and the masking that their derivatives share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigrad.ops.toolkit import (
    Grads,
    Needs,
    Node,
    Ops,
    Value,
    elementwise,
    fused,
    kernels,
    number,
    record,
    require_float,
    same_dtype,
    widened,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class KeepBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mask: Value) -> Grads:
        return (keep(grad, mask),)


keep = fused(KeepBackward0)(kernels.keep)


def leak(values: Value, input: Value, slope: Value) -> Value:
    """`values` where the input is positive, and `slope` times them elsewhere."""
    positive = input > 0
    return keep(values, positive) + keep(values * slope, ~positive)


@elementwise
@widened
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    data, slopes = input._data, weight._data
    channels = data.shape[1] if data.ndim > 1 else 1
    same_dtype(data, slopes)
    require_float(data, "prelu_cpu")
    if slopes.ndim > 1 or slopes.size not in (1, channels):
        raise RuntimeError(
            "Mismatch of parameter numbers and input channel size. "
            f"Found parameter of shape {list(slopes.shape)} and channel size = {channels}."
        )
    if slopes.ndim != data.ndim:
        weight = weight.reshape([slopes.size if dim == 1 else 1 for dim in range(data.ndim)])
    return record(PreluKernelBackward0, leak(data, data, weight._data), (input, weight), input, weight)


class PreluKernelBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, weight: Value) -> Grads:
        return needs[0] and leak(grad, input, weight), needs[1] and keep(grad * input, ~(input > 0))


@elementwise
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    data, lambd = input._data, number(lambd)
    require_float(data, "hardshrink_cpu")
    return record(HardshrinkBackward0, keep(data, ~(np.abs(data) <= lambd)), (input,), input, lambd)


class HardshrinkBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, lambd: float) -> Grads:
        return (keep(grad, ~(xp.abs(input) <= lambd)),)


class RectifierMethods:
    __slots__ = ()

    prelu, hardshrink = prelu, hardshrink
