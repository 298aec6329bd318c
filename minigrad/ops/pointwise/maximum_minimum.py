"""The larger or smaller of two values, element by element."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair, or NaN if either is. At a tie, each gets half of the gradient."""
    return record(MaximumBackward0, np.maximum(*tensor_pair(input, other)), (input, other), input, other)


class MaximumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return _to_the_larger(xp, grad, needs, input, other)


@elementwise
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair, or NaN if either is. At a tie, each gets half of the gradient."""
    return record(MinimumBackward0, np.minimum(*tensor_pair(input, other)), (input, other), input, other)


class MinimumBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return _to_the_larger(xp, grad, needs, other, input)


def _to_the_larger(xp: Ops, grad: Value, needs: Needs, first: Value, second: Value) -> Grads:
    """A tie gives half to each. Against NaN neither loses, so both get it all."""
    first, second = xp.type_as(first, grad), xp.type_as(second, grad)
    share = xp.where(first == second, grad / 2, grad)
    return needs[0] and only_where(xp, ~(first < second), share), needs[1] and only_where(xp, ~(first > second), share)


@elementwise
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair, where a number wins over NaN."""
    return record(FmaxBackward0, np.fmax(*tensor_pair(input, other)), (input, other), input, other)


class FmaxBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        chosen = (input >= other) | (other != other)  # a tie goes to the first
        return only_where(xp, chosen, grad), only_where(xp, ~chosen, grad)


@elementwise
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair, where a number wins over NaN."""
    return record(FminBackward0, np.fmin(*tensor_pair(input, other)), (input, other), input, other)


class FminBackward0(FmaxBackward0):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return super().backward(xp, grad, needs, -xp.type_as(input, grad), -xp.type_as(other, grad))
