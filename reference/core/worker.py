"""Keeps an engine in a process of its own, where it may hang, crash or patch PyTorch without harm."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

HANG, CRASH = "hang", "crash"
_START = """\
import importlib, json, sys
sys.path[:], module, name, args = json.loads(sys.argv[1])
getattr(importlib.import_module(module), name)(*args)
"""


class Lost(Exception):
    """The process hung or crashed, and is gone. The arguments are `HANG` or `CRASH`, and a description."""


class Process:
    """A new Python that calls ``function(*args)``, with this one's import path. `options` go to `subprocess.Popen`."""

    def __init__(self, function: Callable[..., object] | str, *args: Any, **options: Any) -> None:
        """`function` may be named as "module:name", so that this process need not import it. `args` travel as JSON."""
        names = function.split(":") if isinstance(function, str) else (function.__module__, function.__name__)
        command = [sys.executable, "-P", "-c", _START, json.dumps([list(map(str, sys.path)), *names, args])]
        self.process = subprocess.Popen(command, start_new_session=True, **options)

    def signal(self, number: int) -> None:
        """Signal it, and whatever it has started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def kill(self) -> None:
        if sys.platform != "win32":
            self.signal(signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def death(self) -> str:
        code = self.process.returncode
        return f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"


class Worker(Process):
    """A process whose function calls `connect`, and then exchanges messages with this one."""

    def __init__(self, function: Callable[..., object], *args: Any) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        super().__init__(function, *args, env={"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", **os.environ}, **pipes)
        self._inbox = _listen(self.process.stdout, lambda: None)

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` will say that it is gone
            _write(self.process.stdin, message)

    def receive(self, seconds: float) -> Any:
        try:
            if (message := self._inbox.get(timeout=seconds)) is not Lost:
                return message
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
        except queue.Empty:
            self.kill()
            raise Lost(HANG, f"still running after {round(seconds, 1):g} s") from None
        self.kill()
        raise Lost(CRASH, f"the process {self.death()}".replace("process killed", "process was killed"))

    def kill(self) -> None:
        super().kill()
        with contextlib.suppress(OSError):
            self.process.stdin.close()  # type: ignore[union-attr]


def _write(pipe: Any, message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(pipe: Any, at_end: Callable[[], object]) -> queue.SimpleQueue[Any]:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        with pipe, contextlib.suppress(Exception):
            while True:
                inbox.put(pickle.load(pipe))
        at_end()
        inbox.put(Lost)

    threading.Thread(target=listen, daemon=True).start()
    return inbox


def connect() -> tuple[Iterator[Any], Callable[[Any], None]]:
    """In a `Worker`: the messages that arrive, and a function that sends one. The process ends with its parent."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):  # the engine may print, or ask for input
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    return iter(_listen(incoming, lambda: os._exit(1)).get, Lost), lambda message: _write(outgoing, message)
