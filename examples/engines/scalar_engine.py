"""Backpropagation on single numbers: a whole autograd engine, with PyTorch's spelling.

Every operation computes its value and notes the slope of that value with respect to each input.
``backward`` then applies the chain rule, from the result back to the leaves.

Copy this file, change it, and see what PyTorch makes of it:

    python -m reference grade --engine examples.engines.scalar_engine
"""

from __future__ import annotations

import math


class Tensor:
    def __init__(self, value: float, *inputs: tuple[Tensor, float], requires_grad: bool = False) -> None:
        self.value = float(value)
        self.inputs = [(source, slope) for source, slope in inputs if source.requires_grad]
        self.requires_grad: bool = requires_grad or bool(self.inputs)
        self.grad: Tensor | None = None

    def backward(self) -> None:
        grads = {self: 1.0}
        for node in reversed(self._history()):
            grad = grads.pop(node)
            for source, slope in node.inputs:
                # The chain rule. A value that is used twice gets the sum of both gradients.
                grads[source] = grads.get(source, 0.0) + grad * slope
            if not node.inputs:  # A leaf keeps its gradient, and adds to it from one pass to the next.
                node.grad = Tensor(grad) if node.grad is None else node.grad + grad

    def _history(self) -> list[Tensor]:
        """All that this tensor depends on, each after its inputs. A loop: recursion would overflow on long chains."""
        order, seen, stack = [], set(), [(self, False)]
        while stack:
            node, inputs_done = stack.pop()
            if inputs_done:
                order.append(node)
            elif node not in seen:
                seen.add(node)
                stack.append((node, True))
                stack.extend((source, False) for source, _ in node.inputs)
        return order

    def __add__(self, other: Tensor | float) -> Tensor:
        other = _lift(other)
        return Tensor(self.value + other.value, (self, 1.0), (other, 1.0))

    def __mul__(self, other: Tensor | float) -> Tensor:
        other = _lift(other)
        return Tensor(self.value * other.value, (self, other.value), (other, self.value))

    def __pow__(self, other: Tensor | float) -> Tensor:
        other = _lift(other)
        base, exponent = self.value, other.value
        result = math.pow(base, exponent)
        by_base = exponent * math.pow(base, exponent - 1) if exponent and self.requires_grad else 0.0
        by_exponent = result * math.log(base) if base and other.requires_grad else 0.0
        return Tensor(result, (self, by_base), (other, by_exponent))

    # The rest of arithmetic is made of those three. In `5 - x`, Python calls x.__rsub__(5): mind the order.
    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Tensor:
        return self * -1

    def __sub__(self, other: Tensor | float) -> Tensor:
        return self + -other

    def __rsub__(self, other: float) -> Tensor:
        return -self + other

    def __truediv__(self, other: Tensor | float) -> Tensor:
        return self * other**-1

    def __rtruediv__(self, other: float) -> Tensor:
        return self**-1 * other

    def __rpow__(self, other: float) -> Tensor:
        return Tensor(other) ** self

    def sqrt(self) -> Tensor:
        return self**0.5

    def exp(self) -> Tensor:
        result = math.exp(self.value)
        return Tensor(result, (self, result))

    def log(self) -> Tensor:
        return Tensor(math.log(self.value), (self, 1 / self.value))

    def sin(self) -> Tensor:
        return Tensor(math.sin(self.value), (self, math.cos(self.value)))

    def cos(self) -> Tensor:
        return Tensor(math.cos(self.value), (self, -math.sin(self.value)))

    def tanh(self) -> Tensor:
        result = math.tanh(self.value)
        return Tensor(result, (self, 1 - result**2))

    def sigmoid(self) -> Tensor:
        return ((self / 2).tanh() + 1) / 2  # 1 / (1 + exp(-x)), in a form that cannot overflow

    def relu(self) -> Tensor:
        return Tensor(max(self.value, 0.0), (self, float(self.value > 0)))  # at the kink, PyTorch's slope is 0

    def abs(self) -> Tensor:
        return self.relu() + (-self).relu()

    def item(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"tensor({self.value:.4f})"


def _lift(value: Tensor | float) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value)


def tensor(value: float, requires_grad: bool = False) -> Tensor:
    return Tensor(value, requires_grad=requires_grad)
