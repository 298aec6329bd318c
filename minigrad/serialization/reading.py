"""`load`, for PyTorch's zip format and the plain stream that it wrote before version 1.6."""

from __future__ import annotations

import contextlib
import io
import mmap as mapping
import os
import pickle
import re
import struct
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.base import Size
from minigrad.ops import empty
from minigrad.serialization import allowed, names, targets
from minigrad.serialization.names import Refused
from minigrad.storage import TypedStorage, UntypedStorage

_CHUNK = 2**22
_START = b"PK\x03\x04"
_END, _END_SIZE = b"PK\x05\x06", 22  # the record that closes a zip
_BEST_COMPRESSION = 1100  # no deflated entry can be more than this many times its stored size


def load(
    f: str | os.PathLike[str] | IO[bytes],
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    fix_imports: bool = True,
) -> Any:
    """Read a checkpoint of either engine. With `mmap`, values are read from the file as they are used."""
    if pickle_module not in (None, pickle):
        raise NotImplementedError("minigrad does not support the argument pickle_module of load()")
    if mmap and not isinstance(f, str | os.PathLike):
        raise ValueError("f must be a file path in order to use the mmap argument")
    if weights_only is None:
        weights_only = pickle_module is None and not _switched_on("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    reader = _GuardedUnpickler if weights_only or _switched_on("TORCH_FORCE_WEIGHTS_ONLY_LOAD") else _Unpickler

    def unpickle(file: IO[bytes], read_storage: Any = None) -> Any:
        unpickler = reader(file, encoding=encoding, errors=errors, fix_imports=fix_imports)
        unpickler.read_storage, unpickler.map_location, unpickler.storages = read_storage, map_location, {}
        return unpickler.load()

    with open(f, "rb") if isinstance(f, str | os.PathLike) else contextlib.nullcontext(f) as file:
        start, head = file.tell(), file.read(4)
        size = file.seek(0, os.SEEK_END) - file.seek(start)
        if not head:
            raise EOFError(f"{_label(f)} is empty")
        if mmap and head != _START:
            raise RuntimeError("mmap can only be used with files saved with _use_new_zipfile_serialization=True")
        memory = _mapped(file) if mmap else None
        try:
            if head == _START:
                return _read_first_zip(file, size, unpickle, memory)
            return _read_stream(file, size, unpickle)
        except Refused as refusal:
            raise refusal.args[0] from None
        except MemoryError:
            raise
        except Exception as error:
            kind = RuntimeError if head.startswith((b"PK", pickle.PROTO)) else pickle.UnpicklingError
            raise kind(
                f"{_label(f)} is damaged, truncated or not a checkpoint ({type(error).__name__}: {error})"
            ) from error


def _switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "y", "yes", "true")


def _label(source: Any) -> str:
    return repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "The file"


def _mapped(file: IO[bytes]) -> mapping.mmap:
    """Writes to this memory do not reach the file."""
    memory = mapping.mmap(file.fileno(), 0, access=mapping.ACCESS_COPY)
    targets.mapped[memory] = os.fstat(file.fileno())
    return memory


def _read_first_zip(file: IO[bytes], size: int, unpickle: Callable[..., Any], memory: mapping.mmap | None) -> Any:
    """`zipfile` starts from the end, and so would find the last of several saves. The stream is left at the next."""
    start = file.tell()
    length = size if _ends_zip(file, start, size) else _first_length(file, start, size)
    file.seek(start)
    result = _read_zip(file if length == size else io.BytesIO(file.read(length)), length, unpickle, memory)
    file.seek(start + length)
    return result


def _first_length(file: IO[bytes], start: int, size: int) -> int:
    for offset in range(0, size, _CHUNK):
        file.seek(start + offset)
        for found in re.finditer(_END, file.read(_CHUNK + len(_END) - 1)):
            if (length := offset + found.start() + _END_SIZE) <= size and _ends_zip(file, start, length):
                return length
    return size


def _ends_zip(file: IO[bytes], start: int, length: int) -> bool:
    """Whether the closing record of the zip that begins at `start` ends here. It tells its own distance from that."""
    if length < 20 + _END_SIZE:
        return False
    file.seek(start + length - _END_SIZE - 20)
    locator, wide_record, mark, directory_size, directory = struct.unpack("<4s4xQ4x4s8xII2x", file.read(20 + _END_SIZE))
    end = wide_record + 56 + 20 if locator == b"PK\x06\x07" else directory + directory_size  # with zip64, and without
    return mark == _END and end + _END_SIZE == length


def _read_zip(file: IO[bytes], size: int, unpickle: Callable[..., Any], memory: mapping.mmap | None) -> Any:
    with zipfile.ZipFile(file) as archive:
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if "constants.pkl" in entries:
            raise Refused(NotImplementedError("this is a TorchScript archive, which minigrad does not support"))
        stored = sum(entry.compress_size for entry in entries.values())
        if stored > size or any(entry.file_size > _capacity(entry) for entry in entries.values()):
            raise ValueError("its entries declare more data than it holds")
        for entry in entries.values():
            entry.CRC = entry.CRC or None  # type: ignore[assignment]  # 0 where PyTorch was told to compute none
        swapped = "byteorder" in entries and archive.read(entries["byteorder"]) == b"big"

        def read_storage(key: str, kind: np.dtype, count: int) -> np.ndarray:
            entry = entries[f"data/{key}"]
            if count * kind.itemsize != entry.file_size:
                raise ValueError(f"storage {key} declares {count * kind.itemsize} bytes but holds {entry.file_size}")
            with archive.open(entry) as content:
                as_it_lies = entry.compress_type == zipfile.ZIP_STORED and not swapped and kind.kind != "b"
                if memory is not None and count and as_it_lies and not (start := _start(entry, memory)) % kind.itemsize:
                    return np.frombuffer(memory, kind, count, start)
                storage = _fill(np.empty(count, kind), content)
            return storage.byteswap(inplace=True) if swapped else storage

        return unpickle(io.BytesIO(archive.read(entries["data.pkl"])), read_storage)


def _start(entry: zipfile.ZipInfo, memory: mapping.mmap) -> int:
    """An entry's content follows 30 bytes that end with the lengths of two fields, and those fields."""
    return entry.header_offset + 30 + sum(struct.unpack_from("<HH", memory, entry.header_offset + 26))


def _capacity(entry: zipfile.ZipInfo) -> int:
    return entry.compress_size * {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _BEST_COMPRESSION}.get(
        entry.compress_type, 0
    )


def _fill(storage: np.ndarray, source: IO[bytes]) -> np.ndarray:
    raw = storage.view(np.uint8)
    for start in range(0, raw.size, _CHUNK):
        part = raw[start : start + _CHUNK]
        content = source.read(part.size)
        if len(content) < part.size:
            raise EOFError("a storage ends early")
        part[:] = np.frombuffer(content, np.uint8)
    if storage.dtype.kind == "b":
        np.minimum(raw, 1, out=raw)
    return storage


def _read_stream(file: IO[bytes], size: int, unpickle: Callable[..., Any]) -> Any:
    """Pickles of a magic number, a version, the system, the object and the storages' keys; then the storages."""
    start, stream = file.tell(), io.BytesIO(file.read())  # reads from memory cannot ask for more than there is
    storages: dict[str, np.ndarray] = {}

    def reserve(key: str, kind: np.dtype, count: int) -> np.ndarray:
        nonlocal size
        size -= count * kind.itemsize
        if size < 0:
            raise ValueError("its storages declare more data than it holds")
        return storages.setdefault(key, np.empty(count, kind))

    if unpickle(stream) != names.STREAM_MAGIC:
        raise ValueError("Invalid magic number")
    unpickle(stream), unpickle(stream)
    result, keys = unpickle(stream, reserve), unpickle(stream)
    if sorted(keys) != sorted(storages):
        raise ValueError("its storages are not those that it lists")
    for key in keys:
        if int.from_bytes(stream.read(8), "little") != storages[key].size:
            raise ValueError(f"storage {key} has the wrong size")
        _fill(storages[key], stream)
    file.seek(start + stream.tell())
    return result


class _Unpickler(pickle._Unpickler):
    """Reads a file that the caller trusts, with PyTorch's names standing for minigrad's."""

    read_storage: Callable[[str, np.dtype, int], np.ndarray]
    storages: dict[str, TypedStorage]
    map_location: Any
    stack: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        names.require_supported(f"{module}.{name}")
        try:
            return names.find(module, name) if module.partition(".")[0] == "torch" else super().find_class(module, name)
        except (ImportError, AttributeError, NotImplementedError) as error:
            raise Refused(error) from None

    def load_newobj(self) -> None:
        if self.stack[-2] is names.KNOWN["torch.storage.UntypedStorage"]:  # version 0.1.0 saved one as any object
            self.stack[-2] = UntypedStorage
        super().load_newobj()  # type: ignore[misc]

    dispatch = {**pickle._Unpickler.dispatch, pickle.NEWOBJ[0]: load_newobj}  # type: ignore[dict-item]

    def persistent_load(self, description: Any) -> Any:
        if description[0] == "module":  # the old format notes the source of each module's class
            return description[1]
        _, storage_type, key, location, count = description[:5]
        if key not in self.storages:
            if type(count) is not int or count < 0:
                raise ValueError("a storage's size is not valid")
            self.storages[key] = TypedStorage(self.read_storage(key, names.stored_type(storage_type.dtype), count))
            try:
                if str(self.map_location) == "meta":
                    self.storages[key] = TypedStorage(empty(count, dtype=self.storages[key].dtype, device="meta")._data)
                else:
                    _place(self.storages[key].untyped(), location, self.map_location)
            except Exception as error:
                raise Refused(error) from None
        if len(description) > 5 and description[5]:  # before PyTorch 0.4, a storage could be a part of another
            _, start, length = description[5]
            return TypedStorage(self.storages[key]._block[start : start + length])
        return self.storages[key]


def _place(storage: UntypedStorage, location: str, map_location: Any) -> None:
    """Check that `map_location` leaves on the CPU a storage that was saved at `location`."""
    if callable(map_location):
        if (result := map_location(storage, location)) is storage:
            return
        if result is not None:
            raise NotImplementedError("minigrad needs map_location to return the storage that it is given, or None")
    elif map_location is not None:
        location = map_location.get(location, location) if isinstance(map_location, dict) else map_location
    if str(location).partition(":")[0] != "cpu":
        raise RuntimeError(
            f"Attempting to deserialize object on a {location} device. Pass map_location='cpu' to load()."
        )


class _GuardedUnpickler(_Unpickler):
    """Runs no code of the file's choosing: it calls, and fills in, only what is on the allow-list."""

    metastack: list[list[Any]]

    def load(self) -> Any:
        added = allowed.added_by_name()
        self.allowed = allowed.BUILT_IN | added
        self.trusted = list(added.values())
        self.callable = {id(value) for value in self.allowed.values() if not _makes_tensors(value)}
        return super().load()

    def find_class(self, module: str, name: str) -> Any:
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"
        if path not in self.allowed:
            names.require_supported(path)
            raise _refusal(f"Unsupported global: GLOBAL {path} was not an allowed global by default.", name)
        return self.allowed[path]

    def check_call(self) -> None:
        function, args = self.stack[-2:]
        if id(function) not in self.callable or type(args) is not tuple:
            raise pickle.UnpicklingError("it calls something that is not allowed")
        if function in (*allowed.CONTAINERS, Size, str) and not all(
            type(arg) in (list, tuple, dict, str) for arg in args
        ):
            raise pickle.UnpicklingError("it fills a container from something else")

    def check_build(self) -> None:
        kind = type(self.stack[-2])
        if kind not in allowed.CONTAINERS and kind not in self.trusted:
            raise _refusal(f"It sets the state of a {kind}, which is not allowed by default.", kind.__name__)

    def check_item(self) -> None:
        self._check_container(self.stack[-3])

    def check_items(self) -> None:
        self._check_container(self.metastack[-1][-1])

    def _check_container(self, target: Any) -> None:
        if not isinstance(target, dict | list | set):
            raise pickle.UnpicklingError("it stores into something that is no container")


def _makes_tensors(value: Any) -> bool:
    """Such a class may be named, but calling it would allocate whatever size the file asks for."""
    return isinstance(value, type) and (
        issubclass(value, Tensor) or hasattr(value, "dtype") and value.__module__ == "torch"
    )


def _refusal(reason: str, name: str) -> Refused:
    return Refused(
        pickle.UnpicklingError(
            f"Weights only load failed. {reason} If you trust the file, allow that with "
            f"`torch.serialization.add_safe_globals([{name}])`, or pass `weights_only=False`, which can run any code."
        )
    )


def _guarded(check: Callable[[Any], None], step: Callable[[Any], None]) -> Callable[[Any], None]:
    def run(unpickler: Any) -> None:
        check(unpickler)
        step(unpickler)

    return run


_CHECKS = {
    pickle.REDUCE: _GuardedUnpickler.check_call,
    pickle.NEWOBJ: _GuardedUnpickler.check_call,
    pickle.BUILD: _GuardedUnpickler.check_build,
    pickle.SETITEM: _GuardedUnpickler.check_item,
    pickle.SETITEMS: _GuardedUnpickler.check_items,
}
# Other ways to call things, and an instruction that allocates before it reads.
_DROPPED = {pickle.INST, pickle.OBJ, pickle.NEWOBJ_EX, pickle.EXT1, pickle.EXT2, pickle.EXT4, pickle.BYTEARRAY8}
_GuardedUnpickler.dispatch = {
    code: _guarded(_CHECKS[bytes([code])], step) if bytes([code]) in _CHECKS else step
    for code, step in pickle._Unpickler.dispatch.items()
    if bytes([code]) not in _DROPPED
}
