"""Starts the two processes, watches over them, and leaves none behind."""

from __future__ import annotations

import contextlib
import os
import pickle
import platform
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from reference.check.instrument import Site
from reference.check.journal import Journal
from reference.check.link import Pulse
from reference.check.report import Place, Report
from reference.core.engines import CannotCompare
from reference.core.verdict import Options
from reference.core.worker import Process

TIMEOUT = 30.0
STARTUP = 60.0  # seconds for importing an engine, at least
GRACE = 5.0  # seconds for a run to close its files after Ctrl-C

Progress = Callable[[int, int], object]


class _Worker(Process):
    def __init__(self, directory: Path, job: Sequence[object], pipe: int) -> None:
        (directory / "tmp").mkdir(parents=True)
        self.directory, self.counters = directory, Pulse(directory / "pulse").counters
        self.beats, self.last_beat, self.hung = 0, time.monotonic(), False
        threads = str(max(1, (os.cpu_count() or 1) // 2))
        environment = {"OMP_NUM_THREADS": threads, "PYTHONHASHSEED": "0", **os.environ}
        environment |= {"TMPDIR": str(directory / "tmp"), "MPLBACKEND": "agg"}
        if not job[0]:  # PyTorch's compiler cannot read the rewritten script, and its eager answer is the reference
            environment["TORCH_COMPILE_DISABLE"] = "1"
        self.lifeline, their_end = socket.socketpair()
        with their_end, (directory / "log").open("wb") as log:
            descriptors = pipe, their_end.fileno()
            streams = {"stdout": log, "stderr": log, "pass_fds": descriptors}
            self.start(*job, str(directory), *descriptors, env=environment, **streams)

    def start(self, *job: object, **options: object) -> None:
        super().__init__("reference.check.worker:main", *job, **options)

    def running(self, timeout: float) -> bool:
        """Whether it still runs, having stopped it if it has computed nothing for too long."""
        if self.process.poll() is not None:
            return False
        beats, now = self.counters[Pulse.BEATS], time.monotonic()
        if beats != self.beats or self.counters[Pulse.WAITING]:
            self.beats, self.last_beat = beats, now
        elif now - self.last_beat > (timeout if beats else max(timeout, STARTUP)):
            self.hung = True
            self.process.send_signal(signal.SIGUSR2)  # has it write down the line that it is on
            time.sleep(0.2)
            return False
        return True

    def all_gone(self, timeout: float) -> bool:
        """Wait for it, and for whatever it has started."""
        return bool(select.select([self.lifeline], [], [], timeout)[0])

    def interrupt(self) -> None:
        self.signal(signal.SIGINT)
        self.all_gone(GRACE)

    def kill(self) -> None:
        super().kill()
        self.all_gone(1)

    def fate(self, timeout: float) -> str:
        if self.hung:
            return f"hangs: it computed nothing for {timeout:g} s and was stopped (--timeout allows longer)"
        last_words = (self.directory / "log").read_bytes()[-500:].decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"crashes ({self.death()})", *last_words])

    def last_place(self, script: str) -> Place | None:
        """The innermost line of the script in the stack that the process wrote as it died."""
        stack = self.directory / "stack"
        name = re.escape(script.encode("ascii", "backslashreplace").decode())
        found = stack.exists() and re.search(rf'File "{name}", line (\d+)', stack.read_text())
        return Place.of(Site(script, int(found[1]))) if found else None


def _settle_files(follower: _Worker, journal: Journal, complete: bool) -> None:
    """Leave the files as a whole run made them, or else as they were."""
    try:
        if journal.final and not complete:  # there is no way back, so it ends as a plain run does on Ctrl-C
            follower.interrupt()
    finally:
        follower.kill()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        journal.close(undo=not complete)
    except OSError as error:
        raise CannotCompare(
            f"cannot put back the files that the script changed: {error}. "
            f"To try again, run: python -m {Journal.__module__} {journal.directory}"
        ) from error
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _watch(leader: _Worker, follower: _Worker, timeout: float, progress: Progress | None) -> bool:
    """Whether PyTorch's run, and all that it started, came to its own end."""
    leading = True
    while follower.running(timeout):
        if leading and not (leading := leader.running(timeout)):
            leader.kill()
        if progress is not None:
            progress(follower.counters[Pulse.TENSORS], follower.counters[Pulse.PASSES])
        time.sleep(0.02)
    ended = follower.counters[Pulse.ENDED] and not follower.hung and follower.process.returncode >= 0
    return bool(ended) and follower.all_gone(timeout)


def check(
    script: str | os.PathLike[str],
    args: Sequence[str] = (),
    engine: str = "minigrad",
    timeout: float = TIMEOUT,
    progress: Progress | None = None,
    *,
    budget: float | None = None,
    options: Options = Options(),  # noqa: B008
    accept: str | os.PathLike[str] | None = None,
) -> Report:
    """Run `script` on PyTorch and on `engine`, to its end or for `budget` seconds.

    `progress` is told how many tensors and backward passes are done. `options` say which conventions the engine may
    have, and `accept` is a file of findings to look past.
    """
    report = Report(os.path.abspath(script), engine)
    if platform.system() == "Windows":
        report.obstacle = "check needs Linux or macOS; on Windows, run it under WSL"
        return report
    if not os.path.isfile(script):
        report.obstacle = f"there is no such script: {os.fspath(script)}"
        return report
    with contextlib.ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="check-"))).resolve()
        journal = Journal(os.path.realpath(tempfile.mkdtemp(prefix="check-journal-")))
        terms = (options.strict, [*options.allow], [*options.forbid]), accept and os.fspath(accept), budget
        workers: list[_Worker] = []
        for leads, end in zip((True, False), socket.socketpair()):
            with end:
                job = (leads, engine, os.fspath(script), list(args), *terms, journal.directory)
                workers.append(_Worker(directory / str(len(workers)), job, end.fileno()))
            cleanup.enter_context(workers[-1].lifeline)
            cleanup.callback(workers[-1].kill)
        leader, follower = workers
        complete = False
        try:
            complete = _watch(leader, follower, timeout, progress)
        except KeyboardInterrupt:
            if not (follower.directory / "report").exists():  # or else the verdict is in, and worth showing
                raise
        finally:
            final, changed = journal.final, journal.has_records
            _settle_files(follower, journal, complete)

        written, halt = follower.directory / "report", leader.directory / "halt"
        if written.exists():
            report = pickle.loads(written.read_bytes())
        else:
            place = follower.last_place(report.script)
            report.obstacle = f"under PyTorch the script {follower.fate(timeout)}" + (f", at {place}" if place else "")
        if halt.exists():
            report.divergences = [each for each in report.divergences if each.mismatch.aspect != "crash"]
            report.halt(leader.last_place(report.script), halt.read_text(errors="replace"))
        if final and not complete:
            report.note("PyTorch's run, or a program that it started, was interrupted; its files may be incomplete.")
        elif changed and not complete:
            report.note("PyTorch's run did not reach its end, so the files that it changed were put back.")
            for path in journal.left:
                report.note(f"{path} was not put back, since something else has changed it too.")
        for divergence in report.divergences:
            if divergence.mismatch.aspect == "crash":
                with contextlib.suppress(subprocess.TimeoutExpired):
                    leader.process.wait(2)
                leader.kill()
                aspect = "hang" if leader.hung else "crash"
                divergence.mismatch = divergence.mismatch._replace(aspect=aspect, actual=leader.fate(timeout))
                divergence.variable = divergence.expression = ""
                if divergence.place.file == report.script:
                    divergence.place = leader.last_place(report.script) or divergence.place
        return report
