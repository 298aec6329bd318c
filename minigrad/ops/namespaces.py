"""The two namespaces that a derivative's `xp` can be.

Both have every op by name. They also convert: `to_tensor` and `from_tensor` between their own kind of value and a
Tensor, and `for_user` for a gradient that leaves the backward pass.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import kernels, ops
from minigrad.core.base import TensorBase, wrap
from minigrad.core.graph import Ops, Value
from minigrad.kernels import indexing as index_kernels


def _functions_in(module: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if callable(value) and not isinstance(value, type)}


class TensorOps(Ops):
    """Under ``create_graph=True``, values are tensors and every step is recorded."""

    records = True

    def __init__(self) -> None:
        vars(self).update(_functions_in(ops))

    def to_tensor(self, value: Value) -> Any:
        return value

    for_user = to_tensor

    def widen(self, value: Value) -> Value:
        narrow = isinstance(value, TensorBase) and value._data.dtype.char in kernels.NARROW
        return ops.cast(value, kernels.WIDE) if narrow else value

    def from_tensor(self, tensor: Any) -> Value:
        return tensor

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


class ArrayOps(Ops):
    """In an ordinary pass, values are arrays. An op that has no kernel is called with its arguments wrapped."""

    records = False

    def __init__(self) -> None:
        wrapped = {name: functools.partial(self.call, function) for name, function in _functions_in(ops).items()}
        vars(self).update(wrapped | _functions_in(kernels) | _functions_in(index_kernels))

    def to_tensor(self, value: Value) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return wrap(value)
        return type(value)(map(self.to_tensor, value)) if type(value) in (list, tuple) else value

    def widen(self, value: Value) -> Value:
        return kernels.wide(value) if isinstance(value, np.ndarray | np.generic) else value

    def for_user(self, grad: Value) -> Any:
        """A gradient as a tensor that can be viewed and written to, which a read-only broadcast cannot."""
        return (
            None
            if grad is None
            else wrap(grad if isinstance(grad, np.generic) or grad.flags.writeable else grad.copy())
        )

    def from_tensor(self, tensor: Any) -> Value:
        if isinstance(tensor, TensorBase):
            return tensor._data
        return tuple(map(self.from_tensor, tensor)) if isinstance(tensor, list | tuple) else tensor

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call any function of tensors."""
        keywords = {name: self.to_tensor(value) for name, value in kwargs.items()}
        return self.from_tensor(function(*map(self.to_tensor, args), **keywords))


TENSORS, ARRAYS = TensorOps(), ArrayOps()
