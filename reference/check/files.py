"""Gives the engine's run a private view of the files, so that a script's writes happen once, under PyTorch.

The view is copy on write: ``/a/b`` is read where it is until the script changes it, and is ``COPIES/a/b`` from then on.
All of it is on disk, so the processes of one run share it. It covers Python's file functions, and what builds on them.
"""

from __future__ import annotations

import contextlib
import errno
import gc
import io
import os
import pkgutil
import shutil
import sqlite3
import stat
import sys
from collections.abc import Callable, Iterator
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from reference.check.journal import WRITING, key_of, route_checkpoints

_real = SimpleNamespace(**vars(os), open_file=io.open, FileIO=io.FileIO, connect=sqlite3.connect)
MOST_LINKS = 40  # followed in one path, as in Linux


def _mode(path: str) -> int:
    """The type and permissions of the entry itself; 0 if there is none."""
    try:
        return _real.lstat(path).st_mode
    except OSError:
        return 0


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _copy(source: str, target: str) -> None:
    with _real.open_file(source, "rb") as old, _real.open_file(target, "wb") as new:
        shutil.copyfileobj(old, new)


def _files_under(directory: str) -> Iterator[str]:
    """Each entry, and a directory after its content."""
    for entry in list(_real.scandir(directory)):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(entry.path)
        yield entry.path


class View:
    def __init__(self, private: str) -> None:
        self.private = private  # nothing under it needs a copy
        self.copies, self.removed = f"{private}/copies", f"{private}/removed"
        self.opened: dict[int, str] = {}  # by descriptor, for paths that are relative to one
        for directory in (self.copies, self.removed):
            os.makedirs(directory, exist_ok=True)

    # Where a path leads.

    def is_shared(self, path: str) -> bool:
        return not path.startswith((self.private, "/dev/", "/proc/")) or path.startswith("/dev/shm/")

    def was_removed(self, path: str) -> bool:
        return _real.access(f"{self.removed}/{key_of(path)}", os.F_OK)

    def hidden(self, path: str) -> bool:
        return path != "/" and (self.was_removed(path) or self.hidden(os.path.dirname(path)))

    def getcwd(self) -> str:
        return _real.getcwd().removeprefix(self.copies) or "/"

    def resolve(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> str:
        """The absolute path, without ``..`` and without symbolic links, be they the user's or private."""
        text = os.fsdecode(path)
        if not text:
            raise _error(errno.ENOENT)
        if not text.startswith("/"):
            text = f"{self.getcwd() if dir_fd is None else self.opened[dir_fd]}/{text}"
        pending, found, hidden, links = text.rstrip("/").split("/")[::-1], "/", False, 0
        while pending:
            part = pending.pop()
            if part == "..":
                found = os.path.dirname(found)
                hidden = self.hidden(found)
            elif part not in ("", "."):
                found = os.path.join(found, part)
                hidden = hidden or self.was_removed(found)
                place = self.place(found, hidden)
                special = found.startswith(("/dev/", "/proc/"))  # their links lead to descriptors, not to paths
                if (pending or follow) and not special and stat.S_ISLNK(_mode(place)):
                    if (links := links + 1) > MOST_LINKS:
                        raise _error(errno.ELOOP)
                    pending += os.path.join(os.path.dirname(found), _real.readlink(place)).split("/")[::-1]
                    found, hidden = "/", False
        return found

    def place(self, path: str, hidden: bool | None = None) -> str:
        """Where a resolved path is now."""
        copy = self.copies + path
        private = self.is_shared(path) and (_mode(copy) or (self.hidden(path) if hidden is None else hidden))
        return copy if private else path

    def own(self, path: str, content: bool = True) -> str:
        """Where a resolved path can be changed. If it exists, it is copied there."""
        copy, mode = self.copies + path, _mode(self.place(path))
        if not self.is_shared(path) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            return self.place(path)
        if _mode(copy):
            return copy
        parent = os.path.dirname(path)
        if _mode(self.place(parent)):
            if not mode and _mode(parent) and not _real.access(parent, os.W_OK):
                raise _error(errno.EACCES)
            self.own(parent)
        with contextlib.suppress(FileExistsError):  # another process of the run was quicker
            if stat.S_ISDIR(mode):
                _real.mkdir(copy, stat.S_IMODE(mode) | stat.S_IRWXU)
            elif stat.S_ISLNK(mode):
                _real.symlink(_real.readlink(path), copy)
            elif mode:
                draft, status = f"{self.private}/{os.urandom(8).hex()}", _real.stat(path)
                _copy(path if content else os.devnull, draft)
                _real.chmod(draft, stat.S_IMODE(mode))
                _real.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
                try:
                    _real.link(draft, copy)
                finally:
                    _real.unlink(draft)
        return copy

    def route(self, path: str, writes: bool) -> str:
        """The path to give a library that opens the file itself."""
        return (self.own if writes else self.place)(self.resolve(path))

    def own_tree(self, path: str) -> str:
        copy = self.own(path)
        for name in self.names(path) if stat.S_ISDIR(_mode(copy)) else ():
            self.own_tree(os.path.join(path, name))
        return copy

    def own_to_remove(self, path: str) -> str:
        if stat.S_ISDIR(_mode(self.place(path))) and self.names(path):
            self.own(os.path.join(path, self.names(path)[0]))  # so that the system finds it not empty
        return self.own(path, content=False)

    def hide(self, path: str) -> None:
        """Even if the user has no such file: PyTorch's run is behind, and may be about to make it."""
        if self.is_shared(path):
            _real.open_file(f"{self.removed}/{key_of(path)}", "wb").close()

    def names(self, path: str) -> list[str]:
        """A directory's entries, in the order in which PyTorch's run finds them."""
        place = self.place(path)
        own = _real.listdir(place)
        if place == path:
            return own
        shared = _real.listdir(path) if stat.S_ISDIR(_mode(path)) else []
        present = set(own)
        if not self.hidden(path):
            present.update(name for name in shared if not self.was_removed(os.path.join(path, name)))
        return [name for name in dict.fromkeys(shared + own) if name in present]

    # Each of these stands for the function of the same name, or for a family of them.

    def through(self, name: str, locate: Callable[[str], str], follow: bool, path: Any, *args: Any, **kw: Any) -> Any:
        if not isinstance(path, int):
            path = locate(self.resolve(path, kw.pop("dir_fd", None), kw.get("follow_symlinks", follow)))
        return getattr(_real, name)(path, *args, **kw)

    def open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        path = self.resolve(path, dir_fd, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
        content = not flags & os.O_TRUNC or bool(flags & os.O_EXCL)
        descriptor = _real.open(self.own(path, content) if flags & WRITING else self.place(path), flags, mode)
        self.opened[descriptor] = path
        return descriptor

    def open_file(self, real: Any, file: Any, *args: Any, opener: Any = None, **kwargs: Any) -> Any:
        return real(file, *args, opener=opener or partial(self.open, mode=0o666), **kwargs)

    def chdir(self, path: Any) -> None:
        path = self.opened[path] if isinstance(path, int) else self.resolve(path)
        _real.chdir(path if _mode(path) and not self.hidden(path) else self.place(path))

    def listdir(self, path: Any = None) -> list[Any]:
        names = self.names(self.opened[path] if isinstance(path, int) else self.resolve("." if path is None else path))
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def scandir(self, path: Any = None) -> Any:
        directory = self.opened[path] if isinstance(path, int) else self.resolve("." if path is None else path)
        if self.place(directory) == directory and self.getcwd() == _real.getcwd():
            with contextlib.suppress(OSError):  # the way there may lead through a private link
                if _real.stat(path or ".")[1:3] == _real.stat(directory)[1:3]:
                    return _real.scandir(path)
        given = "" if isinstance(path, int) else os.fspath(path or ".")
        return _Listing(_Entry(name, given, directory) for name in self.listdir(path))

    def delete(self, name: str, path: Any, *, dir_fd: int | None = None) -> None:
        path = self.resolve(path, dir_fd, follow=False)
        getattr(_real, name)(self.own_to_remove(path))
        self.hide(path)

    def rename(self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
        src, dst = self.resolve(src, src_dir_fd, follow=False), self.resolve(dst, dst_dir_fd, follow=False)
        source = self.own_tree(src)
        _real.lstat(source)  # fails before the target is touched
        _real.replace(source, self.own_to_remove(dst))
        self.hide(src)

    def symlink(self, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None) -> None:
        _real.symlink(src, self.own(self.resolve(dst, dir_fd, follow=False)))

    def link(self, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None, **kwargs: Any) -> None:
        source = self.resolve(src, src_dir_fd, kwargs.get("follow_symlinks", True))
        _real.link(self.own(source), self.own(self.resolve(dst, dst_dir_fd, follow=False)), **kwargs)

    def connect(self, database: Any, *args: Any, **kwargs: Any) -> Any:
        name = os.fsdecode(database)
        uri = urlsplit(name) if kwargs.get("uri") and name.startswith("file:") else None
        name = unquote(uri.path) if uri else name
        if name not in ("", ":memory:"):
            path = self.resolve(name)
            self.own(f"{path}-wal")  # holds the latest transactions
            database = f"file:{quote(self.own(path))}?{uri.query}" if uri else self.own(path)
        return _real.connect(database, *args, **kwargs)

    # Other programs.

    def catch_up(self, their_temporary: str) -> None:
        """Take over the files of PyTorch's run, which stands at the same line and has run a program for both."""
        held = {}
        for descriptor in map(int, _real.listdir("/dev/fd")):
            with contextlib.suppress(OSError):
                held[os.fstat(descriptor)[1:3]] = descriptor

        def refresh(source: str, copy: str) -> None:
            old = _real.stat(copy) if _mode(copy) else None
            _copy(source, copy)
            if old and old[1:3] in held and os.lseek(held[old[1:3]], 0, os.SEEK_CUR) == old.st_size:
                os.lseek(held[old[1:3]], 0, os.SEEK_END)

        for mark in _files_under(self.removed):
            _real.unlink(mark)
        for copy in _files_under(self.copies):
            path, status = copy.removeprefix(self.copies), _real.lstat(copy)
            if stat.S_ISDIR(status.st_mode):
                if not _real.listdir(copy) and copy != _real.getcwd():
                    _real.rmdir(copy)
            elif status[1:3] not in held:
                _real.unlink(copy)
            elif stat.S_ISREG(_mode(path)) and _real.stat(path).st_size != status.st_size:
                refresh(path, copy)
        for path in reversed(list(_files_under(their_temporary))):
            copy = f"{self.private}/tmp{path.removeprefix(their_temporary)}"
            if stat.S_ISDIR(_mode(path)):
                os.makedirs(copy, exist_ok=True)
            elif stat.S_ISREG(_mode(path)) and (not _mode(copy) or os.path.getmtime(copy) <= os.path.getmtime(path)):
                refresh(path, copy)


class _Entry:
    """An `os.DirEntry` of the view."""

    def __init__(self, name: Any, given: Any, directory: str) -> None:
        self.name, self.path = name, os.path.join(given, name)
        self.resolved = os.path.join(directory, os.fsdecode(name))

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.resolved, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.resolved).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self.resolved)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.resolved) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.resolved) and (follow_symlinks or not self.is_symlink())


class _Listing(contextlib.AbstractContextManager["_Listing"]):
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self.entries = entries

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> _Entry:
        return next(self.entries)

    def close(self, *exception: Any) -> None:
        return None

    __exit__ = close


class _StandIn:
    """Takes a function's place. As an attribute of a class it stays unbound, like the built-in that it replaces."""

    def __init__(self, real: Any, function: Callable[..., Any]) -> None:
        self.real, self.function = real, function
        wraps(real, updated=())(self)

    def __reduce__(self) -> Any:
        module = {"posix": "os", "_io": "io", "_sqlite3": "sqlite3"}.get(self.real.__module__, self.real.__module__)
        return pkgutil.resolve_name, (f"{module}:{self.real.__name__}",)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.function(*args, **kwargs)
        except OSError as error:  # it names the paths that the script gave
            paths = [os.fspath(arg) for arg in args[:2] if isinstance(arg, str | bytes | os.PathLike)]
            if paths:
                error.filename = paths[0]
            if error.filename2 is not None and paths:
                error.filename2 = paths[-1]
            raise


def keep_private(directory: str) -> View:
    """From now on, whatever this process writes lands under `directory`."""
    view = View(directory)
    functions: dict[str, Callable[..., Any]] = {
        name: partial(view.through, name, locate, follow)
        for names, locate, follow in [
            ("stat access statvfs listxattr getxattr", view.place, True),
            ("lstat readlink", view.place, False),
            ("chmod chown chflags utime truncate setxattr removexattr", view.own, True),
            ("mkdir mkfifo mknod lchown lchmod", view.own, False),
        ]
        for name in names.split()
        if hasattr(os, name)
    }
    functions |= {name: partial(view.delete, name) for name in ("remove", "unlink", "rmdir")}
    functions |= {name: getattr(view, name) for name in "open getcwd chdir listdir scandir symlink link".split()}
    functions |= {"rename": view.rename, "replace": view.rename, "connect": view.connect}
    functions["open_file"] = partial(view.open_file, _real.open_file)
    stand_ins = {id(getattr(_real, name)): _StandIn(getattr(_real, name), new) for name, new in functions.items()}
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        able.update([stand_ins[id(function)] for function in able if id(function) in stand_ins])
    # Modules also hold these under names of their own, as bz2 does with `open`, or in tables, as NumPy does.
    spared = [vars(_real), vars(sys.modules["posix"]), vars(sys.modules["_io"])]  # Python imports through those two
    spared += map(vars, stand_ins.values())
    gc.unfreeze()  # or the search would pass over what is frozen
    for table in gc.get_referrers(*(stand_in.real for stand_in in stand_ins.values())):
        if isinstance(table, dict) and not any(table is other for other in spared):
            table.update({key: stand_ins[id(value)] for key, value in table.items() if id(value) in stand_ins})

    class AnyRawFile(type(_real.FileIO)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, _real.FileIO)

    class FileIO(_real.FileIO, metaclass=AnyRawFile):  # type: ignore[name-defined]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            view.open_file(super().__init__, *args, **kwargs)

    io.FileIO = FileIO  # type: ignore[misc]
    route_checkpoints(lambda path: view.own(view.resolve(path), content=False))
    return view
