"""Runs a program statement by statement, noting what each prints or raises."""

from __future__ import annotations

import functools
import gc
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import replace
from types import CodeType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from reference.core.observe import Raised, TensorData, Unreadable, dtype_name, dtype_of, is_tensor, read, snapshot
from reference.core.verdict import lack

UNREADABLE = "unreadable"  # the `Raised.kind` of a print that could not get at the numbers


class Step(NamedTuple):
    """What one statement did."""

    value: Any = None  # a snapshot of what it printed, or `Raised`
    reader: str = ""  # the suffix that gave the printed tensor's numbers
    missing: str = ""  # what the engine lacks, if that is why it raised


def statements(program: str) -> list[str]:
    return re.split(r"\n(?=\S)(?!except|else)", program.strip())


@functools.lru_cache(maxsize=4096)
def _compiled(statement: str) -> CodeType:
    return compile(statement, "<program>", "exec")


def execute(program: str, engine: Any, strict: bool = True, **names: Any) -> Iterator[Step]:
    """One step for each statement, up to the first that raises."""
    printed: list[Step] = []
    line = ""
    namespace = {"torch": engine, "print": lambda value: printed.append(_observe(value, ".dtype)" in line)), **names}
    try:
        for line in statements(program):
            try:
                with warnings.catch_warnings(action="ignore"):
                    exec(_compiled(line), namespace)
            except Unreadable as error:
                yield Step(Raised(UNREADABLE, str(error)), missing=str(error))
                return
            except (Exception, SystemExit) as error:
                yield Step(Raised.of(error), missing=lack(error, line, strict))
                return
            yield printed.pop() if printed else Step()
    finally:
        let_go(program, namespace)


def let_go(program: str, *tables: dict[str, Any]) -> None:
    """Empty all that holds a program's tensors. Freeing a deep graph is part of it, and can overflow the stack.

    A browser's stack is so small that Python's recursive freeing would end it, so there a chain goes link by link.
    """
    held: list[Any] = [*tables]
    if sys.platform == "emscripten" and "range(" in program:
        traceback.clear_frames(sys.exc_info()[2])  # or a timeout's frames would keep the chain whole
        _gather(held)
    for table in tables:
        table.clear()
    held.reverse()
    while held:
        held.pop()


def _gather(held: list[Any]) -> None:
    """Add all that these objects lead to, the nearest first."""
    seen = set(map(id, held))
    for owner in held:
        for part in gc.get_referents(owner):
            if id(part) not in seen and not isinstance(part, type | ModuleType):
                seen.add(id(part))
                held.append(part)


def _observe(value: Any, is_dtype: bool = False) -> Step:
    """Programs print `requires_grad` where it matters, so it is left out of tensors. An array counts as a list."""
    if isinstance(value, MethodType):  # `x.shape()`, where PyTorch has an attribute
        step = _observe(value(), is_dtype)
        return step._replace(reader=f"(){step.reader}")
    if is_dtype:
        return Step(dtype_name(value))
    if isinstance(value, list | tuple):
        return Step([_observe(item).value for item in value])
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return Step(value.tolist() if value.size else replace(snapshot(value), requires_grad=None))
    if not (is_tensor(value) or hasattr(value, "backward") or hasattr(value, "shape")) or np.isscalar(value):
        return Step(snapshot(value))
    try:
        values, reader = read(value)
    except Unreadable:
        if isinstance(value, np.ndarray):
            return Step(repr(value))
        raise
    return Step(TensorData(values, dtype_of(value), None) if values.dtype.kind != "c" else repr(values), reader)
