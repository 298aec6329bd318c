"""Sets up each process of a run: the first, and any Python that it starts afresh, as multiprocessing's spawn does."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import signal
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, NoReturn

from reference.check import files, imports, native, programs
from reference.check.host import Host, packages_of
from reference.check.instrument import OBSERVER
from reference.check.journal import Journal
from reference.core import engines

_SITECUSTOMIZE = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry != {home!r}]
if sys.prefix == {prefix!r}:
    path, sys.path[:] = sys.path[:], {path!r}
    from reference.check.children import join
    join({run!r}, path)
"""


class Run(NamedTuple):
    directory: str
    engine: str | None  # None in PyTorch's run
    journal: str
    group: int  # of its processes
    confined: bool = False


def pass_on(run: Run) -> None:
    home = Path(run.directory, "site")
    home.mkdir(parents=True)
    facts = {"home": str(home), "prefix": sys.prefix, "path": sys.path, "run": tuple(run)}
    (home / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(**facts), encoding="utf-8")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))


def record_changes(run: Run) -> Journal:
    """For a process of PyTorch's run."""
    journal = Journal(run.journal)
    journal.watch(os.path.dirname(run.directory))
    programs.watch({"torch"}, f"{run.directory}/site", lambda command: journal.make_final())
    return journal


def prevent_changes(run: Run, engine: ModuleType) -> files.View:
    """For a process of the engine's run."""

    def halt(reason: str) -> NoReturn:
        Path(run.directory, "halt").write_bytes(os.fsencode(reason))
        os.kill(run.group, signal.SIGUSR2)  # has the first process write down the line that it is on
        time.sleep(0.1)
        os.killpg(run.group, signal.SIGKILL)
        os._exit(1)

    def starting(command: str) -> NoReturn:
        halt(f"{command!r} is started in a way that cannot be shared, unlike subprocess.run in the main thread")

    def importing(event: str, args: tuple[str, ...]) -> None:
        if event == "import" and args[0] in native.WRITERS:
            halt(f"{args[0]} is imported, which opens files itself, and this system has no sandbox to hold it in")

    programs.watch(packages_of(engine), f"{run.directory}/site", starting)
    if not run.confined:
        sys.addaudithook(importing)
    return files.keep_private(run.directory)


def join(fields: tuple[str, str | None, str, int, bool], path: list[str]) -> None:
    """Runs as the child starts. `path` is the import path that it is to have."""
    run = Run(*fields)
    setattr(builtins, OBSERVER, Host())
    if run.engine is None:
        record_changes(run)
    else:
        engine = engines.load(run.engine)
        imports.stand_in_for_torch(engine, None)
        prevent_changes(run, engine)
    sys.path[:] = path
    ours = sys.modules.pop("sitecustomize")
    with contextlib.suppress(ImportError):
        importlib.import_module("sitecustomize")  # the one that ours has hidden
    sys.modules.setdefault("sitecustomize", ours)
