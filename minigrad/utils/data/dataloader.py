"""`DataLoader`: takes indices from a sampler, fetches those samples from a dataset, and collates them."""

from __future__ import annotations

import collections
import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic

from minigrad.numerics.generator import Generator
from minigrad.utils.data._utils.collate import default_collate, default_convert, rows_at_once
from minigrad.utils.data._utils.worker import WorkerInfo, get_worker_info as get_worker_info
from minigrad.utils.data.dataset import Dataset as Dataset, IterableDataset, Sample, samples_at
from minigrad.utils.data.sampler import BatchSampler, RandomSampler, Sampler as Sampler, SequentialSampler, draw_seed

_END: Any = object()


class DataLoader(Generic[Sample]):
    """Everything runs in the calling thread, so the arguments about processes and GPU memory have nothing to tune."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        streams, ordered = isinstance(dataset, IterableDataset), shuffle or sampler is not None
        for mistaken, message in (
            (num_workers < 0, "num_workers option should be non-negative"),
            (timeout < 0, "timeout option should be non-negative"),
            (not num_workers and prefetch_factor is not None, "prefetch_factor option needs num_workers > 0"),
            (prefetch_factor is not None and prefetch_factor < 0, "prefetch_factor option should be non-negative"),
            (not num_workers and persistent_workers, "persistent_workers option needs num_workers > 0"),
            (
                streams and (ordered or batch_sampler is not None),
                "DataLoader with IterableDataset: expected unspecified shuffle, sampler and batch_sampler options",
            ),
            (shuffle and sampler is not None, "sampler option is mutually exclusive with shuffle"),
            (
                batch_sampler is not None and (batch_size != 1 or ordered or drop_last),
                "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, and drop_last",
            ),
            (batch_size is None and drop_last, "batch_size=None option is mutually exclusive with drop_last"),
        ):
            if mistaken:
                raise ValueError(message)
        if sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size, self.drop_last, self.generator = batch_size, drop_last, generator
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.num_workers, self.worker_init_fn, self.persistent_workers = num_workers, worker_init_fn, persistent_workers
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.pin_memory, self.pin_memory_device, self.timeout = pin_memory, pin_memory_device, timeout
        self.multiprocessing_context, self.in_order = multiprocessing_context, in_order
        self._workers: list[WorkerInfo] = []

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_workers" in vars(self):
            raise ValueError(f"{name} attribute should not be set after {type(self).__name__} is initialized")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __iter__(self) -> Iterator[Any]:
        streams = isinstance(self.dataset, IterableDataset)
        indices = iter(() if streams else self._index_sampler)
        if not self.num_workers:
            draw_seed(self.generator)  # PyTorch draws the workers' seed even when there are none
            return _Pass(self, self._stream(self.dataset) if streams else map(self._fetch, indices))
        if not (self.persistent_workers and self._workers):
            self._start_workers(streams)
        if streams:
            return _Pass(self, _in_turn([(each, each.run(self._stream, each.dataset)) for each in self._workers]))
        ahead = _read_ahead(indices, self.num_workers * (self.prefetch_factor or 1))
        return _Pass(self, map(self._fetch, ahead, itertools.cycle(self._workers)))

    def _start_workers(self, streams: bool) -> None:
        seed, count = draw_seed(self.generator), self.num_workers
        # Each worker reads the whole of a stream, unless `worker_init_fn` or the stream itself narrows its copy.
        self._workers = [
            WorkerInfo(id, count, seed, copy.copy(self.dataset) if streams else self.dataset) for id in range(count)
        ]
        if self.worker_init_fn is not None:
            for worker in self._workers:
                worker.run(self.worker_init_fn, worker.id)

    def _fetch(self, index: Any, worker: WorkerInfo | None = None) -> Any:
        batched = self.batch_sampler is not None
        if batched and self.collate_fn is default_collate and (batch := rows_at_once(self.dataset, index)):
            return batch
        if worker is not None:
            return worker.run(self._fetch, index)
        return self.collate_fn(samples_at(self.dataset, index) if batched else self.dataset[index])

    def _stream(self, dataset: Any) -> Iterator[Any]:
        samples = iter(dataset)
        return map(
            self.collate_fn, BatchSampler(samples, self.batch_size, self.drop_last) if self.batch_size else samples
        )


_FIXED = {"batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers"}


class _Pass(Iterator[Any]):
    """One pass over a loader. Unlike a generator it has a length, and goes on after a sample that raised."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


def _read_ahead(indices: Iterator[Any], count: int) -> Iterator[Any]:
    """PyTorch hands its workers their indices early, which decides when a sampler draws."""
    behind, ahead = itertools.tee(indices)
    collections.deque(itertools.islice(ahead, count), 0)
    return (index for index, _ in zip(behind, itertools.chain(ahead, itertools.repeat(None))))


def _in_turn(streams: list[tuple[WorkerInfo, Iterator[Any]]]) -> Iterator[Any]:
    waiting = collections.deque(streams)
    while waiting:
        worker, batches = waiting.popleft()
        if (batch := worker.run(next, batches, _END)) is not _END:
            waiting.append((worker, batches))
            yield batch
