"""Starts the two processes, watches over them, and leaves none behind."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from reference.check.instrument import Site
from reference.check.link import Pulse
from reference.check.report import Place, Report

TIMEOUT = 30.0
STARTUP = 60.0  # seconds for importing an engine, at least


class _Worker:
    def __init__(self, directory: Path, job: Sequence[object], descriptors: Sequence[int]) -> None:
        (directory / "tmp").mkdir(parents=True)
        self.directory, self.counters = directory, Pulse(directory / "pulse").counters
        self.beats, self.last_beat, self.hung = 0, time.monotonic(), False
        threads = str(max(1, (os.cpu_count() or 1) // 2))
        environment = {"OMP_NUM_THREADS": threads, "PYTHONHASHSEED": "0", **os.environ}
        environment |= {"TMPDIR": str(directory / "tmp"), "MPLBACKEND": "agg"}
        with (directory / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    "from reference.check.worker import main; main()",
                    json.dumps([*job, str(directory), sys.path, *descriptors]),
                ],
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=descriptors,
                start_new_session=True,
            )

    def running(self, timeout: float) -> bool:
        """Whether it still runs, having stopped it if it has computed nothing for too long."""
        if self.process.poll() is not None:
            return False
        beats, now = self.counters[Pulse.BEATS], time.monotonic()
        if beats != self.beats or self.counters[Pulse.WAITING]:
            self.beats, self.last_beat = beats, now
        elif now - self.last_beat > (timeout if beats else max(timeout, STARTUP)):
            self.hung = True
            self.process.send_signal(signal.SIGABRT)  # has it write down the line that it is on
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
            return False
        return True

    def kill(self) -> None:
        """End it, and whatever it has started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def fate(self, timeout: float) -> str:
        if self.hung:
            return f"hangs: it computed nothing for {timeout:g} s and was stopped (--timeout allows longer)"
        code = self.process.returncode
        how = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        last_words = (self.directory / "log").read_bytes()[-500:].decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"crashes ({how})", *last_words])

    def last_place(self, script: str) -> Place | None:
        """The innermost line of the script in the stack that the process wrote as it died."""
        stack = self.directory / "stack"
        name = re.escape(script.encode("ascii", "backslashreplace").decode())
        found = stack.exists() and re.search(rf'File "{name}", line (\d+)', stack.read_text())
        return Place.of(Site(script, int(found[1]))) if found else None


def check(
    script: str | os.PathLike[str],
    args: Sequence[str] = (),
    engine: str = "minigrad",
    timeout: float = TIMEOUT,
    progress: Callable[[int, int], object] | None = None,
) -> Report:
    """Run `script` on PyTorch and on `engine`. `progress` is told how many tensors and backward passes are done."""
    report = Report(os.path.abspath(script), engine)
    if not os.path.isfile(script):
        report.obstacle = f"there is no such script: {os.fspath(script)}"
        return report
    with contextlib.ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="check-"))).resolve()
        lifeline, held = map(cleanup.enter_context, socket.socketpair())
        workers: list[_Worker] = []
        for leads, end in zip((True, False), socket.socketpair()):
            with end:
                job = (leads, engine, os.fspath(script), list(args))
                workers.append(_Worker(directory / str(len(workers)), job, [end.fileno(), lifeline.fileno()]))
            cleanup.callback(workers[-1].kill)
        leader, follower = workers
        leading = True
        while follower.running(timeout):
            if leading and not (leading := leader.running(timeout)):
                leader.kill()
            if progress is not None:
                progress(follower.counters[Pulse.TENSORS], follower.counters[Pulse.PASSES])
            time.sleep(0.02)

        if not (follower.directory / "report").exists():
            follower.kill()
            place = follower.last_place(report.script)
            report.obstacle = f"under PyTorch the script {follower.fate(timeout)}" + (f", at {place}" if place else "")
            return report
        report = pickle.loads((follower.directory / "report").read_bytes())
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
