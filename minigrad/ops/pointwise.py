"""The everyday functions of one element. Each saves its input or its result, whichever PyTorch saves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from minigrad.ops.flat import FlatBackward
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Ops,
    Value,
    elementwise,
    floating,
    fused,
    inplace,
    kernels,
    record,
    require_float,
    widened,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@elementwise
def sin(input: Tensor) -> Tensor:
    return record(SinBackward0, np.sin(floating(input)), (input,), input)


class SinBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.cos(input),)


@elementwise
def cos(input: Tensor) -> Tensor:
    return record(CosBackward0, np.cos(floating(input)), (input,), input)


class CosBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * -xp.sin(input),)


@elementwise
def exp(input: Tensor) -> Tensor:
    result = np.exp(floating(input))
    return record(ExpBackward0, result, (input,), result)


class ExpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * result,)


@elementwise
def log(input: Tensor) -> Tensor:
    return record(LogBackward0, np.log(floating(input)), (input,), input)


class LogBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad / input,)


@elementwise
def sqrt(input: Tensor) -> Tensor:
    result = np.sqrt(floating(input))
    return record(SqrtBackward0, result, (input,), result)


class SqrtBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad / xp.scale(result, 2),)


@elementwise
def abs(input: Tensor) -> Tensor:
    if input._data.dtype.kind == "b":
        require_float(input._data, "abs_cpu")
    return record(AbsBackward0, np.abs(input._data), (input,), input)


class AbsBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.sign(input),)  # 0 at the kink


@elementwise
def sign(input: Tensor) -> Tensor:
    return record(SignBackward0, kernels.sign(input._data), (input,))


class SignBackward0(FlatBackward):
    pass


# The activations have fused derivatives. Those are ops too, so each has a node for the second derivative.


@elementwise
def tanh(input: Tensor) -> Tensor:
    result = np.tanh(floating(input))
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
    result = kernels.sigmoid(floating(input))
    return record(SigmoidBackward0, result, (input,), result)


class SigmoidBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (sigmoid_backward(grad, result),)


class SigmoidBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, grad_output: Value, output: Value) -> Grads:
        for_grad = needs[0] and sigmoid_backward(grad, output)
        slope = needs[1] and xp.shift(xp.scale(output, -2), 1)
        return for_grad, needs[1] and grad * grad_output * slope


@fused(SigmoidBackwardBackward0)
def sigmoid_backward(grad_output: Array, output: Array) -> Array:
    return (kernels.ONE[output.dtype.char] - output) * grad_output * output


@elementwise
def relu(input: Tensor) -> Tensor:
    data = input._data
    if data.dtype.kind == "b":
        raise RuntimeError("Boolean inputs not supported for relu")
    result = kernels.at_least(data, kernels.ZERO.get(data.dtype.char, 0))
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


absolute = abs


class PointwiseMethods:
    __slots__ = ()

    sin, sin_ = sin, inplace(sin)
    cos, cos_ = cos, inplace(cos)
    exp, exp_ = exp, inplace(exp)
    log, log_ = log, inplace(log)
    sqrt, sqrt_ = sqrt, inplace(sqrt)
    abs = absolute = __abs__ = abs
    abs_ = absolute_ = inplace(abs)
    sign, sign_ = sign, inplace(sign)
    tanh, tanh_ = tanh, inplace(tanh)
    sigmoid, sigmoid_ = sigmoid, inplace(sigmoid)
    relu, relu_ = relu, inplace(relu)
