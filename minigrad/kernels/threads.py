"""Sharing a large kernel's blocks among threads. NumPy lets go of Python's lock inside each of its loops.

How the work is cut never depends on the number of threads, and so neither do the results.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any

from minigrad.compat.blas import openblas

_MOST = 8  # between NumPy's loops the threads take turns at Python's lock, which more would only wait for
_CORES = os.cpu_count() or 1
_chosen: int | None = None


def get_count() -> int:
    """What `set_count` was last given. Until then, as many as the environment allows matrix products."""
    if _chosen:
        return _chosen
    if of_blas := openblas("scipy_openblas_get_num_threads64_"):
        return of_blas()
    allowed = os.environ.get("OMP_NUM_THREADS", "1" if sys.platform == "emscripten" else "")
    return (int(allowed) if allowed.isdecimal() else 0) or _CORES


def set_count(count: int) -> None:
    global _chosen
    _chosen = count
    _limit_blas(count)


def _limit_blas(count: int) -> None:
    if limit := openblas("scipy_openblas_set_num_threads64_"):
        limit(min(count, _CORES))  # its threads spin while they wait, so more than cores would crawl


def has_help() -> bool:
    """Whether other threads are free to take jobs. Only work whose result is the same however it is cut may ask."""
    return not _team.is_busy.locked() and get_count() > 1


def share(work: Callable[..., Any], jobs: Iterable[Iterable[Any]]) -> list[Any]:
    """``[work(*job) for job in jobs]``, on several threads. No job may write to what another uses."""
    jobs = list(jobs)
    if len(jobs) < 2 or not has_help():
        return [work(*job) for job in jobs]
    return _run_together(work, jobs)


def _run_together(work: Callable[..., Any], jobs: list[Iterable[Any]]) -> list[Any]:
    waiting, results = deque(enumerate(jobs)), [None] * len(jobs)
    endings: SimpleQueue[Exception | None] = SimpleQueue()

    def take_jobs(take: Callable[[], Any]) -> None:
        with contextlib.suppress(IndexError):  # none is left
            while True:
                index, job = take()
                try:
                    results[index] = work(*job)
                    endings.put(None)
                except Exception as error:
                    endings.put(error)

    with _team.is_busy:
        count = get_count()
        try:
            _limit_blas(1)  # a product inside a job keeps to that job's thread
            # Starting from opposite ends, each core mostly gets the blocks that it has cached from the last kernel.
            _team.call(min(count, len(jobs), _MOST) - 1, lambda: take_jobs(waiting.pop))
            take_jobs(waiting.popleft)
            errors = [error for _ in jobs if (error := endings.get())]
        finally:
            waiting.clear()  # after Ctrl-C
            _limit_blas(count)
    if errors:
        raise errors[0]
    return results


class _Team:
    """Threads that start when they are first needed. The caller works too, so it never waits for one to start."""

    def __init__(self) -> None:
        self.size, self.is_busy = 0, threading.Lock()
        self.tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def call(self, helpers: int, task: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # no thread can start in a browser, or while Python exits
            while self.size < helpers:
                threading.Thread(target=self.serve, name="minigrad", daemon=True).start()
                self.size += 1
        for _ in range(min(helpers, self.size)):  # the context holds NumPy's settings
            self.tasks.put(functools.partial(contextvars.copy_context().run, task))

    def serve(self) -> None:
        while True:
            self.tasks.get()()


_team = _Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_team.__init__)  # type: ignore[misc]
