"""`num_workers` without processes: the workers take turns in the calling thread.

Each has the random streams that PyTorch's worker process would have, so random transforms give the same batches and
leave the main streams alone.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from minigrad.numerics.generator import Generator, current


class WorkerInfo:
    def __init__(self, id: int, num_workers: int, base_seed: int, dataset: Any) -> None:
        self.id, self.num_workers, self.seed, self.dataset = id, num_workers, base_seed + id, dataset
        self._generator = Generator().manual_seed(self.seed)
        words = np.random.SeedSequence([id, base_seed % 2**32, base_seed >> 32, 0]).generate_state(4)
        self._states: Any = random.Random(self.seed).getstate(), np.random.RandomState(words).get_state()

    def __repr__(self) -> str:
        return f"WorkerInfo(id={self.id}, num_workers={self.num_workers}, seed={self.seed}, dataset={self.dataset})"

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        states, generator, token = _exchange(self._states), current.generator, _worker.set(self)
        current.generator = self._generator
        try:
            return function(*args)
        finally:
            _worker.reset(token)
            self._states, current.generator = _exchange(states), generator


def _exchange(states: Any) -> Any:
    """Install states for Python's and NumPy's global generators, and return those that they had."""
    previous = random.getstate(), np.random.get_state()
    random.setstate(states[0])
    name, key, *rest = states[1]
    np.random.set_state((name, key.tolist(), *rest))  # NumPy reads the key item by item, and a list's far faster
    return previous


_worker: ContextVar[WorkerInfo | None] = ContextVar("worker", default=None)


def get_worker_info() -> WorkerInfo | None:
    return _worker.get()
