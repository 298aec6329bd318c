"""The suite's comparison as one call, for pytest."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from types import ModuleType
from typing import Any

from reference.compare import Raised, TensorData, differences, snapshot
from reference.engines import known_differences, load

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


def _without_known_graphs(expected: Any, engine: ModuleType) -> Any:
    """PyTorch's snapshot, less the graphs that hold a node which the engine lists as a known difference."""
    if isinstance(expected, list):
        return [_without_known_graphs(item, engine) for item in expected]
    if isinstance(expected, dict):
        return {key: _without_known_graphs(item, engine) for key, item in expected.items()}
    if isinstance(expected, TensorData) and expected.graph:
        names = {node.name for node in expected.graph}
        if any(known.covers_nodes(names) for known in known_differences(engine)):
            return dataclasses.replace(expected, graph=None)
    return expected


def assert_same(
    program: Program, engine: str | ModuleType = "minigrad", *, graphs: bool = True, raises: bool = False
) -> None:
    """Assert that ``program(torch)`` gives the same on PyTorch and on `engine`.

    The program returns tensors, numbers and strings, in any nesting of lists, tuples and dicts.
    With ``raises=True`` it must instead raise, and the same built-in exception type on both.
    """
    __tracebackhide__ = True
    module = load(engine) if isinstance(engine, str) else engine
    name = getattr(program, "__name__", "the program")
    expected = outcome(program, load("torch"), graphs)
    if isinstance(expected, Raised) and not raises:
        raise AssertionError(f"{name} fails under PyTorch itself: {expected.kind}: {expected.message}")
    if raises and not isinstance(expected, Raised):
        raise AssertionError(f"{name} should raise, but under PyTorch it does not")
    found = list(differences(_without_known_graphs(expected, module), outcome(program, module, graphs)))
    if found:
        raise AssertionError("\n".join([f"{name} differs between PyTorch and {module.__name__}", *map(str, found[:5])]))
