"""Names, docstrings and sources for the ops and nodes that a function makes, so that `help` and `inspect` work."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from minigrad.core.door import Op
from minigrad.core.graph import Node


def named(function: Op, name: str, doc: str) -> Op:
    """`function`, as if it had been written under this name and with this docstring."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def with_parameters(function: Op, parameters: list[inspect.Parameter]) -> Op:
    """For a function that passes ``*args`` on: show the parameters that it really takes."""
    function.__signature__ = inspect.signature(function).replace(parameters=parameters)  # type: ignore[attr-defined]
    return function


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


@functools.cache
def node_named(name: str, derivative: type[Node], number: int = 0) -> type[Node]:
    """PyTorch has a node for each rank, mode and signature of an op, where we have one derivative."""
    return type(f"{name}Backward{number}", (derivative,), source_of(derivative))


def source_of(written: type) -> dict[str, Any]:
    """The attributes by which `inspect.getsource` finds a class, to lend to one that has no source of its own."""
    names = "__module__", "__qualname__", "__firstlineno__", "__doc__"  # the line number is new in Python 3.13
    return {name: getattr(written, name, None) for name in names}
