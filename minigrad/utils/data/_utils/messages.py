"""What a worker sends to its loader: a batch, an error or the end of its stream, as bytes."""

from __future__ import annotations

import gc
import io
import pickle
import traceback
import weakref
from typing import Any

import numpy as np

from minigrad._tensor import Tensor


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


def pack(message: Any) -> bytes:
    """The bytes from which `pickle.loads` makes a copy of the message."""
    file = io.BytesIO()
    _Packer(file, pickle.HIGHEST_PROTOCOL).dump(message)
    return file.getvalue()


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
