"""Workers without processes. They take turns in the calling thread, each with its own dataset and random streams."""

from __future__ import annotations

import collections
import random
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.ops.creation.generator import Generator, current
from minigrad.utils.data._utils.copies import copies_of
from minigrad.utils.data._utils.worker import Job, Worker, taking_turn


class Turns:
    """Does what `Processes` does. A task waits until its answer is wanted."""

    def __init__(self, job: Job, timeout: float) -> None:
        self._timeout = timeout
        self._seats = [_Seat(Worker(own, id)) for id, own in enumerate(copies_of(job, job.num_workers))]

    def send(self, id: int, task: Any) -> None:
        """Give a worker one more task."""
        self._seats[id].tasks.append(task.copy() if isinstance(task, list) else task)  # a sampler may reuse its list

    def receive(self, wanted: int) -> tuple[int, bytes]:
        """The next answer of the `wanted` worker, with its id. Nothing can interrupt one that is late."""
        seat, start = self._seats[wanted], time.monotonic()
        if seat.answer is None:
            seat.answer = seat.run(seat.worker.answer, seat.tasks[0])
            seat.tasks.popleft()
            if 0 < self._timeout < time.monotonic() - start:
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        answer, seat.answer = seat.answer, None
        return wanted, answer

    def close(self) -> None:
        """Let go of the copies."""
        self._seats.clear()

    @property
    def closed(self) -> bool:
        """Whether the workers are gone."""
        return not self._seats


class _Seat:
    """A worker, with what a process would keep apart for it."""

    def __init__(self, worker: Worker) -> None:
        self.worker, self._generator, self._states = worker, Generator(), _states()
        self.tasks: collections.deque[Any] = collections.deque()
        self.answer: bytes | None = None
        self.run(worker.start)

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        states, generator, token = _exchange(self._states), current.generator, taking_turn.set(self.worker.info)
        current.generator = self._generator
        try:
            return function(*args)
        finally:
            taking_turn.reset(token)
            self._states, current.generator = _exchange(states), generator


def _states() -> Any:
    return random.getstate(), np.random.get_state()


def _exchange(states: Any) -> Any:
    """Install states for Python's and NumPy's global generators, and return those that they had."""
    previous = _states()
    random.setstate(states[0])
    name, key, *rest = states[1]
    np.random.set_state((name, key.tolist(), *rest))  # NumPy reads the key item by item, and a list's far faster
    return previous
