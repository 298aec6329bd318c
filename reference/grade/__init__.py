"""Scores an engine level by level against PyTorch's recorded answers. Both functions here need NumPy alone.

`cases` and `behaviour` write the programs, and `recorded` holds them with their answers. `scoring` runs them,
`causes` groups the wrong ones, `report` says what came of it, and `command`, `rubric` and `exports` serve a class.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace

from reference.core.engines import CannotCompare
from reference.core.known import KnownDifference
from reference.core.verdict import ACCEPTED, FAULT, Options
from reference.grade.causes import Fault, faults
from reference.grade.recorded import LEVELS, cases_at
from reference.grade.report import Report
from reference.grade.rubric import Rubric
from reference.grade.scoring import score
from reference.probing.judge import Judge
from reference.probing.runners import Here, Runner, Sandbox


def grade(
    engine: str | Runner,
    levels: Collection[int] = LEVELS,
    timeout: float = 10.0,
    options: Options = Options(),  # noqa: B008
    accepted: Sequence[KnownDifference] = (),
    rubric: Rubric | None = None,
    everything: bool = False,
) -> Report:
    """Grade a module or a file, in a process of its own. With `everything`, each wrong case is its own fault."""
    if not levels or not LEVELS.keys() >= set(levels):
        raise ValueError(f"the levels are 1 to {len(LEVELS)}, not {list(levels)}")
    runner = Sandbox(engine, timeout) if isinstance(engine, str) else engine
    report = Report(runner.engine, sorted(set(levels)), rubric=rubric, everything=everything)
    try:
        with closing(runner):
            judge = Judge(runner, options, accepted)
            report.results = list(score(judge, (case for level in report.levels for case in cases_at(level))))
            _file_faults(judge, report)
            runner.close()  # so that the reproductions meet the engine as their reader will
            for fault in report.faults:
                fault.reproduction = judge.reproduction(fault.first.verdict)
    except CannotCompare as error:
        return Report(runner.engine, report.levels, rubric=rubric, obstacle=str(error))
    return report


def _file_faults(judge: Judge, report: Report) -> None:
    """Accepting a fault accepts the cases that it spoils. With a rubric, only those that cost points are kept."""
    excused: set[int] = set()
    for fault in faults(judge, report.results):
        group = [fault.first, *fault.echoes]
        if judge.accepts(fault.first.name):
            report.accepted.append(fault.first.name)
            excused.update(map(id, group))
        elif report.rubric is None or any((result.level, result.name) in report.rubric for result in group):
            report.faults += map(Fault, group) if report.everything else [fault]
    for position, result in enumerate(report.results):
        if result.verdict.status == FAULT and id(result) in excused:
            report.results[position] = result._replace(verdict=replace(result.verdict, status=ACCEPTED))


def grade_source(
    source: str, levels: Collection[int] = LEVELS, timeout: float = 3.0, name: str = "my_engine"
) -> Report:
    """Grade the text of an engine in this very process, as a browser must: no files, threads or other processes.

    ``str(report)`` is the text, and ``report.to_dict()`` is plain data. Source that cannot be loaded gives a report
    with status 2. A loop in the source is stopped after `timeout` seconds.
    """
    limit, shadowed = sys.getrecursionlimit(), sys.modules.get(name)
    try:
        return grade(Here(name, timeout, source), levels)
    finally:
        sys.setrecursionlimit(limit)
        sys.modules.pop(name, None)
        sys.modules.update({name: shadowed} if shadowed else {})
