"""A tensor as it travels between the processes: a tuple that is quick to make, to send and to compare to the bit."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

from reference.core.observe import TensorData, Unreadable, dtype_name, dtype_of, is_tensor, tensor_values

# The bytes and NumPy's name for their type; the shape; the engine's dtype, if it has any; requires_grad.
# If the numbers cannot be read, the bytes are None, and the reason takes the name's place.
Seen = tuple[bytes | None, str, tuple[int, ...], str, Any]

_IN_NUMPY = {"float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool"}


class _Names(dict[Any, str]):
    def __missing__(self, dtype: Any) -> str:
        return self.setdefault(dtype, dtype_name(dtype) if dtype_name(dtype) in _IN_NUMPY else "")


class _Readers(dict[type, Any]):
    """Shortcuts, by the type of tensor. Each gives what `tensor_values` would, or else nothing."""

    def __missing__(self, kind: type) -> Any:
        like_pytorch = hasattr(kind, "grad_fn") and hasattr(kind, "numpy")
        return self.setdefault(kind, _from_memory if hasattr(kind, "_cdata") else _from_numpy if like_pytorch else None)


_names, _readers = _Names(), _Readers()
# PyTorch's numbers are read and written at `data_ptr()`. That is quickest, and `numpy()` would forbid resizing.
_memory = memoryview((ctypes.c_char * sys.maxsize).from_address(0)).cast("B")


def _from_memory(tensor: Any) -> Seen | None:
    dense = tensor if tensor.is_contiguous() else tensor.detach().contiguous()
    name, address = _names[tensor.dtype], dense.data_ptr()
    if name and address and tensor.is_cpu and not dense.is_neg():
        return _memory[address : address + dense.nbytes].tobytes(), name, (*tensor.shape,), name, tensor.requires_grad
    return None


def _from_numpy(tensor: Any) -> Seen | None:
    name, values = _names[tensor.dtype], tensor.numpy(force=True)
    return (values.tobytes(), _names[values.dtype], values.shape, name, tensor.requires_grad) if name else None


def see(tensor: Any) -> Seen | None:
    if tensor is None:
        return None
    try:
        if (shortcut := _readers[type(tensor)]) and (seen := shortcut(tensor)):
            return seen
    except Exception:  # the long way says why
        pass
    shape, dtype, requires_grad = (), "", None
    try:
        if is_tensor(tensor):  # a small engine's .grad is a plain number
            shape, dtype = tuple(getattr(tensor, "shape", ())), dtype_of(tensor)
            requires_grad = getattr(tensor, "requires_grad", None)
        values = tensor_values(tensor)
    except Exception as error:
        reason = str(error) if isinstance(error, Unreadable) else f"reading it raises {type(error).__name__}: {error}"
        return None, reason, shape, dtype, requires_grad
    return values.tobytes(), values.dtype.name, values.shape, dtype, requires_grad


def values_in(seen: Seen | None) -> np.ndarray | None:
    return None if seen is None or seen[0] is None else np.ndarray(seen[2], seen[1], seen[0])


def values_of(tensor: Any) -> np.ndarray | None:
    return values_in(see(tensor))


def as_snapshot(seen: Seen | None) -> Any:
    """In the form that `core.compare` takes. Numbers that cannot be read count as zeros."""
    if seen is None:
        return None
    values = values_in(seen)
    return TensorData(np.broadcast_to(0.0, seen[2]) if values is None else values, *seen[3:])


def overwrite(torch: Any, tensor: Any, values: np.ndarray) -> None:
    """Give one of PyTorch's tensors other numbers, unseen by autograd. An expanded tensor stays as it is."""
    try:
        same = values.size and values.nbytes == tensor.nbytes and _names[values.dtype] == _names[tensor.dtype] != ""
        if same and tensor.is_contiguous() and tensor.is_cpu and not tensor.is_neg() and (at := tensor.data_ptr()):
            _memory[at : at + values.nbytes] = values.tobytes()
        else:
            tensor.data.copy_(torch.from_numpy(np.array(values, order="C")).reshape(tensor.shape))
    except RuntimeError:
        return
