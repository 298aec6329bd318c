"""Two places to run programs on an engine: this process, or a worker that does the same and can be killed."""

from __future__ import annotations

import contextlib
import io
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from reference.core.engines import CannotCompare, is_path, load, own_names
from reference.core.known import KnownDifference, known_differences
from reference.core.observe import Raised
from reference.core.verdict import follows_pytorch
from reference.core.worker import HANG, Lost, Worker, connect
from reference.probing.execution import Step, execute, statements
from reference.probing.uses import Trace, trace

IMPORT_SECONDS = 60.0  # for an installed package, and for Python itself to start


class Traits(NamedTuple):
    like_pytorch: bool
    own_names: set[str] | None
    known: list[KnownDifference]


class _Overtime(BaseException):
    """Raised inside the engine's own code, when there is no process to kill."""


class Here:
    """Runs the engine in this process. With a `timeout`, its Python code is traced, so that a loop can be stopped."""

    def __init__(self, engine: str, timeout: float | None = None, source: str | None = None) -> None:
        self.engine, self.timeout, self.source = engine, timeout, source
        self.module: Any = None

    def start(self) -> Traits:
        try:
            with self._watched(self.timeout):
                self.module = load(self.engine, self.source)
                if not callable(getattr(self.module, "tensor", None)):
                    raise CannotCompare(
                        f"{self.engine!r} is not an engine: it has no function `tensor`, no class with arithmetic "
                        "and a method `backward`, and no function `grad`"
                    )
                known = [] if self.source or is_path(self.engine) else known_differences(self.module)
                return Traits(follows_pytorch(self.module), own_names(self.module), known)
        except _Overtime as error:
            raise CannotCompare(f"importing the engine {self.engine!r} failed: {error}") from None

    def steps(self, program: str, strict: bool) -> Iterator[Step]:
        return execute(program, self.module, strict)

    def run(self, program: str, strict: bool = True, seconds: float | None = None) -> list[Step]:
        if self.module is None:
            self.start()
        steps: list[Step] = []
        try:
            with self._watched(self.timeout and (seconds or self.timeout)):
                steps.extend(self.steps(program, strict))
        except _Overtime as error:
            steps.append(Step(Raised(HANG, str(error))))
        return steps

    def trace(self, program: str) -> Trace:
        if self.module is None:
            self.start()
        with contextlib.suppress(_Overtime, Exception), self._watched(self.timeout):
            return trace(program, self.module)
        return []

    def close(self) -> None:
        """The next program gets the engine afresh, if it was made from source."""
        self.module = None

    @contextlib.contextmanager
    def _watched(self, seconds: float | None) -> Iterator[None]:
        deadline, previous = time.monotonic() + (seconds or 0), sys.gettrace()
        one_line_loop = bool(seconds and re.search(r"(?m)^\s*while\b.*:[ \t]*[^\s#]", self.source or ""))

        def watch(frame: Any, event: str, _: Any) -> Callable[..., Any] | None:
            if frame.f_code.co_filename != f"{self.engine}.py":
                return None
            frame.f_trace_opcodes = one_line_loop  # which never reaches a new line
            if time.monotonic() > deadline:
                raise _Overtime(f"still running after {round(seconds or 0, 1):g} s")
            return watch

        sys.settrace(watch if seconds else previous)
        try:
            with contextlib.redirect_stdout(io.StringIO()) if self.source else contextlib.nullcontext():
                yield
        finally:
            sys.settrace(previous)


def _serve(engine: str) -> None:
    requests, send = connect()
    send(None)
    here = Here(engine)
    try:
        send(here.start())
    except CannotCompare as error:
        return send(str(error))
    for program, strict in requests:
        if strict is None:
            send(here.trace(program))
            continue
        for step in here.steps(program, strict):
            send(step)
        send(None)


class Sandbox:
    """Runs the engine in a process that starts when it is needed, and again after `close`."""

    def __init__(self, engine: str, timeout: float) -> None:
        self.engine, self.timeout = engine, timeout
        self._worker: Worker | None = None

    def start(self) -> Traits:
        self._worker = Worker(_serve, self.engine)
        try:
            self._worker.receive(IMPORT_SECONDS)
            reply = self._worker.receive(self.timeout if is_path(self.engine) else max(self.timeout, IMPORT_SECONDS))
        except Lost as lost:
            reply = f"importing the engine {self.engine!r} failed: {lost.args[1]}"
        if isinstance(reply, str):
            self.close()
            raise CannotCompare(reply)
        return reply

    def _ask(self, program: str, strict: bool | None) -> Worker:
        if self._worker is None:
            self.start()
        assert self._worker is not None
        self._worker.send((program, strict))
        return self._worker

    def run(self, program: str, strict: bool = True, seconds: float | None = None) -> list[Step]:
        worker, steps = self._ask(program, strict), []
        try:
            while (step := worker.receive(seconds or self.timeout)) is not None:
                steps.append(step)
        except Lost as lost:
            self.close()
            return [*steps[: len(statements(program)) - 1], Step(Raised(*lost.args))]
        return steps

    def trace(self, program: str) -> Trace:
        try:
            return self._ask(program, None).receive(self.timeout)
        except Lost:
            self.close()
            return []

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.kill()


Runner = Here | Sandbox
