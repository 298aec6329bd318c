"""A sound engine on NumPy arrays as courses build it: a few primitives, and the rest made of those."""

import numpy as np


def _unbroadcast(grad, shape):
    grad = grad.sum(tuple(range(grad.ndim - len(shape))))
    return grad.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


def _lift(value):
    return value if isinstance(value, Tensor) else Tensor(value, constant=True)


class Tensor:
    def __init__(self, data, *inputs, constant=False):
        self.data, self.constant, self.grad = np.array(data, float), constant, None
        self.inputs = [(source, rule) for source, rule in inputs if not source.constant]
        self.shape, self.depth = self.data.shape, 1 + max((source.depth for source, _ in inputs), default=0)

    def backward(self):
        pending = {self: np.ones(self.shape)}
        while pending:
            node = max(pending, key=lambda node: node.depth)
            grad = pending.pop(node)
            if not node.inputs:
                node.grad = grad if node.grad is None else node.grad + grad
            for source, rule in node.inputs:
                pending[source] = pending.get(source, 0) + _unbroadcast(np.asarray(rule(grad)), source.shape)

    def __add__(self, other):
        other = _lift(other)
        return Tensor(self.data + other.data, (self, lambda g: g), (other, lambda g: g))

    def __mul__(self, other):
        other = _lift(other)
        return Tensor(self.data * other.data, (self, lambda g: g * other.data), (other, lambda g: g * self.data))

    def __pow__(self, n):
        assert isinstance(n, int | float)
        return Tensor(self.data**n, (self, lambda g: g * n * self.data ** (n - 1 if n else 1)))

    def __matmul__(self, other):
        assert self.data.ndim == other.data.ndim == 2
        return Tensor(self.data @ other.data, (self, lambda g: g @ other.data.T), (other, lambda g: self.data.T @ g))

    def exp(self):
        return Tensor(result := np.exp(self.data), (self, lambda g: g * result))

    def log(self):
        return Tensor(np.log(self.data), (self, lambda g: g / self.data))

    def tanh(self):
        return Tensor(result := np.tanh(self.data), (self, lambda g: g * (1 - result**2)))

    def relu(self):
        return Tensor(np.maximum(self.data, 0), (self, lambda g: g * (self.data > 0)))

    def sum(self, axis=None, keepdims=False):
        kept = self.data.sum(axis, keepdims=True).shape
        return Tensor(self.data.sum(axis, keepdims=keepdims), (self, lambda g: g.reshape(kept) + np.zeros(self.shape)))

    def reshape(self, shape):
        return Tensor(self.data.reshape(shape), (self, lambda g: g.reshape(self.shape)))

    def transpose(self, axes):
        return Tensor(self.data.transpose(axes), (self, lambda g: g.transpose(np.argsort(np.mod(axes, len(axes))))))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -_lift(other)

    def __truediv__(self, other):
        return self * _lift(other) ** -1

    def abs(self):
        return self.relu() + (-self).relu()

    def sigmoid(self):
        return ((self * 0.5).tanh() + 1) * 0.5

    def mean(self, axis=None, keepdims=False):
        total = self.sum(axis, keepdims)
        return total * (total.data.size / self.data.size)

    def softmax(self, axis):
        powers = (self - self.data.max(axis, keepdims=True)).exp()
        return powers / powers.sum(axis, True)
