"""Decides whether a difference is real, and cuts its program down to the lines that matter."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from reference.core.observe import Raised
from reference.core.rounding import beyond_rounding, nudged
from reference.probing.catalog import definition
from reference.probing.conventions import REFUSED
from reference.probing.execution import execute, statements
from reference.probing.judge import Verdict

OPINIONS = 12  # at a jump, each has an even chance of falling on the other side


def is_rounding(verdict: Verdict) -> bool:
    """Whether rounding explains the fault. At a jump it may explain much: ``(x.log().exp() - x).sign()``."""

    def last_value() -> Any:
        return list(execute(verdict.program, torch))[-1].value

    assert verdict.difference is not None
    return not any(beyond_rounding([verdict.difference], last_value(), lambda: nudged(last_value, OPINIONS)))


def _simpler(program: str) -> Iterator[str]:
    """The program without one line, then with one result swapped for an operand, then for a leaf of its value."""
    lines = statements(program)
    for position in reversed(range(len(lines) - 1)):
        yield "\n".join(lines[:position] + lines[position + 1 :])
    for position, line in enumerate(lines[:-1]):
        name, _, expression = line.partition(" = ")
        before, after = lines[:position], lines[position + 1 :]
        if name == "loss" and expression.startswith("loss + "):
            yield "\n".join([*before, line.replace("loss + ", ""), *after])
        if not re.fullmatch(r"t\d+", name) or expression.startswith("torch.tensor("):
            continue
        for operand in dict.fromkeys(re.findall(r"\bt\d+", expression)):
            yield "\n".join([*before, *(re.sub(rf"\b{name}\b", operand, later) for later in after)])
        *_, value = execute("\n".join([*before, line, f"print({name})"]), torch)
        leaf = definition(name, value.value.values.astype(np.float64).round(4).tolist())
        yield "\n".join([*before, leaf, *after])
        if after[-1].endswith(".grad)"):
            yield "\n".join([*before, leaf, *after[:-1], f"print({name}.grad)"])


def is_valid(program: str) -> bool:
    """Whether PyTorch runs it to the end, with finite values and gradients, and prints what exists.

    Having run as it was written is no proof: reading a view's ``grad_fn``, as the writer does, can make a write legal.
    """
    tensors: list[Any] = []
    watched = re.sub(r"(?m)^(t\d+|slope)\b.*", r"\g<0>\nkeep(\1)", program)
    *earlier, last = execute(watched, torch, keep=tensors.append)
    if isinstance(last.value, Raised):
        return program.endswith(REFUSED) and len(earlier) == watched.count("\n") and "inplace" in last.value.message
    with warnings.catch_warnings(action="ignore"), suppress(RuntimeError):  # a disowned view has no .grad to ask for
        tensors += [tensor.grad for tensor in tensors if tensor.grad is not None]
    absent = last.value is None and program.splitlines()[-1].startswith("print(")
    return not absent and all(np.isfinite(tensor.detach().numpy()).all() for tensor in tensors)


def _renumbered(program: str) -> str:
    names = list(dict.fromkeys(re.findall(r"\bt\d+", program)))
    return re.sub(r"\bt\d+", lambda old: f"t{names.index(old[0])}", program)


def trimmed(verdict: Verdict, failure: Callable[[str], Verdict | None]) -> Verdict:
    """Hypothesis shrinks plans, where dropping a move renumbers the rest. This finishes the job on the source."""
    while True:
        found = (failure(program) for program in _simpler(verdict.program) if is_valid(program))
        simpler = next((other for other in found if other and other.reason == verdict.reason), None)
        if simpler is None:
            return failure(_renumbered(verdict.program)) or verdict
        verdict = simpler
