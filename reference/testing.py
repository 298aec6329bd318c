"""The suite's comparison as one call, for pytest."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from reference.compare import Raised, differences, snapshot

Program = Callable[[Any], Any]


def outcome(program: Program, engine: ModuleType, graphs: bool = False) -> Any:
    """A snapshot of what `program` returns or raises on a freshly seeded engine."""
    if hasattr(engine, "manual_seed"):
        engine.manual_seed(0)
    try:
        result = program(engine)
    except Exception as error:
        return Raised.of(error)
    return snapshot(result, graphs)


def assert_same(
    program: Program, engine: str | ModuleType = "minigrad", *, graphs: bool = True, raises: bool = False
) -> None:
    """Assert that ``program(torch)`` gives the same on PyTorch and on `engine`.

    The program returns tensors, numbers and strings, in any nesting of lists, tuples and dicts.
    With ``raises=True`` it must instead raise, and the same built-in exception type on both.
    """
    __tracebackhide__ = True
    module = importlib.import_module(engine) if isinstance(engine, str) else engine
    name = getattr(program, "__name__", "the program")
    expected = outcome(program, importlib.import_module("torch"), graphs)
    if isinstance(expected, Raised) and not raises:
        raise AssertionError(f"{name} fails under PyTorch itself: {expected.kind}: {expected.message}")
    if raises and not isinstance(expected, Raised):
        raise AssertionError(f"{name} should raise, but under PyTorch it does not")
    found = list(differences(expected, outcome(program, module, graphs)))
    if found:
        raise AssertionError("\n".join([f"{name} differs between PyTorch and {module.__name__}", *map(str, found[:5])]))
