"""One of the two processes: it sets up the script's surroundings, runs it, and ends as Python would."""

from __future__ import annotations

import builtins
import faulthandler
import gc
import io
import linecache
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple, NoReturn

from reference.check import children, imports, programs, repeatable, text, twin
from reference.check.confine import confine
from reference.check.follower import Follower
from reference.check.host import Host
from reference.check.instrument import OBSERVER, compile_watched
from reference.check.journal import Journal, route_checkpoints
from reference.check.leader import Leader
from reference.check.link import NO_SITE, Failure, Pulse, Receiver, Sender, Terms
from reference.check.report import Report
from reference.core import engines
from reference.core.known import known_differences, read_accepted
from reference.core.observe import Raised
from reference.core.verdict import Options, Rules, follows_pytorch

_exit = os._exit


class Job(NamedTuple):
    leads: bool
    engine: str
    script: str
    args: list[str]
    options: tuple[bool | None, list[str], list[str]]
    accept: str | None
    budget: float | None
    journal: str
    directory: str  # this process's own
    pipe: int
    lifeline: int  # closes when the supervisor is gone, and tells it when the run's last process is


Ending = Callable[[Failure | None], None]


def _lead(job: Job, pulse: Pulse) -> tuple[Host, Ending]:
    link = Sender(socket.socket(fileno=job.pipe).makefile("rwb"), pulse)
    try:
        engine = engines.load(job.engine)
        has_graphs = follows_pytorch(engine)
        known = known_differences(engine) + read_accepted(Path(job.accept) if job.accept else None)
        terms = Terms(has_graphs, Rules.of(has_graphs, Options(*job.options)), known)
    except engines.CannotCompare as error:
        link.send("refused", NO_SITE, str(error))
        os._exit(0)
    link.send("ready", NO_SITE, terms)
    name = os.path.abspath(job.engine) if engines.is_path(job.engine) else job.engine
    run = children.Run(job.directory, name, job.journal, os.getpid(), confine(job.directory))
    children.pass_on(run)
    leader = Leader(engine, pulse, terms, link, children.prevent_changes(run, engine))
    imports.stand_in_for_torch(engine, leader.files)

    def end(failure: Failure | None) -> None:
        leader.finish(failure)
        _exit(0)  # its files are thrown away, so it has nothing to tidy

    return leader, end


def _follow(job: Job, pulse: Pulse) -> tuple[Host, Ending]:
    torch = engines.pytorch()
    transcript = twin.Transcript(job.directory)
    if transcript.in_twin:
        return _repeat(job, torch, transcript)
    report = Report(os.path.abspath(job.script), job.engine)
    run = children.Run(job.directory, None, job.journal, os.getpid())
    journal, written = children.record_changes(run), Path(job.directory, "report")

    def hand_in() -> None:
        transcript.close()
        if written.exists():
            return
        report.drift.close()
        report.passes = pulse.counters[Pulse.PASSES]
        shown = {
            report.script,
            *(place.file for each in report.divergences for place in (each.place, each.made_at) if place),
        }
        report.sources = {file: linecache.getlines(file) for file in shown}
        draft = written.with_suffix(".draft")
        draft.write_bytes(pickle.dumps(report))
        draft.rename(written)

    def leave() -> None:
        hand_in()
        if journal.can_undo():
            _exit(0)
        journal.make_final()

    def compare_words() -> None:
        now = time.monotonic()
        if not journal.final and now < link.deadline:
            pulse.counters[Pulse.WAITING] = 1
            report.other_words = transcript.other_words(min(link.deadline - now, 10 + now - started))
            pulse.counters[Pulse.WAITING] = 0

    def end(failure: Failure | None) -> None:
        follower.finish(failure)
        if report.drift.rounded and report.lines and not (follower.alone or report.status or report.accepted):
            compare_words()
        follower.go_alone()
        hand_in()
        pulse.counters[Pulse.ENDED] = 1

    link = Receiver(socket.socket(fileno=job.pipe).makefile("rwb"), pulse)
    kind, _, content = link.event
    if kind != "ready":
        report.obstacle = content or f"importing the engine {job.engine!r} crashed or hung"
        leave()
    link.advance()
    started = time.monotonic()
    link.deadline = started + (job.budget or inf)
    follower = Follower(torch, pulse, content, link, report, journal, leave, transcript.add)
    children.pass_on(run)
    route_checkpoints(journal.keep_file)
    _hand_down(job.lifeline)
    return follower, end


def _repeat(job: Job, torch: ModuleType, transcript: twin.Transcript) -> tuple[Host, Ending]:
    directory = os.path.join(os.path.dirname(job.directory), "twin")
    os.makedirs(f"{directory}/tmp")
    tempfile.tempdir = os.environ["TMPDIR"] = f"{directory}/tmp"
    run = children.Run(directory, "torch", job.journal, os.getpid(), confine(directory))
    children.pass_on(run)
    host = twin.Twin(torch, transcript, children.prevent_changes(run, torch))
    if not twin.rewind(host.view, Journal(job.journal)):
        host.finish(None)
    return host, host.finish


def _hand_down(descriptor: int) -> None:
    """Have each program inherit it, as a fork does."""
    start: Any = subprocess.Popen.__init__

    def inheriting(*args: Any, pass_fds: Any = (), **kwargs: Any) -> None:
        start(*args, pass_fds=(*pass_fds, descriptor) if kwargs.get("close_fds", True) else pass_fds, **kwargs)

    subprocess.Popen.__init__ = inheriting  # type: ignore[method-assign]


def _compile(host: Host, file: str) -> CodeType:
    host.files.add(file)
    source = Path(file).read_bytes()
    if b"__torch_function__" in source:
        host.hide_from_overrides()
    return compile_watched(source, file, host.sites, host.calls_operators)


def _run_script(job: Job, host: Host, end: Ending) -> None:
    excluded = {"torch", "minigrad", "reference", job.engine.partition(".")[0], Path(job.engine).stem}
    directory = os.path.dirname(os.path.realpath(job.script))
    sys.meta_path.insert(0, imports.Neighbours(directory, excluded, partial(_compile, host)))
    setattr(builtins, OBSERVER, host)
    programs.share(host.packages, host.once, host.active)
    output = text.Output(host.printed, host.active)
    # A second reference keeps the stream open when the script replaces it.
    sys.stdout = sys.__stdout__ = io.TextIOWrapper(output, "utf-8", "replace", write_through=True)  # type: ignore[misc]
    sys.stdin = io.TextIOWrapper(io.BufferedReader(text.Input(host.shared)), "utf-8")
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, sys.argv, sys.path[0] = os.path.abspath(job.script), [job.script, *job.args], directory
    host.main = main  # while the module lives, Python closes its files in order at exit

    def exit_at_once(status: int) -> NoReturn:
        if threading.current_thread() is threading.main_thread() and not host.forked:
            output.hand_over()
            end(Failure(Raised.of(SystemExit(status)), "", 0) if status else None)
        _exit(status)

    os._exit = exit_at_once
    failure = None
    try:
        repeatable.seed_everything(host.torch)
        exec(_compile(host, main.__file__), vars(main))
    except BaseException as error:
        if host.forked:
            raise
        if not isinstance(error, SystemExit) or error.code not in (None, 0):
            failure = host.failure(error)
    if not host.forked:
        if failure is None:
            output.hand_over()
        end(failure)


def _die_with_supervisor(job: Job) -> None:
    os.read(job.lifeline, 1)
    try:
        if not job.leads:
            program = sys.modules[Journal.__module__].__file__ or ""
            programs.start_unwatched([sys.executable, "-I", program, job.journal, os.path.dirname(job.directory)])
    finally:
        os.killpg(0, signal.SIGKILL)  # each worker leads a process group of its own


def main(*fields: Any) -> None:
    job = Job(*fields)
    # The engine may also lie beside the script, whose directory later takes the first place.
    sys.path[:] = [sys.path[0], *sys.path, os.path.dirname(os.path.realpath(job.script))]
    stack = os.open(os.path.join(job.directory, "stack"), os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGUSR2, stack, all_threads=False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_die_with_supervisor, args=[job], daemon=True).start()
    pulse = Pulse(Path(job.directory, "pulse"))
    host, end = (_lead if job.leads else _follow)(job, pulse)
    pulse.counters[Pulse.BEATS] += 1
    gc.freeze()  # the many objects that observing makes would have the collector go through the libraries often
    _run_script(job, host, end)
