"""The flat memory behind a tensor and its views, as lessons on strides show it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minigrad.compat.missing import lazy_names
from minigrad.core import devices, dtypes


class _Storage:
    device, is_cuda = devices.CPU, False

    def __init__(self, block: np.ndarray) -> None:
        if not isinstance(block, np.ndarray):
            raise NotImplementedError("minigrad does not support making a storage. Take one from a tensor.")
        self._block = block

    def __len__(self) -> int:
        return self._block.size

    size = __len__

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

    def __getitem__(self, index: int) -> Any:
        if isinstance(index, slice):
            raise NotImplementedError("minigrad does not support slices of a storage")
        return self._block.item(index)

    def __setitem__(self, index: int | slice, value: Any) -> None:
        self._block[index] = value

    def _text(self, kind: str) -> str:
        return "".join(f" {value}\n" for value in self) + f"[torch.storage.{kind} of size {len(self)}]"


class UntypedStorage(_Storage):
    """The bytes."""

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
