"""Gives tensors and ``backward()`` to an engine that has only ``grad(f)`` and functions on arrays.

A tensor remembers the call that made it. ``backward`` hands the engine's `grad` a function that makes those calls
again, so every number, forward and backward, is the engine's own.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

_serials = itertools.count()


def _map(function: Callable[[Tensor], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_map(function, item) for item in value)
    return function(value) if isinstance(value, Tensor) else value


class Tensor:
    def __init__(self, engine: Any, data: Any, requires_grad: bool, call: Any = None, inputs: Any = ()) -> None:
        self._engine, self.data, self.requires_grad, self._call, self._inputs = (
            engine,
            data,
            requires_grad,
            call,
            inputs,
        )
        self._serial = next(_serials)
        self.grad: Any = None

    def tolist(self) -> Any:
        return np.asarray(self.data).tolist()

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "dtype", "item"):
            return getattr(np.asarray(self.data), name)
        if name == "T":
            return _apply(self._engine, operator.attrgetter("T"), self)
        if name in ("reshape", "transpose", "flatten"):  # whose arguments are not those of the functions
            return partial(_apply, self._engine, lambda x, *args: getattr(x, name)(*args), self)
        if name in ("sum", "mean", "prod", "max", "min", "dot"):
            return partial(_apply, self._engine, getattr(self._engine, name), self)
        raise AttributeError(f"a tensor has no attribute {name!r}", name=name)

    def backward(self) -> None:
        history, queue = {self._serial: self}, [self]
        for tensor in queue:
            queue += [history.setdefault(each._serial, each) for each in tensor._inputs if each._serial not in history]
        order = [history[serial] for serial in sorted(history)]

        def again(leaf: Tensor, data: Any) -> Any:
            values = {leaf._serial: data}
            for tensor in order:
                if tensor._call:
                    values[tensor._serial] = tensor._call(lambda each: values.get(each._serial, each.data))
            return values[self._serial]

        for leaf in order:
            if leaf.requires_grad and not leaf._call:
                slope = np.asarray(self._engine.grad(partial(again, leaf))(leaf.data))
                leaf.grad = slope if leaf.grad is None else leaf.grad + slope


def _apply(engine: Any, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    def call(value_of: Callable[[Tensor], Any]) -> Any:
        return function(*_map(value_of, args), **options)

    def result(call: Callable[[Any], Any], data: Any) -> Any:
        if isinstance(data, list | tuple):
            return [result(lambda value_of, i=i: call(value_of)[i], item) for i, item in enumerate(data)]  # type: ignore[misc]
        tracked = any(each.requires_grad for each in inputs) and np.asarray(data).dtype.kind == "f"
        return Tensor(engine, data, True, call, inputs) if tracked else Tensor(engine, data, False)

    inputs: list[Tensor] = []
    _map(inputs.append, args)
    return result(call, call(lambda tensor: tensor.data))


def _operator(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: _apply(operands[0]._engine, function, *operands[:: -1 if reflected else 1])


for _name in "add sub mul truediv floordiv mod pow matmul".split():
    setattr(Tensor, f"__r{_name}__", _operator(getattr(operator, _name), reflected=True))
for _name in "add sub mul truediv floordiv mod pow matmul neg abs getitem lt le gt ge eq ne and or invert".split():
    setattr(Tensor, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))


def adapt(engine: Any, within: Any = None) -> ModuleType:
    """A module with ``tensor``, and with the engine's functions made to take its tensors."""
    module = ModuleType(engine.__name__)

    def function(name: str) -> Any:
        found = getattr(within or engine, name)
        if isinstance(found, ModuleType):
            return adapt(engine, found)
        return partial(_apply, engine, found) if callable(found) and not isinstance(found, type) else found

    def tensor(data: Any, requires_grad: bool = False, **options: Any) -> Tensor:
        return Tensor(engine, getattr(engine, "array", lambda data: data)(data, **options), requires_grad)

    vars(module).update(tensor=tensor, _own_names=set(), __getattr__=function)
    return module
