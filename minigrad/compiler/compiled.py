"""A compiled function: it replays the first of its traces whose guards hold, and otherwise runs eagerly."""

from __future__ import annotations

import gc
import sys
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import enable_grad
from minigrad.compiler.following import Follower, no_collections
from minigrad.compiler.replay import DIVERGED, MISSED, build
from minigrad.compiler.tape import MOST_ELEMENTS, TooLarge, Untraceable
from minigrad.compiler.tracing import foretold, trace_call
from minigrad.core.door import watchers
from minigrad.core.mode import anomaly, mode, silence
from minigrad.overrides.watcher import Rank
from minigrad.utils._pytree import tree_leaves

MOST_TRACES, _STRIKES, _REFUSALS = 8, 8, 3
_PATIENCE, _REST = 64, 512  # after this many more misses than it has earned, it stops checking for this many calls
_MOST_KINDS = 256


class Unsupported(RuntimeError):
    """With ``fullgraph=True``: the function cannot be replayed."""


def describe(error: Untraceable) -> str:
    return f"{error.where}: {error}" if error.where else str(error)


def is_watched() -> bool:
    """Whether something must see each op. A tensor subclass is no reason, since an input's class is guarded."""
    if anomaly.enabled or mode.transformed or isinstance(getattr(sys.gettrace(), "__self__", None), Follower):
        return True
    return any(getattr(watcher, "rank", None) != Rank.SUBCLASS for watcher in watchers)


def _shapes_in(value: Any, depth: int) -> Any:
    if isinstance(value, Tensor):
        return value._data.shape
    items = value.values() if type(value) is dict else value if type(value) in (tuple, list) else ()
    return tuple([_shapes_in(item, depth - 1) for item in items]) if depth and len(items) <= 16 else ()


class Compiled:
    everyone: weakref.WeakSet[Compiled] = weakref.WeakSet()

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        self.function, self.fullgraph = function, fullgraph
        self.everyone.add(self)
        self.forget()

    def forget(self) -> None:
        self.replays: list[Any] = []
        self.refusals: Counter[Any] = Counter()  # for each kind of call that has missed
        self.attempts = self.misses = self.credit = self.resting = 0

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.resting or ((watchers or anomaly.enabled or mode.transformed or sys.gettrace()) and is_watched()):
            self.resting -= self.resting > 0
            return self.function(*args, **kwargs)
        is_new = True
        for replay in self.replays:
            result = silence().run(replay, args, kwargs)
            if result is not MISSED and result is not DIVERGED:
                self.credit += 3 * (self.credit < _PATIENCE)
                replay.strikes = 0
                return result
            if result is DIVERGED:
                self._strike(replay)
                is_new &= not replay.has_masks  # another trace would fit just one other count of true entries
        return self._on_miss(args, kwargs, is_new)

    def _strike(self, replay: Any) -> None:
        """A replay that gives up halfway wastes time. One that always does is dropped."""
        replay.strikes += 1
        if replay.strikes == _STRIKES:
            self.replays = [each for each in self.replays if each is not replay]
            self.attempts += 2
            if not self.replays and self.credit < 0:  # it never earned what it cost
                self.resting = _STRIKES * _REST

    def _on_miss(self, args: tuple[Any, ...], kwargs: dict[str, Any], is_new: bool) -> Any:
        """A trace costs as much as dozens of calls, so each waits for twice as many misses as the one before."""
        self.misses, self.credit = self.misses + 1, self.credit - 1
        if is_new and self.attempts < MOST_TRACES:
            kind = mode.recording, _shapes_in((args, kwargs), 4)
            is_due = kind in self.refusals and self.misses > 2**self.attempts  # a shape may never come again
            if len(self.refusals) > _MOST_KINDS:
                self.refusals.clear()
            if self.refusals.setdefault(kind, 0) < _REFUSALS and (is_due or self.fullgraph):
                result, elements = self._trace_and_run(args, kwargs, kind)
                if elements > MOST_ELEMENTS // 8 and gc.isenabled():
                    gc.collect()  # what a trace made refers to itself
                return result
        if self.credit < -_PATIENCE and not self.fullgraph:
            self.credit, self.resting = 0, _REST * (1 + len(self.replays))
        return self.function(*args, **kwargs)

    def _trace_and_run(self, args: tuple[Any, ...], kwargs: dict[str, Any], kind: Any) -> tuple[Any, int]:
        """The eager call's result, and how many elements the trace made."""
        self.attempts += 1
        try:
            with no_collections():
                trace = trace_call(self.function, args, kwargs)
                replay = silence().run(build, trace, self)
        except Untraceable as error:
            if self.fullgraph and error.is_refusal:
                self.attempts -= 1
                raise Unsupported(f"compile(fullgraph=True) cannot replay this call. {describe(error)}") from None
            is_large = isinstance(error, TooLarge)
            self.refusals[kind] += _REFUSALS if is_large else 1
        else:
            elements = trace.state.tape.elements
            self.attempts += 4 * elements // MOST_ELEMENTS  # its replay holds that memory
            result = self.function(*args, **kwargs)
            if silence().run(foretold, trace, result):
                self.replays.insert(0, replay)
            return result, elements
        return self.function(*args, **kwargs), MOST_ELEMENTS * is_large

    def run_again(self, generators: list[Any], counts: list[int], *call: Any) -> list[Tensor]:
        """The results of an earlier replay, with their real graph. The call's writes and draws are not made twice."""
        replay, args, kwargs, rewind, written, unchanged = call
        self.replays, self.attempts = [], MOST_TRACES  # such a caller is better served eagerly
        with enable_grad():
            if not unchanged or replay(args, kwargs, only_check=True) is MISSED:
                raise RuntimeError(
                    "this backward pass must run a compiled function again, and the state that it read has changed. "
                    "Compile the whole step, or change that state only after the backward pass."
                )
            now = [(each._data.copy(), each._writes[0]) for each in written], [each._mark() for each in generators]
            rewind()
            for each, count in zip(written, counts):
                each._writes[0] -= count
            leaves = tree_leaves(self.function(*args, **kwargs))
        for each, (values, count) in zip(written, now[0]):
            each._data[...], each._writes[0] = values, count
        for generator, mark in zip(generators, now[1]):
            generator._rewind(mark)
        return leaves
