"""Runs an entry's cases on PyTorch and on an engine, and gives the entry its status."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from reference.core.compare import TOLERANCES, Difference, differences, excess, graph_differences
from reference.core.graph import Graph
from reference.core.known import KnownDifference, excuses_node, excusing, known_differences
from reference.core.observe import Raised, TensorData
from reference.core.verdict import lack
from reference.samples.carry import Carrier, Missing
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


class Case(NamedTuple):
    form: str  # which spelling is called, such as "Tensor.add_"; once one is missing, its other cases are too
    describe: Callable[[], str]
    program: Callable[[Carrier], Stages]
    invalid: bool = False  # a call that PyTorch must refuse


class Entry(NamedTuple):
    name: str
    group: str  # entries are counted by group
    cases: Callable[[], Iterable[Case]]


class Finding(NamedTuple):
    status: str
    aspect: str
    form: str
    text: str
    size: float = math.inf  # as in `Difference`


@dataclass
class Report:
    entry: Entry
    cases: int = 0
    passed: int = 0
    findings: list[Finding] = field(default_factory=list)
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


def _graph_differences(
    expected: Sequence[Graph], actual: Sequence[Graph], known: Sequence[KnownDifference] = ()
) -> Iterator[Difference]:
    for position, (wanted, got) in enumerate(zip(expected, actual)):
        yield from graph_differences(wanted, got, f"output {position}", excuses_node(known))


def _layout_differences(expected: Sequence[Layout], actual: Sequence[Layout]) -> Iterator[Difference]:
    for position, (wanted, got) in enumerate(zip(expected, actual)):
        if wanted.aliases_input != got.aliases_input:
            words = "a copy", "shares memory with an input"
            yield Difference(f"output {position}", "layout", words[wanted.aliases_input], words[got.aliases_input])
        elif wanted.contiguous and not got.contiguous:
            yield Difference(f"output {position}", "layout", "contiguous", "not contiguous")


def _forgive_rounding(expected: Any, actual: Any, exact: Any) -> Any:
    """`actual`, with PyTorch's numbers wherever the two differ by float32 rounding alone.

    In a sum that cancels, rounding exceeds the tolerance in either engine. PyTorch's float64 result for the same
    inputs settles it: an element may be off by the tolerance plus four times PyTorch's own worst error in that
    tensor. If that error is over a thousandth of the tensor's largest value it is no rounding, and excuses nothing.
    """
    match expected, actual, exact:
        case list(), list(), list() if len(expected) == len(actual) == len(exact):
            return [_forgive_rounding(*items) for items in zip(expected, actual, exact)]
        case dict(), dict(), dict() if expected.keys() == actual.keys() == exact.keys():
            return {key: _forgive_rounding(expected[key], actual[key], exact[key]) for key in actual}
        case TensorData(dtype="float32"), TensorData(), TensorData(dtype="float64"):
            if expected.values.shape == actual.values.shape == exact.values.shape:
                finite = np.isfinite(expected.values) & np.isfinite(exact.values)
                noise = np.abs(expected.values[finite] - exact.values[finite]).max(initial=0)
                if noise <= 1e-3 * max(1, np.abs(exact.values[finite]).max(initial=0)):
                    tolerance = TOLERANCES["float32"]._replace(absolute=TOLERANCES["float32"].absolute + 4 * noise)
                    close = finite & (excess(exact.values, actual.values, tolerance) <= 1)
                    values = np.where(close, expected.values, actual.values)
                    return TensorData(values, actual.dtype, actual.requires_grad)
    return actual


def _stage_differences(
    case: Case, expected: _Run, actual: _Run, known: Sequence[KnownDifference], bound: float
) -> Iterator[tuple[str, Difference]]:
    """Each difference, with its status. The stages after one that is off by over `bound` follow from it: left out."""
    exact = None
    for position, ((name, wanted), (other_name, got)) in enumerate(zip(expected.stages, actual.stages)):
        if name != other_name:
            yield "wrong", Difference("the next stage", "structure", name, other_name)
            return
        if name == "graph":
            unexcused = [("graph differs", difference) for difference in _graph_differences(wanted, got, known)]
            yield from unexcused or (("known", difference) for difference in _graph_differences(wanted, got))
            continue
        if name == "layout":
            yield from (("layout differs", difference) for difference in _layout_differences(wanted, got))
            continue
        found = list(differences(wanted, got, name))
        if any(difference.aspect == "values" for difference in found):
            exact = exact or _run(case, Carrier(torch, widen=True))
            if position < len(exact.stages):
                found = list(differences(wanted, _forgive_rounding(wanted, got, exact.stages[position][1]), name))
        yield from (("wrong", difference) for difference in found)
        if any(difference.size > bound for difference in found):
            return


def _problems(case: Case, actual: _Run, known: Sequence[KnownDifference], bound: float) -> Iterator[Finding]:
    """All that is amiss in one case."""
    expected = _run(case, _Verbatim(torch) if case.invalid else Carrier(torch))
    refused = actual.error is not None and lack(actual.error)

    def finding(status: str, aspect: str, text: str, size: float = math.inf) -> Finding:
        return Finding(status, aspect, case.form, f"{case.describe()}\n{text}", size)

    for status, difference in _stage_differences(case, expected, actual, known, bound):
        yield finding(status, difference.aspect, str(difference), difference.size)
    reached = len(actual.stages)
    if reached < len(expected.stages):
        stage = expected.stages[reached][0]
        if actual.error:
            yield finding(
                "unsupported" if refused else "wrong", "error", f"{stage}: the engine {_raising(actual.error)}"
            )
        else:
            yield finding("wrong", "structure", f"the engine gives no {stage}")
    # A derivative that PyTorch lacks leaves nothing to compare with; a call that it refuses must be refused.
    elif expected.error and not expected.stages:
        if actual.error is None or actual.stages:
            yield finding("wrong error", "error", f"PyTorch {_raising(expected.error)}\nthe engine accepts the call")
        elif Raised.of(actual.error).kind != Raised.of(expected.error).kind:
            text = f"PyTorch {_raising(expected.error)}\nthe engine {_raising(actual.error)}"
            yield finding("unsupported" if refused else "wrong error", "error", text)


def _apply_known(report: Report, entry: str, known: Iterable[KnownDifference]) -> None:
    for listed in known:
        shows = False
        for position, finding in enumerate(report.findings):
            if finding.status not in ("unsupported", "stale") and excusing(
                [listed], entry, finding.aspect, finding.text, finding.size
            ):
                report.findings[position] = finding._replace(status="known")
                shows = True
        if not shows:
            report.findings.append(Finding("stale", "", "", f"listed, but not seen: {listed.pytorch} {listed.engine}"))


def judge(kind: str, entry: Entry, engine: ModuleType) -> Report:
    """Run every case of an entry. `kind` is its command's name, by which known differences refer to it."""
    report = Report(entry)
    known = known_differences(engine)
    listed_here = [listed for listed in known if listed.covers_entry(f"{kind}:{entry.name}")]
    bound = max((listed.within for listed in listed_here if listed.within < math.inf), default=0.0)
    missing_forms: dict[str, bool] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's warnings must not reach users
        for case in entry.cases():
            report.cases += 1
            if missing_forms.get(case.form):
                continue
            actual = _run(case, Carrier(engine))
            absent = isinstance(actual.error, Missing) and not actual.stages
            if missing_forms.setdefault(case.form, absent):
                report.findings.append(Finding("unsupported", "error", case.form, f"{case.form}: {actual.error}"))
                continue
            report.exposed = True
            problems = list(_problems(case, actual, known, bound))
            report.passed += not problems
            report.findings += problems
    _apply_known(report, f"{kind}:{entry.name}", listed_here)
    return report
