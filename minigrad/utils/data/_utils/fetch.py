"""From the sampler's indices to one batch. The loader does this itself, or each of its workers does."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from minigrad.utils.data._utils.collate import default_collate, rows_at_once
from minigrad.utils.data.dataset import IterableDataset, samples_at


@dataclasses.dataclass
class Fetcher:
    """Makes batches of one dataset. Of a stream's indices only the number counts."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    batched: bool
    drop_last: bool
    stream: Iterator[Any] | None = None

    def restart(self) -> None:
        """Begin a pass."""
        if isinstance(self.dataset, IterableDataset):
            self.stream = iter(self.dataset)

    def fetch(self, index: Any) -> Any:
        """The batch at `index`. Raises StopIteration at the end of a stream."""
        if self.stream is not None:
            return self.collate_fn(self._take(self.stream, len(index)) if self.batched else next(self.stream))
        if not self.batched:
            return self.collate_fn(self.dataset[index])
        if self.collate_fn is default_collate and (batch := rows_at_once(self.dataset, index)):
            return batch
        return self.collate_fn(samples_at(self.dataset, index))

    def _take(self, stream: Iterator[Any], count: int) -> list[Any]:
        samples = list(itertools.islice(stream, count))
        if len(samples) < count:
            self.stream = iter(())  # some streams start again when asked after their end
            if self.drop_last or not samples:
                raise StopIteration
        return samples
