"""What passes between the processes: the engine's messages to PyTorch, and each one's pulse to the supervisor."""

from __future__ import annotations

import contextlib
import linecache
import mmap
import pickle
import time
import traceback
from collections.abc import Collection, Hashable
from io import BufferedRWPair
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from reference.core.observe import Raised
from reference.core.verdict import lack

NO_SITE = -1
BATCH = 256  # events that are sent together...
PATIENCE = 0.01  # ...unless they take more than this many seconds, as large tensors do

# Something that must happen in both processes, in the same order: its kind, its site, and its content.
Event = tuple[str, int, Any]


class Failure(NamedTuple):
    """An exception, and the line of the script that it came through."""

    raised: Raised
    file: str
    line: int
    lack: str = ""  # what the engine does not have, if that is the cause

    @classmethod
    def of(cls, error: BaseException, files: Collection[str], strict: bool = True) -> Failure:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 0))
        inside = [position for position, (file, _) in enumerate(places) if file in files]
        file, line = places[inside[-1]] if inside else ("", 0)
        whole = error.__traceback__
        for _ in range(inside[-1] + 1 if inside else 0):  # the rest is the engine's
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        failure = cls(Raised.of(error), file, line, lack(error, linecache.getline(file, line), strict))
        error.__traceback__ = whole
        return failure

    def __str__(self) -> str:
        return f"{self.raised.kind}: {self.raised.message}"


class Pulse:
    """A few counters in a shared file, which cost nothing to update and outlive a crash."""

    BEATS, WAITING, TENSORS, PASSES, ENDED = range(5)

    def __init__(self, path: Path) -> None:
        with path.open("a+b") as file:
            file.truncate(40)
            self.counters = memoryview(mmap.mmap(file.fileno(), 40)).cast("q")


class Sender:
    """The pipe holds little, so the engine waits for PyTorch and memory stays bounded."""

    def __init__(self, pipe: BufferedRWPair, pulse: Pulse) -> None:
        self.pipe, self.counters = pipe, pulse.counters
        self.hints: dict[Hashable, Any] = {}  # what an engine may or may not be able to show; sent with the next event
        self.batch: list[tuple[Event, Any]] = []
        self.due = 0.0

    def send(self, kind: str, site: int, content: Any, now: bool = True) -> None:
        """What is not sent `now` is lost if the engine crashes soon after."""
        self.batch.append(((kind, site, content), self.hints))
        self.hints = {}
        if now or len(self.batch) == BATCH or time.monotonic() > self.due:
            batch, self.batch = self.batch, []
            self.counters[Pulse.WAITING] = 1
            self.pipe.write(pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
            self.pipe.flush()
            self.counters[Pulse.WAITING] = 0
            self.due = time.monotonic() + PATIENCE

    def answer(self) -> Any:
        self.counters[Pulse.WAITING] = 1
        answer = pickle.load(self.pipe)
        self.counters[Pulse.WAITING] = 0
        return answer


class Receiver:
    """Always one event ahead. PyTorch runs no line before the engine has, so the engine never sees its files early."""

    event: Event
    hints: dict[Any, Any]

    def __init__(self, pipe: BufferedRWPair, pulse: Pulse) -> None:
        self.pipe, self.counters = pipe, pulse.counters
        self.batch: list[tuple[Event, dict[Any, Any]]] = []  # the next is last
        self.deadline = inf  # after which the next event is that the budget is spent
        self.advance()

    def answer(self, content: Any) -> None:
        with contextlib.suppress(ConnectionError):  # the next event will say that the engine is lost
            self.pipe.write(pickle.dumps(content))
            self.pipe.flush()

    def advance(self) -> None:
        if not self.batch:
            self.counters[Pulse.WAITING] = 1
            try:
                self.batch = pickle.load(self.pipe)[::-1]
            except (EOFError, ConnectionError, pickle.UnpicklingError):
                self.batch = [(("lost", NO_SITE, None), {})]
            if time.monotonic() > self.deadline and self.batch[-1][0][0] not in ("lost", "failed", "end", "probed"):
                self.batch = [(("spent", NO_SITE, None), {})]
            self.counters[Pulse.WAITING] = 0
        self.event, self.hints = self.batch.pop()
