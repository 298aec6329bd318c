"""Sharing a large kernel's blocks among threads. NumPy lets go of Python's lock inside each of its loops.

The number of threads changes no result, but for BLAS's own rounding.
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
    if count := _chosen or _team.blas_before:
        return count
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
    """Whether other threads can take jobs. Only work whose result is the same however it is cut may ask."""
    return not _this_thread.has_jobs and get_count() > 1


def share(work: Callable[..., Any], jobs: Iterable[Iterable[Any]], uses_blas: bool = True) -> list[Any]:
    """``[work(*job) for job in jobs]``, on several threads. No job may write to what another uses."""
    jobs = list(jobs)
    if len(jobs) < 2 or not has_help():
        return [work(*job) for job in jobs]
    with _team.turn:
        return _run_together(work, jobs, uses_blas)


def _run_together(work: Callable[..., Any], jobs: list[Iterable[Any]], uses_blas: bool) -> list[Any]:
    waiting, results = deque(enumerate(jobs)), [None] * len(jobs)
    errors: list[BaseException] = []
    at_work = [threading.Lock() for _ in range(min(get_count(), len(jobs), _MOST) - 1)]

    def take_jobs(take: Callable[[], Any]) -> None:
        with contextlib.suppress(IndexError):  # none is left
            while True:
                index, job = take()
                try:
                    results[index] = work(*job)
                except Exception as error:
                    errors.append(error)

    def help_out(lock: threading.Lock) -> None:
        with lock:  # Starting from opposite ends, each core mostly gets the blocks that it cached in the last kernel.
            try:
                take_jobs(waiting.pop)
            except BaseException as error:  # such as SystemExit, which is for the caller
                errors.append(error)

    def finish() -> None:
        waiting.clear()
        for lock in at_work:
            with lock:
                pass
        _team.release_blas()
        _this_thread.has_jobs = False

    try:
        _this_thread.has_jobs = True
        if uses_blas:
            _team.hold_blas()
        _team.call([functools.partial(help_out, lock) for lock in at_work])
        take_jobs(waiting.popleft)
        finish()
    except BaseException:  # Ctrl-C, which may also arrive inside a `finally`
        finish()
        raise
    if errors:
        raise errors[0]
    return results


class _ThisThread(threading.local):
    has_jobs = False


class _Team:
    """Threads that start when they are first needed. The caller works too, so it never waits for one to start."""

    def __init__(self) -> None:
        self.size, self.turn = 0, threading.RLock()
        self.tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.blas_before: int | None = None

    def call(self, tasks: list[Callable[[], None]]) -> None:
        with contextlib.suppress(RuntimeError):  # no thread can start in a browser, or while Python exits
            while self.size < len(tasks):
                threading.Thread(target=self.serve, name="minigrad", daemon=True).start()
                self.size += 1
        for task in tasks[: self.size]:  # the context holds NumPy's settings
            self.tasks.put(functools.partial(contextvars.copy_context().run, task))

    def serve(self) -> None:
        _this_thread.has_jobs = True
        while True:
            self.tasks.get()()

    def hold_blas(self) -> None:
        """Make a product inside a job keep to that job's thread. BLAS has only one limit, for the whole process."""
        self.blas_before = get_count()
        _limit_blas(1)

    def release_blas(self) -> None:
        if self.blas_before:
            _limit_blas(get_count())
            self.blas_before = None


def _start_afresh() -> None:
    global _team
    _team.release_blas()
    _team = _Team()


_team, _this_thread = _Team(), _ThisThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
