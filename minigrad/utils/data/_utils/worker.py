"""What one of a loader's workers does, whether in a process of its own or in the calling thread."""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from minigrad.ops.creation.generator import current
from minigrad.utils.data._utils.fetch import Fetcher
from minigrad.utils.data._utils.messages import EndOfStream, Failure, pack


@dataclasses.dataclass(eq=False)
class WorkerInfo:
    """Which worker this is, and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


class Restart:
    """The task that begins another pass. Every other task is the sampler's indices for one batch."""


@dataclasses.dataclass
class Job:
    """What every worker gets a copy of."""

    fetcher: Fetcher
    init_fn: Callable[[int], Any] | None
    num_workers: int
    base_seed: int


class Worker:
    """Seeds the random streams as PyTorch's worker does, and then answers each task with one message."""

    running: WorkerInfo | None = None  # set for a whole process, so that threads which the dataset starts see it

    def __init__(self, job: Job, id: int) -> None:
        self.job, self.info = job, WorkerInfo(id, job.num_workers, job.base_seed + id, job.fetcher.dataset)
        self._failure: Failure | None = None
        self._ended = False

    def start(self) -> None:
        """Seed, and run `worker_init_fn`. If that fails, its error is the answer to every task."""
        id, base_seed = self.info.id, self.job.base_seed
        random.seed(self.info.seed)
        current.generator.manual_seed(self.info.seed)
        np.random.seed(np.random.SeedSequence([id, base_seed % 2**32, base_seed >> 32, 0]).generate_state(4))
        try:
            if self.job.init_fn is not None:
                self.job.init_fn(id)
            self.job.fetcher.restart()
        except Exception as error:
            self._failure = Failure(error, id)

    def answer(self, task: Any) -> bytes:
        """The packed batch, Failure or EndOfStream."""
        try:
            return pack(self._failure or self._do(task))
        except Exception as error:
            failure = Failure(error, self.info.id)
            if task is Restart:  # whose answer the loader drops
                self._failure = failure
            return pack(failure)

    def _do(self, task: Any) -> Any:
        fetcher = self.job.fetcher
        if task is Restart:
            self._ended = False
            return fetcher.restart()
        try:
            return EndOfStream if self._ended else fetcher.fetch(task)
        except StopIteration:
            if fetcher.stream is None:
                raise
            self._ended = True
            return EndOfStream


taking_turn: ContextVar[WorkerInfo] = ContextVar("taking_turn")  # a worker that has no process


def get_worker_info() -> WorkerInfo | None:
    """Inside a loader's worker, its `id`, `num_workers`, `seed` and `dataset`. Elsewhere None."""
    return taking_turn.get(Worker.running)
