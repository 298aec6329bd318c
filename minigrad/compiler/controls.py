"""Asking the compiler what it would do, and PyTorch's ways of steering its own."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from minigrad.compiler.compiled import Compiled, describe, is_watched
from minigrad.compiler.entry import OptimizedModule
from minigrad.compiler.listing import listing
from minigrad.compiler.replay import build, tidied
from minigrad.compiler.tape import Untraceable
from minigrad.compiler.tracing import Trace, trace_call
from minigrad.core.mode import silence


@dataclasses.dataclass
class Explanation:
    """What `explain` found. Printed, it is the reason for running eagerly, or else the call as NumPy."""

    reason: str | None
    _trace: Trace | None = None

    @property
    def replays(self) -> bool:
        """Whether the call can be replayed."""
        return self.reason is None

    @property
    def source(self) -> str:
        """A program in NumPy alone that makes the same calls on the same numbers."""
        if self._trace is None:
            raise RuntimeError(f"a call that runs eagerly has no source. {self.reason}")
        return listing(self._trace)

    def __str__(self) -> str:
        if self._trace is None:
            return f"Runs eagerly. {self.reason}"
        if self._trace.generators:
            return f"Replays {len(tidied(self._trace).steps)} NumPy calls, with random draws among them."
        return self.source


def explain(function: Callable[..., Any]) -> Callable[..., Explanation]:
    """``explain(f)(*args)`` tells whether that call can be replayed, and as what. It has none of the call's effects."""
    if isinstance(function, OptimizedModule):
        function = function._orig_mod

    def explaining(*args: Any, **kwargs: Any) -> Explanation:
        if is_watched():
            return Explanation("each op is being watched, as under autocast, a transform or anomaly detection")
        try:
            silence().run(build, trace_call(function, args, kwargs), Compiled(function, False))  # which may refuse too
            return Explanation(None, trace_call(function, args, kwargs))  # afresh, since building uses a trace up
        except Untraceable as error:
            return Explanation(describe(error))

    return explaining


def reset() -> None:
    """Forget every trace."""
    for compiled in list(Compiled.everyone):
        compiled.forget()


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """The function as it is. What cannot be replayed runs eagerly unasked, and a replay changes no result."""
    return disable if fn is None else fn


def allow_in_graph(fn: Any) -> Any:
    """The function as it is: a trace follows every function that it can."""
    return fn


assume_constant_result = allow_in_graph


def is_compiling() -> bool:
    """False, so that a compiled call takes the branches that an eager one takes."""
    return False


is_dynamo_compiling = is_exporting = is_compiling


def cudagraph_mark_step_begin() -> None:
    """There are no CUDA graphs to tell."""
