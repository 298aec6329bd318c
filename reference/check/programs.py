"""Other programs see the user's files, not the engine's copies. So PyTorch's run starts them, and shares the result."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

_STARTERS = [os.system, os.popen, subprocess.Popen, subprocess.run, subprocess.call, subprocess.check_call]
_STARTERS += [subprocess.check_output, subprocess.getoutput, subprocess.getstatusoutput]
_STARTER_IDS = set(map(id, _STARTERS))
_PLAIN = (type(None), int, float, str, bytes, os.PathLike, tuple, list, subprocess.CompletedProcess)

Once = Callable[[Callable[[], Any]], Any]  # has PyTorch's run do something, and gives both runs the result


def starts_program(function: Any) -> bool:
    return id(function) in _STARTER_IDS


def run_once(once: Once, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The result itself if it is plain data. A running process, its pipes and their methods come as a `Handle`."""
    kept = None

    def act() -> tuple[bool, Any]:
        nonlocal kept
        kept = function(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})
        return (True, kept) if isinstance(kept, _PLAIN) else (False, None)

    plain, result = once(act)
    return result if plain else Handle(once, kept)


def _unwrapped(value: Any) -> Any:
    return value._target if isinstance(value, Handle) else value


class Handle:
    """An object that exists in PyTorch's run alone, and that both runs use."""

    def __init__(self, once: Once, target: Any) -> None:
        self._run, self._target = partial(run_once, once), target

    def __getattr__(self, name: str) -> Any:
        return self._run(getattr, self._target, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(self._target, *args, **kwargs)

    def __iter__(self) -> Any:
        return self._run(iter, self._target)

    def __next__(self) -> Any:
        return self._run(next, self._target)

    def __enter__(self) -> Any:
        return self._run(lambda: self._target.__enter__())

    def __exit__(self, *exception: Any) -> Any:
        return self._run(lambda: self._target.__exit__(*exception))
