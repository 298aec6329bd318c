"""PyTorch's run writes the user's files. The journal keeps what each was before, for when that run is cut short.

Python announces each change to an audit hook before it makes it. The first change to a path leaves one record, which
is a pickled `Original` followed by the file's content. Run as a program, this module puts the files back.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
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


def _entry(path: Any) -> str:
    """The absolute path of a directory entry, which may itself be a link."""
    parent, name = os.path.split(os.fsdecode(path).rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(parent), name))


class Journal:
    def __init__(self, directory: str) -> None:
        self.directory = directory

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
        self.ignored = (self.directory, scratch, "/proc/")
        sys.addaudithook(lambda event, args: self.notice(event, args) if event in _EVENTS else None)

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
        if path.startswith(self.ignored) or os.path.exists(record) or self.final:
            return
        status = _status(path)
        kind = stat.S_IFMT(status.st_mode) if status else None
        if kind not in (None, stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) or (not status and "/__pycache__" in path):
            return
        with tempfile.NamedTemporaryFile(dir=self.directory) as draft:
            pickle.dump((path, status, os.readlink(path) if kind == stat.S_IFLNK else "", time.time_ns()), draft)
            if kind == stat.S_IFREG:
                with open(path, "rb") as content:
                    shutil.copyfileobj(content, draft)
            draft.flush()
            with contextlib.suppress(FileExistsError):  # another process of the run was quicker
                os.link(draft.name, record)

    # Putting back.

    def close(self, undo: bool) -> None:
        """Call once the run's processes are gone. If a file cannot be put back, the records stay."""
        if undo and not self.final:
            self.undo()
        shutil.rmtree(self.directory)

    def undo(self) -> None:
        records = {}
        for record in Path(self.directory).glob("*.record"):
            with record.open("rb") as file:
                records[record] = Original(*pickle.load(file))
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
    Journal(sys.argv[1]).close(undo=True)
