"""The suite's comparison as one call, for pytest."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from reference.compare import Raised, differences, snapshot
from reference.engines import excuses_node, known_differences, load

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
    Where a small difference may be rounding, PyTorch runs the program a few more times to find out.
    """
    from reference.noise import beyond_rounding  # here, since it imports PyTorch and `outcome` needs none

    __tracebackhide__ = True
    module = load(engine) if isinstance(engine, str) else engine
    name = getattr(program, "__name__", "the program")
    expected = outcome(program, load("torch"), graphs)
    if isinstance(expected, Raised) and not raises:
        raise AssertionError(f"{name} fails under PyTorch itself: {expected.kind}: {expected.message}")
    if raises and not isinstance(expected, Raised):
        raise AssertionError(f"{name} should raise, but under PyTorch it does not")
    actual = outcome(program, module, graphs)
    found = list(differences(expected, actual, excused=excuses_node(known_differences(module))))
    found = found or list(beyond_rounding(expected, actual, lambda: outcome(program, load("torch"))))
    if found:
        raise AssertionError("\n".join([f"{name} differs between PyTorch and {module.__name__}", *map(str, found[:5])]))
