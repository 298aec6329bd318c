"""The activations that are methods of Tensor; `nn.functional` has the others.

The first three have fused derivatives. Those are ops too, so each has a node for the second derivative.
"""

from __future__ import annotations

from minigrad.kernels.blocks import LARGE
from minigrad.ops.toolkit import *


@elementwise
def tanh(input: Tensor) -> Tensor:
    """(eˣ - e⁻ˣ) / (eˣ + e⁻ˣ), which squashes into (-1, 1). Its derivative is 1 - tanh²."""
    data = floating(input)
    result = np.tanh(data) if data.size < LARGE else elementary.tanh(data)
    return record(TanhBackward0, result, (input,), result)


class TanhBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (tanh_backward(grad, result),)


class TanhBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, grad_output: Value, output: Value) -> Grads:
        for_grad = needs[0] and tanh_backward(grad, output)
        return for_grad, needs[1] and grad * (xp.scale(output, -2) * grad_output)


@fused(TanhBackwardBackward0)
def tanh_backward(grad_output: Array, output: Array) -> Array:
    return (kernels.ONE[output.dtype.char] - output * output) * grad_output


@elementwise
@widened
def sigmoid(input: Tensor) -> Tensor:
    """σ(x) = 1 / (1 + e⁻ˣ), which squashes into (0, 1). Its derivative is σ (1 - σ)."""
    result = kernels.sigmoid(floating(input))
    return record(SigmoidBackward0, result, (input,), result)


class SigmoidBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (sigmoid_backward(grad, result),)


class SigmoidBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, grad_output: Value, output: Value) -> Grads:
        for_grad = needs[0] and sigmoid_backward(grad, output)
        slope = needs[1] and xp.shift(xp.scale(output, -2), 1)  # 1 - 2 * output, with the nodes that PyTorch draws
        return for_grad, needs[1] and grad * grad_output * slope


@fused(SigmoidBackwardBackward0)
def sigmoid_backward(grad_output: Array, output: Array) -> Array:
    return (kernels.ONE[output.dtype.char] - output) * grad_output * output


@elementwise
def relu(input: Tensor) -> Tensor:
    """max(x, 0). Its gradient at 0 is 0."""
    data = input._data
    if data.dtype.kind == "b":
        raise RuntimeError("Boolean inputs not supported for relu")
    out = destination(input) if input._is_destination else None
    result = kernels.at_least(data, kernels.ZERO.get(data.dtype.char, 0), out)
    return record(ReluBackward0, result, (input,), result)


class ReluBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (threshold_backward(grad, result, 0),)  # 0 at the kink


class ThresholdBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, threshold: float) -> Grads:
        return needs[0] and threshold_backward(grad, input, threshold), needs[1] and xp.zeros_like(grad)


@fused(ThresholdBackwardBackward0)
def threshold_backward(grad_output: Array, input: Array, threshold: float) -> Array:
    limit = threshold or kernels.ZERO.get(input.dtype.char, 0)
    return kernels.keep(grad_output, ~(input <= limit))  # not `>`: a NaN input lets the gradient through


class KeepBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mask: Value) -> Grads:
        return (keep(grad, mask),)


keep = fused(KeepBackward0)(kernels.keep)


def leak(values: Value, input: Value, slope: Value) -> Value:
    """`values` where the input is positive, and `slope` times them elsewhere."""
    positive = input > 0
    if isinstance(positive, np.ndarray) and positive.size >= kernels.SMALL and type(slope) is float and 0 < slope < 1:
        factors = positive.astype(values.dtype)
        return values * factors.clip(slope, 1, out=factors)  # in half the time
    return keep(values, positive) + keep(values * slope, ~positive)


@elementwise
@widened
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """x where it is positive, and weight · x elsewhere, with one weight for all or for each channel."""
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
    """0 where |x| ≤ lambd, and x elsewhere."""
    data, lambd = input._data, number(lambd)
    require_float(data, "hardshrink_cpu")
    return record(HardshrinkBackward0, keep(data, ~(np.abs(data) <= lambd)), (input,), input, lambd)


class HardshrinkBackward0(Node):
    @cheap_blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, lambd: float) -> Grads:
        return (keep(grad, ~(xp.abs(input) <= lambd)),)
