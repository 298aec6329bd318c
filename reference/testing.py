"""The suite's comparison as one call, for pytest."""

from __future__ import annotations

import linecache
import warnings
from collections.abc import Callable, Collection
from functools import partial
from types import ModuleType
from typing import Any

from reference.core.compare import Difference, by_place, differences, in_proportion
from reference.core.engines import load, pytorch
from reference.core.kinks import flat, is_subgradient, slopes_nearby
from reference.core.known import excuses_node, known_differences
from reference.core.observe import Raised, TensorData, engine_calls, snapshot
from reference.core.rounding import beyond_rounding, nudged
from reference.core.verdict import CONVENTIONS, Options, Rules, follows_pytorch, lack

Program = Callable[[Any], Any]
OPINIONS = 3


def outcome(program: Program, engine: ModuleType, graphs: bool = False) -> Any:
    """A snapshot of what `program` returns or raises on a freshly seeded engine."""
    if hasattr(engine, "manual_seed"):
        engine.manual_seed(0)
    try:
        result = program(engine)
    except Exception as error:
        return Raised.of(error)
    return snapshot(result, graphs)


class ConventionWarning(UserWarning):
    """The engine gives another right answer than PyTorch's."""


def _at_a_kink(program: Program, faults: list[Difference], expected: Any, actual: Any) -> bool:
    """Whether only gradients differ, and by no more than the choice of a slope at a kink or a tie."""
    places = [
        place
        for place, part in by_place(expected).items()
        if isinstance(part, TensorData) and part.dtype.startswith("float") and not part.requires_grad
    ]
    if not all(fault.aspect == "values" and fault.where in places for fault in faults):
        return False
    slopes = slopes_nearby(lambda torch: list(map(by_place(outcome(program, torch)).get, places)))
    return is_subgradient(flat(list(map(by_place(actual).get, places))), slopes)


def _lack(program: Program, engine: ModuleType, strict: bool) -> str:
    """What the engine lacks, if that is why the program raises."""
    try:
        program(engine)
    except Exception as error:
        file = getattr(getattr(program, "__code__", None), "co_filename", None)
        for call in [call for call in engine_calls(error) if call.tb_frame.f_code.co_filename == file][-1:]:
            return lack(error.with_traceback(call.tb_next), linecache.getline(str(file), call.tb_lineno), strict)
    return ""


def assert_same(
    program: Program,
    engine: str | ModuleType = "minigrad",
    *,
    graphs: bool = True,
    raises: bool = False,
    strict: bool | None = None,
    allow: Collection[str] = (),
    forbid: Collection[str] = (),
) -> None:
    """Assert that ``program(torch)`` gives the same on PyTorch and on `engine`.

    The program returns tensors, numbers and strings, in any nesting of lists, tuples and dicts.
    With ``raises=True`` it must instead raise, and the same built-in exception type on both.
    Where a small difference may be rounding, PyTorch runs the program a few more times to find out.
    An engine without PyTorch's `grad_fn` may have its own conventions; `strict`, `allow` and `forbid` override that.
    """
    __tracebackhide__ = True
    torch, module = pytorch(), load(engine) if isinstance(engine, str) else engine
    rules = Rules.of(follows_pytorch(module), Options(strict, allow, forbid))
    name = getattr(program, "__name__", "the program")
    expected = outcome(program, torch, graphs)
    if isinstance(expected, Raised) and not raises:
        raise AssertionError(f"{name} fails under PyTorch itself: {expected.kind}: {expected.message}")
    if raises and not isinstance(expected, Raised):
        raise AssertionError(f"{name} should raise, but under PyTorch it does not")
    actual = outcome(program, module, graphs)
    compare = partial(differences, expected, actual, excused=excuses_node(known_differences(module)))
    faults, conventions = rules.sort(compare())
    if not faults:
        small = (each for each in compare(within=in_proportion) if each.aspect == "values")
        faults = list(beyond_rounding(small, expected, lambda: nudged(lambda: outcome(program, torch), OPINIONS)))
    elif "subgradients" in rules.allowed and _at_a_kink(program, faults, expected, actual):
        faults, conventions = [], conventions | {"subgradients"}
    if faults:
        heading = f"{name} differs between PyTorch and {module.__name__}"
        if isinstance(actual, Raised) and not raises and (lacking := _lack(program, module, rules.strict)):
            heading += f", by a gap and not a fault. It lacks: {lacking}"
        raise AssertionError("\n".join([heading, *map(str, faults[:5])]))
    for convention in sorted(conventions.difference(allow)):  # from this line, so that Python shows each once
        warnings.warn(f"{module.__name__}, {convention}: {CONVENTIONS[convention]}", ConventionWarning, stacklevel=1)
