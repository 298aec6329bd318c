"""Copies of a dataset within one process, as near as can be to those that a fork makes.

`copy.deepcopy` would fail on a lock or an open file, and would multiply the memory of every array.
"""

from __future__ import annotations

import io
import mmap
import pickle
import sys
import tempfile
import types
from typing import Any, TypeVar

import numpy as np

from minigrad.compat.pickling import Values, reduce_array
from minigrad.kernels.memory import memory_block

Value = TypeVar("Value")
_LARGE = 2**10  # bytes
_SHARED = type, types.FunctionType, types.ModuleType, np.memmap
_PLAIN = {type(None), bool, int, float, str, bytes, bytearray, tuple, list, dict, set, frozenset, pickle.PickleBuffer}


def copies_of(value: Value, count: int) -> list[Value]:
    """Deep copies. They share code, what cannot be copied, and each page of a large array until they write to it."""
    recipe = io.BytesIO()
    with tempfile.TemporaryFile() as pages:
        writer = _Writer(recipe, pages)
        writer.dump(value)
        pages.flush()
        return [_Reader(recipe.getvalue(), writer.kept, pages).load() for _ in range(count)]


class _Writer(pickle.Pickler):
    """Pickles all but the objects in `kept`, and the large arrays, which go to the file of `pages`."""

    def __init__(self, recipe: io.BytesIO, pages: Any) -> None:
        super().__init__(recipe, pickle.HIGHEST_PROTOCOL)
        self.kept: list[Any] = []
        self._pages = pages
        self._starts: dict[tuple[int, int], tuple[int, np.ndarray]] = {}

    def persistent_id(self, value: Any) -> Any:
        if type(value) in (str, bytes) and len(value) >= _LARGE:
            return self._keep(value)
        if type(value) in _PLAIN or type(value) is Values:
            return None
        if type(value) is np.ndarray:
            return self._paged(value) if _is_large(value) else None
        return self._keep(value) if isinstance(value, _SHARED) or not _can_be_copied(value) else None

    def reducer_override(self, value: Any) -> Any:
        """A wrapper's ``__getattr__`` would recurse without end if its empty copy were asked for ``__setstate__``."""
        if type(value) is Values:  # as the array itself, so that views go on sharing their pages
            return (np.asarray, (data,)) if _is_large(data := value.tensor._data) else reduce_array(data)
        if hasattr(type(value), "__getattr__") and not hasattr(type(value), "__setstate__"):
            recipe = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            if len(recipe) == 5 and isinstance(recipe[2], dict):
                return (*recipe, _set_attributes)
        return NotImplemented

    def _keep(self, value: Any) -> int:
        self.kept.append(value)
        return len(self.kept) - 1

    def _paged(self, array: np.ndarray) -> tuple[Any, ...]:
        block, offset, array = memory_block(array)
        key = block.ctypes.data, block.nbytes
        if key not in self._starts:  # which holds the block too, so that its address is not used again
            self._starts[key] = self._pages.tell(), block
            self._pages.write(block.view(np.uint8))
            self._pages.write(bytes(-block.nbytes % 64))
        return array.shape, array.dtype, self._starts[key][0] + offset * array.itemsize, array.strides


def _is_large(array: np.ndarray) -> bool:
    return array.nbytes >= _LARGE and not array.dtype.hasobject and sys.platform != "emscripten"  # which has no pages


def _set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


def _can_be_copied(value: Any) -> bool:
    try:
        return not isinstance(value.__reduce_ex__(pickle.HIGHEST_PROTOCOL), str)
    except Exception:  # each library refuses with an error of its own
        return False


class _Reader(pickle.Unpickler):
    def __init__(self, recipe: bytes, kept: list[Any], pages: Any) -> None:
        super().__init__(io.BytesIO(recipe))
        self._kept = kept
        self._memory: Any = mmap.mmap(pages.fileno(), 0, access=mmap.ACCESS_COPY) if pages.tell() else None

    def persistent_load(self, key: Any) -> Any:
        if isinstance(key, int):
            return self._kept[key]
        shape, dtype, start, strides = key
        return np.ndarray(shape, dtype, self._memory, start, strides)
