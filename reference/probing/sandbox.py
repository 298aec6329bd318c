"""Keeps the engine in a process of its own, where it may hang, crash or patch PyTorch without harm."""

from __future__ import annotations

import multiprocessing
import os
import threading
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from reference.core.engines import CannotCompare, load, own_names
from reference.core.observe import Raised
from reference.probing.execution import Step, execute, statements

HANG, CRASH = "hang", "crash"  # the `Raised.kind` of a statement that never returned
IMPORT_SECONDS = 60.0


def _leave_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _serve(name: str, pipe: Connection) -> None:
    threading.Thread(target=_leave_with, args=[multiprocessing.parent_process()], daemon=True).start()
    for stream in (1, 2):  # an engine's debugging output would garble the report
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        engine = load(name)
    except CannotCompare as error:
        return pipe.send(str(error))
    pipe.send(None if hasattr(engine, "tensor") else f"{name!r} is not an engine: it has no function `tensor`")
    pipe.send(own_names(engine))
    while True:
        for step in execute(pipe.recv(), engine):
            pipe.send(step)
        pipe.send(None)


class Sandbox:
    """Runs programs on an engine. The process starts when it is needed, and again after `close`."""

    def __init__(self, engine: str, timeout: float) -> None:
        self.engine, self.timeout = engine, timeout
        self.own_names: set[str] | None = None
        self._process: BaseProcess | None = None

    def run(self, program: str, grace: float = 0.0) -> list[Step]:
        if self._process is None:
            self._start()
        self._pipe.send(program)
        steps = []
        while isinstance(message := self._receive(self.timeout + grace), Step):
            steps.append(message)
        if message is not None:
            steps = [*steps[: len(statements(program)) - 1], Step(message)]
        return steps

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(self.engine, far_end), daemon=True)
        process.start()
        self._process = process
        far_end.close()
        if problem := self._receive(IMPORT_SECONDS):
            self.close()
            if isinstance(problem, Raised):
                problem = f"importing the engine {self.engine!r} failed: {problem.message}"
            raise CannotCompare(problem)
        self.own_names = self._pipe.recv()

    def _receive(self, seconds: float) -> Any:
        assert self._process is not None
        try:
            if self._pipe.poll(seconds):
                return self._pipe.recv()
            failure = Raised(HANG, f"still running after {round(seconds, 1):g} s")
        except (EOFError, ConnectionError):
            self._process.join(1)
            failure = Raised(CRASH, f"the process died with exit status {self._process.exitcode}")
        self.close()
        return failure
