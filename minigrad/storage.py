"""The flat memory behind a tensor and its views, as lessons on strides show it."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minigrad.compat.missing import lazy_names
from minigrad.core import devices, dtypes
from minigrad.kernels.memory import cut_off


class _PrivateMapping(mmap.mmap):
    pass


def aligned(data: np.ndarray) -> np.ndarray:
    """The array, or a copy if it lies at an odd place in a file that was mapped for reading.

    Older safetensors files put their floats anywhere, and NumPy would copy those for every product.
    """
    link: Any = None if data.flags.aligned else data
    while link is not None and not isinstance(link, _PrivateMapping):
        link = link.obj if isinstance(link, memoryview) else getattr(link, "base", None)
    return data if link is None else data.copy()


class _Storage:
    device, is_cuda = devices.CPU, False

    def __init__(self, block: np.ndarray) -> None:
        if not isinstance(block, np.ndarray):
            raise NotImplementedError("minigrad does not support making a storage. Take one from a tensor.")
        self._block = block

    def __len__(self) -> int:
        return self._block.size

    def size(self) -> int:
        """The number of entries, which in an untyped storage are bytes."""
        return len(self)

    def nbytes(self) -> int:
        """The size in bytes."""
        return self._block.nbytes

    def element_size(self) -> int:
        """The bytes in one element."""
        return self._block.itemsize

    def data_ptr(self) -> int:
        """The address of the first element, or 0 if there is none."""
        return self._block.ctypes.data if self._block.size else 0

    def cpu(self) -> Self:
        """The storage itself."""
        return self

    def cuda(self, device: Any = None, non_blocking: bool = False) -> None:
        """An error, as there is no GPU."""
        devices.require_cpu("cuda")

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return self._block.tolist()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._block.item(index)
        if isinstance(self, TypedStorage):
            raise RuntimeError("slices are only supported in UntypedStorage.__getitem__")
        if index.step not in (None, 1):
            raise RuntimeError(f"Trying to slice with a step of {index.step}, but only a step of 1 is supported")
        return UntypedStorage(cut_off(self._block[index]))

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._block[index] = value

    def _text(self, kind: str) -> str:
        return "".join(f" {value}\n" for value in self) + f"[torch.storage.{kind} of size {len(self)}]"


class UntypedStorage(_Storage):
    """The bytes."""

    @staticmethod
    def from_file(filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """A file's first `nbytes` bytes, read as they are used. Writes reach the file only if it is `shared`."""
        try:
            with open(filename, "a+b" if shared else "rb") as file:
                if (size := os.fstat(file.fileno()).st_size) < nbytes:
                    if not shared:
                        raise RuntimeError(
                            f"file <{filename}> size <{size}> is smaller than the required mapping size <{nbytes}>"
                        )
                    file.truncate(nbytes)
                kind, access = (mmap.mmap, mmap.ACCESS_WRITE) if shared else (_PrivateMapping, mmap.ACCESS_COPY)
                memory = kind(file.fileno(), nbytes, access=access) if nbytes else bytearray()
        except OSError as error:
            raise RuntimeError(f"unable to open file <{filename}>: {error.strerror}") from error
        return UntypedStorage(np.frombuffer(memory, np.uint8))

    def untyped(self) -> Self:
        """The storage itself."""
        return self

    def __repr__(self) -> str:
        return self._text("UntypedStorage(device=cpu)")


class TypedStorage(_Storage):
    """The elements."""

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.BY_NUMPY[self._block.dtype]

    def untyped(self) -> UntypedStorage:
        """The same memory, as bytes."""
        return UntypedStorage(self._block.view(np.uint8))

    def __repr__(self) -> str:
        return self._text(f"TypedStorage(dtype={self.dtype}, device=cpu)")


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
