"""Finds an engine by its import name, and reads the differences from PyTorch that it owns up to."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from types import ModuleType

TORCH_VERSION = "2.13.0"


class CannotCompare(Exception):
    """The comparison could not be made. The command line prints the message and exits with status 2."""


@dataclass(frozen=True)
class KnownDifference:
    """One entry of ``ENGINE.known_differences.DIFFERENCES``; minigrad's list describes the fields."""

    pytorch: str
    engine: str
    why: str
    nodes: Sequence[str] = ()
    entries: Sequence[str] = ()
    aspects: Sequence[str] = ()
    when: str = ""
    text: Sequence[str] = ()

    def covers_nodes(self, names: Iterable[str]) -> bool:
        """Whether a PyTorch graph with these node names is one that the engine does not imitate."""
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.nodes)

    def covers_entry(self, entry: str) -> bool:
        return any(fnmatchcase(entry, pattern) for pattern in self.entries)

    def mask(self, printed: str) -> str:
        """Printed text with the parts that are known to differ blanked out."""
        for pattern in self.text:
            printed = re.sub(pattern, "...", printed)
        return printed


def load(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise CannotCompare(
                f"there is no engine named {name!r}: give a module name that `import` finds from here, not a path"
            ) from error
        raise CannotCompare(f"importing the engine {name!r} failed: {type(error).__name__}: {error}") from error


def known_differences(engine: str | ModuleType) -> list[KnownDifference]:
    """The list in the engine's optional submodule ``known_differences``."""
    name = f"{engine if isinstance(engine, str) else engine.__name__}.known_differences"
    try:
        return [KnownDifference(**entry) for entry in importlib.import_module(name).DIFFERENCES]
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            return []
        raise CannotCompare(f"reading {name} failed: {type(error).__name__}: {error}") from error
