"""Runs a program on both sides and gives a verdict: passed, missing or wrong."""

from __future__ import annotations

import argparse
import re
import textwrap
import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from reference.core.compare import Difference, differences
from reference.core.observe import Raised, TensorData
from reference.probing.execution import Step, execute, statements
from reference.probing.sandbox import CRASH, HANG, Sandbox

PASSED, MISSING, WRONG = "passed", "missing", "wrong"
REFUSED = "  # PyTorch refuses"  # marks a misuse that a small engine may well put up with


class Feature(NamedTuple):
    """Something whose absence raises no telling error: without ``__isub__``, Python just rebinds the name."""

    name: str
    used_by: str  # a pattern for the source that needs it
    probes: tuple[str, ...]  # an engine has the feature when it passes any of these


def _overrides(method: str) -> tuple[str]:
    return (f"print(getattr(type(torch.tensor(1.0)), {method!r}, None) is getattr(object, {method!r}, None))",)


_PAIR = "x = torch.tensor([1.0, 2.0])\n"
ARRAYS = Feature("tensors with dimensions", r"tensor\(\[", (f"{_PAIR}print(x + x)", f"{_PAIR}print(x.shape)"))
INTEGERS = Feature("integer tensors", r"tensor\(\[+\d+[,\]]", ("print(torch.tensor([1, 2]).dtype)",))
FLOAT32 = Feature("float32", "", ("print(torch.tensor(1.0).dtype)",))
_HOOKS = {"+=": "iadd", "-=": "isub", "*=": "imul", "/=": "itruediv", "**=": "ipow", "==": "eq", "!=": "eq"}
FEATURES = (
    ARRAYS,
    Feature("PyTorch's checks for misuse", REFUSED, ("print(torch.tensor(1.0).grad_fn)",)),
    *(
        Feature(f"__{hook}__", rf"(?<!data|grad) {re.escape(sign)} ", _overrides(f"__{hook}__"))
        for sign, hook in _HOOKS.items()
    ),
    Feature("__bool__", r"\bbool\(\w", _overrides("__bool__")),
)
# Shows whether an earlier program has left the engine in a bad state, such as with gradients switched off.
CANARY = "x = torch.tensor(2.0, requires_grad=True)\n(x * 3.0).backward()\nprint(x.grad)"


@dataclass(frozen=True)
class Verdict:
    status: str
    program: str = ""  # up to the statement that decided it, without the earlier prints
    reason: str = ""  # what is missing, or in which respect the engine is wrong
    difference: Difference | None = None
    reader: str = ""
    importable: bool = True  # whether a plain import of the engine gives every name that the program uses

    def reproduction(self, engine: str) -> str:
        """A script that shows the fault, with both answers in comments."""
        assert self.difference is not None
        *lines, last = self.program.splitlines()
        suffix = {"shape": self.reader or ".shape", "dtype": ".dtype"}.get(self.reason, self.reader)
        if suffix and (printed := re.fullmatch(r"print\((.*)\)", last)):
            last = (
                f"print({printed[1]}{suffix})"
                if re.fullmatch(r"[\w.]+", printed[1])
                else f"print(({printed[1]}){suffix})"
            )
        label = f"{self.reason} " if self.reason in ("shape", "dtype") else ""
        answers = self.difference.expected, self.difference.actual
        expected, actual = (label + textwrap.shorten(answer, 160, placeholder=" ...") for answer in answers)
        notes = [f"PyTorch: {expected}", f"engine:  {actual}"]
        comments = [f"# {note}" for note in (*notes, self.difference.detail) if note]
        loading = f"from reference.engines import load\ntorch = load({engine!r})"
        return "\n".join([f"import {engine} as torch" if self.importable else loading, *lines, last, *comments])


def add_timeout(parser: argparse.ArgumentParser) -> None:
    def seconds(text: str) -> float:
        if not 0 < float(text) <= 86400:
            raise argparse.ArgumentTypeError("must be more than 0 seconds and at most a day")
        return float(text)

    parser.add_argument(
        "--timeout", type=seconds, default=10.0, metavar="SECONDS", help="when a statement counts as hung (default: 10)"
    )


def _aligned(expected: Any, actual: Any, dtypes: bool) -> tuple[Any, Any]:
    """Give both snapshots PyTorch's dtype, which sets the tolerance, wherever the engine's is not to be compared."""
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = [_aligned(*pair, dtypes) for pair in zip(expected, actual)]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if isinstance(expected, TensorData) and isinstance(actual, TensorData):  # noqa: SIM102
        if not (dtypes and expected.dtype and actual.dtype):
            dtype = expected.dtype or ("float" if expected.values.dtype.kind == "f" else "int")
            return replace(expected, dtype=dtype), replace(actual, dtype=dtype)
    return expected, actual


def step_difference(expected: Step, actual: Step, dtypes: bool = False) -> Difference | None:
    """The gravest way in which two steps differ."""
    if expected.value is None and actual.value is None:
        return None
    found = list(differences(*_aligned(expected.value, actual.value, dtypes)))
    if not found:
        return None
    difference = found[-1] if found[0].aspect == "dtype" else found[0]
    if isinstance(actual.value, Raised) and actual.value.kind in (HANG, CRASH):
        difference = replace(difference, aspect=actual.value.kind, actual=actual.value.message)
    elif difference.aspect == "error" and actual.value is None:
        difference = replace(difference, actual="no error")
    if isinstance(actual.value, Raised) and expected.value is None:
        difference = replace(difference, expected="no error")
    return difference


class Judge(Sandbox):
    def __init__(self, engine: str, timeout: float) -> None:
        super().__init__(engine, timeout)
        self.lacks = [
            feature for feature in (*FEATURES, INTEGERS, FLOAT32) if not any(map(self._agrees, feature.probes))
        ]
        self._sound = self._agrees(CANARY)

    def verdict(self, program: str) -> Verdict:
        started = time.perf_counter()
        expected = list(execute(program, torch))
        # What is slow on PyTorch, such as the imports behind its first optimizer, may be as slow on the engine.
        grace = 10 * (time.perf_counter() - started)
        verdict = self._compare(program, expected, self.run(program, grace))
        if verdict.status == WRONG and verdict.reason not in (HANG, CRASH) and self._sound and not self._agrees(CANARY):
            self.close()
            verdict = self._compare(program, expected, self.run(program, grace))
        return verdict

    def _agrees(self, program: str) -> bool:
        return not any(map(step_difference, list(execute(program, torch)), self.run(program)))

    def _compare(self, program: str, expected: list[Step], actual: list[Step]) -> Verdict:
        lines = statements(program)
        for position, (wanted, got) in enumerate(zip(expected, actual)):
            # An engine whose default is not float32 hears that once, rather than about every result.
            difference = step_difference(wanted, got, dtypes=FLOAT32 not in self.lacks)
            if difference is None:
                continue
            source = "\n".join([*(line for line in lines[:position] if not line.startswith("print(")), lines[position]])
            excuses = (*FEATURES, INTEGERS) if difference.aspect == "error" else FEATURES
            lacks = (
                feature.name for feature in excuses if feature in self.lacks and re.search(feature.used_by, source)
            )
            if lack := next(lacks, got.missing):
                return Verdict(MISSING, source, lack)
            importable = self.own_names is None or self.own_names.issuperset(re.findall(r"\btorch\.(\w+)", source))
            return Verdict(WRONG, source, difference.aspect, difference, got.reader, importable)
        return Verdict(PASSED)
