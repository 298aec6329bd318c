"""Timing one piece of work on several engines: each in its own process, taking turns."""

from __future__ import annotations

import importlib
import multiprocessing
import resource
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks import calls, steps

_step: steps.Step  # what this worker process is timing


def _prepare(engine: str, name: str, size: str | None) -> None:
    global _step
    library, _, compiled = engine.partition(":")
    if library not in ("torch", "minigrad"):
        _step = importlib.import_module("benchmarks.peers").build(library, name)
        return
    torch: Any = importlib.import_module(library)
    torch.manual_seed(0)
    _step = calls.build(torch, name, size) if size else steps.build(torch, name, compiled)


def _losses(count: int) -> tuple[list[float], float]:
    """The first losses, and the seconds that they took."""
    start = time.perf_counter()
    return [_step().item() for _ in range(count)], time.perf_counter() - start


def _time(seconds: float) -> float:
    """Seconds for one step, averaged over at least `seconds`."""
    _step()
    count, batch, start = 0, 1, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or not count:
        for _ in range(batch):
            _step()
        count += batch
        batch = count // 4 + 1
    return elapsed / count


def _peak_megabytes(after_steps: int) -> float:
    for _ in range(after_steps):
        _step()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


class Worker(ProcessPoolExecutor):
    def __init__(self, engine: str) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.engine = engine

    def prepare(self, name: str, size: str | None = None) -> None:
        self.submit(_prepare, self.engine, name, size).result()

    def losses(self, count: int) -> tuple[list[float], float]:
        return self.submit(_losses, count).result()

    def peak_megabytes(self, after_steps: int = 0) -> float:
        return self.submit(_peak_megabytes, after_steps).result()


def take_turns(workers: Sequence[Worker], rounds: int, seconds: float) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {worker.engine: [] for worker in workers}
    for _ in range(rounds):
        for worker in workers:
            times[worker.engine].append(worker.submit(_time, seconds).result())
            time.sleep(0.12)  # BLAS threads spin for a while after their last job, on the next worker's cores
    return times
