"""What passes between the processes: the engine's messages to PyTorch, and each one's pulse to the supervisor."""

from __future__ import annotations

import contextlib
import linecache
import mmap
import pickle
import time
import traceback
from collections.abc import Collection, Hashable
from functools import lru_cache
from io import BufferedRWPair
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from reference.core.known import KnownDifference
from reference.core.observe import Raised
from reference.core.verdict import Rules, lack

NO_SITE = -1
BATCH = 256  # events that are sent together...
PATIENCE = 0.01  # ...unless they take more than this many seconds, as large tensors do

# Something that must happen in both processes, in the same order: its kind, its site, and its content.
Event = tuple[str, int, Any]

# A training loop sends the same few graphs again and again.
pack_graph, unpack_graph = lru_cache(16)(pickle.dumps), lru_cache(16)(pickle.loads)


class Terms(NamedTuple):
    """What the engine is held to."""

    has_graphs: bool
    rules: Rules
    known: list[KnownDifference]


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
        self.batch: list[Event | dict[Hashable, Any]] = []
        self.due = 0.0

    def send(self, kind: str, site: int, content: Any, now: bool = True) -> None:
        """What is not sent `now` is lost if the engine crashes soon after."""
        if self.hints:
            self.batch.append(self.hints)
            self.hints = {}
        self.batch.append((kind, site, content))
        if now or len(self.batch) >= BATCH or time.monotonic() > self.due:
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
        self.batch: list[Any] = []  # the next is last
        self.deadline = inf  # after which the next event is that the budget is spent
        self.advance()

    def answer(self, content: Any) -> None:
        with contextlib.suppress(ConnectionError):  # the next event will say that the engine is lost
            self.pipe.write(pickle.dumps(content))
            self.pipe.flush()

    def advance(self) -> None:
        if not self.batch:
            self.batch = self.receive()
        self.event, self.hints = self.batch.pop(), {}
        if type(self.event) is dict:
            self.event, self.hints = self.batch.pop(), self.event

    def receive(self) -> list[Any]:
        self.counters[Pulse.WAITING] = 1
        try:
            batch = pickle.load(self.pipe)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            batch = [("lost", NO_SITE, None)]
        self.counters[Pulse.WAITING] = 0
        first = batch[1] if type(batch[0]) is dict else batch[0]
        spent = time.monotonic() > self.deadline and first[0] not in ("lost", "failed", "end", "probed")
        return [("spent", NO_SITE, None)] if spent else batch[::-1]
