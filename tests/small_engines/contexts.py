"""Function classes with a context: float32, scalars of shape (1,), and a `grad_fn` that is not PyTorch's."""

import numpy as np


class Tensor:
    def __init__(self, data):
        self.data, self.grad, self.grad_fn = np.atleast_1d(np.array(data, np.float32)), None, None

    @property
    def shape(self):
        return self.data.shape

    def backward(self):
        assert self.data.size == 1, "backward needs a single number"
        order, stack, seen = [], [(self, False)], set()
        while stack:
            node, done = stack.pop()
            if done:
                order.append(node)
            elif id(node) not in seen:
                seen.add(id(node))
                node.grad = np.zeros_like(node.data)
                stack += [(node, True), *((parent, False) for parent in getattr(node.grad_fn, "parents", ()))]
        self.grad = np.ones_like(self.data)
        for node in reversed(order):
            if node.grad_fn:
                for parent, grad in zip(node.grad_fn.parents, node.grad_fn.backward(node.grad)):
                    parent.grad = parent.grad + _unbroadcast(grad, parent.shape)

    def __add__(self, other):
        return Add().apply(self, other)

    def __mul__(self, other):
        return Mul().apply(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other):
        return self + other * -1

    def relu(self):
        return ReLU().apply(self)

    def matmul(self, other):
        if self.data.ndim != 2 or other.data.ndim != 2:
            raise ValueError("expected two matrices")
        return MatMul().apply(self, other)

    def sum(self, axis=None):
        return Sum(axis).apply(self)


def _unbroadcast(grad, shape):
    grad = grad.sum(tuple(range(grad.ndim - len(shape))))
    return grad.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


class Function:
    def __init__(self, option=None):
        self.option = option

    def apply(self, *inputs):
        self.parents = [each if isinstance(each, Tensor) else Tensor(each) for each in inputs]
        self.saved = [parent.data for parent in self.parents]
        result = Tensor(self.forward(*self.saved))
        result.grad_fn = self
        return result


class Add(Function):
    forward = staticmethod(np.add)

    def backward(self, grad):
        return grad, grad


class Mul(Function):
    forward = staticmethod(np.multiply)

    def backward(self, grad):
        return grad * self.saved[1], grad * self.saved[0]


class MatMul(Function):
    forward = staticmethod(np.matmul)

    def backward(self, grad):
        return grad @ self.saved[1].T, self.saved[0].T @ grad


class ReLU(Function):
    def forward(self, x):
        return np.maximum(x, 0)

    def backward(self, grad):
        return (grad * (self.saved[0] >= 0),)


class Sum(Function):
    def forward(self, x):
        return x.sum() if self.option is None else x.sum(self.option, keepdims=True)

    def backward(self, grad):
        return (np.broadcast_to(grad, self.saved[0].shape),)
