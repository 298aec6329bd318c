"""What passes between the processes: the engine's messages to PyTorch, and each one's pulse to the supervisor."""

from __future__ import annotations

import contextlib
import mmap
import pickle
import traceback
from collections.abc import Collection, Hashable
from io import BufferedRWPair
from pathlib import Path
from typing import Any, NamedTuple

from reference.compare import Raised

NO_SITE = -1


class Event(NamedTuple):
    """Something that must happen in both processes, in the same order."""

    kind: str
    site: int
    content: Any


class Failure(NamedTuple):
    """An exception, and the line of the script that it came through."""

    raised: Raised
    file: str
    line: int

    @classmethod
    def of(cls, error: BaseException, files: Collection[str]) -> Failure:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 0))
        return cls(Raised.of(error), *[("", 0), *[place for place in places if place[0] in files]][-1])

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

    def send(self, kind: str, site: int, content: Any) -> None:
        message = pickle.dumps((kind, site, content, self.hints), pickle.HIGHEST_PROTOCOL)
        self.hints = {}
        self.counters[Pulse.WAITING] = 1
        self.pipe.write(message)
        self.pipe.flush()
        self.counters[Pulse.WAITING] = 0

    def answer(self) -> Any:
        self.counters[Pulse.WAITING] = 1
        answer = pickle.load(self.pipe)
        self.counters[Pulse.WAITING] = 0
        return answer


class Receiver:
    """Always one event ahead. PyTorch runs no line before the engine has, so the engine never sees its files early."""

    def __init__(self, pipe: BufferedRWPair, pulse: Pulse) -> None:
        self.pipe, self.counters = pipe, pulse.counters
        self.advance()

    def answer(self, content: Any) -> None:
        with contextlib.suppress(ConnectionError):  # the next event will say that the engine is lost
            self.pipe.write(pickle.dumps(content))
            self.pipe.flush()

    def advance(self) -> None:
        self.counters[Pulse.WAITING] = 1
        try:
            *fields, self.hints = pickle.load(self.pipe)
            self.event = Event(*fields)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            self.event, self.hints = Event("lost", NO_SITE, None), {}
        self.counters[Pulse.WAITING] = 0
