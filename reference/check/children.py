"""A Python that a run starts afresh, as multiprocessing's spawn does, gets the same files and engine as the run."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import sys
from pathlib import Path

from reference import engines
from reference.check import files, imports
from reference.check.instrument import OBSERVER
from reference.check.journal import Journal
from reference.check.observer import Unobserved

_SITECUSTOMIZE = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry != {home!r}]
if sys.prefix == {prefix!r}:
    path, sys.path[:] = sys.path[:], {path!r}
    from reference.check.children import join
    join(*{arguments!r}, path)
"""


def pass_on(directory: str, engine: str | None, journal: str) -> None:
    """`engine` is None in PyTorch's run."""
    home = Path(directory, "site")
    home.mkdir()
    facts = {"home": str(home), "prefix": sys.prefix, "path": sys.path, "arguments": (directory, engine, journal)}
    (home / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(**facts), encoding="utf-8")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))


def join(directory: str, engine: str | None, journal: str, path: list[str]) -> None:
    """Runs as the child starts. `path` is the import path that it is to have."""
    setattr(builtins, OBSERVER, Unobserved())
    if engine is None:
        Journal(journal).watch(os.path.dirname(directory))
    else:
        imports.stand_in_for_torch(engine, engines.load(engine), None)
        files.keep_private(directory)
    sys.path[:] = path
    ours = sys.modules.pop("sitecustomize")
    with contextlib.suppress(ImportError):
        importlib.import_module("sitecustomize")  # the one that ours has hidden
    sys.modules.setdefault("sitecustomize", ours)
