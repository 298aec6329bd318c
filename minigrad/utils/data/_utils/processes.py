"""Workers in processes of their own, each joined to the loader by a pipe."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import threading
import time
import weakref
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler
from typing import Any

from minigrad.compat import settings
from minigrad.ops.creation.generator import Generator, current, default_generator
from minigrad.utils.data._utils.worker import Job, Worker, taking_turn

_GRACE = 5.0  # seconds that workers get to finish the batch in hand
_CHECK = 1.0  # seconds between looks at whether the other side lives: a pipe stays open while any fork holds it


class Processes:
    """The loader's side. The workers end when this is closed or collected, or when the program ends."""

    def __init__(self, job: Job, context: Any, timeout: float) -> None:
        self._timeout = timeout
        self._pipes: list[Connection] = []
        self._processes: list[BaseProcess] = []
        self.close = weakref.finalize(self, _stop, self._pipes, self._processes, os.getpid())
        # A fork keeps its own pipe open, so it must know its parent, which may have ended before it could ask.
        parent = os.getpid() if context.get_start_method() == "fork" else None
        for id in range(job.num_workers):
            ours, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=_serve, args=(job, id, theirs, parent), daemon=True)
                process.start()
            self._pipes.append(ours)
            self._processes.append(process)

    def send(self, id: int, task: Any) -> None:
        """Give a worker one more task."""
        with contextlib.suppress(ConnectionError):  # `receive` reports the death
            self._pipes[id].send_bytes(ForkingPickler.dumps(task))

    def receive(self, wanted: int) -> tuple[int, bytes]:
        """The next answer of any worker, with that worker's id. The `wanted` one goes first."""
        deadline = time.monotonic() + (self._timeout or float("inf"))
        while not (ready := wait(self._pipes, min(_CHECK, deadline - time.monotonic()))):
            for process in self._processes:
                if not process.is_alive():
                    raise self._death_of(process)
            if time.monotonic() >= deadline:
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        id = wanted if self._pipes[wanted] in ready else self._pipes.index(ready[0])  # type: ignore[arg-type]
        try:
            return id, self._pipes[id].recv_bytes()
        except (EOFError, OSError):
            raise self._death_of(self._processes[id]) from None
        except BaseException:  # such as Ctrl-C, which leaves half a message in the pipe
            self.close()
            raise

    @property
    def closed(self) -> bool:
        """Whether the workers are gone."""
        return not self.close.alive

    def _death_of(self, process: BaseProcess) -> RuntimeError:
        self.close()
        code = process.exitcode or 0
        how = f"is killed by signal: {signal.strsignal(-code)}" if code < 0 else f"ended with exit code {code}"
        return RuntimeError(
            f"DataLoader worker (pid {process.pid}) exited unexpectedly: it {how}. "
            "With num_workers=0 the cause may be easier to see."
        )


def _stop(pipes: list[Connection], processes: list[BaseProcess], owner: int) -> None:
    if os.getpid() != owner:  # a fork's copy of the loader
        return
    try:
        for pipe in pipes:
            with contextlib.suppress(ConnectionError):
                pipe.send_bytes(b"")
        deadline = time.monotonic() + _GRACE
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
    finally:
        for pipe, process in zip(pipes, processes):
            process.kill()
            process.join()
            pipe.close()


def _serve(job: Job, id: int, pipe: Connection, parent: int | None) -> None:
    """The worker's side. Threads read and write the pipe, so that neither side waits for the other to be free."""
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the loader too, which decides
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Generator.__init__(default_generator)  # another thread may have held its lock at the fork
    current.generator = default_generator
    settings.set_num_threads(1)
    worker, stopped = Worker(job, id), threading.Event()
    Worker.running = worker.info
    taking_turn.set(worker.info)
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(pipe, tasks, stopped, parent or os.getppid()), daemon=True).start()
    threading.Thread(target=_write, args=(pipe, answers), daemon=True).start()
    worker.start()
    while (task := tasks.get()) and not stopped.is_set():
        answers.put(worker.answer(pickle.loads(task)))


def _read(pipe: Connection, tasks: queue.SimpleQueue[bytes], stopped: threading.Event, parent: int) -> None:
    with contextlib.suppress(EOFError, OSError):
        while os.getppid() == parent:
            if pipe.poll(_CHECK):
                if not (task := pipe.recv_bytes()):
                    break
                tasks.put(task)
    stopped.set()
    tasks.put(b"")
    time.sleep(_GRACE)
    os._exit(1)  # the dataset is stuck, and the loader may no longer be there to end this process


def _write(pipe: Connection, answers: queue.SimpleQueue[bytes]) -> None:
    with contextlib.suppress(OSError):
        while True:
            pipe.send_bytes(answers.get())
