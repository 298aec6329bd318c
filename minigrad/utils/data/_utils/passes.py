"""One pass over a loader. Unlike a generator it has a length, and goes on after a sample that raised."""

from __future__ import annotations

import collections
import itertools
import pickle
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minigrad.utils.data._utils.fetch import Fetcher
from minigrad.utils.data._utils.messages import EndOfStream, Failure
from minigrad.utils.data._utils.worker import Job, Restart

if TYPE_CHECKING:
    from minigrad.utils.data._utils.processes import Processes
    from minigrad.utils.data._utils.turns import Turns


class Pass(Iterator[Any]):
    """With no workers: each batch is fetched when it is asked for."""

    def __init__(self, fetcher: Fetcher, sampler: Any, indices: Iterator[Any]) -> None:
        self._fetcher, self._sampler, self._indices = fetcher, sampler, indices
        fetcher.restart()

    def __next__(self) -> Any:
        return self._fetcher.fetch(next(self._indices))

    def __len__(self) -> int:
        return len(self._sampler)


class PassWithWorkers(Iterator[Any]):
    """Deals the sampler's indices out to the workers in turn, a few batches ahead, and collects their answers."""

    def __init__(self, job: Job, loader: Any) -> None:
        self._sampler, self._count = loader._index_sampler, job.num_workers
        self._ahead, self._in_order = (loader.prefetch_factor or 2) * job.num_workers, loader.in_order
        self._persistent = loader.persistent_workers
        self.workers = _start_workers(job, loader.multiprocessing_context, loader.timeout)
        self._asked: collections.deque[int] = collections.deque()  # who has each task, oldest first
        self._arrived: collections.deque[tuple[int, bytes]] = collections.deque()
        self._begin()

    def restart(self) -> None:
        """Begin another pass with the same workers. They finish what they were asked for, which is dropped."""
        for id in range(self._count):
            self._ask(id, Restart)
        while self._asked:
            self._next_answer()
        self._begin()

    def _begin(self) -> None:
        self._indices = iter(self._sampler)
        self._turns, self._ended = itertools.cycle(range(self._count)), set[int]()
        for _ in range(self._ahead):
            self._deal()

    def _deal(self, free: int | None = None) -> None:
        if len(self._ended) < self._count:
            for index in itertools.islice(self._indices, 1):
                self._ask(next(id for id in self._turns if id not in self._ended) if free is None else free, index)

    def _ask(self, id: int, task: Any) -> None:
        self.workers.send(id, task)
        self._asked.append(id)

    def _next_answer(self) -> tuple[int, bytes]:
        wanted = self._asked[0]
        while not (answer := next((each for each in self._arrived if each[0] == wanted or not self._in_order), None)):
            self._arrived.append(self.workers.receive(wanted))
        self._arrived.remove(answer)
        self._asked.remove(answer[0])
        return answer

    def __next__(self) -> Any:
        while self._asked:
            if self.workers.closed:
                raise RuntimeError("This pass over the DataLoader has lost its workers. Start another with iter().")
            id, answer = self._next_answer()
            batch = pickle.loads(answer)
            if batch is EndOfStream:
                self._ended.add(id)
            self._deal(None if self._in_order or id in self._ended else id)
            if isinstance(batch, Failure):
                raise batch.exception()
            if batch is not EndOfStream:
                return batch
        if not self._persistent:
            self.workers.close()
        raise StopIteration

    def __len__(self) -> int:
        return len(self._sampler)


def _start_workers(job: Job, context: Any, timeout: float) -> Processes | Turns:
    if context := context or _default_context():
        from minigrad.utils.data._utils.processes import Processes

        return Processes(job, context, timeout)
    from minigrad.utils.data._utils.turns import Turns

    return Turns(job, timeout)


def _default_context() -> Any:
    """The start method that the program chose, or else fork. None where neither can be had.

    Only a fork shares the dataset's memory, and needs neither a ``__main__`` guard nor classes that can be pickled.
    """
    if sys.platform in ("emscripten", "wasi"):
        return None
    import multiprocessing

    if multiprocessing.current_process().daemon:  # which may have no children
        return None
    usual, *others = multiprocessing.get_all_start_methods()
    if (chosen := multiprocessing.get_start_method(allow_none=True)) in others:
        return multiprocessing.get_context(chosen)
    # Python's usual method is spawn on Windows, which has no fork, and on macOS, whose libraries crash after one.
    return None if usual == "spawn" else multiprocessing.get_context("fork")
