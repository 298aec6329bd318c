"""``python -m reference grade``: a scorecard by level, what is missing, and a reproduction of each fault."""

from __future__ import annotations

import argparse
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

from reference.grade.cases import LEVELS, cases
from reference.grade.scoring import NOT_RUN, Fault, Result, faults, score
from reference.probing.judge import MISSING, PASSED, WRONG, Judge, add_timeout

NUMBERS = range(1, len(LEVELS) + 1)
LISTED = 12  # names in one list, without --all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(f"{number} {name}" for number, name in zip(NUMBERS, LEVELS))
    parser.add_argument("--level", type=int, choices=NUMBERS, action="append", help=f"only this level: {names}")
    parser.add_argument("--all", action="store_true", help="reproduce every wrong case, and explain every missing one")
    add_timeout(parser)


def grade(engine: str, levels: Sequence[int] = NUMBERS, timeout: float = 10.0) -> list[Result]:
    progress = Console(stderr=True)
    with closing(Judge(engine, timeout)) as judge:
        with warnings.catch_warnings(action="ignore"):
            chosen = [(level, case) for level in levels for case in cases(level)]
        shown = track(chosen, "Grading", console=progress, transient=True, disable=not progress.is_terminal)
        return list(score(judge, shown))


def _listing(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:LISTED]) + (f" and {len(distinct) - LISTED} more" if len(distinct) > LISTED else "")


def _scorecard(results: list[Result]) -> Table:
    statuses = [PASSED, MISSING, WRONG] + [NOT_RUN] * any(result.verdict.status == NOT_RUN for result in results)
    table = Table("level", *(Column(status, justify="right") for status in statuses), "", box=box.SIMPLE)
    for level in dict.fromkeys(result.level for result in results):
        counts = Counter(result.verdict.status for result in results if result.level == level)
        if counts[WRONG]:
            summary = "[red]has faults"
        elif counts[PASSED] == counts.total():
            summary = "[green]complete"
        else:
            summary = "[yellow]partial" if counts[PASSED] else "absent" if counts[MISSING] else NOT_RUN
        table.add_row(f"{level} {LEVELS[level - 1]}", *(str(counts[status]) for status in statuses), summary)
    return table


def _missing(results: list[Result], everything: bool) -> Iterable[str]:
    for level, title in zip(NUMBERS, LEVELS):
        absent = [result for result in results if result.level == level and result.verdict.status == MISSING]
        if everything and absent:
            yield f"Missing from {title}:"
            yield from dict.fromkeys(f"  {result.name}: {result.verdict.reason}" for result in absent)
        elif absent:
            yield f"Missing from {title}: {_listing(_lack(result, results) for result in absent)}"


def _lack(result: Result, results: list[Result]) -> str:
    """In a list, the name of the operation says more than the text of an error."""
    if not re.match(r"\w+(Error|Exception)\b", result.verdict.reason):
        return result.verdict.reason
    related = (other for other in results if (other.level, other.name) == (result.level, result.name))
    return result.name + " (in part)" * any(other.verdict.status == PASSED for other in related)


def _headline(result: Result) -> str:
    verdict = result.verdict
    assert verdict.difference is not None
    subject = "gradient" if ".grad)" in verdict.program.splitlines()[-1] else "result"
    raised = verdict.difference.actual.startswith("raises")
    problem = {
        "hang": "hangs",
        "crash": "crashes the interpreter",
        "error": verdict.difference.actual.partition(":")[0] if raised else "no error where PyTorch raises one",
        "shape": f"wrong shape of the {subject}",
        "dtype": f"wrong dtype of the {subject}",
    }.get(verdict.reason, f"wrong {subject}")
    return f"{result.name} (level {result.level}): {problem}"


def run(args: argparse.Namespace) -> int:
    results = grade(args.engine, sorted(set(args.level or NUMBERS)), args.timeout)
    wrong = [result for result in results if result.verdict.status == WRONG]
    found = [Fault(result) for result in wrong] if args.all else faults(results)
    shown = found if args.all else found[:LISTED]
    for number, fault in enumerate(shown, 1):
        print(f"Fault {number}: {_headline(fault.first)}\n\n{fault.first.verdict.reproduction(args.engine)}\n")
        if fault.echoes:
            names = _listing(result.name for result in fault.echoes)
            print(f"Also wrong, probably for the same reason: {len(fault.echoes)} more in {names}\n")
    if rest := found[len(shown) :]:
        print(f"Also wrong (--all reproduces them): {', '.join(fault.first.name for fault in rest)}\n")
    print(f"{args.engine} against PyTorch")
    Console().print(_scorecard(results))
    for line in _missing(results, args.all):
        print(line)
    if any(result.verdict.status == NOT_RUN for result in results):
        print("Cases that would probably hang or crash again were not run.")
    print(f"Wrong: {_listing(fault.first.name for fault in found)}" if found else "Nothing is wrong.")
    return 1 if found else 0
