"""``python -m reference fuzz``: random programs over the operations that an engine has, shrunk when one fails."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field

import hypothesis
from rich.console import Console
from rich.progress import Progress

from reference.engines import CannotCompare
from reference.fuzz.failures import is_rounding, trimmed
from reference.fuzz.programs import Move, Operand, Plan, Writer, plans
from reference.probing import catalog
from reference.probing.judge import ARRAYS, MISSING, PASSED, WRONG, Judge, Verdict, add_timeout
from reference.probing.sandbox import CRASH, HANG

ENDINGS = (
    "loss.backward()",
    "loss.backward(retain_graph=True)\nloss.backward()",
    "slope = torch.autograd.grad(loss, [{leaf}], create_graph=True)[0]\n((slope * slope){total} + loss).backward()",
)
COMMON = ("addition", "multiplication", "subtraction", "broadcasting", "sum")
VIEWS = ("reshape", "flatten", "transpose", "permute", "squeeze", "unsqueeze", "expand", "split", "indexing", "detach")
MOST_SHRINKS = 300  # plans tried after the first failure


@dataclass
class Report:
    forms: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    fault: Verdict | None = None


class _Failed(Exception):
    """Tells Hypothesis to shrink the plan."""


class _Stop(BaseException):
    """Gets past Hypothesis, when shrinking any further would take too long."""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--programs", type=_positive, default=1000, metavar="N", help="how many to try (default: 1000)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same programs (default: 0)")
    parser.add_argument("--length", type=_positive, default=10, metavar="N", help="most operations in one (default: 10)")
    add_timeout(parser)


def _alone(form: str, ending: str = ENDINGS[0]) -> Plan:
    return Plan([Move(form, (Operand(0, 0, 0, False),) * 3)], ending)


def _search(judge: Judge, report: Report, programs: int, seed: int, length: int, advance: Callable[[], None]) -> None:
    arrays = ARRAYS not in judge.lacks

    def attempt(program: str) -> tuple[str, Verdict | None]:
        verdict = judge.verdict(program)
        status = "rounding" if verdict.status == WRONG and is_rounding(verdict) else verdict.status
        return status, verdict if status == WRONG else None

    def check(plan: Plan) -> str:
        status, fault = attempt(Writer(arrays).program(plan))
        if fault:
            report.fault = min(fault, report.fault or fault, key=lambda verdict: len(verdict.program))
            raise _Stop if fault.reason in (HANG, CRASH) else _Failed
        return status

    def offered(table: dict[str, str]) -> list[tuple[str, str]]:
        forms = ((name, spelled) for name, form in catalog.forms(table) for spelled in catalog.spellings(form))
        return [(name, form) for name, form in forms if Writer(arrays).program(_alone(form)) and check(_alone(form)) != MISSING]

    with suppress(_Failed, _Stop):
        # Each form runs alone first, which shows what the engine has.
        tables = (catalog.SCALARS, catalog.TENSORS, catalog.FUNCTIONAL) if arrays else (catalog.SCALARS,)
        operations = [entry for table in tables for entry in offered(table)]
        writes = offered(catalog.WRITES) if arrays else []
        if not operations:
            raise CannotCompare(f"{judge.engine} can differentiate none of the operations; `grade` says what it lacks")
        report.forms = len(operations) + len(writes)
        endings = [ending for ending in ENDINGS if check(_alone(operations[0][1], ending)) != MISSING]
        chosen = ([entry for entry in operations if entry[0] in names] for names in (COMMON, VIEWS))
        groups = [[form for _, form in group] for group in (operations, operations[::-1], *chosen, writes)]

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=programs,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(plans(groups, endings, length))
        def agree(plan: Plan) -> None:
            report.counts["shrinks" if report.fault else "programs"] += 1
            if report.counts["shrinks"] > MOST_SHRINKS:
                raise _Stop
            advance()
            report.counts[check(plan)] += 1

        with suppress(hypothesis.errors.Flaky):  # an engine may fail only now and then; the failure is kept
            agree()
    if report.fault and report.fault.reason not in (HANG, CRASH):
        report.fault = trimmed(report.fault, lambda program: attempt(program)[1])


def fuzz(engine: str, programs: int = 1000, seed: int = 0, length: int = 10, timeout: float = 10.0) -> Report:
    report, console = Report(), Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with closing(Judge(engine, timeout)) as judge, progress:
        task = progress.add_task("Fuzzing", total=programs)
        _search(judge, report, programs, seed, length, lambda: progress.advance(task))
    return report


def run(args: argparse.Namespace) -> int:
    report = fuzz(args.engine, args.programs, args.seed, args.length, args.timeout)
    counts = report.counts
    if report.fault:
        place = f"random program {counts['programs']} of seed {args.seed}" if counts else "a single operation"
        print(f"{args.engine} departs from PyTorch in {place}:\n\n{report.fault.reproduction(args.engine)}")
        return 1
    print(f"No fault in {counts['programs']} programs over {report.forms} forms of operations (seed {args.seed}).")
    print(f"{counts[PASSED]} agree with PyTorch, {counts[MISSING]} use something that {args.engine} lacks, ", end="")
    print(f"and {counts['rounding']} differ only where rounding decides the answer.")
    return 0
