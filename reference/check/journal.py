"""PyTorch's run writes the user's files. The journal keeps what each was before, for when that run is cut short.

Python announces each change to an audit hook before it makes it. The first change to a path leaves one record, which
is a pickled `Original` followed by the file's content. Run as a program, this module puts the files back,
and removes any further directories that it is given.

Other jobs may write to the same files, and their work must not be undone. So beside each record is a trail, with a line
for each thing that the run does to the file. Where the file is not as the trail has left it, someone else has written.

    ? SIZE TIME    the run finds the file so, and begins to change it
    = SIZE TIME    it has finished, and leaves the file so
    + COUNT        it has appended so many bytes
"""

from __future__ import annotations

import _thread
import builtins
import contextlib
import hashlib
import io
import os
import pickle
import pkgutil
import shutil
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SWEEP = 0.01  # seconds between looks at the files that the run is changing
_EVENTS = {"open", "import", "shutil.rmtree", "sqlite3.connect"}
_EVENTS |= {f"os.{name}" for name in "truncate chmod utime mkdir remove rmdir symlink rename link".split()}


class Original(NamedTuple):
    path: str
    status: Any  # None if there was nothing at the path
    target: str  # of a symbolic link
    time: int


def key_of(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def route_checkpoints(route: Callable[[str], str]) -> None:
    """PyTorch opens a checkpoint from C++, unseen by Python. Have it ask `route` for the path first."""
    native: Any = sys.modules.get("torch._C")
    if hasattr(native, "PyTorchFileWriter"):

        class Writer(native.PyTorchFileWriter):
            def __init__(self, file: Any, *args: Any) -> None:
                super().__init__(route(file) if isinstance(file, str) else file, *args)

        native.PyTorchFileWriter = Writer


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _stamp(path: str) -> str:
    status = _status(path)
    return f"{status.st_size} {status.st_mtime_ns}" if status and stat.S_ISREG(status.st_mode) else "0 -"


def _open_for_writing() -> dict[tuple[int, ...], int]:
    """This process's descriptors for files, by inode and device."""
    import fcntl  # here, so that Windows gets as far as being told that it cannot check

    held: dict[tuple[int, ...], int] = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_nlink and fcntl.fcntl(descriptor, fcntl.F_GETFL) & WRITING:
                held[status[1:3]] = descriptor
    return held


def _entry(path: Any) -> str:
    """The absolute path of a directory entry, which may itself be a link."""
    parent, name = os.path.split(os.fsdecode(path).rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(parent), name))


def _counted(descriptor: int, trail: str, data: Any, write: Any = os.write, ending: Any = sys.is_finalizing) -> int:
    """Python clears the globals before it closes the files that the script has left open, hence the defaults."""
    count = write(descriptor, data)
    if not ending():
        with contextlib.suppress(OSError), io.FileIO(trail, "a") as lines:  # after an error it would write again
            lines.write(b"+ %d\n" % count)
    return count


class _Open(partial[Any]):
    """Like the built-in that it stands for, it pickles by name, and stays unbound as an attribute of a class."""

    __name__ = "open"

    def __get__(self, *owner: Any) -> _Open:
        return self

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, ("io:open",)


class Journal:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.changing: dict[str, tuple[str, float]] = {}  # by this process: how it found each file, and when
        self.lock = threading.RLock()
        self.left: list[str] = []  # what `undo` has not put back

    @property
    def final(self) -> bool:
        """Whether the run has done something that cannot be taken back, and so must go on to its end."""
        return os.path.exists(f"{self.directory}/final")

    @property
    def has_records(self) -> bool:
        return any(Path(self.directory).glob("*.record"))

    def make_final(self) -> None:
        Path(self.directory, "final").touch()

    # Keeping.

    def watch(self, scratch: str) -> None:
        """Record what this process changes from now on, apart from what is under `scratch`."""
        self.scratch, self.ignored = scratch, (self.directory, scratch, "/proc/")
        sys.addaudithook(lambda event, args: self.notice(event, args) if event in _EVENTS else None)
        builtins.open = io.open = _Open(partial(self.open, io.open))
        self.own = _open_for_writing()
        self.start_sweeping()
        os.register_at_fork(after_in_child=self.start_sweeping)

    def notice(self, event: str, args: tuple[Any, ...]) -> None:
        """A last argument of -1 says that a path is not relative to a descriptor, as those within `rmtree` are."""
        match event, *args:
            case "open", path, _, int(flags) if flags & WRITING:
                self.keep_file(path)
            case "os.truncate" | "os.chmod" | "os.utime", path, *_:
                self.keep_file(path)
            case ("os.mkdir" | "os.remove" | "os.rmdir", path, *_, -1) | ("os.symlink", _, path, -1):
                self.keep(_entry(path))
            case "os.rename" | "os.link", source, target, -1, -1:
                self.keep_tree(source, target)
            case "shutil.rmtree", path, None:
                self.keep_tree(path)
            case "sqlite3.connect", database:
                self.connecting(database)
            case "import", "torch.serialization", *_:
                route_checkpoints(self.keep_file)

    def connecting(self, database: Any) -> None:
        """Others may be using a database, so its file is never put back."""
        name = os.fsdecode(database)
        if name and not any(part in name for part in (":memory:", "mode=memory", "mode=ro", *self.ignored)):
            self.make_final()

    def keep_file(self, path: Any) -> Any:
        if not isinstance(path, int):
            self.keep(os.path.realpath(os.fsdecode(path)))
        return path

    def keep_tree(self, path: Any, moved_to: Any = None) -> None:
        path = _entry(path)
        self.keep(path)
        if moved_to is not None:
            self.keep(_entry(moved_to))
        for name in os.listdir(path) if os.path.isdir(path) and not os.path.islink(path) else ():
            self.keep_tree(f"{path}/{name}", moved_to and f"{os.fsdecode(moved_to)}/{name}")

    def keep(self, path: str) -> None:
        record = f"{self.directory}/{key_of(path)}.record"
        if path.startswith(self.ignored) or self.final:
            return
        status = _status(path)
        kind = stat.S_IFMT(status.st_mode) if status else None
        if kind not in (None, stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) or (not status and "/__pycache__" in path):
            return
        with self.lock:
            self.changing[path] = _stamp(path), time.monotonic()
            self.mark(path, f"? {self.changing[path][0]}")
        if os.path.exists(record):
            return
        with tempfile.NamedTemporaryFile(dir=self.directory) as draft:
            pickle.dump((path, status, os.readlink(path) if kind == stat.S_IFLNK else "", time.time_ns()), draft)
            if kind == stat.S_IFREG:
                with open(path, "rb") as content:
                    shutil.copyfileobj(content, draft)
            draft.flush()
            with contextlib.suppress(FileExistsError):  # another process of the run was quicker
                os.link(draft.name, record)

    # The trails.

    def trail(self, path: str) -> str:
        return f"{self.directory}/{key_of(path)}.trail"

    def mark(self, path: str, line: str) -> None:
        with io.FileIO(self.trail(path), "a") as trail:
            trail.write(f"{line}\n".encode())

    def settle(self, path: str) -> None:
        with self.lock:
            if self.changing.pop(path, None):
                self.mark(path, f"= {_stamp(path)}")

    def start_sweeping(self) -> None:
        """Python does not announce that a file is closed, so a thread looks."""

        def sweep() -> None:
            while os.path.isdir(self.directory):
                time.sleep(SWEEP)
                with self.lock, contextlib.suppress(OSError):
                    overdue = time.monotonic() - 1  # some changes, such as that of a mode, do not show in a stamp
                    changed = [path for path, (how, at) in self.changing.items() if at < overdue or _stamp(path) != how]
                    held = _open_for_writing() if changed else {}
                    for path in changed:
                        if (_status(path) or ())[1:3] not in held:
                            self.settle(path)

        self.changing, self.lock = {}, threading.RLock()
        _thread.start_new_thread(sweep, ())  # the script does not see it among its threads

    def open(self, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Counts what is appended, since a log that others share may stay open for the whole run."""
        file = real(*args, **kwargs)
        raw = getattr(getattr(file, "buffer", file), "raw", file)
        path = os.path.realpath(os.fsdecode(raw.name)) if "a" in raw.mode and not isinstance(raw.name, int) else ""
        if path in self.changing:
            self.settle(path)
            raw.write = partial(_counted, raw.fileno(), self.trail(path))
        return file

    def records(self) -> dict[Path, Original]:
        found = {}
        for record in Path(self.directory).glob("*.record"):
            with record.open("rb") as file:
                found[record] = Original(*pickle.load(file))
        return found

    def changed_by_others(self, records: dict[Path, Original]) -> set[str]:
        """A file with several names changes under each, so nothing can be told of it."""
        return {
            path
            for record, (path, *_) in records.items()
            if not _follows([*record.with_suffix(".trail").read_text().splitlines(), f"? {_stamp(path)}"])
            and getattr(_status(path), "st_nlink", 1) == 1
        }

    # Putting back.

    def can_undo(self) -> bool:
        """Asked by the run itself, which can still go on to its end if the answer is no."""
        records = self.records()
        recorded = {(_status(path) or ())[1:3] for path, *_ in records.values()}
        for place in map(Path, (self.directory, self.scratch, "/dev/shm")):
            recorded |= {(_status(str(path)) or ())[1:3] for path in place.rglob("*")}
        unseen = _open_for_writing().keys() - self.own.keys() - recorded  # opened by a C library
        return not (self.final or unseen or self.changed_by_others(records))

    def close(self, undo: bool) -> None:
        """Call once the run's processes are gone. If a file cannot be put back, the records stay."""
        if undo and not self.final:
            self.undo()
        shutil.rmtree(self.directory)

    def undo(self) -> None:
        records = self.records()
        self.left = sorted(self.changed_by_others(records))
        records = {record: original for record, original in records.items() if original.path not in self.left}
        by_path = sorted(records.values(), key=lambda original: original.path)
        for original in reversed(by_path):
            _clear(original)
        for path, status, target, _ in by_path:
            if status and stat.S_ISDIR(status.st_mode):
                os.makedirs(path, exist_ok=True)
                if os.stat(path).st_mode != status.st_mode:
                    os.chmod(path, status.st_mode)
            elif target and not os.path.islink(path):
                os.symlink(target, path)
        # Two names can share a file, and then the earlier record holds what it was.
        for record, original in sorted(records.items(), key=lambda item: -item[1].time):
            if original.status and stat.S_ISREG(original.status.st_mode):
                _rewrite(original, record)


def _follows(trail: list[str]) -> bool:
    """Whether the run found the file, each time, as it had left it."""
    left: list[str] = []  # its size and time, as far as they are known
    for sign, *facts in map(str.split, trail):
        if sign == "?" and facts[: len(left)] != left:
            return False
        left = facts if sign == "=" else [str(int(left[0]) + int(facts[0]))] if sign == "+" and left else []
    return True


def _clear(original: Original) -> None:
    """Remove what the run has put in the original's place."""
    path, old, now = original.path, original.status, _status(original.path)
    if now is None or _entry(path) != path:  # a link has replaced a directory above, and leads elsewhere
        return
    if stat.S_ISDIR(now.st_mode):
        if not (old and stat.S_ISDIR(old.st_mode)) and not os.listdir(path):
            os.rmdir(path)
    elif not (old and stat.S_ISREG(old.st_mode) and stat.S_ISREG(now.st_mode) and os.path.samestat(old, now)):
        os.unlink(path)


def _rewrite(original: Original, record: Path) -> None:
    path, old, now = original.path, original.status, _status(original.path)
    if now and not os.access(path, os.W_OK):
        if (now.st_mode, now.st_ctime_ns) == (old.st_mode, old.st_ctime_ns):  # the run could not write it either
            return
        os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
    with record.open("rb") as content, open(path, "wb") as file:
        pickle.load(content)
        shutil.copyfileobj(content, file)
    with contextlib.suppress(PermissionError):  # only its owner may
        os.chmod(path, old.st_mode)
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))


if __name__ == "__main__":
    try:
        Journal(sys.argv[1]).close(undo=True)
    finally:
        for scratch in sys.argv[2:]:
            shutil.rmtree(scratch, ignore_errors=True)
