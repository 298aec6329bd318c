"""What a check found, as data, as text for the terminal and as JSON."""

from __future__ import annotations

import linecache
import math
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reference.check.graphs import mismatches
from reference.check.instrument import Site
from reference.engines import KnownDifference
from reference.graph import Graph


class Mismatch(NamedTuple):
    aspect: str
    expected: str
    actual: str
    detail: str = ""
    error: float | None = None  # of the worst element
    relative_error: float | None = None
    share: float | None = None  # the error as a multiple of what rounding explains


class Graphs(NamedTuple):
    """PyTorch's graph and the engine's, with the positions to colour in each."""

    ours: Graph
    theirs: Graph
    marked: tuple[int, ...] = ()
    their_marked: tuple[int, ...] = ()

    @classmethod
    def of(cls, ours: Graph, theirs: Graph, fault: tuple[int, int | None] | None = None) -> Graphs:
        marks: dict[int, int | None] = dict([fault] if fault else [])
        marks |= mismatches(ours, theirs)
        return cls(ours, theirs, tuple(marks), tuple(other for other in marks.values() if other is not None))


class Place(NamedTuple):
    file: str
    line: int
    source: str

    @classmethod
    def of(cls, site: Site) -> Place:
        return cls(site.file, site.line, linecache.getline(site.file, site.line).strip())

    def __str__(self) -> str:
        relative = os.path.relpath(self.file)
        return f"{self.file if relative.startswith('..') else relative}:{self.line}"


@dataclass
class Divergence:
    place: Place
    mismatch: Mismatch
    variable: str = ""
    expression: str = ""
    node: str = ""  # the backward node at fault, by its name in PyTorch
    explanation: str = ""  # what that node did
    made_at: Place | None = None  # where that node was made
    graphs: Graphs | None = None

    @classmethod
    def at(cls, site: Site, mismatch: Mismatch, name: str = "", maker: Site | None = None, **facts: Any) -> Divergence:
        """`name` is a variable, or a path such as ``[0]`` or ``.weight`` within the site's result."""
        expression = site.expression()
        targets = site.variable.split(", ")
        if len(targets) > 1 and name in [f"[{position}]" for position in range(len(targets))]:
            name = targets[int(name[1:-1])]
        variable = (site.variable or expression) + name if name[:1] in ("", "[", ".") else name
        return cls(Place.of(site), mismatch, variable, expression, made_at=Place.of(maker) if maker else None, **facts)

    @property
    def title(self) -> str:
        aspect = self.mismatch.aspect
        return {"crash": "the engine crashes", "hang": "the engine hangs", "error": "only one engine raises this"}.get(
            aspect, f"difference in {aspect}"
        )

    def facts(self, engine: str) -> list[tuple[str, str]]:
        rows = [
            ("variable", self.variable),
            ("expression", "" if self.expression in (self.variable, self.place.source) else self.expression),
            ("PyTorch", self.mismatch.expected),
            (engine, self.mismatch.actual),
            ("error", self.mismatch.detail),
            ("node at fault", self.node and f"{self.node} {self.explanation}"),
            ("made at", f"{self.made_at}: {self.made_at.source}" if self.made_at else ""),
        ]
        return [(label, text) for label, text in rows if text]

    def as_json(self) -> dict[str, Any]:
        found = self.mismatch
        return {
            "kind": found.aspect,
            "location": str(self.place),
            **self.place._asdict(),
            "variable": self.variable,
            "expression": self.expression,
            "pytorch": found.expected,
            "engine": found.actual,
            "error": _json_number(found.error),
            "relative_error": _json_number(found.relative_error),
            "detail": found.detail,
            "node": self.node or None,
            "node_explanation": self.explanation or None,
            "node_made_at": self.made_at and {"location": str(self.made_at), **self.made_at._asdict()},
        }


@dataclass
class Drift:
    """The rounding in each comparison, as a share of what is allowed, kept as the peaks of at most 512 stretches."""

    count: int = 0
    rounded: int = 0  # comparisons that were not equal to the bit
    stretch: int = 1
    peaks: list[float] = field(default_factory=list)

    def add(self, share: float) -> None:
        if self.count % self.stretch == 0:
            if len(self.peaks) == 512:
                self.peaks = list(map(max, self.peaks[::2], self.peaks[1::2]))
                self.stretch *= 2
            self.peaks.append(0.0)
        self.count += 1
        if share:
            self.rounded += 1
            self.peaks[-1] = max(self.peaks[-1], share)


@dataclass
class Report:
    script: str
    engine: str
    obstacle: str = ""  # why the check could not be made
    # The first, and if that is in a graph, the first wrong number after it.
    divergences: list[Divergence] = field(default_factory=list)
    known: dict[str, Place] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    drift: Drift = field(default_factory=Drift)
    lines: int = 0
    passes: int = 0
    graphs: Graphs | None = None  # of the last backward pass
    sources: dict[str, list[str]] = field(default_factory=dict)

    def add(self, divergence: Divergence) -> None:
        """A wrong gradient says more than the odd node that it came from, so it goes first."""
        explains = self.divergences and self.divergences[0].place == divergence.made_at
        self.divergences.insert(0 if explains else len(self.divergences), divergence)

    def know(self, entry: KnownDifference, site: Site) -> None:
        self.known.setdefault(f"PyTorch: {entry.pytorch} {self.engine}: {entry.engine}", Place.of(site))

    def halt(self, place: Place | None, reason: str) -> None:
        """The engine's run could not go on without doing something to the user's files a second time."""
        where = f" at {place}" if place else ""
        if self.divergences:
            self.note(f"The engine's run was stopped{where}, where {reason}.")
        else:
            self.obstacle = (
                f"the engine's run was stopped{where}, where {reason}. Both runs would have done that to the same "
                f"files, so only PyTorch's went on. Until then, {self.drift.count:,} tensors matched."
            )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @property
    def status(self) -> int:
        return 2 if self.obstacle else 1 if self.divergences else 0

    @property
    def verdict(self) -> str:
        return ("match", "divergence", "not checked")[self.status]

    @property
    def headline(self) -> str:
        name = os.path.basename(self.script)
        if self.obstacle:
            return f"Could not check {name}: {self.obstacle}"
        if self.divergences:
            return f"Divergence: {self.engine} parts from PyTorch at {self.divergences[0].place}"
        return f"Match: {name} does the same on {self.engine} as on PyTorch"

    @property
    def summary(self) -> str:
        drift = self.drift
        text = f"Compared: tensors {drift.count:,}, backward passes {self.passes:,}, printed lines {self.lines:,}."
        if drift.rounded:
            text += f" Rounding drift in {drift.rounded:,}, at most {max(drift.peaks) * 100:.2g}% of the tolerance."
        return text

    def __str__(self) -> str:
        lines = [self.headline]
        if self.obstacle:
            return lines[0]
        for divergence in self.divergences:
            place, rows = divergence.place, divergence.facts(self.engine)
            width = max(len(label) for label, _ in rows) + 1
            lines += ["", f"{place}: {divergence.title}", f"    {place.source}"]
            lines += [f"  {label + ':':{width}} {text}" for label, text in rows]
        lines += [""] * bool(self.divergences)
        lines += [f"Known difference at {place}. {text}" for text, place in self.known.items()]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes), self.summary])

    def as_json(self) -> dict[str, Any]:
        found = [] if self.obstacle else [divergence.as_json() for divergence in self.divergences]
        return {
            "verdict": self.verdict,
            "status": self.status,
            "message": self.headline,
            "script": self.script,
            "engine": self.engine,
            "divergence": found[0] if found else None,
            "related": found[1:],
            "known": [{"location": str(place), "difference": text} for text, place in self.known.items()],
            "notes": self.notes,
            "compared": {"tensors": self.drift.count, "backward_passes": self.passes, "printed_lines": self.lines},
            "drift": {"tensors_per_point": self.drift.stretch, "share_of_tolerance": self.drift.peaks},
        }


def _json_number(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
