"""The differences from PyTorch that an engine owns up to, or that its author accepts for now."""

from __future__ import annotations

import importlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType

from reference.core.engines import CannotCompare, load, wrapped_package


@dataclass(frozen=True)
class KnownDifference:
    """One entry of ``ENGINE.known_differences.DIFFERENCES``; docs/verdicts.md describes the fields."""

    pytorch: str
    engine: str
    why: str
    nodes: Sequence[str] = ()
    entries: Sequence[str] = ()
    aspects: Sequence[str] = ()
    when: str = ""
    within: float = math.inf
    text: Sequence[str] = ()

    def covers_nodes(self, names: Iterable[str]) -> bool:
        """Whether any of these nodes of PyTorch's is one that the engine does not imitate."""
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.nodes)

    def covers_entry(self, entry: str) -> bool:
        return any(fnmatchcase(entry, pattern) for pattern in self.entries)

    def mask(self, printed: str) -> str:
        """Printed text with the parts that are known to differ blanked out."""
        for pattern in self.text:
            printed = re.sub(pattern, "...", printed)
        return printed


def excusing(
    known: Iterable[KnownDifference], entry: str, aspect: str = "", text: str = "", size: float = math.inf
) -> KnownDifference | None:
    """The known difference that covers a finding in `entry`, such as "ops:sort", if any does."""
    for listed in known:
        in_aspect = not aspect or aspect in listed.aspects
        if listed.covers_entry(entry) and in_aspect and size <= listed.within and re.search(listed.when, text):
            return listed
    return None


def read_accepted(path: Path | None) -> list[KnownDifference]:
    """A file of findings to accept in `grade` and `fuzz`: on each line a name, and perhaps ``# the reason``."""
    try:
        lines = [line.partition("#") for line in path.read_text("utf-8-sig").splitlines()] if path else []
    except (OSError, UnicodeError) as error:
        raise CannotCompare(f"cannot read the accepted findings in {path}: {error}") from error
    named = [(name.strip(), why.strip()) for name, _, why in lines if name.strip()]
    return [KnownDifference("", name, why, entries=[f"grade:{name}"]) for name, why in named]


def excuses_node(known: Sequence[KnownDifference]) -> Callable[[str], bool]:
    """The test of a node's name that `graph.unmatched_node` takes."""
    return lambda name: any(listed.covers_nodes([name]) for listed in known)


def known_differences(engine: str | ModuleType) -> list[KnownDifference]:
    """The list in the engine's optional submodule ``known_differences``, and that of an engine which it wraps."""
    module = load(engine) if isinstance(engine, str) else engine
    return [entry for owner in (module.__name__, wrapped_package(module)) if owner for entry in _listed_by(owner)]


def _listed_by(package: str) -> list[KnownDifference]:
    name = f"{package}.known_differences"
    try:
        return [KnownDifference(**entry) for entry in importlib.import_module(name).DIFFERENCES]
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            return []
        raise CannotCompare(f"reading {name} failed: {type(error).__name__}: {error}") from error
