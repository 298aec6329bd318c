"""What a worker sends to its loader: a batch, an error or the end of its stream, as bytes."""

from __future__ import annotations

import gc
import io
import pickle
import traceback
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from minigrad._tensor import Tensor
from minigrad.compat.pickling import Values, reduce_array
from minigrad.compat.public_paths import Call


class EndOfStream:
    """A worker's copy of an IterableDataset has no more to give."""


class Failure:
    """The exception that is being handled. Only its type and text travel, since few exceptions survive pickling."""

    def __init__(self, error: Exception, worker_id: int) -> None:
        self.kind = type(error)
        self.text = (
            f"Caught {self.kind.__name__} in DataLoader worker process {worker_id}.\nOriginal {traceback.format_exc()}"
        )

    def exception(self) -> Exception:
        """One of the original type if that can be made from a message, and else a RuntimeError."""
        try:
            return self.kind(_Unquoted(self.text) if self.kind is KeyError else self.text)
        except Exception:
            return RuntimeError(self.text)


class _Unquoted(str):
    """KeyError prints its argument's repr, which would put a whole traceback on one line."""

    __repr__ = str.__str__


class _Packer(pickle.Pickler):
    """Sets the tensors' arrays aside, so that it can be seen which of them share memory."""

    arrays: list[np.ndarray]

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is not Values:
            return None
        self.arrays.append(value.tensor._data)
        return len(self.arrays) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Tensor) and value.requires_grad and not value.is_leaf:
            raise RuntimeError(
                "Cowardly refusing to serialize non-leaf tensor which requires_grad: gradients cannot flow back "
                "into a DataLoader's worker. Return the tensor's detach(), or use num_workers=0."
            )
        if type(value) is np.ndarray and not value.flags.forc:  # pickle would forget the order of its dims in memory
            order = np.argsort([-abs(stride) for stride in value.strides], kind="stable")
            return np.transpose, (np.ascontiguousarray(value.transpose(order)), np.argsort(order).tolist())
        if isinstance(value, type) and not _has_importable_name(value):
            return _class_at, (id(value), value.__qualname__)
        return NotImplemented


class _Unpacker(pickle.Unpickler):
    arrays: list[np.ndarray]

    def persistent_load(self, position: int) -> np.ndarray:
        return self.arrays[position]


def pack(message: Any) -> bytes:
    """The bytes from which `pickle.loads` makes a copy of the message."""
    file = io.BytesIO()
    packer = _Packer(file, pickle.HIGHEST_PROTOCOL)
    packer.arrays = []
    packer.dump(message)
    return pickle.dumps(Call(_unpack, file.getvalue(), _recipes(packer.arrays)), pickle.HIGHEST_PROTOCOL)


def _unpack(message: bytes, arrays: list[np.ndarray]) -> Any:
    unpacker = _Unpacker(io.BytesIO(message))
    unpacker.arrays = arrays
    return unpacker.load()


def _recipes(arrays: list[np.ndarray]) -> list[Call]:
    """Arrays that overlap travel as views of one block. Each other goes alone, without what lies around it."""
    recipes = [Call(function, *args) for function, args in map(reduce_array, arrays)]
    spans = sorted(
        (*byte_bounds(each), i) for i, each in enumerate(arrays) if each.size and min([0, *each.strides]) == 0
    )
    groups: list[list[int]] = []
    ends: list[int] = []
    for low, high, position in spans:
        if not ends or low >= ends[-1]:
            groups.append([])
            ends.append(high)
        groups[-1].append(position)
        ends[-1] = max(ends[-1], high)
    for group, end in zip(groups, ends):
        members = [arrays[position] for position in group]
        first, start = members[0], members[0].ctypes.data
        if len(group) > 1 and (end - start <= sum(each.nbytes for each in members) or _overlap(members)):
            memory = as_strided(as_strided(first, [1], [first.itemsize]).view(np.uint8), [end - start], [1])
            block = Call(np.require, memory if (end - start) % first.itemsize else memory.view(first.dtype), None, "W")
            for position, each in zip(group, members):
                offset = each.ctypes.data - start
                recipes[position] = Call(np.ndarray, each.shape, each.dtype, block, offset, each.strides)
    return recipes


def _overlap(arrays: list[np.ndarray]) -> bool:
    """Two columns of a large table lie among each other, yet have no element in common."""
    addresses = [
        np.unique(sum(np.ix_(*(np.arange(n) * step for n, step in zip(each.shape, each.strides))), each.ctypes.data))
        for each in arrays
    ]
    return np.unique(np.concatenate(addresses)).size < sum(each.size for each in addresses)


def _has_importable_name(kind: type) -> bool:
    try:
        return bool(pickle.dumps(kind))
    except (pickle.PicklingError, AttributeError):
        return False


_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()


def _class_at(address: int, name: str) -> type:
    """A class that was defined inside a function. A forked worker has it at the same address as the loader."""
    if address not in _classes:
        _classes.update({id(each): each for each in gc.get_objects() if issubclass(type(each), type)})
    if address not in _classes or _classes[address].__qualname__ != name:
        raise pickle.UnpicklingError(f"A DataLoader's worker sent a {name}, a class that only the worker has")
    return _classes[address]
