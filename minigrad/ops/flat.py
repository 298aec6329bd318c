"""What derivatives share where a function is flat, or has no derivative."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad import kernels
from minigrad.core.base import TensorBase
from minigrad.core.graph import Grads, Needs, Node, Ops, Value
from minigrad.core.mode import mode
from minigrad.core.record import record
from minigrad.kernels import Array

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class FlatBackward(Node):
    """Zero for every input: the derivative of a step function, or of values that were overwritten."""

    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return [need and xp.zeros_like(grad) for need in needs]


def only_where(xp: Ops, mask: Value, grad: Value) -> Value:
    """`grad` where `mask` holds, and 0 elsewhere even if `grad` is NaN there."""
    return xp.where(mask, grad, 0.0) if xp.records else kernels.keep(grad, mask)


def quotient_or_zero(xp: Ops, grad: Value, divisor: Value) -> Value:
    """0 where the divisor is. Forward mode must not divide there at all, or it would be left with NaN."""
    return only_where(xp, divisor != 0, grad / (xp.where(divisor == 0, 1.0, divisor) if mode.transformed else divisor))


def without_derivative(name: str, result: Array, *inputs: Any, kind: type[Node] | None = None) -> Tensor:
    """For an op that PyTorch records but cannot differentiate: the backward pass fails only if it gets here."""
    return record(kind or NoDerivative, result, [each for each in inputs if isinstance(each, TensorBase)], name)


class NoDerivative(Node, name="NotImplemented"):
    """The node of an op that has no derivative: a backward pass that reaches it raises."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, name: str) -> Grads:
        raise RuntimeError(f"derivative for aten::{name} is not implemented")
