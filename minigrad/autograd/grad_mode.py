"""Turning recording off and on, for a block or for a function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from minigrad.core import mode as switches

Function = TypeVar("Function", bound=Callable[..., Any])
_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR, without the cost of importing inspect


class _Switch:
    """Sets the thread's mode inside a ``with`` block or a decorated function."""

    recording: bool
    inference: bool | None = None  # None leaves it as it is

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # Used as a decorator without parentheses.
        return cls()(args[0]) if args and callable(args[0]) else object.__new__(cls)

    def __enter__(self) -> None:
        mode = switches.mode
        self.previous = mode.recording, mode.inference
        if self.inference is not None:
            mode.inference = self.inference
        mode.recording = self.recording and not mode.inference

    def __exit__(self, *error: object) -> None:
        switches.mode.recording, switches.mode.inference = self.previous

    def _fresh(self) -> _Switch:
        """A decorated function may recurse, or run in two threads, so each call keeps its own `previous`."""
        switch = _Switch()
        switch.recording, switch.inference = self.recording, self.inference
        return switch

    def __call__(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._fresh():
                return function(*args, **kwargs)

        def resume(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while it waits.
            generator = function(*args, **kwargs)
            advance, value = generator.send, None
            while True:
                try:
                    with self._fresh():
                        item = advance(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    advance, value = generator.send, (yield item)
                except BaseException as error:
                    advance, value = generator.throw, error

        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        return cast(Function, functools.wraps(function)(resume if flags & _GENERATOR_FLAG else call))


class no_grad(_Switch):
    """Record no graph, in a ``with`` block or a decorated function."""

    recording = False


class enable_grad(_Switch):
    """Record the graph again, even inside `no_grad`."""

    recording = True


class set_grad_enabled(_Switch):
    """Turn recording on or off. It takes effect at once, so it works as a block or as a plain call."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled(): argument 'mode' must be bool, not {type(mode).__name__}")
        self.recording = mode
        super().__enter__()

    def __enter__(self) -> None:
        previous = self.previous
        super().__enter__()
        self.previous = previous

    def __call__(self, function: Function) -> Function:
        self.__exit__()
        return super().__call__(function)


class inference_mode(_Switch):
    """A stricter `no_grad`: tensors made here can never be saved for a backward pass."""

    def __init__(self, mode: bool = True) -> None:
        switches.inference_used.add(True)
        self.inference, self.recording = mode, not mode


def is_grad_enabled() -> bool:
    """Whether ops in this thread record a graph."""
    return switches.mode.recording


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return switches.mode.inference
