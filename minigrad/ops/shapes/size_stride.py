"""What a tensor says about its shape, type, layout and device."""

from __future__ import annotations

from minigrad.ops.toolkit import *


class AttributeMethods:
    __slots__ = ()

    _data: Array

    @property
    def shape(self) -> Size:
        return Size(self._data.shape)

    def size(self, dim: int | None = None) -> Any:
        shape = self._data.shape
        if dim is None:
            return Size(shape)
        if not shape:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return shape[wrap_dim(dim, len(shape))]

    def dim(self) -> int:
        return self._data.ndim

    def numel(self) -> int:
        return self._data.size

    @property
    def ndim(self) -> int:
        return self._data.ndim

    ndimension, nelement = dim, numel

    @property
    def dtype(self) -> dtypes.dtype:
        return dtypes.BY_NUMPY[self._data.dtype]

    def is_floating_point(self) -> bool:
        return self._data.dtype.kind == "f"

    def is_complex(self) -> bool:
        return False

    is_conj = is_neg = is_complex

    def is_contiguous(self, memory_format: formats.memory_format = formats.contiguous_format) -> bool:
        return formats.is_contiguous(self._data, memory_format)

    def stride(self, dim: int | None = None) -> Any:
        strides = formats.strides(self._data)
        if dim is not None and not strides:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return strides if dim is None else strides[wrap_dim(dim, len(strides))]

    def data_ptr(self) -> int:
        return self._data.ctypes.data if self._data.size else 0

    def element_size(self) -> int:
        return self._data.itemsize

    itemsize = property(element_size)
    nbytes = property(lambda self: self._data.nbytes)
    device, layout, is_cpu = devices.CPU, devices.strided, True
    is_cuda = is_mps = is_xpu = is_meta = is_sparse = is_quantized = is_nested = volatile = False

    def is_shared(self) -> bool:
        """Memory is never shared with other processes, nor pinned for a GPU."""
        return False

    is_pinned = is_shared

    def pin_memory(self) -> Tensor:
        raise RuntimeError("Cannot access accelerator device when none is available.")

    def get_device(self) -> int:
        return -1
