"""What a tensor says about its shape, type, layout and device."""

from __future__ import annotations

from typing import Self, overload

from minigrad.core.door import watchers
from minigrad.ops.toolkit import *


class AttributeMethods:
    """The methods of Tensor that describe its shape, type and memory."""

    __slots__ = ()

    _data: Array

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._data.shape)

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one dimension."""
        shape = self._data.shape
        if dim is None:
            return Size(shape)
        if not shape:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return shape[wrap_dim(dim, len(shape))]

    def dim(self) -> int:
        """The number of dimensions."""
        return self._data.ndim

    def numel(self) -> int:
        """The number of entries: the product of the sizes."""
        return self._data.size

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._data.ndim

    ndimension, nelement = dim, numel

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the entries."""
        return dtypes.BY_NUMPY[self._data.dtype]

    def is_floating_point(self) -> bool:
        """Whether the entries are floats."""
        return self._data.dtype.kind in FLOATING

    def is_complex(self) -> bool:
        """Whether the entries are complex numbers, which in minigrad they never are."""
        return False

    @watchable
    def to_dense(self) -> Self:
        """This tensor, since every tensor here is dense."""
        return self

    def is_conj(self) -> bool:
        """Whether a conjugation or negation is still to be applied, which in minigrad it never is."""
        return False

    is_neg = is_conj

    def is_contiguous(self, memory_format: formats.memory_format = formats.contiguous_format) -> bool:
        """Whether the entries lie in memory without gaps, row by row or in the order of `memory_format`."""
        return formats.is_contiguous(self._data, memory_format)

    @overload
    def stride(self, dim: None = None) -> Shape: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> Any:
        """How many entries apart in memory the neighbours along each dimension, or along `dim`, lie."""
        strides = formats.strides(self._data)
        if dim is not None and not strides:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return strides if dim is None else strides[wrap_dim(dim, len(strides))]

    def data_ptr(self) -> int:
        """The address of the first entry."""
        return self._data.ctypes.data if self._data.size and not self.is_meta else 0

    def element_size(self) -> int:
        """The number of bytes in one entry."""
        return self._data.itemsize

    itemsize = property(element_size)

    @property
    def nbytes(self) -> int:
        """The number of bytes in all entries."""
        return self._data.nbytes

    @property
    def is_meta(self) -> bool:
        """Whether the tensor is on the meta device, where it has no values."""
        return bool(watchers) and devices.is_meta(self._data)

    @property
    def is_cpu(self) -> bool:
        """Whether the tensor is on the CPU."""
        return not self.is_meta

    @property
    def device(self) -> devices.device:
        """The CPU, or the meta device."""
        return devices.META if self.is_meta else devices.CPU

    layout = devices.strided
    is_cuda = is_mps = is_xpu = is_sparse = is_quantized = is_nested = volatile = False

    @watchable
    def share_memory_(self) -> Self:
        """Move the storage to memory that other processes can see and write to."""
        from minigrad.compat.shared_memory import share

        share(self)  # type: ignore[arg-type]
        return self

    def is_shared(self) -> bool:
        """Whether the storage is in memory that other processes can see."""
        from minigrad.compat.shared_memory import is_shared

        return is_shared(self)  # type: ignore[arg-type]

    def is_pinned(self) -> bool:
        """False: there is no GPU to pin memory for."""
        return False

    @watchable
    def pin_memory(self) -> Tensor:
        """Always an error, as there is no GPU to pin memory for."""
        raise RuntimeError("Cannot access accelerator device when none is available.")

    def get_device(self) -> int:
        """The index of the tensor's GPU, which is -1 on the CPU."""
        return -1
