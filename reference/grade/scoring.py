"""Runs the cases, and traces the wrong ones back to a few faults."""

from __future__ import annotations

import functools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from reference.grade.cases import Case
from reference.probing.judge import MISSING, PASSED, WRONG, Judge, Verdict
from reference.probing.sandbox import CRASH, HANG

NOT_RUN = "not run"
MOST_HANGS = 6  # each costs a whole timeout
WORD = re.compile(r"(?<=\.)[A-Za-z_]\w*|(?<= )(?:\*\*|[-+*/@%<>])=?(?= )|(?<=[ (]\d) (?:\*\*|[-/]) |(?<=\()\[")


@dataclass(frozen=True)
class Result:
    level: int
    name: str
    verdict: Verdict
    words: frozenset[str]  # the names and operators that it uses


@dataclass
class Fault:
    first: Result
    echoes: list[Result] = field(default_factory=list)  # later wrong cases that it probably explains


def _words(program: str) -> frozenset[str]:
    words = {word.rstrip("_").lower() for word in WORD.findall(program)}
    passes = len(re.findall(r"backward\(|\.grad\(", program))
    computed = re.sub(r"(?m)^ *\w+ = |^print\(.*|torch\.tensor\(.*?\)|\.\w+|'.*?'", " ", program)
    uses = Counter(re.findall(r"\b(?!torch)[a-z]+\b(?![=(])", computed))
    if passes and max(uses.values(), default=0) > 1:
        words.add("a value used twice")
    return frozenset(words)


def _verdict(judge: Judge, case: Case) -> Verdict:
    """Wrong if any spelling is; otherwise passed if any is there."""
    verdicts = []
    for program in case.programs:
        verdicts.append(judge.verdict(program))
        if verdicts[-1].status == WRONG:
            return verdicts[-1]
    return next((verdict for verdict in verdicts if verdict.status == PASSED), verdicts[0])


def score(judge: Judge, cases: Iterable[tuple[int, Case]]) -> Iterator[Result]:
    proven: set[str] = set()
    suspects: list[frozenset[str]] = []  # for each hang or crash, the words in it that no passed case had used
    hangs = 0
    for level, case in cases:
        words = _words(case.programs[0])
        if hangs >= MOST_HANGS or any(suspect and suspect <= words for suspect in suspects):
            verdict = Verdict(NOT_RUN)
        else:
            verdict = _verdict(judge, case)
        if verdict.status == PASSED:
            proven |= words
        elif verdict.status == WRONG:
            words = _words(verdict.program)
            hangs += verdict.reason == HANG
            if verdict.reason in (HANG, CRASH):
                suspects.append(words - proven)
        yield Result(level, case.name, verdict, words)


def faults(results: list[Result]) -> list[Fault]:
    """One wrong derivative of ``*`` spoils hundreds of cases. Each is filed under the first that explains it."""
    ran = [result for result in results if result.verdict.status not in (MISSING, NOT_RUN)]

    @functools.cache
    def share_wrong(words: frozenset[str]) -> float:
        return statistics.mean(result.verdict.status == WRONG for result in ran if words <= result.words)

    def explains(first: Result, later: Result) -> bool:
        if first.name == later.name:
            return True
        if first.verdict.reason == later.verdict.reason == "dtype":
            return first.verdict.difference == later.verdict.difference
        if first.words <= later.words and share_wrong(first.words) > 0.5:
            return True
        shares = {word: share_wrong(frozenset([word])) for word in first.words}
        return any(share == max(shares.values()) > 0.7 and word in later.words for word, share in shares.items())

    found: list[Fault] = []
    for result in ran:
        if result.verdict.status == WRONG:
            if fault := next((fault for fault in found if explains(fault.first, result)), None):
                fault.echoes.append(result)
            else:
                found.append(Fault(result))
    return found
