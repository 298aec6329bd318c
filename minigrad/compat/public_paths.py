"""How a pickle names minigrad's objects: by public paths alone, so that files outlive any change of layout.

Where minigrad stands in for ``torch`` a path starts with ``torch``, and so PyTorch can open the pickle too.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from minigrad.compat import PACKAGE


def engine() -> str:
    """The name under which the program knows minigrad."""
    return "torch" if sys.modules.get("torch") is sys.modules[PACKAGE] else PACKAGE


def by_path(path: str) -> tuple[Any, ...]:
    """What ``__reduce__`` returns for the object at ``torch.<path>``."""
    import pkgutil

    # The C pickler has no frames, so this is its caller. `install()` does not reach the workers that these start.
    to_worker = sys._getframe(2).f_globals.get("__name__", "").startswith(("multiprocessing.", "joblib.externals."))
    return pkgutil.resolve_name, (f"{PACKAGE if to_worker else engine()}:{path}",)


class Public:
    """Stands for the callable at ``torch.<path>``. Pickle would look for that in whatever ``torch`` is."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __call__(self, *args: Any) -> Any:
        return attrgetter(self.path)(sys.modules[PACKAGE])(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return by_path(self.path)


public = functools.cache(Public)  # one for each path, which a pickle then holds once


class Call:
    """An argument that is unpickled as ``function(*args)``."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self.recipe = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe
