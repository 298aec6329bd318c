"""Takes chance out of a script, so that two runs of it do the same: seeds, clocks and uninitialised memory."""

from __future__ import annotations

import datetime
import itertools
import os
import random
import sys
import time
import uuid
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from reference.check import files
from reference.check.variables import kind_of

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_OUTSIDE = {
    *[getattr(time, name + unit) for name in _CLOCKS for unit in ("", "_ns")],
    *[time.strftime, time.ctime, time.asctime, time.localtime, time.gmtime],
    *[datetime.datetime.now, datetime.datetime.today, datetime.date.today],
    *[os.getpid, os.urandom, uuid.uuid1, uuid.uuid4],
}
_seeds = itertools.count(1)


def seed_everything(torch: ModuleType) -> None:
    random.seed(0)
    np.random.seed(0)
    if hasattr(torch, "manual_seed"):
        torch.manual_seed(0)


def is_outside_reading(function: Any) -> bool:
    return type(function) in (BuiltinFunctionType, FunctionType) and function in _OUTSIDE


def _home(function: Any) -> str:
    return str(getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__)


def _seeded(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A generator that would seed itself from the system gets the next of a fixed series."""
    if all(value is None for value in (*args, *kwargs.values())):
        if _home(function).startswith(("numpy", "random")):
            return function(next(_seeds))
        library = sys.modules.get("torch")
        if library is not None and function is getattr(library, "seed", None):
            library.manual_seed(seed := next(_seeds))
            return seed
    return function(*args, **kwargs)


def _zeroed(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    if isinstance(result, np.ndarray) and result.dtype.kind in "biuf":
        result.fill(0)
    elif kind_of(result) == "tensor":
        result.data.zero_()
    return result


def _zeroed_if_sized(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``Tensor(2, 3)`` is uninitialised, and ``Tensor([2, 3])`` is not."""
    sized = args and all(isinstance(arg, int) or type(arg).__name__ == "Size" for arg in args)
    return _zeroed(function, *args, **kwargs) if sized else function(*args, **kwargs)


def _without_workers(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Data is loaded in the script's own process, where it can be seen."""
    if kwargs.pop("num_workers", 0):
        for option in ("prefetch_factor", "persistent_workers", "multiprocessing_context", "timeout"):
            kwargs.pop(option, None)
    return function(*args, **kwargs)


def _saving(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An engine built on PyTorch writes checkpoints from C++, out of sight of `files`."""
    if _home(function).startswith("torch") and len(args) > 1:
        args = (args[0], files.place_to_write(args[1]), *args[2:])
    return function(*args, **kwargs)


def _exiting(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return (sys.exit if function is os._exit else function)(*args, **kwargs)


UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty"}
_LEGACY_TYPES = ("", "Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool")

# By the name under which the script calls a function: what to call in its place, with that function first.
ADAPTERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["seed", "default_rng", "RandomState", "SeedSequence", "PCG64", "MT19937", "Random"], _seeded),
    **dict.fromkeys(UNINITIALISED, _zeroed),
    **dict.fromkeys([f"{name}Tensor" for name in _LEGACY_TYPES], _zeroed_if_sized),
    "DataLoader": _without_workers,
    "save": _saving,
    "_exit": _exiting,
}
