"""One of the two processes: it sets up the script's surroundings, runs it, and leaves at once."""

from __future__ import annotations

import builtins
import faulthandler
import io
import json
import linecache
import os
import pickle
import signal
import sys
import threading
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple, NoReturn

from reference import engines
from reference.check import files, imports, repeatable, text
from reference.check.follower import Follower
from reference.check.instrument import OBSERVER, compile_watched
from reference.check.leader import Leader
from reference.check.link import NO_SITE, Failure, Pulse, Receiver, Sender
from reference.check.observer import Observer
from reference.check.report import Report


class Job(NamedTuple):
    leads: bool
    engine: str
    script: str
    args: list[str]
    directory: str  # this process's own
    path: list[str]  # where the engine is looked for
    pipe: int
    lifeline: int  # closes when the supervisor is gone


def _lead(job: Job, pulse: Pulse) -> Observer:
    link = Sender(open(job.pipe, "wb"), pulse)  # noqa: SIM115
    try:
        engine = engines.load(job.engine)
        known = engines.known_differences(engine)
    except engines.CannotCompare as error:
        link.send("refused", NO_SITE, str(error))
        os._exit(0)
    link.send("ready", NO_SITE, known)
    leader = Leader(engine, pulse, link)
    imports.stand_in_for_torch(job.engine, engine, leader.files)
    files.keep_private(job.directory)
    return leader


def _follow(job: Job, pulse: Pulse) -> Observer:
    torch = engines.load("torch")
    report = Report(os.path.abspath(job.script), job.engine)

    def stop() -> NoReturn:
        report.passes = pulse.counters[Pulse.PASSES]
        shown = {
            report.script,
            *(place.file for each in report.divergences for place in (each.place, each.made_at) if place),
        }
        report.sources = {file: linecache.getlines(file) for file in shown}
        Path(job.directory, "report").write_bytes(pickle.dumps(report))
        os._exit(0)

    link = Receiver(open(job.pipe, "rb"), pulse)  # noqa: SIM115
    kind, _, content = link.event
    if kind != "ready":
        report.obstacle = content or f"importing the engine {job.engine!r} crashed or hung"
        stop()
    link.advance()
    return Follower(torch, pulse, link, report, content, stop)


def _watch_layers(observer: Observer, torch: ModuleType) -> None:
    base: Any = getattr(getattr(torch, "nn", None), "Module", None)
    if base is not None:
        run = base.__call__
        base.__call__ = lambda module, /, *args, **kwargs: observer.layer(run, module, *args, **kwargs)


def _compile(observer: Observer, file: str) -> CodeType:
    observer.files.add(file)
    return compile_watched(Path(file).read_bytes(), file, observer.sites)


def _run_script(job: Job, observer: Observer) -> Failure | None:
    excluded = {"torch", "minigrad", "reference", job.engine.partition(".")[0]}
    directory = os.path.dirname(os.path.realpath(job.script))
    sys.meta_path.insert(0, imports.Neighbours(directory, excluded, partial(_compile, observer)))
    setattr(builtins, OBSERVER, observer)
    _watch_layers(observer, observer.torch)
    output = text.Output(observer.printed, observer.active)
    # A second reference keeps the stream open when the script replaces it.
    sys.stdout = sys.__stdout__ = io.TextIOWrapper(output, "utf-8", "replace", write_through=True)  # type: ignore[misc]
    sys.stdin = io.TextIOWrapper(io.BufferedReader(text.Input(observer.shared)), "utf-8")
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, sys.argv, sys.path[0] = os.path.abspath(job.script), [job.script, *job.args], directory
    try:
        repeatable.seed_everything(observer.torch)
        exec(_compile(observer, main.__file__), vars(main))
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code not in (None, 0):
            return Failure.of(error, observer.files)
    output.hand_over()
    return None


def _die_with_supervisor(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)  # each worker leads a process group of its own


def main() -> None:
    job = Job(*json.loads(sys.argv[1]))
    # The engine may also lie beside the script, whose directory later takes the first place.
    sys.path[:] = [job.path[0], *job.path, os.path.dirname(os.path.realpath(job.script))]
    faulthandler.enable(open(os.path.join(job.directory, "stack"), "w"), all_threads=False)  # noqa: SIM115
    threading.Thread(target=_die_with_supervisor, args=[job.lifeline], daemon=True).start()
    pulse = Pulse(Path(job.directory, "pulse"))
    observer = (_lead if job.leads else _follow)(job, pulse)
    pulse.counters[Pulse.BEATS] += 1
    process = os.getpid()
    failure = _run_script(job, observer)
    if os.getpid() == process:  # and not a fork of it
        observer.finish(failure)
    os._exit(0)
