"""Runs the cases, but for those that would only repeat a hang or a crash."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reference.core.verdict import BACKWARD, FAULT, PASSED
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
