"""A tensor's values as Python numbers and lists, or as a NumPy array."""

from __future__ import annotations

from minigrad.core.mode import mode
from minigrad.ops.creation.tensor_from_numpy import from_numpy
from minigrad.ops.toolkit import *


class ExportingMethods:
    """The methods of Tensor that hand its values to Python or NumPy."""

    __slots__ = ()

    _data: Array
    requires_grad: bool

    @watchable
    def item(self) -> Any:
        """The tensor's only entry as a Python number, outside the graph."""
        if self._data.size != 1:
            raise RuntimeError(f"a Tensor with {self._data.size} elements cannot be converted to Scalar")
        return self._data.item()

    @watchable
    def tolist(self) -> Any:
        """The entries as nested lists of Python numbers."""
        return self._data.tolist()

    @watchable
    def numpy(self, *, force: bool = False) -> np.ndarray:
        """A NumPy array on the same memory. A tensor that requires grad needs `detach` first, or `force`."""
        if self.requires_grad and mode.recording and not force:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.")
        if self._data.dtype.kind == "V":
            raise TypeError("Got unsupported ScalarType BFloat16. NumPy has no such type: use tensor.float().numpy().")
        return self._data.view()

    __array_priority__ = 1000  # so that an array or a NumPy scalar on the left of an operator defers to the tensor

    @watchable
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Tensor:
        return from_numpy(array.astype(np.uint8) if array.dtype == bool else array)

    @watchable
    def __dlpack__(self, **options: Any) -> Any:
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        return self._data.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    @watchable
    def __bool__(self) -> bool:
        if self._data.size != 1:
            amount = "more than one value" if self._data.size else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self._data.item())

    def _number(self) -> Any:
        if self._data.size != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return self._data.item()

    @watchable
    def __float__(self) -> float:
        return float(self._number())

    @watchable
    def __int__(self) -> int:
        return int(self._number())

    @watchable
    def __index__(self) -> int:
        if self._data.size != 1 or self._data.dtype.kind in FLOATING:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self._data.item())

    def __len__(self) -> int:
        if not self._data.ndim:
            raise TypeError("len() of a 0-d tensor")
        return len(self._data)
