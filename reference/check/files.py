"""Gives the engine's process a private view of the files, so that a script's writes happen once, under PyTorch.

The view is copy on write: ``/a/b`` is read where it is until the script changes it, and is ``ROOT/a/b`` from then on.
It covers Python's file functions, and so pathlib, shutil, NumPy and matplotlib; not other programs or C libraries.
"""

from __future__ import annotations

import builtins
import contextlib
import errno
import io
import os
import shutil
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

_real = SimpleNamespace(**vars(os), rmtree=shutil.rmtree, open_file=io.open)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def _exists(path: str) -> bool:
    return _real.access(path, os.F_OK)


class _View:
    def __init__(self, private: str) -> None:
        self.private = private  # nothing under it needs a copy
        self.root = os.path.join(private, "files")
        self.removed: set[str] = set()

    def shared_path(self, path: Any) -> str | None:
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        absolute = os.path.abspath(os.fsdecode(path))
        return None if absolute.startswith((self.private, "/dev/fd", "/dev/std", "/dev/null", "/proc/")) else absolute

    def hidden(self, path: str) -> bool:
        return any(path == gone or path.startswith(gone + os.sep) for gone in self.removed)

    def to_read(self, path: Any) -> Any:
        shared = self.shared_path(path)
        if shared is None:
            return path
        copy = self.root + shared
        if self.hidden(shared):
            return copy
        return copy if _exists(copy) and not (_exists(shared) and _exists(copy + "/.")) else path

    def to_write(self, path: Any, keep: bool = True) -> Any:
        shared = self.shared_path(path)
        if shared is None:
            return path
        copy, parent = self.root + shared, os.path.dirname(shared)
        if parent != shared and not _exists(self.root + parent) and _exists(self.to_read(parent)):
            self.to_write(parent)
        if not _exists(copy) and _exists(shared) and not self.hidden(shared):
            if _exists(shared + "/."):
                _real.mkdir(copy)
            else:
                with _real.open_file(copy, "wb") as target:
                    if keep:
                        with _real.open_file(shared, "rb") as source:
                            shutil.copyfileobj(source, target)
        return copy

    def entries(self, path: Any) -> list[os.DirEntry[str]]:
        shared = self.shared_path(path)
        found = {entry.name: entry for entry in _real.scandir(self.to_read(path))}
        if shared is not None:
            found = {name: entry for name, entry in found.items() if not self.hidden(os.path.join(shared, name))}
            if _exists(self.root + shared):
                found |= {entry.name: entry for entry in _real.scandir(self.root + shared)}
        return list(found.values())

    # Each of these stands for the function of the same name.

    def open_file(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("opener") is None:  # an opener comes back through os.open
            file = self.to_write(file, "w" not in mode) if set(mode) & set("wax+") else self.to_read(file)
        return _real.open_file(file, mode, *args, **kwargs)

    def open(self, path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        return _real.open(self.to_write(path) if flags & _WRITING else self.to_read(path), flags, *args, **kwargs)

    def listdir(self, path: Any = ".") -> list[str]:
        return [entry.name for entry in self.entries(path)]

    def scandir(self, path: Any = ".") -> _Listing:
        return _Listing(iter(self.entries(path)))

    def delete(self, delete: Callable[..., None], path: Any, *args: Any, **kwargs: Any) -> None:
        if delete is _real.rmdir and self.entries(path):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        delete(self.to_write(path, keep=False), *args, **kwargs)
        self.forget(path)

    def rename(self, src: Any, dst: Any) -> None:
        self.copy_tree(src)
        _real.replace(self.to_write(src), self.to_write(dst, keep=False))
        self.forget(src)

    def copy_tree(self, path: Any) -> None:
        if _exists(f"{os.fsdecode(self.to_write(path))}/."):
            for name in self.listdir(path):
                self.copy_tree(os.path.join(path, name))

    def forget(self, path: Any) -> None:
        shared = self.shared_path(path)
        if shared is not None and _exists(shared):
            self.removed.add(shared)


class _Listing(contextlib.AbstractContextManager["_Listing"]):
    def __init__(self, entries: Iterator[os.DirEntry[str]]) -> None:
        self.entries = entries

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> os.DirEntry[str]:
        return next(self.entries)

    def close(self, *exception: Any) -> None:
        return None

    __exit__ = close


_view: _View | None = None


def place_to_write(path: Any) -> Any:
    return path if _view is None else _view.to_write(path)


def keep_private(directory: str) -> None:
    """From now on, whatever this process writes lands under `directory`."""
    global _view
    view = _view = _View(directory)
    _real.mkdir(view.root)

    def redirect(name: str, stand_in: Callable[..., Any]) -> None:
        real = getattr(_real, name)

        def either(*args: Any, **kwargs: Any) -> Any:
            # A path relative to a descriptor is in a directory that was opened through the view.
            return (real if kwargs.get("dir_fd") is not None else stand_in)(*args, **kwargs)

        setattr(shutil if name == "rmtree" else os, name, either)

    def through(name: str, translate: Callable[[Any], Any]) -> Callable[..., Any]:
        return lambda path, *args, **kwargs: getattr(_real, name)(translate(path), *args, **kwargs)

    def deleting(name: str) -> Callable[..., None]:
        return lambda path, *args, **kwargs: view.delete(getattr(_real, name), path, *args, **kwargs)

    stand_ins: dict[str, Callable[..., Any]] = {
        **{name: through(name, view.to_read) for name in ("stat", "lstat", "access", "chdir")},
        **{name: through(name, view.to_write) for name in ("mkdir", "chmod", "utime", "truncate")},
        **{name: deleting(name) for name in ("remove", "unlink", "rmdir", "rmtree")},
        **{name: getattr(view, name) for name in ("open", "listdir", "scandir", "rename")},
        "replace": view.rename,
    }
    for name, stand_in in stand_ins.items():
        redirect(name, stand_in)
    builtins.open = io.open = view.open_file
