"""A correct but partial engine on NumPy: float64 alone, arrays for gradients, and NumPy's keywords."""

import numpy as np


class Array:
    def __init__(self, data, *inputs):
        self.data, self.inputs, self.grad = np.array(data, dtype=float), inputs, None
        self.shape = self.data.shape
        self.depth = 1 + max((source.depth for source, _ in inputs), default=0)

    def __add__(self, other):
        other = _lift(other)
        return Array(self.data + other.data, (self, lambda grad: grad), (other, lambda grad: grad))

    def __mul__(self, other):
        other = _lift(other)
        return Array(
            self.data * other.data, (self, lambda grad: grad * other.data), (other, lambda grad: grad * self.data)
        )

    def __matmul__(self, other):
        if self.data.ndim != 2 or other.data.ndim != 2:
            raise ValueError("only matrices are supported")
        return Array(self.data @ other.data, (self, lambda g: g @ other.data.T), (other, lambda g: self.data.T @ g))

    def __getitem__(self, key):
        def scatter(grad):
            total = np.zeros(self.shape)
            np.add.at(total, key, grad)
            return total

        return Array(self.data[key], (self, scatter))

    def sum(self, axis=None, keepdims=False):
        kept = self.data.sum(axis, keepdims=True).shape
        return Array(
            self.data.sum(axis, keepdims=keepdims), (self, lambda grad: grad.reshape(kept) + np.zeros(self.shape))
        )

    def backward(self):
        pending = {self * 1.0: np.ones(self.shape)}
        while pending:
            node = max(pending, key=lambda node: node.depth)
            grad = pending.pop(node)
            for source, rule in node.inputs:
                share = np.asarray(rule(grad))
                share = share.sum(tuple(range(share.ndim - len(source.shape))))
                share = share.sum(tuple(dim for dim, size in enumerate(source.shape) if size == 1), keepdims=True)
                if source.inputs:
                    pending[source] = pending.get(source, 0) + share
                else:
                    source.grad = share if source.grad is None else source.grad + share


def _lift(value):
    return value if isinstance(value, Array) else Array(value)


def tensor(data, requires_grad=False):
    return Array(data)


def tanh(input):
    result = np.tanh(input.data)
    return Array(result, (input, lambda grad: grad * (1 - result**2)))
