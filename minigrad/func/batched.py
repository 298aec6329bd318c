"""A batched tensor looks like one sample, and holds all of them along a hidden first dim.

Autograd never sees one: graphs are recorded on the whole tensors inside. Under nested `vmap`s, what is inside is
itself batched, at an earlier level.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.base import Size
from minigrad.core.devices import is_meta
from minigrad.core.keywords import respelled
from minigrad.overrides.watcher import map_tensors


class Level:
    """One call of `vmap`."""

    _numbers = itertools.count()

    def __init__(self, size: int, randomness: str = "error", spreads: bool = True) -> None:
        self.number, self.size, self.randomness = next(self._numbers), size, randomness
        self.spreads = spreads  # whether what is differentiated inside gets a derivative for each sample


class _Open(threading.local):
    levels: tuple[Level, ...] = ()


open_levels = _Open()


@contextlib.contextmanager
def with_levels(levels: Sequence[Level]) -> Iterator[None]:
    before, open_levels.levels = open_levels.levels, tuple(levels)
    try:
        yield
    finally:
        open_levels.levels = before


class NoValues(RuntimeError):
    """Something tried to read the values of a sample, of which there are many."""


def _refuse(*args: Any, **kwargs: Any) -> Any:
    raise NoValues("vmap: this needs the values of a single sample, and a batched tensor stands for many")


class _Outline:
    """In the place of a batched tensor's array: a sample's shape, type and strides, and an error for all else."""

    def __init__(self, whole: Any) -> None:
        self.shape, self.strides, self.dtype = whole.shape[1:], whole.strides[1:], whole.dtype
        self.ndim, self.size, self.itemsize = len(self.shape), math.prod(self.shape), whole.itemsize
        self.nbytes = self.size * self.itemsize
        self.base = whole.base if is_meta(whole) else None  # which tells the device

    def __len__(self) -> int:
        return self.shape[0]

    @functools.cached_property
    def flags(self) -> Any:
        return np.lib.stride_tricks.as_strided(np.empty(0, self.dtype), self.shape, self.strides).flags  # never read

    __getattr__ = __array__ = __getitem__ = __setitem__ = __iter__ = __bool__ = __neg__ = __abs__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __invert__ = __int__ = _refuse


for _name in "add sub mul truediv floordiv mod pow matmul and or xor".split():
    for _form in "", "r":
        setattr(_Outline, f"__{_form}{_name}__", _refuse)


class Batched(Tensor):
    __slots__ = ("unbatched", "level")
    __torch_function__ = None  # type: ignore[assignment]

    unbatched: Tensor
    level: Level
    _requires_grad = _node = _grad = _writes = _view = property(_refuse, _refuse)
    output_nr, retains_grad = 0, False

    def __new__(cls, unbatched: Tensor, level: Level) -> Batched:
        tensor = object.__new__(cls)
        tensor.unbatched, tensor.level = unbatched, level
        return tensor

    @property
    def _data(self) -> Any:
        return _Outline(self.unbatched._data)

    # What rules ask most often, without the cost of an outline.

    @property
    def shape(self) -> Size:
        return self.unbatched.shape[1:]

    @property
    def ndim(self) -> int:
        return self.unbatched.ndim - 1

    def is_inference(self) -> bool:
        return self.unbatched.is_inference()

    def __repr__(self) -> str:
        depth = open_levels.levels.index(self.level) + 1 if self.level in open_levels.levels else 0
        values = textwrap.indent(repr(self.unbatched), "    ")
        return f"BatchedTensor(lvl={depth}, bdim=0, value=\n{values}\n)"


def is_at(level: Level, value: Any) -> bool:
    return type(value) is Batched and value.level is level


def lift(level: Level, tensor: Any) -> Any:
    """All the samples along a first dim. A tensor that is the same for each is expanded."""
    return tensor.unbatched if is_at(level, tensor) else tensor.expand(level.size, *tensor.shape)


def strip(tensor: Any) -> tuple[list[Level], Tensor]:
    """The levels of a tensor, earliest first, and the whole of it, whose first dims are theirs."""
    levels: list[Level] = []
    while type(tensor) is Batched:
        tensor, levels = tensor.unbatched, [tensor.level, *levels]
    return levels, tensor


def dress(levels: Sequence[Level], whole: Tensor) -> Tensor:
    """The inverse of `strip`."""
    for level in levels:
        whole = Batched(whole, level)
    return whole


def expose(tensor: Tensor, levels: Sequence[Level]) -> Tensor:
    """Make `levels` the first dims of a tensor, and leave it batched at its others."""
    present, whole = strip(tensor)
    for level in levels:
        if level not in present:
            present, whole = [level, *present], whole.expand(level.size, *whole.shape)
    others = [level for level in present if level not in levels]
    return dress(others, _reordered(whole, present, [*others, *levels]))


def conceal(tensor: Tensor, levels: Sequence[Level]) -> Tensor:
    """The inverse of `expose`."""
    others, whole = strip(tensor)
    wanted = sorted([*others, *levels], key=lambda level: level.number)
    return dress(wanted, _reordered(whole, [*others, *levels], wanted))


def _reordered(whole: Tensor, present: list[Level], wanted: list[Level]) -> Tensor:
    return whole if present == wanted else whole.permute(*map(present.index, wanted), *range(len(wanted), whole.ndim))


class _Parameters:
    """An op's signature, to name a call's arguments by. `inspect` does that too, at several times the cost."""

    def __init__(self, op: Any) -> None:
        self.signature = inspect.signature(op)
        every, kinds = self.signature.parameters.values(), inspect.Parameter
        self.positional = [each.name for each in every if each.kind < kinds.VAR_POSITIONAL]
        self.keywords = [each.name for each in every if each.kind is kinds.KEYWORD_ONLY]
        self.rest = next((each.name for each in every if each.kind is kinds.VAR_POSITIONAL), None)
        self.more = next((each.name for each in every if each.kind is kinds.VAR_KEYWORD), None)
        empty: dict[Any, Any] = {self.rest: (), self.more: {}}
        self.defaults: dict[str, Any] = {each.name: empty.get(each.name, each.default) for each in every}
        self.checked: set[tuple[Any, ...]] = set()  # the forms of call that fit

    def named(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        kwargs = kwargs and respelled(kwargs, self.defaults)
        if (form := (len(args), *kwargs)) not in self.checked:
            self.signature.bind(*args, **kwargs)
            self.checked.add(form)
        arguments = self.defaults | dict(zip(self.positional, args))
        if self.rest:
            arguments[self.rest] = tuple(args[len(self.positional) :])
        for name, value in kwargs.items():
            if name in self.positional or name in self.keywords:
                arguments[name] = value
            elif self.more:
                arguments[self.more] = arguments[self.more] | {name: value}
        return arguments

    def spelled(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The inverse of `named`."""
        args = [arguments[name] for name in self.positional] + [*(arguments[self.rest] if self.rest else ())]
        return args, {name: arguments[name] for name in self.keywords} | (arguments[self.more] if self.more else {})


_parameters = functools.cache(_Parameters)


class Call:
    """One call of an op on batched tensors, as a rule gets it: ``call["dim"]`` is an argument, by its name."""

    def __init__(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any], level: Level) -> None:
        self.op, self.level, self.parameters = op, level, _parameters(op)
        self.arguments = self.parameters.named(args, kwargs)
        self.names = list(self.arguments)
        self.input = self[self.names[0]]

    def __getitem__(self, name: str) -> Any:
        return self.arguments.get(name)

    def is_batched(self, *values: Any) -> bool:
        return any(is_at(self.level, value) for value in values)

    def lift(self, value: Any) -> Any:
        return map_tensors(functools.partial(lift, self.level), value)

    def run(self, first: Any, **changes: Any) -> Any:
        """Call the op on whole tensors, with another first argument and some others changed."""
        args, kwargs = self.parameters.spelled({**self.arguments, self.names[0]: first, **changes})
        return self.op(*args, **kwargs)

    def wrap(self, result: Any) -> Any:
        return map_tensors(lambda tensor: Batched(tensor, self.level), result)


# A rule returns the op's batched result, or NotImplemented for a form that it leaves to the loop.
Rule = Callable[[Call], Any]
RULES: dict[Any, Rule] = {}


def rule(*ops: Any) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys([getattr(op, "op", op) for op in ops], function))
        return function

    return register


def named(namespace: Any, names: str) -> list[Any]:
    return [getattr(namespace, name) for name in names.split()]
