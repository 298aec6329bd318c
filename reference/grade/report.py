"""What grading one engine has found, as data and as text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reference.core.verdict import ACCEPTED, CONVENTIONS, FAULT, GAP, PASSED
from reference.grade.causes import Fault
from reference.grade.recorded import LEVELS, cases_at
from reference.grade.rubric import Rubric
from reference.grade.scoring import NOT_RUN, Result
from reference.probing.conventions import REFUSED

STATUSES = (PASSED, GAP, FAULT, ACCEPTED, NOT_RUN)
LISTED = 12  # names in one list, and faults reproduced, without --all


class Row(NamedTuple):
    """The cases of one name at one level."""

    level: int
    name: str
    status: str  # the worst among them
    passed: int
    cases: int
    weight: float
    reason: str

    @property
    def points(self) -> float:
        return self.weight * self.passed / self.cases


def _listing(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:LISTED]) + (f" and {len(distinct) - LISTED} more" if len(distinct) > LISTED else "")


def problem(result: Result) -> str:
    """In a few words, what is wrong."""
    verdict = result.verdict
    assert verdict.difference is not None
    subject = "gradient" if ".grad)" in verdict.lines[-1] else "result"
    raised = verdict.difference.actual.startswith("raises")
    words = {
        "hang": "hangs",
        "crash": "crashes the interpreter",
        "error": verdict.difference.actual.partition(":")[0] if raised else "no error where PyTorch raises one",
        "shape": f"wrong shape of the {subject}",
        "dtype": f"wrong dtype of the {subject}",
    }.get(verdict.reason, f"wrong {subject}")
    words += " once a result has been read" * verdict.by_reading
    if place := getattr(verdict.step.value, "place", ""):
        words += f" at {place}"
    return words + f" (--allow {verdict.difference.convention})" * bool(verdict.difference.convention)


def _other_names(fault: Fault) -> list[str]:
    return list(dict.fromkeys(echo.name for echo in fault.echoes if echo.name != fault.first.name))


def headline(fault: Fault) -> str:
    return f"{fault.first.name} (level {fault.first.level}): {problem(fault.first)}"


@dataclass
class Report:
    """`str(report)` is what the command prints, `to_dict()` what it writes as JSON, and `status` its exit status."""

    engine: str
    levels: list[int]
    results: list[Result] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    rubric: Rubric | None = None
    obstacle: str = ""  # why it could not be graded
    everything: bool = False  # whether the text leaves nothing out

    @property
    def conventions(self) -> dict[str, str]:
        """Each that the engine has, with the first case that showed it."""
        seen: dict[str, str] = {}
        for result in self.results:
            seen = dict.fromkeys(result.verdict.conventions, result.name) | seen
        return {name: seen[name] for name in CONVENTIONS if name in seen}

    @property
    def rows(self) -> list[Row]:
        """One for each name; with a rubric, for each that it requires. Without one, a case is worth a point."""
        groups: dict[tuple[int, str], list[Result]] = {}
        for result in self.results:
            groups.setdefault((result.level, result.name), []).append(result)
        rows, order = [], (FAULT, NOT_RUN, GAP, ACCEPTED, PASSED)
        for key, group in groups.items():
            worst = min(group, key=lambda result: order.index(result.verdict.status))
            status, statuses = worst.verdict.status, [result.verdict.status for result in group]
            reason = problem(worst) if status == FAULT else worst.verdict.reason if status == GAP else ""
            if weight := len(group) if self.rubric is None else self.rubric.get(key):
                rows.append(
                    Row(*key, status, statuses.count(PASSED) + statuses.count(ACCEPTED), len(group), weight, reason)
                )
        return rows

    @property
    def points(self) -> float:
        return round(sum(row.points for row in self.rows), 2)

    @property
    def out_of(self) -> float:
        return round(sum(self.rubric.values()), 2) if self.rubric else sum(len(cases_at(n)) for n in self.levels)

    @property
    def idle(self) -> str:
        """Why an engine without a fault fails all the same."""
        tried = [result for result in self.results if result.backward and REFUSED not in result.program]
        if self.faults or any(result.verdict.status in (PASSED, ACCEPTED) for result in tried):
            return ""
        reasons = Counter(result.verdict.reason for result in tried)
        return "No gradient could be checked." + "".join(f" It lacks: {why}" for why, _ in reasons.most_common(1))

    @property
    def status(self) -> int:
        if self.obstacle:
            return 2
        return int(any(row.passed < row.cases for row in self.rows) if self.rubric else bool(self.faults or self.idle))

    @property
    def summary(self) -> str:
        if self.obstacle or self.faults:
            return self.obstacle or f"Wrong: {_listing(fault.first.name for fault in self.faults)}"
        if self.rubric and self.status:
            return f"Required, and missing: {_listing(row.name for row in self.rows if row.passed < row.cases)}"
        clean = "Nothing required is wrong." if self.counts()[FAULT] else "Nothing is wrong."
        return self.idle if self.status else clean

    def counts(self, level: int | None = None) -> Counter[str]:
        return Counter(result.verdict.status for result in self.results if level in (None, result.level))

    def to_dict(self) -> dict[str, Any]:
        return {
            "engine": self.engine,
            "status": self.status,
            "summary": self.summary,
            "points": self.points,
            "out_of": self.out_of,
            "counts": {status: self.counts()[status] for status in STATUSES},
            "faults": [
                {
                    "name": fault.first.name,
                    "level": fault.first.level,
                    "problem": problem(fault.first),
                    "reproduction": fault.reproduction,
                    "also": _other_names(fault),
                }
                for fault in self.faults
            ],
            "conventions": {name: CONVENTIONS[name] for name in self.conventions},
            "accepted": self.accepted,
            "cases": [row._asdict() | {"points": round(row.points, 2)} for row in self.rows],
        }

    def __str__(self) -> str:
        return self.obstacle or "\n".join([*self._faults(), *self._scorecard(), *self._notes(), self.summary])

    def _faults(self) -> Iterator[str]:
        shown = self.faults if self.everything else self.faults[:LISTED]
        for number, fault in enumerate(shown, 1):
            yield f"Fault {number}: {headline(fault)}\n\n{fault.reproduction}\n"
            if names := _other_names(fault):
                yield f"The same fault spoils: {_listing(names)}\n"
        if rest := self.faults[len(shown) :]:
            yield f"Also wrong (--all reproduces them): {', '.join(fault.first.name for fault in rest)}\n"

    def _scorecard(self) -> Iterator[str]:
        statuses = [status for status in STATUSES if status in STATUSES[:3] or self.counts()[status]]
        yield f"{self.engine} against PyTorch\n\n  {'level':27}" + "".join(f"{status:>10}" for status in statuses)
        for level in self.levels:
            counts = self.counts(level)
            state = "complete" if counts[PASSED] == counts.total() else "partial" if counts[PASSED] else "absent"
            numbers = "".join(f"{counts[status]:10}" for status in statuses)
            yield f"  {level} {LEVELS[level]:25}{numbers}   {'has faults' if counts[FAULT] else state}"
        yield ""

    def _notes(self) -> Iterator[str]:
        if self.conventions:
            yield "Conventions, which are right too (--forbid NAME makes one a fault):"
            yield from (f"  {name}: {CONVENTIONS[name]} (seen in {case})" for name, case in self.conventions.items())
        for level, title in LEVELS.items():
            absent = [row for row in self.rows if row.level == level and row.status == GAP]
            if self.everything and absent:
                gaps = (result for result in self.results if result.level == level and result.verdict.status == GAP)
                yield f"Missing from {title}:"
                yield from dict.fromkeys(f"  {result.name}: {result.verdict.reason}" for result in gaps)
            elif absent:  # in a list, the name of the operation says more than the text of an error
                names = (
                    row.name + " (in part)" * bool(row.passed)
                    if re.match(r"\w+(Error|Exception)\b", row.reason)
                    else row.reason
                    for row in absent
                )
                yield f"Missing from {title}: {_listing(names)}"
        if self.accepted:
            yield f"Accepted: {_listing(self.accepted)}"
        if self.counts()[NOT_RUN]:
            yield "Cases that would probably hang or crash again were not run."
        if self.rubric:
            yield f"Points: {self.points:g} of {self.out_of:g}"
