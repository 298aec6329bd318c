"""Decides whether a difference is real, and cuts its program down to the lines that matter."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from reference.core.compare import differences
from reference.core.observe import Raised
from reference.probing.catalog import definition
from reference.probing.conventions import REFUSED
from reference.probing.execution import execute, statements
from reference.probing.judge import Verdict

TRIALS = 12
NUDGE = 2e-6  # some twenty float32 roundings


def _after_each_result(program: str, function: str) -> str:
    return re.sub(r"(?m)^(t\d+|slope)\b.*", rf"\g<0>\n{function}(\1)", program)


def is_rounding(verdict: Verdict) -> bool:
    """Whether PyTorch itself changes its answer when its inexact results move by a few roundings.

    That happens after cancellation, and at a kink: ``(x.log().exp() - x).sign()`` may be anything.
    """
    if verdict.reason not in ("values", "shape"):
        return False
    random = np.random.default_rng(0)

    def nudge(tensor: Any) -> None:
        if tensor.is_floating_point() and 0 not in tensor.stride():
            values = tensor.detach().numpy()  # written behind autograd's back, so saved results move too
            noise = NUDGE * random.uniform(-1, 1, values.shape) * np.maximum(np.abs(values), 0.1)
            values += np.where(values * 1024 % 1 == 0, 0, noise).astype(values.dtype)

    nudged = _after_each_result(verdict.program, "nudge")
    *_, plain = execute(verdict.program, torch)
    again = (list(execute(nudged, torch, nudge=nudge))[-1] for _ in range(TRIALS))
    return any(next(differences(plain.value, step.value), None) for step in again)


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
    watched = _after_each_result(program, "keep")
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
