"""Tells whether rounding, left to build up, changes the words that a script prints.

The follower takes over the engine's numbers, so it prints what the engine prints. A plain run on PyTorch may not: it
can sample another word, or stop an epoch later. So after a match, a third run is made on PyTorch, undisturbed. It is
forked before the script starts, gets the clocks and input that the others got, and has private files as they were.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import shutil
import signal
import socket
import stat
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from reference.check import text
from reference.check.files import View
from reference.check.host import Host
from reference.check.journal import Journal
from reference.check.link import Failure

_exit = os._exit


class Transcript:
    """The follower's end: what it printed and read, for the twin to go through."""

    def __init__(self, directory: str) -> None:
        """Forks. In the twin it returns only when there is work to do, and with `in_twin` set."""
        self.path = Path(directory, "transcript")
        self.line, theirs = socket.socketpair()
        child = os.fork()
        self.in_twin = child == 0
        if self.in_twin:
            self.line.close()
            self.line = theirs
            if os.fork() or not theirs.recv(1):  # a grandchild, since the script may wait for all its children
                _exit(0)
            os.setpgid(0, 0)
            threading.Thread(target=self._end_with_follower, daemon=True).start()
        else:
            theirs.close()
            os.waitpid(child, 0)
        self.file = self.path.open("rb" if self.in_twin else "wb", buffering=-1 if self.in_twin else 0)

    def _end_with_follower(self) -> None:
        self.line.recv(1)
        os.killpg(0, signal.SIGKILL)

    def add(self, kind: str, content: Any) -> None:
        self.file.write(pickle.dumps((kind, content)))

    def other_words(self, seconds: float) -> tuple[Any, str, str] | None:
        """Have the twin run. Returns the place, PyTorch's line and the engine's, if it finds other words in time."""
        with contextlib.suppress(OSError, EOFError):
            self.line.settimeout(seconds)
            self.line.send(b"!")
            return pickle.load(self.line.makefile("rb"))
        return None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.line.shutdown(socket.SHUT_RDWR)


def rewind(view: View, journal: Journal) -> bool:
    """Make the view show the files as they were before PyTorch's run, if that is a matter of plain files."""
    for record, (path, status, *_) in sorted(journal.records().items(), key=lambda item: item[1].path):
        if status is None:
            view.hide(path)
        elif stat.S_ISREG(status.st_mode):
            with record.open("rb") as old, open(view.own(path, content=False), "wb") as new:
                pickle.load(old)
                shutil.copyfileobj(old, new)
        elif not (stat.S_ISDIR(status.st_mode) and os.path.isdir(path)):
            return False
    return True


class Twin(Host):
    """Compares no tensors. It gives up wherever the script would do something to the outside once more."""

    def __init__(self, torch: Any, transcript: Transcript, view: View) -> None:
        super().__init__(torch)
        self.transcript, self.view = transcript, view
        sys.addaudithook(self.notice)

    def notice(self, event: str, args: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.sendto") and args[0].family != socket.AF_UNIX:
            self.finish(None)

    def next(self, kind: str) -> Any:
        """The next entry of this kind. Once the runs have parted, readings may be left over."""
        with contextlib.suppress(EOFError):
            while (entry := pickle.load(self.transcript.file))[0] != kind and kind == "text":
                pass
            return entry[1] if entry[0] == kind else self.finish(None)
        return ("", None) if kind == "text" else self.finish(None)

    def shared(self, read: Callable[[], Any]) -> Any:
        return self.next("shared") if self.active() else read()

    def once(self, act: Callable[[], Any]) -> NoReturn:
        self.finish(None)

    def route(self, path: str, writes: bool) -> str:
        return self.view.route(path, writes)

    def printed(self, ours: str) -> None:
        theirs, place = self.next("text")
        if not text.same_words(ours, theirs):
            self.transcript.line.sendall(pickle.dumps((place, *text.first_difference(ours, theirs, text.same_words))))
            self.finish(None)

    def finish(self, failure: Failure | None) -> NoReturn:
        os.killpg(0, signal.SIGKILL)
        _exit(0)
