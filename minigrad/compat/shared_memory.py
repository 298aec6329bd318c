"""Tensors whose memory several processes see: `share_memory_`, and what `multiprocessing` does to a tensor it sends.

The memory is a file with no name, which the system frees when the last process lets go of it.
"""

from __future__ import annotations

import contextlib
import gc
import mmap
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from minigrad.compat.public_paths import Call
from minigrad.core.base import TensorBase, wrap
from minigrad.kernels import Array
from minigrad.kernels.memory import memory_block

POSSIBLE = sys.platform not in ("win32", "emscripten")
_SLOT: Any = vars(TensorBase)["_data"]  # read directly, past what a subclass puts in its place
_attached: weakref.WeakValueDictionary[tuple[int, int], _Segment] = weakref.WeakValueDictionary()
_moving = threading.RLock()  # each queue pickles in a thread of its own


class _Segment(mmap.mmap):
    descriptor: int

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing import reduction

        return _receive, (reduction.DupFd(self.descriptor),)


def _attach(descriptor: int) -> _Segment:
    """Map a file, or find that it is mapped already. The descriptor is no longer the caller's."""
    status = os.fstat(descriptor)
    if (segment := _attached.get((status.st_dev, status.st_ino))) is not None:
        os.close(descriptor)
        return segment
    segment = _attached[status.st_dev, status.st_ino] = _Segment(descriptor, status.st_size)
    segment.descriptor = descriptor
    weakref.finalize(segment, os.close, descriptor).atexit = False  # a queue may still be sending then
    return segment


def _segment_of(data: Array) -> _Segment | None:
    link: Any = data
    while link is not None and not isinstance(link, _Segment):  # `cut_off` makes the links that are not arrays
        link = link.obj if isinstance(link, memoryview) else getattr(link, "base", getattr(link, "keeps_alive", None))
    return link


def is_shared(tensor: TensorBase) -> bool:
    """Whether other processes can see the tensor's memory."""
    return _segment_of(tensor._data) is not None


def share(tensor: TensorBase) -> None:
    """Move a tensor's storage to shared memory, and with it every tensor that looks into that storage."""
    if not POSSIBLE:
        raise NotImplementedError(f"minigrad does not support shared memory on {sys.platform}")
    with _moving:
        if not tensor._data.size or is_shared(tensor):
            return
        alone = _references(tensor) == _references(wrap(np.empty(1)))
        block, _, data = memory_block(tensor._data)
        if data is not tensor._data:  # the storage is of another dtype, or is NumPy's and has gaps
            data = tensor._data
            if min(data.strides, default=0) < 0:
                data = tensor._data = data.copy("K")
            low, high = byte_bounds(data)
            block = np.lib.stride_tricks.as_strided(data, [(high - low) // data.itemsize], [data.itemsize])
        moved = np.ndarray(block.shape, block.dtype, _segment_holding(block))
        start, end = byte_bounds(block)
        # An array cannot be told to look elsewhere, and nothing lists a storage's tensors: so search for them.
        for each in [tensor] if alone else [each for each in gc.get_objects() if issubclass(type(each), TensorBase)]:
            with contextlib.suppress(AttributeError):  # one that another thread is still making
                old = _SLOT.__get__(each)
                if old.size and start <= (address := old.ctypes.data) and byte_bounds(old)[1] <= end:
                    _SLOT.__set__(each, np.ndarray(old.shape, old.dtype, moved, address - start, old.strides))


def _references(tensor: TensorBase) -> set[int]:
    """How many refer to each array that the tensor's memory hangs on. For a new tensor's, that is one each."""
    counts, link = set(), tensor._data
    while link is not None:
        counts.add(sys.getrefcount(link) if isinstance(link, np.ndarray) else 0)
        link = getattr(link, "base", None)
    return counts


def _segment_holding(block: Array) -> _Segment:
    _allow_many_files()
    with open(os.memfd_create("minigrad"), "wb") if hasattr(os, "memfd_create") else tempfile.TemporaryFile() as file:
        file.write(block.view(np.uint8).data)
        file.flush()
        return _attach(os.dup(file.fileno()))


def _allow_many_files() -> None:
    """Each storage takes two descriptors, so the usual limit of 1024 would not do for a list of samples."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (wanted := 10240 if hard < 0 else hard):  # macOS calls it infinite, and allows that much
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def reduce_shared(tensor: Any, reduce_copy: Callable[[Array], tuple[Any, ...]]) -> tuple[Any, ...]:
    """The recipe for the tensor's array in another process. `reduce_copy` gives the recipe for a copy of it."""
    import multiprocessing

    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError(
            "Cowardly refusing to serialize non-leaf tensor which requires_grad: gradients cannot flow back into "
            "another process. Send the tensor's detach()."
        )
    share(tensor)
    data = tensor._data
    if (segment := _segment_of(data)) is None:
        return reduce_copy(data)
    offset = data.ctypes.data - np.frombuffer(segment, np.uint8).ctypes.data
    spare = None
    if multiprocessing.parent_process():  # a child may end before its message is read, and then a copy serves
        function, args = reduce_copy(data)
        spare = Call(function, *args)
    return _view, (segment, data.shape, data.dtype, offset, data.strides, spare)


def _receive(handle: Any) -> _Segment | None:
    _allow_many_files()
    try:
        return _attach(handle.detach())
    except (FileNotFoundError, ConnectionError, EOFError):  # the sender has ended
        return None


def _view(segment: _Segment | None, shape: Any, dtype: np.dtype, offset: int, strides: Any, spare: Any) -> Array:
    if segment is not None:
        return np.ndarray(shape, dtype, segment, offset, strides)
    if spare is None:
        raise RuntimeError("The process that sent this tensor ended before its shared memory was received")
    return spare


if POSSIBLE:
    os.register_at_fork(after_in_child=_moving._at_fork_reinit)  # type: ignore[attr-defined]
