"""Settings that tune how PyTorch runs and leave its results alone. Scripts may set them and read them back."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Any

import numpy as np

from minigrad.compat import PACKAGE
from minigrad.core import devices
from minigrad.kernels import threads

_values: dict[str, Any] = {"deterministic": False, "precision": "highest"}


def set_num_threads(num: int) -> None:
    """Limit the threads that large ops use. For matrix products, that takes NumPy's wheel for Linux."""
    if isinstance(num, bool) or not isinstance(num, int | np.integer):
        raise RuntimeError(f"set_num_threads expects an int, but got {type(num).__name__}")
    if num <= 0:
        raise RuntimeError("set_num_threads expects a positive integer")
    threads.set_count(int(num))


def get_num_threads() -> int:
    """What `set_num_threads` was last given, or else the number of threads that large ops use."""
    return threads.get_count()


def set_num_interop_threads(num: int) -> None:
    """Only remembered, since ops never run side by side."""
    if num <= 0:
        raise RuntimeError("set_num_interop_threads expects a positive integer")
    _values["interop threads"] = num


def get_num_interop_threads() -> int:
    """What `set_num_interop_threads` was last given, or the number of processors."""
    return _values.get("interop threads", os.cpu_count() or 1)


def set_flush_denormal(mode: bool) -> bool:
    """False, which is PyTorch's answer where it cannot be set."""
    return False


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Every op here is deterministic either way."""
    if not isinstance(mode, bool):
        raise TypeError(f"use_deterministic_algorithms(): argument 'mode' must be bool, not {type(mode).__name__}")
    _values["deterministic"] = mode


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last given."""
    return _values["deterministic"]


def set_float32_matmul_precision(precision: str) -> None:
    """This permits a lower precision; products here always use the full one."""
    if precision in ("highest", "high", "medium"):
        _values["precision"] = precision
    else:
        warnings.warn(f"{precision} is not one of 'highest', 'high', or 'medium', so nothing changes", stacklevel=2)


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was last given."""
    return _values["precision"]


def set_default_device(device: Any) -> None:
    """Make new tensors on the CPU or on the meta device. Any other is refused."""
    if _values.get("device") is not None:
        _values.pop("device").__exit__()
    if device is not None:
        _values["device"] = devices.device(device).__enter__()


def get_default_device() -> devices.device:
    """Where new tensors go."""
    meta = sys.modules.get(f"{PACKAGE}.overrides.meta")
    return meta.default.stack[-1] if meta and meta.default.stack else devices.CPU
