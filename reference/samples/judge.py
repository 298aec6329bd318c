"""Runs an entry's cases on PyTorch and on an engine, and gives the entry its status."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch

from reference.core.compare import Difference, differences, fixed, graph_differences, last_places
from reference.core.known import KnownDifference, excuses_node, excusing, known_differences
from reference.core.observe import Raised
from reference.core.rounding import beyond_rounding
from reference.core.verdict import Missing, Options, Rules, follows_pytorch, lack
from reference.samples.carry import Carrier
from reference.samples.observe import Layout, Stages

# Worst first. An entry has the status of its worst finding.
STATUSES = {
    "wrong": "a value, shape, dtype or gradient differs, or the engine fails on a valid call",
    "wrong error": "PyTorch refuses a call, and the engine accepts it or raises another type",
    "layout differs": "a result is contiguous in PyTorch alone, or shares its input's memory in one engine alone",
    "stale": "a listed known difference no longer shows",
    "graph differs": "the numbers are right, but the backward nodes are not PyTorch's",
    "unsupported": "some samples raise `NotImplementedError`, or one form of the call is missing; the rest pass",
    "known": "every sample passes but for a listed known difference",
    "pass": "every sample passes",
    "missing": "the engine does not have it",
}
FAILING = ("wrong", "wrong error", "layout differs", "stale", "graph differs")
DOUBT = 1e-3  # in a small sample, PyTorch's own error beyond this share of a result is no rounding


class Case(NamedTuple):
    form: str  # which spelling is called, such as "Tensor.add_"; once one is missing, its other cases are too
    describe: Callable[[], str]
    program: Callable[[Carrier], Stages]
    invalid: bool = False  # a call that PyTorch must refuse
    large: bool = False  # held to the last places of the float64 answer, however far PyTorch is from that


class Entry(NamedTuple):
    name: str
    group: str  # entries are counted by group
    cases: Callable[[], Iterable[Case]]


class Finding(NamedTuple):
    status: str
    form: str
    text: str
    aspect: str = "error"
    size: float = math.inf  # as in `Difference`


@dataclass
class Report:
    entry: Entry
    cases: int = 0
    passed: int = 0
    findings: list[Finding] = field(default_factory=list)
    conventions: set[str] = field(default_factory=set)
    exposed: bool = False

    @property
    def status(self) -> str:
        found = {finding.status for finding in self.findings}
        return next((status for status in STATUSES if status in found), "pass") if self.exposed else "missing"

    def explain(self, limit: int = 3) -> str:
        """The worst findings, one of each sort before a second of any."""
        ranks: dict[tuple[str, ...], int] = {}
        ranked = []
        for finding in self.findings:
            sort = finding.status, finding.aspect, finding.form
            ranks[sort] = ranks.get(sort, 0) + 1
            ranked.append((finding.status not in FAILING, ranks[sort], list(STATUSES).index(finding.status), finding))
        shown = [finding for *_, finding in sorted(ranked, key=lambda item: item[:3])[:limit]]
        lines = [f"{self.entry.name}: {self.status} ({self.passed} of {self.cases} cases pass)"]
        lines += [f"  [{finding.status}] {finding.text}".replace("\n", "\n    ") for finding in shown]
        return "\n".join(lines)


class _Run(NamedTuple):
    stages: list[tuple[str, Any]]
    error: Exception | None  # what ended the run early


class _Verbatim(Carrier):
    """Gives PyTorch its own sample untouched: some of its errors depend on which tensors are views of which."""

    def __call__(self, value: Any) -> Any:
        return value


def _run(case: Case, carry: Carrier) -> _Run:
    stages = []
    generator = getattr(carry.engine, "default_generator", carry.engine)  # far quicker than torch.manual_seed
    if hasattr(generator, "manual_seed"):
        generator.manual_seed(0)
    try:
        for stage in case.program(carry):
            stages.append(stage)
    except Exception as error:
        return _Run(stages, error)
    return _Run(stages, None)


def _raising(error: Exception) -> str:
    message = str(error).strip().partition("\n")[0][:300]
    return f"raises {type(error).__name__}: {message} ({Path(Raised.of(error).place).name})".removesuffix(" ()")


def _layout_differences(expected: Sequence[Layout], actual: Sequence[Layout]) -> Iterator[Difference]:
    for position, (wanted, got) in enumerate(zip(expected, actual)):
        layout = partial(Difference, f"output {position}", "layout", convention="copies")
        if wanted.aliases_input != got.aliases_input:
            words = "a copy", "shares memory with an input"
            yield layout(words[wanted.aliases_input], words[got.aliases_input])
        elif wanted.contiguous and not got.contiguous:
            yield layout("contiguous", "not contiguous")


def _stage_differences(
    case: Case, expected: _Run, actual: _Run, known: Sequence[KnownDifference]
) -> Iterator[tuple[str, list[Difference]]]:
    """The differences in each stage that both runs reached, with the status that they would give."""
    exact = cache(lambda: dict(_run(case, Carrier(torch, widen=True)).stages))
    within, doubt = (last_places, None) if case.large else (fixed, DOUBT)
    for (name, wanted), (other_name, got) in zip(expected.stages, actual.stages):
        if name != other_name:
            yield "wrong", [Difference("the next stage", "structure", name, other_name)]
        elif name == "graph":
            for position, graphs in enumerate(zip(wanted, got)):
                compare = partial(graph_differences, *graphs, f"output {position}")
                unexcused = list(compare(excuses_node(known)))
                yield ("graph differs", unexcused) if unexcused else ("known", list(compare(excuses_node(()))))
        elif name == "layout":
            yield "layout differs", list(_layout_differences(wanted, got))
        else:
            found = differences(wanted, got, name, within=within)
            yield "wrong", list(beyond_rounding(found, wanted, lambda: [exact().get(name)], name, True, doubt))  # noqa: B023


def _ending(expected: _Run, actual: _Run) -> Iterator[tuple[str, Difference]]:
    """A derivative that PyTorch lacks leaves nothing to compare with; a call that it refuses must be refused."""
    refused = "unsupported" if actual.error and lack(actual.error) else ""
    if (reached := len(actual.stages)) < len(expected.stages):
        aspect, answer = ("error", _raising(actual.error)) if actual.error else ("structure", "gives none")
        yield refused or "wrong", Difference(expected.stages[reached][0], aspect, "no error", answer)
    elif expected.error and not expected.stages:
        mismatch = partial(Difference, "the call", "error", _raising(expected.error))
        if actual.error is None or actual.stages:
            yield "wrong error", mismatch("accepts it")
        elif Raised.of(actual.error).kind != Raised.of(expected.error).kind:
            yield refused or "wrong error", mismatch(_raising(actual.error), convention="" if refused else "errors")


def judge(kind: str, entry: Entry, engine: ModuleType, options: Options = Options()) -> Report:  # noqa: B008
    """Run every case of an entry. `kind` is its command's name, by which known differences refer to it."""
    report, rules = Report(entry), Rules.of(follows_pytorch(engine), options)
    known, name = known_differences(engine), f"{kind}:{entry.name}"
    listed_here = [listed for listed in known if listed.covers_entry(name)]
    bound = max((listed.within for listed in listed_here if listed.within < math.inf), default=0.0)

    def findings(case: Case, status: str, found: list[Difference]) -> list[Finding]:
        faults, conventions = rules.sort(found)
        report.conventions |= conventions
        return [Finding(status, case.form, f"{case.describe()}\n{each}", each.aspect, each.size) for each in faults]

    def problems(case: Case, expected: _Run, actual: _Run) -> Iterator[Finding]:
        for status, differing in _stage_differences(case, expected, actual, known):
            yield from (found := findings(case, status, differing))
            if status == "wrong" and any(finding.size > bound for finding in found):
                break  # the later stages follow from this one
        for status, difference in _ending(expected, actual):
            yield from findings(case, status, [difference])

    missing_forms: dict[str, bool] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's warnings must not reach users
        for case in entry.cases():
            report.cases += 1
            if missing_forms.get(case.form):
                continue
            actual = _run(case, Carrier(engine))
            if missing_forms.setdefault(case.form, isinstance(actual.error, Missing) and not actual.stages):
                report.findings.append(Finding("unsupported", case.form, f"{case.form}: {actual.error}"))
                continue
            report.exposed = True
            expected = _run(case, _Verbatim(torch) if case.invalid else Carrier(torch))
            if case.large and isinstance(expected.error, NotImplementedError):  # in half precision
                report.cases -= 1
                continue
            found = list(problems(case, expected, actual))
            report.passed += not found
            report.findings += found
    _apply_known(report, name, listed_here)
    return report


def _apply_known(report: Report, entry: str, known: Iterable[KnownDifference]) -> None:
    for listed in known:
        shows = False
        for position, (status, _, text, aspect, size) in enumerate(report.findings):
            if status not in ("unsupported", "stale") and excusing([listed], entry, aspect, text, size):
                report.findings[position], shows = report.findings[position]._replace(status="known"), True
        if not shows and not report.conventions:  # an allowed convention may be what hides it
            report.findings.append(Finding("stale", "", f"listed, but not seen: {listed.pytorch} {listed.engine}"))
