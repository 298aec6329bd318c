"""A first engine, as many people write it: floats for gradients, a recursive walk, and no way to print a value."""


class Number:
    def __init__(self, data, parents=(), spread=None):
        self.data, self.grad, self.parents, self.spread = data, 0.0, parents, spread

    def __add__(self, other):
        other = other if isinstance(other, Number) else Number(other)
        return Number(self.data + other.data, (self, other), lambda grad: (grad, grad))

    def __mul__(self, other):
        other = other if isinstance(other, Number) else Number(other)
        return Number(self.data * other.data, (self, other), lambda grad: (grad * other.data, grad * self.data))

    def __pow__(self, power):
        assert isinstance(power, int | float)
        return Number(self.data**power, (self,), lambda grad: (grad * power * self.data ** (power - 1),))

    def __sub__(self, other):
        return self + other * -1

    def __truediv__(self, other):
        return self * other**-1

    __radd__, __rmul__ = __add__, __mul__

    def visit(self, order):
        if self not in order:
            for parent in self.parents:
                parent.visit(order)
            order[self] = None
        return order

    def backward(self):
        self.grad = 1.0
        for node in reversed(self.visit({})):
            for parent, grad in zip(node.parents, node.spread(node.grad) if node.parents else ()):
                parent.grad += grad


def tensor(data, requires_grad=False):
    return Number(data)
