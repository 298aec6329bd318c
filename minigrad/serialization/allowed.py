"""The allow-list: all that a checkpoint may name unless the caller trusts it."""

from __future__ import annotations

import codecs
import collections
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from minigrad.serialization.names import KNOWN, pytorch_name


def _latin1(text: str, encoding: str) -> bytes:
    """How pickle spells bytes. Another encoding would import a module of the file's choosing."""
    if encoding != "latin1":
        raise ValueError(f"unexpected encoding {encoding!r}")
    return codecs.encode(text, encoding)


def _bytearray(content: bytes = b"") -> bytearray:
    return bytearray(memoryview(content))  # not from a number, which would be a size to allocate


CONTAINERS = (collections.OrderedDict, collections.Counter, set)
BUILT_IN: dict[str, Any] = {
    **KNOWN,
    **{f"{kind.__module__}.{kind.__name__}": kind for kind in (*CONTAINERS, complex)},
    "builtins.bytes": lambda: b"",
    "builtins.bytearray": _bytearray,
    "_codecs.encode": _latin1,
}

_added: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Trust these classes and functions. An entry may also be (object, the name that the file gives it)."""
    _added.extend(entry for entry in safe_globals if entry not in _added)


def get_safe_globals() -> list[Any]:
    """All that `add_safe_globals` has added."""
    return list(_added)


def clear_safe_globals() -> None:
    """Stop trusting all that `add_safe_globals` has added."""
    _added.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """Trust these classes and functions inside a ``with`` block."""
    before = get_safe_globals()
    add_safe_globals(safe_globals)
    try:
        yield
    finally:
        _added[:] = before


def added_by_name() -> dict[str, Any]:
    """What is trusted, by the name that a checkpoint gives it."""
    pairs = [
        entry
        if isinstance(entry, tuple)
        else (entry, pytorch_name(entry) or f"{entry.__module__}.{entry.__qualname__}")
        for entry in _added
    ]
    return {name: value for value, name in pairs}
