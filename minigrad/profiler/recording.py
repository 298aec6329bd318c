"""Timing: each op at the door, each derivative by hooks on its node, and the blocks that the user names."""

from __future__ import annotations

import contextlib
import threading
import time
from typing import Any, Self

from minigrad.core.door import PASS, watchers
from minigrad.core.graph import Node, Output, next_order
from minigrad.core.hooks import RemovableHandle
from minigrad.overrides.watcher import Rank, Watcher, nodes_since, tensors_in
from minigrad.profiler.events import EventList, FunctionEvent


def _now() -> float:
    return time.perf_counter_ns() / 1000


class profile(Watcher):
    """``torch.autograd.profiler.profile``: a block that times the ops of its thread, and their derivatives."""

    rank = Rank.RECORDING

    def __init__(
        self, enabled: bool = True, *, record_shapes: bool = False, profile_memory: bool = False, **options: Any
    ) -> None:
        if options.get("with_flops"):
            raise NotImplementedError("minigrad does not support with_flops in the profiler")
        self.enabled, self.record_shapes = enabled, record_shapes
        self.function_events = EventList()
        self.function_events.profile_memory = profile_memory
        self._open: list[FunctionEvent] = []
        self._handles: list[RemovableHandle] = []

    def __enter__(self) -> Self:
        return super().__enter__() if self.enabled else self

    def __exit__(self, *error: object) -> None:
        if self.enabled:
            self.remove()
        if self._open:
            self.end(self._open[0])
        while self._handles:
            self._handles.pop().remove()

    def begin(self, name: str, input_shapes: Any = "") -> FunctionEvent:
        """Start an event, inside those that are open."""
        event = FunctionEvent(name, input_shapes, _now())
        self.function_events.append(event)
        self._open.append(event)
        return event

    def end(self, event: FunctionEvent, new_bytes: int = 0) -> None:
        """End an event, and any inside it that an exception left open."""
        now = _now()
        event.self_cpu_memory_usage = new_bytes
        while any(each is event for each in self._open):
            last = self._open.pop()
            last.cpu_time_total = now - last.start
            last.self_cpu_time_total += last.cpu_time_total
            last.cpu_memory_usage += last.self_cpu_memory_usage
            if self._open:
                self._open[-1].self_cpu_time_total -= last.cpu_time_total
                self._open[-1].cpu_memory_usage += last.cpu_memory_usage

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Time the op. What only describes a tensor, such as `size`, gets no event."""
        if op.__name__ in ("backward", "grad"):
            return PASS  # the nodes time themselves
        given, order, result = tensors_in(args, kwargs), next_order(), None
        shapes = [list(each._data.shape) for each in given] if self.record_shapes else ""
        with self.paused():
            event = self.begin(f"aten::{op.__name__.strip('_') if op.__name__[0] == '_' else op.__name__}", shapes)
            try:
                result = op(*args, **kwargs)
            finally:
                made = [each for each in tensors_in(result) if not any(each is other for other in given)]
                if result is None or tensors_in(result) or self.function_events[-1] is not event:
                    self.end(event, sum(each._data.nbytes for each in made if each._view is None))
                else:
                    del self._open[-1], self.function_events[-1]
        for node in nodes_since(order, tensors_in(result)):
            if not isinstance(node, Output):
                self._time(node)
        return result

    def _time(self, node: Node) -> None:
        name, running = node.name(), []
        self._handles += [
            node.register_prehook(lambda grads: running.append(self.begin(name))),
            node.register_hook(lambda results, grads: self.end(running.pop())),
        ]

    def __getattr__(self, name: str) -> Any:
        """`table`, `key_averages` and the rest are those of the events."""
        if name in vars(EventList):
            return getattr(self.function_events, name)
        raise AttributeError(f"minigrad's profiler does not support {name!r}")

    def __str__(self) -> str:
        return str(self.function_events)


class record_function(contextlib.ContextDecorator):
    """A block or decorator that shows in the profile under `name`. With no profiler it does nothing."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name

    def _recreate_cm(self) -> record_function:
        return record_function(self.name)  # a decorated function may call itself

    def __enter__(self) -> Self:
        recorders = [each for each in watchers if isinstance(each, profile) and each.thread == threading.get_ident()]
        self._events = [(recorder, recorder.begin(self.name)) for recorder in recorders]
        return self

    def __exit__(self, *error: object) -> None:
        for recorder, event in self._events:
            recorder.end(event)
