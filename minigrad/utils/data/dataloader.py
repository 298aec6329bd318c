"""`DataLoader`: takes indices from a sampler, fetches those samples from a dataset, and collates them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic

from minigrad.ops.creation.generator import Generator
from minigrad.utils.data._utils.collate import default_collate, default_convert
from minigrad.utils.data._utils.fetch import Fetcher
from minigrad.utils.data._utils.passes import Pass, PassWithWorkers
from minigrad.utils.data._utils.worker import Job, get_worker_info as get_worker_info
from minigrad.utils.data.dataset import Dataset as Dataset, IterableDataset, Sample
from minigrad.utils.data.sampler import BatchSampler, RandomSampler, Sampler as Sampler, SequentialSampler, draw_seed


class DataLoader(Generic[Sample]):
    """The batches of a dataset. With `num_workers`, that many workers fetch them, each from its own copy of it."""

    _iterator: PassWithWorkers | None = None  # holds the persistent workers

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
        if streams:
            sampler = _Endless(dataset)
        elif sampler is None:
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

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "in_order" in vars(self):
            raise ValueError(f"{name} attribute should not be set after {type(self).__name__} is initialized")
        if name == "multiprocessing_context" and value is not None:
            value = _context(value, self.num_workers)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterator": None}

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __iter__(self) -> Iterator[Any]:
        if self._iterator is not None and not self._iterator.workers.closed:
            self._iterator.restart()
            return self._iterator
        # As in PyTorch, the sampler is started and then the workers' seed is drawn, even when there are no workers.
        indices, seed = iter(self._index_sampler), draw_seed(self.generator)
        fetcher = Fetcher(self.dataset, self.collate_fn, self.batch_sampler is not None, self.drop_last)
        if not self.num_workers:
            if self.timeout:
                raise AssertionError("timeout option needs num_workers > 0")
            return Pass(fetcher, self._index_sampler, indices)
        if self.prefetch_factor == 0:
            raise AssertionError("prefetch_factor must be greater than 0")
        batches = PassWithWorkers(Job(fetcher, self.worker_init_fn, self.num_workers, seed), self)
        if self.persistent_workers:
            self._iterator = batches
        return batches


_FIXED = {"batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers"}


class _Endless(SequentialSampler):
    """A stream's sampler: the stream itself says when it ends."""

    def __iter__(self) -> Iterator[Any]:
        return itertools.repeat(None)


def _context(context: Any, num_workers: int) -> Any:
    import multiprocessing

    if not num_workers:
        raise ValueError("multiprocessing_context can only be used with multi-process loading (num_workers > 0)")
    if isinstance(context, str):
        return multiprocessing.get_context(context)
    if not isinstance(context, multiprocessing.context.BaseContext):
        raise TypeError(f"multiprocessing_context option should be a context or a start method, but got {context!r}")
    return context
