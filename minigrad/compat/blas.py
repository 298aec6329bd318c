"""Tuning the OpenBLAS in NumPy's wheels. The package imports this first, so that it may precede NumPy."""

from __future__ import annotations

import functools
import importlib
import os
import sys
import threading
from typing import Any

_TIMEOUT = "OPENBLAS_THREAD_TIMEOUT"


@functools.cache
def openblas(name: str) -> Any:
    """A function of the OpenBLAS in NumPy's wheel for Linux. None on other systems, and for any other BLAS."""
    if sys.platform != "linux":
        return None
    import ctypes

    return getattr(ctypes.PyDLL(importlib.import_module("numpy.linalg._umath_linalg").__file__), name, None)


def _shorten_spinning() -> None:
    """After a product, OpenBLAS's threads spin for a twentieth of a second, on the cores that ours need next.

    It reads the limit, here 2¹⁶ cycles, when it starts them. Restarting them is safe only if no product is under way.
    """
    os.environ[_TIMEOUT] = "16"
    try:
        if "numpy" not in sys.modules:
            importlib.import_module("numpy")
        elif threading.active_count() == 1 and openblas("openblas_read_env") and openblas("blas_thread_shutdown_"):
            openblas("openblas_read_env")()
            openblas("blas_thread_shutdown_")()  # the next product starts them again, as after a fork
    finally:
        del os.environ[_TIMEOUT]


def _map_buffers() -> None:
    """Read a byte of each page at the start of the buffers that OpenBLAS packs matrices into, one for each thread.

    Its loops prefetch past the end of what is packed. On a page that was never touched, each such prefetch walks the
    page tables, which halves the speed of a small product until a larger one has run. Reading takes no memory.
    """
    names = "scipy_openblas_get_num_threads64_", "blas_memory_alloc", "blas_memory_free"
    count, take, give_back = functions = [openblas(name) for name in names]
    if None in functions:
        return
    import ctypes

    take.restype = ctypes.POINTER(ctypes.c_char * 2**21)
    for buffer in filter(None, [take(0) for _ in range(min(count(), 8))]):
        memoryview(buffer.contents).cast("B")[::4096].tobytes()
        give_back(buffer)


if _TIMEOUT not in os.environ:
    _shorten_spinning()
_map_buffers()
