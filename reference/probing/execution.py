"""Runs a program statement by statement, noting what each prints or raises.

The engine may be a beginner's: a gradient may be a plain float, and a tensor may offer nothing but ``.data``.
"""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Iterator
from numbers import Real
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from reference.core.observe import Raised, TensorData, dtype_of, read

BACKWARD = re.compile(r"\bbackward\(|\.grad\(")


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


def execute(program: str, engine: ModuleType, **names: Any) -> Iterator[Step]:
    """One step for each statement, up to the first that raises."""
    printed: list[Step] = []
    namespace = {"torch": engine, "print": lambda value: printed.append(_observe(value)), **names}
    try:
        for statement in statements(program):
            try:
                with warnings.catch_warnings(action="ignore"):
                    exec(_compiled(statement), namespace)
            except (Exception, SystemExit) as error:
                yield Step(Raised.of(error), missing=_lack(error, statement))
                return
            yield printed.pop() if printed else Step()
    finally:
        namespace.clear()  # freeing a deep graph is part of the program: it can overflow the stack


def _observe(value: Any) -> Step:
    """All numbers become `TensorData`, so that a float can stand for a tensor. An unknown dtype is left empty."""
    if value is None or isinstance(value, str):
        return Step(value)
    if isinstance(value, list | tuple):
        return Step([_observe(item).value for item in value])
    if isinstance(value, Real | np.ndarray | np.generic):
        numbers, reader, dtype = np.array(value), "", ""
    elif isinstance(value, type) or not (hasattr(value, "backward") or hasattr(value, "shape")):
        return Step(dtype_of(SimpleNamespace(dtype=value)))
    else:
        (numbers, reader), dtype = read(value), dtype_of(value)
    values = np.array(numbers)
    if values.dtype.kind not in "biuf":
        return Step(repr(numbers), reader)
    if values.size == 0:  # an empty list has forgotten its shape
        values = values.reshape(getattr(value, "shape", values.shape))
    return Step(TensorData(values, dtype, False), reader)


def _lack(error: BaseException, statement: str) -> str:
    """What the engine lacks, if the error says "I don't have that" rather than "something went wrong"."""
    message = str(error).strip().partition("\n")[0]
    words = re.findall(r"\w+", statement)
    assert error.__traceback__ is not None and error.__traceback__.tb_next is not None
    inside = error.__traceback__.tb_next.tb_next  # the first frame in the engine
    at_the_call = inside is None or inside.tb_frame.f_code.co_name.startswith("__getattr")
    if message.startswith("'NoneType'"):  # a gradient that never arrived
        return ""
    if isinstance(error, AttributeError) and error.name in words and at_the_call:
        return f"{error.name}"
    if (keyword := re.search(r"unexpected keyword argument '(\w+)'", message)) and keyword[1] in words:
        return f"{keyword[1]}="
    declined = isinstance(error, NotImplementedError | ImportError) or (
        not isinstance(error, TypeError) and re.search(r"(?i)support|implemented", message)
    )
    # Going forward, these mean a kind of argument that the engine does not take. Inside a backward pass, a bug.
    wrong_kind = isinstance(error, TypeError | AttributeError | AssertionError)
    if declined or (wrong_kind and (at_the_call or not BACKWARD.search(statement))):
        return f"{type(error).__name__}: {message}".removesuffix(": ")
    return ""
