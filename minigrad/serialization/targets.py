"""Writing to a stream or a path, so that a failure leaves an earlier file whole.

A new file is written beside the old one and renamed over it, which is safe even if the process is killed. Where
someone would notice that the file is another, it is overwritten, while a copy stands in for it under its name. Where
no name can be changed, that copy waits in the temporary folder.
"""

from __future__ import annotations

import contextlib
import errno
import glob
import mmap
import os
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import IO, Any

_CHUNK = 2**24

mapped: weakref.WeakKeyDictionary[mmap.mmap, os.stat_result] = weakref.WeakKeyDictionary()  # by ``load(mmap=True)``


class Sink:
    """The least that a stream can do. A zip file that is written to this never seeks, and starts at offset 0."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.position = stream, 0

    def write(self, content: Any) -> int:
        """Write all of `content`, though an unbuffered stream may take only a part at a time."""
        rest = whole = memoryview(content)
        while rest:
            part = rest[:_CHUNK].tobytes()
            rest = rest[self._stream.write(part) or len(part) :]
        self.position += len(whole)
        return len(whole)

    def flush(self) -> None:
        """Flush the stream, if it can be."""
        if hasattr(self._stream, "flush"):
            self._stream.flush()


def write_to(target: Any, write: Callable[[Sink], None]) -> None:
    """Give `target` the content that `write` produces."""
    if not isinstance(target, str | os.PathLike):
        if not hasattr(target, "write"):
            raise AttributeError("expected 'f' to be string, path, or a file-like object with a 'write' attribute")
        write(Sink(target))
    elif not os.path.exists(target):
        if not os.path.isdir(os.path.dirname(target) or os.curdir):
            raise RuntimeError(f"Parent directory {os.path.dirname(target)} does not exist.")
        if not os.path.basename(target):
            raise RuntimeError(f"invalid file name: {os.fspath(target)!r}")
        _replace(os.path.realpath(target), write, None)
    elif not os.path.isfile(target):  # a device or a pipe
        with _opened(target, "wb", target) as file:
            write(Sink(file))
    else:
        _opened(target, "r+b", target).close()  # a rename would not ask whether the file may be written
        path, old = os.path.realpath(target), os.stat(target)
        if any(os.path.samestat(old, each) for each in mapped.values()):  # overwriting would change those tensors
            if not _replace(path, write, old):
                raise RuntimeError(f"File {os.fspath(target)} cannot be replaced while tensors are mapped from it.")
        elif old.st_nlink != 1 or _is_held_open(path, old) or not _replace(path, write, old):
            _overwrite(target, write)


def _opened(path: Any, mode: str, target: Any) -> IO[bytes]:
    try:
        return open(path, mode)
    except OSError as error:
        raise RuntimeError(f"File {os.fspath(target)} cannot be opened: {error.strerror}.") from error


def _is_held_open(path: str, status: os.stat_result) -> bool:
    """Linux lists the descriptors of every process, and macOS those of this one. Windows refuses the rename."""
    if sys.platform == "emscripten":  # which does not tell
        return True
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == path:
                return True
    for link in glob.iglob("/dev/fd/*"):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(int(os.path.basename(link))), status):
                return True
    return False


def _beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.partial")


def _replace(path: str, write: Callable[[Sink], None], old: os.stat_result | None) -> bool:
    """False, with nothing changed, if a new file cannot take the place of the `old` one."""
    partial = _beside(path)
    if old and not os.access(os.path.dirname(path), os.W_OK, effective_ids=os.access in os.supports_effective_ids):
        return False
    with _removed(partial):
        with _opened(partial, "xb", path) as file:
            if old:
                new = os.stat(partial)
                if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                    return False
                if stat.S_IMODE(new.st_mode) != stat.S_IMODE(old.st_mode):
                    shutil.copymode(path, partial)
                if not _copy_attributes(path, partial):
                    return False
            write(Sink(file))
        try:
            os.replace(partial, path)
        except OSError:  # such as a file that is mounted by itself
            if not old:
                raise
            return False
        return True


def _copy_attributes(source: str, target: str) -> bool:
    """Give `target` the same extended attributes, access lists among them. False if that cannot be done."""
    if not hasattr(os, "listxattr"):  # Python has these on Linux alone
        return True
    try:
        wanted, present = ({name: os.getxattr(path, name) for name in os.listxattr(path)} for path in (source, target))
        for name, value in wanted.items() - present.items():
            os.setxattr(target, name, value)
    except OSError as error:
        return error.errno == errno.ENOTSUP
    return present.keys() <= wanted.keys()


def _overwrite(target: Any, write: Callable[[Sink], None]) -> None:
    path = os.path.realpath(target)
    if original := _step_aside(path):
        with _removed(original):  # if it cannot be put back, the copy stays in its place
            _rewrite(original, write, path, lambda: os.replace(original, path))
        return
    # The copy has a name, so that it is still there if the process is killed or the file cannot be put back.
    handle, copy = tempfile.mkstemp(".previous", f"{os.path.basename(path)[:40]}.")
    os.close(handle)
    try:
        shutil.copyfile(target, copy)
    except BaseException:
        os.remove(copy)
        raise
    _rewrite(target, write, copy, lambda: os.remove(copy))


@contextlib.contextmanager
def _removed(path: str) -> Iterator[str]:
    try:
        yield path
    finally:
        if os.path.lexists(path):
            os.remove(path)


def _step_aside(path: str) -> str | None:
    """Give the file another name, which is returned, and its own to a copy. None if the folder does not allow that."""
    original, folder = _beside(path), os.stat(os.path.dirname(path))
    if folder.st_mode & stat.S_ISVTX and os.geteuid() not in (0, folder.st_uid, os.stat(path).st_uid):
        return None  # as in /tmp, where a link to someone else's file could not be removed again
    try:
        os.link(path, original)
    except (OSError, AttributeError):
        return None
    try:
        with _removed(_beside(path)) as copy:
            os.close(os.open(copy, os.O_CREAT | os.O_EXCL, 0o600))
            shutil.copy(path, copy)
            os.replace(copy, path)
    except BaseException as error:
        os.remove(original)
        if not isinstance(error, OSError):
            raise
        return None
    return original


def _rewrite(path: Any, write: Callable[[Sink], None], copy: str, once_whole: Callable[[], None]) -> None:
    """Write into the file itself. If that fails, it gets back its earlier content from `copy`."""
    try:
        with open(path, "r+b") as file:  # not emptied first, so that a full disk has room for the old content
            write(Sink(file))
            file.truncate()
    except BaseException:
        try:
            with open(path, "r+b") as file, open(copy, "rb") as previous:
                shutil.copyfileobj(previous, file)
                file.truncate()
        except BaseException as error:
            error.add_note(f"The earlier content is in {copy}.")
            raise
        once_whole()
        raise
    once_whole()
