"""The type of ``torch.__version__``."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from operator import eq, ge, gt, le, lt, ne
from typing import Any


def _release(version: Any) -> list[int]:
    parts = version if isinstance(version, tuple) else str(version).partition("+")[0].split(".")
    return [int("".join(itertools.takewhile(str.isdigit, str(part))) or -1) for part in (*parts, 0, 0, 0)[:3]]


def _by_release(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def key(version: Any) -> tuple[list[int], str]:
        return _release(version), str(version).partition("+")[2]

    return lambda self, other: compare(key(self), key(other))


class TorchVersion(str):
    """Text that compares as a version does, so that ``torch.__version__ >= "2.2"`` and ``>= (2, 2)`` hold."""

    __slots__ = ()
    __hash__ = str.__hash__
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_by_release, (eq, ne, lt, le, gt, ge))

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)
