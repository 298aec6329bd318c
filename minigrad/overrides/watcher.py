"""What the watchers of the door share: their order, their thread, and stepping aside while they call an op."""

from __future__ import annotations

import contextlib
import enum
import threading
from collections.abc import Iterator
from typing import Any, Self

from minigrad.core.base import TensorBase
from minigrad.core.door import PASS, watchers
from minigrad.core.graph import Node


class Rank(enum.IntEnum):
    """Who is asked first. The user's code sees a call as it was written; the last sees plain tensors."""

    MODE, SUBCLASS, AUTOCAST, BATCHING, SAVING, FORWARD, META, RECORDING = range(8)


class _Paused(threading.local):
    watchers: tuple[Watcher, ...] = ()


_paused = _Paused()
_SEQUENCES = list, tuple


class Watcher:
    """Is asked about every op from `install` to `remove`, or inside a ``with`` block in that block's thread."""

    rank: Rank
    thread: int | None = None

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of the call, or PASS to leave it to the others."""
        raise NotImplementedError

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self in _paused.watchers or self.thread not in (None, threading.get_ident()):
            return PASS
        return self.handle(getattr(op, "same_as", op), args, kwargs)  # a method counts as its function

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, _paused.watchers = _paused.watchers, (*_paused.watchers, self)
        try:
            yield
        finally:
            _paused.watchers = before

    def install(self) -> None:
        """Among those of one rank, the newest is asked first."""
        watchers.insert(sum(other.rank < self.rank for other in watchers), self)  # type: ignore[attr-defined]

    def remove(self) -> None:
        watchers.remove(self)

    def __enter__(self) -> Self:
        self.thread = threading.get_ident()
        self.install()
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def tensors_in(*values: Any) -> list[Any]:
    """The tensors among arguments or results, also inside lists, tuples and dicts."""
    found = []
    for value in values:
        if isinstance(value, TensorBase):
            found.append(value)
        elif isinstance(value, _SEQUENCES):
            found += tensors_in(*value)
        elif isinstance(value, dict) and value:
            found += tensors_in(*value.values())
    return found


def unbatched(tensor: Any) -> Any:
    """Under `vmap`, the plain tensor that holds all the samples. Any other tensor is that itself."""
    while hasattr(type(tensor), "unbatched"):
        tensor = tensor.unbatched
    return tensor


def nodes_since(order: float, tensors: list[Any]) -> list[Node]:
    """The nodes behind `tensors`, and behind the bases of views, that are newer than `order`. The oldest is first."""
    waiting = [tensor._node for tensor in tensors] + [each._view.base._node for each in tensors if each._view]
    found: set[Node] = set()
    while waiting:
        if (node := waiting.pop()) is not None and node.edges and node.order < order and node not in found:
            found.add(node)
            waiting += node.edges
    return sorted(found, key=lambda node: -node.order)


def map_tensors(function: Any, value: Any) -> Any:
    """`value`, with `function` applied to each of `tensors_in`."""
    if isinstance(value, TensorBase):
        return function(value)
    if isinstance(value, dict):
        return {name: map_tensors(function, item) for name, item in value.items()}
    if isinstance(value, _SEQUENCES) and tensors_in(value):
        return type(value)([map_tensors(function, item) for item in value])
    return value
