"""Runs the cases, and traces the wrong ones back to a few faults."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from reference.core.verdict import BACKWARD, FAULT, GAP, PASSED
from reference.core.worker import HANG
from reference.grade.recorded import Case
from reference.probing.judge import Judge, Verdict
from reference.probing.words import words

NOT_RUN = "not run"
MOST_HANGS = 6  # each costs a whole timeout


class Result(NamedTuple):
    level: int
    name: str
    verdict: Verdict
    program: str  # as far as it was run

    @property
    def backward(self) -> bool:
        return bool(BACKWARD.search(self.program))


@dataclass
class Fault:
    first: Result
    suspects: frozenset[str] = frozenset()  # what it uses that no earlier case has shown to work
    echoes: list[Result] = field(default_factory=list)  # later wrong cases that use the same
    reproduction: str = ""


def _result(judge: Judge, case: Case) -> Result:
    """Wrong if any way to write it is; otherwise passed if any is there."""
    results = []
    for answer in case.answers:
        verdict = judge.verdict(answer)
        results.append(Result(case.level, case.name, verdict, verdict.program or answer.program))
        if verdict.status == FAULT:
            return results[-1]
    return next((result for result in results if result.verdict.status == PASSED), results[0])


def _suspects(result: Result, earlier: list[Result]) -> frozenset[str]:
    """A forward pass that works clears no gradient, and a case at one level clears nothing at another."""
    passed = (other for other in earlier if other.verdict.status == PASSED and other.level == result.level)
    return words(result.program).difference(
        *(words(other.program) for other in passed if other.backward >= result.backward)
    )


def score(judge: Judge, cases: Iterable[Case]) -> Iterator[Result]:
    results: list[Result] = []
    lost: list[frozenset[str]] = []  # the suspects of each hang or crash
    hangs = 0
    for case in cases:
        program = case.answers[0].program
        if hangs >= MOST_HANGS or any(suspects and suspects <= words(program) for suspects in lost):
            result = Result(case.level, case.name, Verdict(NOT_RUN), program)
        elif (result := _result(judge, case)).verdict.lost:
            hangs += result.verdict.reason == HANG
            lost.append(_suspects(result, results))
        results.append(result)
        yield result


def _mark(result: Result) -> str:
    """What two cases have in common only if they are one fault: a forbidden convention, or the line of a crash."""
    difference = result.verdict.difference
    assert difference is not None
    if difference.convention:
        return difference.convention + f" {difference.actual}" * (difference.convention == "dtypes")
    return result.verdict.crash


def faults(judge: Judge, results: list[Result]) -> list[Fault]:
    """One wrong derivative of ``*`` spoils hundreds of cases. Each is filed under the first whose operation it uses."""
    ran = [result for result in results if result.verdict.status not in (GAP, NOT_RUN)]

    @functools.cache
    def spoils_most(suspects: frozenset[str], backward: bool, level: int) -> bool:
        users = (
            one for one in ran if one.level == level and one.backward >= backward and suspects <= words(one.program)
        )
        wrong = [one.verdict.status == FAULT for one in users]
        return 2 * sum(wrong) > len(wrong)

    @functools.cache
    def reached(program: str) -> frozenset[str]:
        """What the engine itself calls: its subtraction may be made of its multiplication."""
        names = {name.strip("_").lower() for name in judge.runner.calls(program)}
        return frozenset(names).union(f"{name} with a {kind}" for name in names for kind in ("number", "tensor"))

    def explains(fault: Fault, later: Result, indirectly: bool) -> bool:
        first = fault.first
        if _mark(first) and _mark(first) == _mark(later):
            return True
        if first.verdict.difference.convention or first.backward > later.backward:  # type: ignore[union-attr]
            return first.name == later.name and first.verdict.reason == later.verdict.reason
        if first.name == later.name and not (_mark(first) and _mark(later)):
            return True
        if not fault.suspects or (first.level > 2 and first.level != later.level):
            return False
        if not spoils_most(fault.suspects, first.backward, first.level):
            return False
        if indirectly and not later.verdict.lost:
            return fault.suspects <= words(later.program) | reached("\n".join(later.verdict.spelled))
        return fault.suspects <= words(later.program)

    found: list[Fault] = []
    for position, result in enumerate(ran):
        if result.verdict.status == FAULT:
            causes = (fault for indirectly in (False, True) for fault in found if explains(fault, result, indirectly))
            if cause := next(causes, None):
                cause.echoes.append(result)
            else:
                found.append(Fault(result, _suspects(result, ran[:position])))
    return found
