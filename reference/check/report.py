"""What a check found, as data, as text for the terminal and as JSON."""

from __future__ import annotations

import linecache
import math
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reference.check.graphs import mismatches, pair_up
from reference.check.instrument import Site
from reference.core.graph import Graph
from reference.core.known import KnownDifference
from reference.core.verdict import CONVENTIONS

_TITLES = {"crash": "the engine crashes", "hang": "the engine hangs", "error": "only one engine raises this"}
_TITLES |= {"gap": "the engine lacks something", "unreadable": "the engine's tensor cannot be read"}


class Mismatch(NamedTuple):
    aspect: str
    expected: str
    actual: str
    detail: str = ""
    error: float | None = None  # of the worst element
    relative_error: float | None = None
    share: float | None = None  # the error as a multiple of what rounding explains
    convention: str = ""  # if it is another right answer, which this engine may not give


class Graphs(NamedTuple):
    """PyTorch's graph and the engine's, with the positions to colour in each."""

    ours: Graph
    theirs: Graph
    leaves: dict[int, str]  # the script's names for those in PyTorch's graph
    marked: tuple[int, ...] = ()
    their_marked: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, ours: Graph, theirs: Graph, leaves: dict[int, str], fault: tuple[int, int | None] | None = None
    ) -> Graphs:
        marks: dict[int, int | None] = dict([fault] if fault else [])
        marks |= mismatches(ours, theirs)
        return cls(ours, theirs, leaves, tuple(marks), tuple(other for other in marks.values() if other is not None))

    @property
    def their_leaves(self) -> dict[int, str]:
        pairs = pair_up(self.ours, self.theirs)
        return {pairs[at]: name for at, name in self.leaves.items() if at in pairs and not self.theirs[pairs[at]].edges}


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
    during: Place | None = None  # the call of `backward` from which this line was reached
    accept_as: str = ""  # the name under which it can be accepted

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
        return _TITLES.get(aspect, f"difference in {aspect}")

    def facts(self, engine: str) -> list[tuple[str, str]]:
        rows = [
            ("variable", self.variable),
            ("expression", "" if self.expression in (self.variable, self.place.source) else self.expression),
            ("PyTorch", self.mismatch.expected),
            (engine, self.mismatch.actual),
            ("missing" if self.mismatch.aspect == "gap" else "error", self.mismatch.detail),
            ("node at fault", self.node and f"{self.node} {self.explanation}"),
            ("made at", f"{self.made_at}: {self.made_at.source}" if self.made_at else ""),
            ("arose during", f"the backward pass of {self.during}: {self.during.source}" if self.during else ""),
            ("convention", self.mismatch.convention and f"--allow {self.mismatch.convention} lets this pass"),
            ("to go past it", self.accept_as and f"put this line in a file for --accept: {self.accept_as}"),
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
            "node_made_at": _json_place(self.made_at),
            "during_backward": _json_place(self.during),
        }


@dataclass
class Drift:
    """The rounding in each comparison, as a share of what is allowed, kept as the peaks of at most 512 stretches."""

    count: int = 0
    rounded: int = 0  # comparisons that were not equal to the bit
    stretch: int = 1
    peaks: list[float] = field(default_factory=list)

    def add(self, share: float) -> None:
        """A comparison that is equal to the bit may instead just raise `count`."""
        while self.count >= 512 * self.stretch:
            self.peaks = list(map(max, self.peaks[::2], [*self.peaks[1::2], 0.0]))
            self.stretch *= 2
        index = self.count // self.stretch
        self.peaks += [0.0] * (index + 1 - len(self.peaks))
        self.count += 1
        if share:
            self.rounded += 1
            self.peaks[index] = max(self.peaks[index], share)

    def close(self) -> None:
        """Extend the peaks to the last comparison."""
        if self.count:
            self.count -= 1
            self.add(0.0)


@dataclass
class Report:
    script: str
    engine: str
    obstacle: str = ""  # why the check could not be made
    # The first, and if that is in a graph, the first wrong number after it.
    divergences: list[Divergence] = field(default_factory=list)
    known: dict[str, Place] = field(default_factory=dict)
    conventions: dict[str, Place] = field(default_factory=dict)  # where each was first met
    accepted: dict[str, Place] = field(default_factory=dict)
    until: Place | None = None  # where the budget ran out
    other_words: tuple[Place | None, str, str] | None = None  # what plain runs on PyTorch and on the engine print
    notes: list[str] = field(default_factory=list)
    drift: Drift = field(default_factory=Drift)
    lines: int = 0
    passes: int = 0
    graphs: Graphs | None = None  # of the last backward pass
    sources: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.engine = os.path.basename(self.engine.rstrip("/"))  # it labels rows, for which a path is too long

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
        if self.until:
            return f"Match so far: the budget is spent, and {name} matches up to here: {self.until}"
        if self.other_words:
            return f"Match: each step of {name} is PyTorch's, but on {self.engine} drift changes the printed words"
        return f"Match: {name} does the same on {self.engine} as on PyTorch"

    @property
    def summary(self) -> str:
        drift = self.drift
        text = f"Compared: tensors {drift.count:,}, backward passes {self.passes:,}, printed lines {self.lines:,}."
        if drift.rounded:
            text += f" Rounding drift in {drift.rounded:,}, at most {max(drift.peaks) * 100:.2g}% of the tolerance."
        return text

    @property
    def remarks(self) -> list[str]:
        lines = [f"Known difference at {place}. {text}" for text, place in self.known.items()]
        lines += [f"Convention ({name}), first at {at}: {CONVENTIONS[name]}." for name, at in self.conventions.items()]
        lines += [f"Accepted: {name}, first at {place}." for name, place in self.accepted.items()]
        if self.other_words:
            place, ours, theirs = self.other_words
            lines += [
                f"Drift: rounding builds up until, at {place or 'the end'}, a plain run on PyTorch prints {ours!r} "
                f"and one on {self.engine} prints {theirs!r}."
            ]
        return lines + [f"Note: {note}" for note in self.notes]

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
        return "\n".join([*lines, *self.remarks, self.summary])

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
            "conventions": {name: str(place) for name, place in self.conventions.items()},
            "accepted": {name: str(place) for name, place in self.accepted.items()},
            "matches_up_to": _json_place(self.until),
            "other_words": self.other_words
            and dict(zip(("at", "pytorch", "engine"), (_json_place(self.other_words[0]), *self.other_words[1:]))),
            "notes": self.notes,
            "compared": {"tensors": self.drift.count, "backward_passes": self.passes, "printed_lines": self.lines},
            "drift": {"tensors_per_point": self.drift.stretch, "share_of_tolerance": self.drift.peaks},
        }


def _json_place(place: Place | None) -> dict[str, Any] | None:
    return place and {"location": str(place), **place._asdict()}


def _json_number(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
