"""`save`."""

from __future__ import annotations

import collections
import contextlib
import io
import os
import pickle
import shutil
import sys
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core import devices, dtypes
from minigrad.core.base import Size, wrap
from minigrad.core.memory import memory_block
from minigrad.nn.parameter import Parameter
from minigrad.serialization import names


def save(
    obj: object,
    f: str | os.PathLike[str] | IO[bytes],
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    if pickle_module is not pickle or not _use_new_zipfile_serialization:
        argument = "_use_new_zipfile_serialization=False" if pickle_module is pickle else "pickle_module"
        raise NotImplementedError(f"minigrad does not support the argument {argument} of save()")
    description = io.BytesIO()
    pickler = _Pickler(description, pickle_protocol)
    pickler.dump(obj)
    records: dict[str, Any] = {
        "data.pkl": description.getbuffer(),
        "byteorder": sys.byteorder.encode(),
        "version": b"3\n",
    }
    records |= {f"data/{storage.key}": storage.block.view(np.uint8).data for storage in pickler.storages.values()}
    with _replacing(f) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in records.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content)


@contextlib.contextmanager
def _replacing(target: Any) -> Iterator[IO[bytes]]:
    """A file that takes the place of `target` only once it is complete."""
    if not isinstance(target, str | os.PathLike):
        if not hasattr(target, "write"):
            raise AttributeError("expected 'f' to be string, path, or a file-like object with a 'write' attribute")
        yield target
        return
    path = os.path.realpath(target)
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise RuntimeError(f"Parent directory {os.path.dirname(target)} does not exist.")
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        with open(path, "wb") as file:
            yield file
        return
    partial = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, partial)
            yield file
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)


class _Storage:
    def __init__(self, block: np.ndarray, key: int) -> None:
        self.block, self.key = block, str(key)


class _Pickler(pickle._Pickler):
    """Python's pickler rather than C's, which cannot write a name that it cannot import."""

    write: Any
    memoize: Any
    memo: Any

    def __init__(self, file: IO[bytes], protocol: int) -> None:
        super().__init__(file, protocol)
        self.storages: dict[Any, _Storage] = {}

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is not _Storage:
            return None
        return "storage", names.STORAGE_TYPES[dtypes.BY_NUMPY[obj.block.dtype]], obj.key, "cpu", obj.block.size

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return self._reduce_tensor(obj)
        if isinstance(obj, Size):
            return Size, (tuple(obj),)
        if isinstance(obj, devices.device):
            return devices.device, (obj.type,) if obj.index is None else (obj.type, obj.index)
        if isinstance(obj, dtypes.dtype | names.StorageType):
            return "a name, which save_global writes"
        return NotImplemented

    def save_global(self, obj: Any, name: str | None = None) -> None:
        known = names.pytorch_name(obj)
        if known is None:
            super().save_global(obj, name)  # type: ignore[misc]
            return
        module, _, attribute = known.rpartition(".")
        self.write(pickle.GLOBAL + f"{module}\n{attribute}\n".encode())
        self.memoize(obj)

    dispatch = {**pickle._Pickler.dispatch, type(save): save_global}  # type: ignore[dict-item]

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        hooks: Any = collections.OrderedDict()
        if isinstance(tensor, Parameter):
            args = tensor.data, tensor.requires_grad, hooks
            if tensor.__dict__:
                return names.rebuild_parameter_with_state, (*args, tensor.__dict__)
            return names.rebuild_parameter, args
        block, offset, data = memory_block(tensor._data)
        storage = self.storages.setdefault(
            (block.ctypes.data, block.size, block.dtype), _Storage(block, len(self.storages))
        )
        layout = storage, offset, data.shape, wrap(data).stride(), tensor.requires_grad, hooks
        if type(tensor) is Tensor and not tensor.__dict__:
            return names.rebuild_tensor, layout
        return names.rebuild_subclass, (names.rebuild_tensor, type(tensor), layout, tensor.__dict__)
