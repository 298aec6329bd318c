"""Gives the verdict on one program, and the reproduction of a fault."""

from __future__ import annotations

import argparse
import re
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reference.core import verdict as rule
from reference.core.compare import Difference, as_tensor, differences
from reference.core.engines import CannotCompare, is_path
from reference.core.kinks import flat, is_subgradient
from reference.core.known import KnownDifference, excusing
from reference.core.observe import Raised
from reference.core.verdict import FAULT, GAP, PASSED, Options, Rules
from reference.core.worker import CRASH, HANG
from reference.probing.answers import Answer, gradients, is_gradient
from reference.probing.conventions import (
    ARRAYS,
    CLASHES,
    EITHER,
    FEATURES,
    FLOAT32,
    INTEGERS,
    MAY_RAISE,
    NAMESAKES,
    PROMPT,
    SHAPES,
    SPELLINGS,
    Feature,
)
from reference.probing.execution import UNREADABLE, Step, statements
from reference.probing.runners import Runner

# Shows whether an earlier program has left the engine in a bad state, such as with gradients switched off.
CANARY = {"x = torch.tensor(2.0, requires_grad=True)\n(x * x).backward()\nprint(x.grad)": 4}
LENIENT = Rules.of(False)


@dataclass(frozen=True)
class Verdict:
    status: str
    lines: Sequence[str] = ()  # the statements, up to the one that decided it
    reason: str = ""  # what is missing, or in which respect the engine is wrong
    difference: Difference | None = None
    step: Step = Step()  # what the engine made of the last line
    conventions: frozenset[str] = frozenset()
    spelled: Sequence[str] = ()  # the lines in the engine's own spelling
    wanted: Any = None  # what PyTorch made of the last line
    reread: bool = False  # whether the program means something else to the engine
    by_reading: bool = False  # whether the answer is right without the earlier prints

    @property
    def program(self) -> str:
        """The statements without the earlier prints."""
        return "\n".join([*(line for line in self.lines[:-1] if not line.startswith("print(")), *self.lines[-1:]])

    @property
    def right(self) -> bool:
        """Whether nothing is amiss but, at most, a forbidden convention."""
        return self.status == PASSED or bool(self.difference and self.difference.convention)

    @property
    def crash(self) -> str:
        """The exception and the engine's line, if that is the fault."""
        raised = self.step.value
        placed = self.status == FAULT and isinstance(raised, Raised) and raised.place
        return f"{raised.kind} {raised.place}" if placed else ""

    @property
    def lost(self) -> bool:
        return self.reason in (HANG, CRASH)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def seconds(text: str) -> float:
        if not 0 < float(text) <= 86400:
            raise argparse.ArgumentTypeError("must be more than 0 seconds and at most a day")
        return float(text)

    parser.add_argument(
        "--timeout", type=seconds, default=10.0, metavar="SECONDS", help="when a statement counts as hung (default: 10)"
    )
    parser.add_argument("--accept", type=Path, metavar="FILE", help="names of findings to look past, one on each line")
    rule.add_options(parser)


def _differences(line: str, expected: Any, actual: Any) -> list[Difference]:
    found = list(differences(expected, actual))
    raised = isinstance(actual, Raised)
    if isinstance(actual, Raised) and actual.kind in (HANG, CRASH):
        return [replace(found[0], aspect=actual.kind, expected="finishes", actual=actual.message, convention="")]
    mark = "dtypes" if line.endswith(".dtype)") else line.partition(EITHER)[2]
    if mark and (not raised or mark in MAY_RAISE):
        found = [replace(difference, convention=mark) for difference in found]
    if found and found[0].aspect == "error" and not line.startswith("print("):
        quiet = {side: "no error" for side, value in (("expected", expected), ("actual", actual)) if value is None}
        found = [replace(found[0], **quiet)]  # type: ignore[arg-type]
    return found


class Judge:
    def __init__(self, runner: Runner, options: Options = Options(), accepted: Sequence[KnownDifference] = ()) -> None:  # noqa: B008
        self.runner = runner
        self.traits = runner.start()
        self.rules = Rules.of(self.traits.like_pytorch, options)
        self.known = [*self.traits.known, *accepted]
        first = runner.run("print(torch.tensor(2.0, requires_grad=True))")[-1]
        if first.missing and first.value.kind == UNREADABLE:
            raise CannotCompare(f"{runner.engine}: {first.missing}")
        self._stuck = False
        self.lacks = [feature for feature in (*FEATURES, INTEGERS, FLOAT32) if not self._has(feature)]
        if first.missing and ARRAYS in self.lacks:
            raise CannotCompare(
                f"{runner.engine}: no tensor can be made of a number or a list ({first.missing}); "
                "give it a function `tensor(data, requires_grad=False)` that makes one"
            )
        if not self.rules.strict and ARRAYS not in self.lacks and not self._has(SHAPES):
            self.lacks.append(SHAPES)
        started = time.perf_counter()
        self._sound = self._prints(CANARY)
        self._moment = min(runner.timeout or 0, 2 + 200 * (time.perf_counter() - started))

    def _has(self, feature: Feature) -> bool:
        return self._prints(feature.probes) if feature.probes else self.rules.strict

    def _prints(self, probes: dict[str, Any]) -> bool:
        for program, expected in probes.items() if not self._stuck else ():
            value = self.runner.run(program)[-1].value
            self._stuck = isinstance(value, Raised) and value.kind == HANG  # each further probe might cost a timeout
            if isinstance(expected, str):
                return value == expected
            if isinstance(expected, tuple):
                return (tensor := as_tensor(value)) is None or tensor.values.shape == expected
            if not isinstance(value, Raised) and flat([value]).tolist() == flat([expected]).tolist():
                return True
        return False

    def accepts(self, name: str) -> bool:
        return excusing(self.known, f"grade:{name}") is not None

    def verdict(self, answer: Answer) -> Verdict:
        for feature in ARRAYS, SHAPES:
            if feature in self.lacks and re.match(
                rf"(\w+ = torch\.tensor.*\n)*\w+ = torch\.{feature.used_by}", answer.program
            ):
                return Verdict(GAP, reason=feature.name)
        verdict = self._verdict(answer)
        if verdict.status == FAULT and not verdict.lost and self._sound and not self._prints(CANARY):
            self.runner.close()
            verdict = self._verdict(answer)
        unread = replace(verdict, lines=verdict.spelled).program
        if verdict.status == FAULT and not (verdict.right or verdict.lost) and unread != "\n".join(verdict.spelled):
            again = self._run(unread)[-1].value
            verdict = replace(verdict, by_reading=not LENIENT.sort(differences(verdict.wanted, again))[0])
        return verdict

    def _run(self, program: str) -> list[Step]:
        return self.runner.run(program, self.rules.strict, self._moment if PROMPT in program else None)

    def _attempt(self, program: str, expected: list[Any]) -> tuple[Verdict, list[Step]]:
        """A keyword that vanishes into ``**kwargs``, as a made-up one does, is one that the engine lacks."""
        verdict = self._compare(program, expected, steps := self._run(program))
        suspect = verdict.status == FAULT and not (verdict.right or verdict.lost or self.rules.strict)
        for count, line in enumerate(verdict.lines if suspect else ()):
            for keyword in re.findall(r"\b(?!requires_grad)\w+=(?!=)", line):
                again = self._run(
                    "\n".join([*verdict.lines[:count], line.replace(keyword, "made_up="), *verdict.lines[count + 1 :]])
                )
                if (
                    len(again) == len(verdict.lines)
                    and not LENIENT.sort(differences(verdict.step.value, again[-1].value))[0]
                    and not isinstance(again[count].value, Raised)
                ):
                    steps = [*steps[:count], Step(Raised("TypeError", f"ignores {keyword}"), missing=keyword)]
                    return self._compare(program, expected, steps), steps
        return verdict, steps

    def _verdict(self, answer: Answer) -> Verdict:
        program, spelled = answer.program, set()
        verdict, steps = self._attempt(program, answer.values)
        for convention, pattern, replacement in SPELLINGS * 2:  # one spelling may uncover the need for an earlier one
            if verdict.status != GAP or not isinstance(verdict.step.value, Raised):
                break
            if convention in {"", *self.rules.allowed} and re.search(pattern, verdict.lines[-1]):
                other = re.sub(pattern, replacement, program)
                tried, other_steps = self._attempt(other, answer.values)
                keyword = verdict.reason.endswith("=") and tried.reason not in (verdict.reason, replacement)
                if tried.status != GAP or len(tried.lines) > len(verdict.lines) or keyword:
                    program, verdict, steps = other, tried, other_steps
                    spelled.add(convention)
        if not verdict.right and not verdict.lost and verdict.reason != verdict.step.missing:
            verdict = self._by_convention(answer, program, steps, verdict)
        lines, conventions = statements(answer.program), verdict.conventions | (spelled - {""})
        return replace(
            verdict,
            lines=lines[: len(verdict.lines)],
            spelled=verdict.lines or statements(program),
            conventions=conventions,
        )

    def _by_convention(self, answer: Answer, program: str, steps: list[Step], verdict: Verdict) -> Verdict:
        """The verdict by whichever other reading of the program takes the engine furthest."""
        others = list(answer.others)
        if verdict.reason == "values" and is_gradient(verdict.lines[-1]) and answer.slopes:
            values = [step.value for step in steps]
            if is_subgradient(flat(gradients(program, values)), answer.slopes):
                triples = zip(statements(program), values, answer.values)
                others.append(("subgradients", [own if is_gradient(line) else right for line, own, right in triples]))
        for convention, expected in others:
            tried = self._compare(program, expected, steps)
            if not tried.right and len(tried.lines) <= len(verdict.lines):
                continue
            if convention in self.rules.allowed:
                if tried.difference and not tried.right:
                    note = f"PyTorch's answer is by the engine's own convention: {rule.CONVENTIONS[convention]}"
                    tried = replace(tried, difference=replace(tried.difference, detail=note))
                verdict = replace(
                    tried, conventions=tried.conventions | {convention}, reread=convention != "subgradients"
                )
            elif verdict.difference and tried.right:
                verdict = replace(verdict, difference=replace(verdict.difference, convention=convention))
            if tried.right:
                break
        return verdict

    def _compare(self, program: str, expected: list[Any], actual: list[Step]) -> Verdict:
        lines, conventions, forbidden = statements(program), set(), None
        for count, (line, wanted, got) in enumerate(zip(lines, expected, actual), 1):
            if wanted is None and got.value is None:
                continue
            found = _differences(line, wanted, got.value)
            if FLOAT32 in self.lacks and "dtypes" not in self.rules.allowed:  # it hears that once, as its default dtype
                found = [difference for difference in found if difference.aspect != "dtype"]
            faults, allowed = self.rules.sort(found)
            if got.missing and (faults or not isinstance(wanted, Raised)):
                faults, allowed = found, set()
            conventions |= allowed
            if not faults:
                continue
            verdict = Verdict(
                FAULT, lines[:count], faults[0].aspect, faults[0], got, frozenset(conventions), wanted=wanted
            )
            if lack := self._lack(verdict):
                return forbidden or replace(verdict, status=GAP, reason=lack, difference=None)
            if not faults[0].convention:
                return verdict
            forbidden = forbidden or verdict
        return forbidden or Verdict(PASSED, conventions=frozenset(conventions))

    def _lack(self, verdict: Verdict) -> str:
        if verdict.lost:
            return ""
        raised = isinstance(verdict.step.value, Raised)
        for feature in (*FEATURES, INTEGERS) if raised else FEATURES:
            if feature in self.lacks and re.search(feature.used_by, verdict.program):
                return feature.name
        keyword = raised and re.search(r"unexpected keyword argument '(\w+)'", verdict.step.value.message)
        if keyword and f"{keyword[1]}=" in verdict.program:  # which only the backward pass may get to see
            return f"{keyword[1]}="
        clash = raised and "numpy" in self.rules.allowed and CLASHES.search(verdict.lines[-1])
        if verdict.reason == "shape" and not (verdict.right or self.rules.strict or is_gradient(verdict.lines[-1])):
            clash = NAMESAKES.search(verdict.program)
        return verdict.step.missing or (f"PyTorch's {clash[clash.lastindex or 0]}" if clash else "")

    def reproduction(self, verdict: Verdict) -> str:
        """A script that has been run and shows the fault, with both answers in comments."""
        verdict = replace(verdict, lines=verdict.spelled)
        assert verdict.difference is not None
        engine, own = self.runner.engine, self.traits.own_names
        plain = not is_path(engine) and (own is None or own.issuperset(re.findall(r"\btorch\.(\w+)", verdict.program)))
        header = (
            f"import {engine} as torch" if plain else f"from reference.engines import load\ntorch = load({engine!r})"
        )
        suffix = ".dtype" if verdict.reason == "dtype" else verdict.step.reader
        last = verdict.lines[-1].partition(EITHER)[0]
        if suffix and (printed := re.fullmatch(r"print\((.*)\)", last)):
            subject = printed[1] if re.fullmatch(r"[\w.]+", printed[1]) else f"({printed[1]})"
            last = f"print({subject}{suffix})"
        label = f"{verdict.reason} " if verdict.reason in ("shape", "dtype") else ""
        answers = verdict.difference.expected, verdict.difference.actual
        expected, actual = (label + textwrap.shorten(answer, 160, placeholder=" ...") for answer in answers)
        notes = [f"PyTorch: {expected}", f"engine:  {actual}", *verdict.difference.detail.splitlines()]
        for earlier in statements(verdict.program)[:-1], verdict.lines[:-1]:  # a print may itself change an engine
            body = "\n".join([*earlier, last])
            body = re.sub(f"{EITHER}.*", "", body)
            # The header has been run by loading the engine; a hang was seen, and would cost its timeout again.
            if verdict.reason == HANG or self._shows(verdict, self._run(body)[-1].value):
                return "\n".join([header, body.replace(PROMPT, ""), *(f"# {note}" for note in notes)])
        # No script shows it, so none is offered: the lines are given as comments.
        warning = "It did not show again in a fresh engine, so it depends on chance or on what ran before:"
        return "\n".join(f"# {note}" for note in [warning, *verdict.program.splitlines(), *notes])

    @staticmethod
    def _shows(verdict: Verdict, again: Any) -> bool:
        assert verdict.difference is not None
        if verdict.reason == "dtype":
            return again == verdict.difference.actual
        if verdict.reason == "values" and not isinstance(again, Raised):  # a random one differs each time
            return bool(LENIENT.sort(differences(verdict.wanted, again))[0])
        return not LENIENT.sort(differences(verdict.step.value, again))[0]
