"""Takes chance out of a script, so that two runs of it do the same: seeds, clocks and uninitialised memory."""

from __future__ import annotations

import datetime
import itertools
import os
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from reference.check.variables import kind_of, size_of, state_of, tensors_in

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_OUTSIDE = {
    *[getattr(time, name + unit) for name in _CLOCKS for unit in ("", "_ns")],
    *[time.strftime, time.ctime, time.asctime, time.localtime, time.gmtime],
    *[datetime.datetime.now, datetime.datetime.utcnow, datetime.datetime.today, datetime.date.today],
    *[os.getpid, os.times, os.urandom, uuid.uuid1, uuid.uuid4],
}
_seeds = itertools.count(1)
_forks: list[None] = []


def seed_everything(torch: ModuleType) -> None:
    random.seed(0)
    os.register_at_fork(before=lambda: _forks.append(None), after_in_child=_seed_fork)
    np.random.seed(0)
    if hasattr(torch, "manual_seed"):
        torch.manual_seed(0)


def _seed_fork() -> None:
    """Python seeds `random` from the system in a forked process. Each gets a series of seeds of its own instead."""
    global _seeds
    _seeds = itertools.count(random.Random(f"{next(_seeds)} {len(_forks)}").getrandbits(31))
    random.seed(next(_seeds))


def is_outside_reading(function: Any) -> bool:
    return type(function) in (BuiltinFunctionType, FunctionType) and function in _OUTSIDE


def is_measurement(function: Any, name: str) -> bool:
    """Whether a call tells of the machine, not the engine. It may run the script's code, so both processes make it."""
    if name in ("timeit", "repeat"):
        return _home(function) == "timeit"
    return name in ("getrusage", "get_traced_memory", "get_num_threads", "get_num_interop_threads")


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
    for tensor in (state_of(result) if kind_of(result) == "module" else tensors_in(result, depth=0)).values():
        tensor.data.zero_()
    return result


def _zeroed_if_sized(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``Tensor(2, 3)`` is uninitialised, and ``Tensor([2, 3])`` is not."""
    sized = args and all(isinstance(arg, int) or type(arg).__name__ == "Size" for arg in args)
    return _zeroed(function, *args, **kwargs) if sized else function(*args, **kwargs)


def _zeroed_if_new(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``x.new(2, 3)`` is ``Tensor(2, 3)`` of the type of x."""
    of_tensor = kind_of(getattr(method, "__self__", None)) == "tensor"
    return _zeroed_if_sized(method, *args, **kwargs) if of_tensor else method(*args, **kwargs)


def _zeroed_where_grown(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    size = size_of(getattr(method, "__self__", None))
    result = method(*args, **kwargs)
    if kind_of(result) == "tensor" and size_of(result) > size:
        result.data.view(-1)[size:].zero_()
    return result


def _named_alike(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Both runs give a temporary file the same name."""
    if _home(function) == "tempfile":
        tempfile._get_candidate_names().rng.seed(next(_seeds))  # type: ignore[attr-defined]
    return function(*args, **kwargs)


_UNINITIALISED = "empty empty_like empty_strided new_empty new_empty_strided to_empty skip_init".split()
_LEGACY_TYPES = ("", "Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool")

# By the name under which the script calls a function: what to call in its place, with that function first.
ADAPTERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["seed", "default_rng", "RandomState", "SeedSequence", "PCG64", "MT19937", "Random"], _seeded),
    **dict.fromkeys(_UNINITIALISED, _zeroed),
    **dict.fromkeys(["resize_", "resize_as_"], _zeroed_where_grown),
    "new": _zeroed_if_new,
    **dict.fromkeys([f"{name}Tensor" for name in _LEGACY_TYPES], _zeroed_if_sized),
    **dict.fromkeys(["mkstemp", "mkdtemp", "mktemp", "NamedTemporaryFile", "TemporaryDirectory"], _named_alike),
}
