"""Finds an engine by its import name, and reads the differences from PyTorch that it owns up to."""

from __future__ import annotations

import importlib
import importlib.util
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any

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


def excuses_node(known: Sequence[KnownDifference]) -> Callable[[str], bool]:
    """The test of a node's name that `graph.unmatched_node` takes."""
    return lambda name: any(listed.covers_nodes([name]) for listed in known)


def _wrapped_package(engine: ModuleType) -> str | None:
    """The package whose tensors a wrapper uses, if it is one."""
    # The bases count too, since an engine's Tensor may give its module as "torch" to print as PyTorch's does.
    kinds = getattr(getattr(engine, "Tensor", None), "__mro__", ())
    for kind in reversed(kinds):
        name = kind.__module__.partition(".")[0]
        if getattr(sys.modules.get(name), "Tensor", None) in kinds:
            return None if sys.modules[name] is engine else name
    return None


def _complete(engine: ModuleType, wrapped: ModuleType) -> None:
    """``from wrapped import *`` leaves out submodules and lazy names, such as ``optim``. Hand those on."""
    plain = (name for name, value in vars(wrapped).items() if not isinstance(value, ModuleType))
    starred = set(getattr(wrapped, "__all__", plain))
    if len(starred & vars(engine).keys()) < len(starred) / 2:  # it picked its names, and lacks the others
        return

    def left_out(name: str) -> Any:
        if "__path__" in vars(engine) and importlib.util.find_spec(f"{engine.__name__}.{name}"):
            return importlib.import_module(f"{engine.__name__}.{name}")
        if name != "__version__" and (name.startswith("_") or name in starred):
            raise AttributeError(f"module {engine.__name__!r} has no attribute {name!r}")
        return getattr(wrapped, name)

    vars(engine).setdefault("__getattr__", left_out)


def own_names(engine: ModuleType) -> set[str] | None:
    """Of a wrapper that `load` has completed, the names that a plain ``import`` gives too."""
    completed = getattr(vars(engine).get("__getattr__"), "__module__", None) == __name__
    return set(vars(engine)) if completed else None


def load(name: str) -> ModuleType:
    try:
        engine = importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise CannotCompare(
                f"there is no engine named {name!r}: give a module name that `import` finds from here, not a path"
            ) from error
        raise CannotCompare(f"importing the engine {name!r} failed: {type(error).__name__}: {error}") from error
    if wrapped := _wrapped_package(engine):
        _complete(engine, sys.modules[wrapped])
    return engine


def known_differences(engine: str | ModuleType) -> list[KnownDifference]:
    """The list in the engine's optional submodule ``known_differences``, and that of an engine which it wraps."""
    module = load(engine) if isinstance(engine, str) else engine
    return [entry for owner in (module.__name__, _wrapped_package(module)) if owner for entry in _listed_by(owner)]


def _listed_by(package: str) -> list[KnownDifference]:
    name = f"{package}.known_differences"
    try:
        return [KnownDifference(**entry) for entry in importlib.import_module(name).DIFFERENCES]
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            return []
        raise CannotCompare(f"reading {name} failed: {type(error).__name__}: {error}") from error
