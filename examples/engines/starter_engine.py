"""An autograd engine on single numbers, for you to finish.

1. It has one mistake. Check it, read the fault, and mend it.
2. Add what is missing: -, /, ** and the functions.
   Each needs only its value and its slopes, as exp shows.
"""

import math


class Tensor:
    def __init__(self, value, *inputs):
        self.value = float(value)
        self.inputs = inputs  # pairs of (tensor, slope)
        self.grad = 0.0

    def __add__(self, other):
        other = lift(other)
        result = self.value + other.value
        return Tensor(result, (self, 1.0), (other, 1.0))

    def __mul__(self, other):
        other = lift(other)
        result = self.value * other.value
        return Tensor(result, (self, other.value), (other, self.value))

    __radd__, __rmul__ = __add__, __mul__  # for 2 + x and 2 * x

    def exp(self):
        result = math.exp(self.value)
        return Tensor(result, (self, result))

    def backward(self):
        grads = {self: 1.0}
        for node in reversed(history(self)):
            node.grad += grads[node]
            for source, slope in node.inputs:
                grads[source] = grads[node] * slope  # the chain rule


def history(result):
    """All that a result depends on, each after its inputs."""
    order, seen, stack = [], set(), [(result, False)]
    while stack:
        node, inputs_done = stack.pop()
        if inputs_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((source, False) for source, _ in node.inputs)
    return order


def lift(value):
    return value if isinstance(value, Tensor) else Tensor(value)


def tensor(value, requires_grad=False):
    return Tensor(value)
