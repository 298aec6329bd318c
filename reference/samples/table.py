"""The page of what an engine supports: written from the reports, and read back by the tests that guard it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from reference.core.engines import TORCH_VERSION
from reference.samples.judge import STATUSES, Report

INTRODUCTION = f"""\
# Supported operations, modules and optimizers

PyTorch {TORCH_VERSION} ships the samples that it tests itself with. Each row below is one of its entries, run on both
engines. A case is one sample in one dtype and one form: function, method or in-place. The commands
`python -m reference ops`, `modules` and `optimizers` write this page when given `--table FILE`.

| Status | Meaning |
| --- | --- |
""" + "".join(f"| {status} | {meaning} |\n" for status, meaning in STATUSES.items())


def tally(reports: Sequence[Report]) -> list[str]:
    """One line of counts for each group of entries."""
    lines = []
    for group in sorted({report.entry.group for report in reports}):
        counts = Counter(report.status for report in reports if report.entry.group == group)
        listed = ", ".join(f"{counts[status]} {status}" for status in sorted(counts, key=lambda s: (s != "pass", s)))
        lines.append(f"{counts.total()} {group}: {listed}")
    return lines


def _sections(path: Path) -> dict[str, str]:
    parts = re.split(r"^## (\w+)\n", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {title.lower(): body.strip() for title, body in zip(parts[1::2], parts[2::2])}


def write(path: Path, kind: str, reports: Sequence[Report]) -> None:
    """Replace one command's section of the page, and keep the others."""
    ordered = sorted(reports, key=lambda report: report.entry.name.lower())
    lines = [*(f"- {line}" for line in tally(reports)), "", "| Entry | Status | Cases passed |", "| --- | --- | --- |"]
    lines += [f"| `{r.entry.name}` | {r.status} | {r.passed} of {r.cases} |" for r in ordered if r.exposed]
    if missing := [f"`{report.entry.name}`" for report in ordered if not report.exposed]:
        lines += ["", f"Missing: {', '.join(missing)}."]
    sections = (_sections(path) if path.exists() else {}) | {kind: "\n".join(lines)}
    bodies = [f"## {title.capitalize()}\n\n{body}\n" for title, body in sections.items()]
    path.write_text("\n".join([INTRODUCTION, *bodies]), encoding="utf-8")


def read(path: Path, kind: str) -> dict[str, tuple[str, str]]:
    """The status and the count of cases passed, for each entry that is not missing."""
    rows = re.findall(r"^\| `(.+?)` \| (.+?) \| (.+?) \|", _sections(path)[kind], flags=re.MULTILINE)
    return {name: (status, count) for name, status, count in rows}


def agrees(report: Report, rows: dict[str, tuple[str, str]]) -> bool:
    """Whether a report has the status and the count that `read` found for it.

    How many samples show a known difference varies with the processor. Such an entry refuses none, by its status.
    """
    status, count = rows.get(report.entry.name, ("missing", ""))
    return report.status == status and (status in ("missing", "known") or count == f"{report.passed} of {report.cases}")
