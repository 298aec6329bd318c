"""`save`."""

from __future__ import annotations

import collections
import functools
import io
import os
import pickle
import struct
import sys
import zipfile
from typing import IO, Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compat.public_paths import Public
from minigrad.core import devices, dtypes
from minigrad.core.base import Size, wrap
from minigrad.kernels.formats import Constant
from minigrad.kernels.memory import memory_block
from minigrad.nn.parameter import Parameter, is_lazy
from minigrad.serialization import names
from minigrad.serialization.targets import Sink, write_to
from minigrad.storage import TypedStorage, UntypedStorage
from minigrad.torch_version import TorchVersion

_ALIGNMENT = 64  # PyTorch maps storages straight from the file, and its kernels expect this


def save(
    obj: object,
    f: str | os.PathLike[str] | IO[bytes],
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` in PyTorch's format. If that fails, an earlier file at the path stays whole."""
    if pickle_module is not pickle:
        raise NotImplementedError("minigrad does not support the argument pickle_module of save()")
    description = io.BytesIO()
    pickler = _Pickler(description, pickle_protocol, _use_new_zipfile_serialization)
    pickler.dump(obj)
    blocks = {storage.key: storage.block for storage in pickler.storages.values()}
    write = _write_zip if _use_new_zipfile_serialization else _write_stream
    write_to(f, functools.partial(write, description.getvalue(), blocks))


def _write_zip(description: bytes, blocks: dict[str, np.ndarray], sink: Sink) -> None:
    records: dict[str, Any] = {"data.pkl": description, "byteorder": sys.byteorder.encode(), "version": b"3\n"}
    records |= {f"data/{key}": block.view(np.uint8).data for key, block in blocks.items()}
    with zipfile.ZipFile(sink, "w") as archive:  # type: ignore[call-overload]
        for name, content in records.items():
            entry = zipfile.ZipInfo(f"archive/{name}")
            entry.file_size, entry.CRC, entry.compress_size = len(content), 0, 0
            large = len(content) * 1.05 > zipfile.ZIP64_LIMIT  # as zipfile decides it
            padding = -(sink.position + len(entry.FileHeader(large)) + 4) % _ALIGNMENT
            entry.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)
            archive.writestr(entry, content)


def _write_stream(description: bytes, blocks: dict[str, np.ndarray], sink: Sink) -> None:
    """The format from before PyTorch 1.6."""
    system = {"protocol_version": 1001, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}
    for header in names.STREAM_MAGIC, 1001, system:
        sink.write(pickle.dumps(header, 2))
    sink.write(description)
    sink.write(pickle.dumps(list(blocks), 2))
    for block in blocks.values():
        sink.write(block.size.to_bytes(8, "little"))
        sink.write(block.view(np.uint8).data)
    sink.flush()


class _Storage:
    def __init__(self, block: np.ndarray, key: int) -> None:
        self.block, self.key = block, str(key)


class _Pickler(pickle._Pickler):
    """Python's pickler rather than C's, which cannot write a name that it cannot import."""

    write: Any
    memoize: Any
    memo: Any

    def __init__(self, file: IO[bytes], protocol: int, zipped: bool) -> None:
        super().__init__(file, protocol)
        self.storages: dict[Any, _Storage] = {}
        self.zipped = zipped

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) in (TypedStorage, UntypedStorage):
            obj = self._storage(obj._block)
        if type(obj) is not _Storage:
            return None
        kind = names.STORAGE_TYPES[dtypes.BY_NUMPY[obj.block.dtype]]
        description = "storage", kind, obj.key, "cpu", obj.block.size
        return description if self.zipped else (*description, None)

    def _storage(self, block: np.ndarray) -> _Storage:
        key = block.ctypes.data, block.size, block.dtype
        return self.storages.setdefault(key, _Storage(block, len(self.storages)))

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor) and not is_lazy(obj):
            return self._reduce_tensor(obj)
        if isinstance(obj, Size):
            return Size, (tuple(obj),)
        if isinstance(obj, devices.device):
            return devices.device, (obj.type,) if obj.index is None else (obj.type, obj.index)
        if isinstance(obj, dtypes.dtype | names.StorageType | Public | Constant):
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
    dispatch[TorchVersion] = dispatch[str]

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        if isinstance(tensor, Parameter):
            args: Any = tensor.data, tensor.requires_grad, collections.OrderedDict()
            if tensor.__dict__:
                return names.rebuild_parameter_with_state, (*args, tensor.__dict__)
            return names.rebuild_parameter, args
        call = self._describe(tensor)
        if type(tensor) is Tensor and not tensor.__dict__:
            return call
        return names.rebuild_subclass, (call[0], type(tensor), call[1], tensor.__dict__)

    def _describe(self, tensor: Tensor) -> tuple[Any, ...]:
        if tensor.is_meta:
            return names.rebuild_meta, (tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.requires_grad)
        block, offset, data = memory_block(tensor._data)
        typed = tensor.dtype in names.STORAGE_TYPES  # the newer dtypes are saved as bytes, and named after them
        storage = self._storage(block if typed else block.view(np.uint8))
        hooks: Any = collections.OrderedDict()
        layout = storage, offset, data.shape, wrap(data).stride(), tensor.requires_grad, hooks
        return (names.rebuild_tensor, layout) if typed else (names.rebuild_from_bytes, (*layout, tensor.dtype))
