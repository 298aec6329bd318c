"""Reads any engine's tensors, results and exceptions into plain data.

The engine may be a beginner's: a gradient may be a float, and a tensor may offer nothing but ``.data``.
"""

from __future__ import annotations

import ctypes
import functools
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Any

import numpy as np

from reference.core.graph import Graph, read_graph

READERS = ("numpy", "tolist", "data", "item", "value", "val", "array", "__float__")
_DTYPE_NAMES = {"float": "float32", "int": "int32", "half": "float16", "double": "float64", "long": "int64"}
_SUITE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (os.path.dirname(np.__file__) + os.sep, _SUITE, "<")

# A tensor in a form that is quick to make, to send and to compare to the bit: its numbers, dtype and requires_grad.
# The numbers are one float, or (bytes, NumPy's type, shape), or if they cannot be read (None, the reason, shape).
Packed = tuple[Any, str, Any]


class Unreadable(Exception):
    """An engine's tensor gives its numbers in none of the ways that are tried."""


@dataclass(frozen=True)
class TensorData:
    """What can be seen of any engine's tensor, copied out of it."""

    values: np.ndarray
    dtype: str
    requires_grad: bool | None  # None, like an empty dtype, if the engine has no such thing
    graph: Graph | None = None


@dataclass(frozen=True)
class Raised:
    """An exception, reduced to the nearest built-in type, which is what programs catch."""

    kind: str
    message: str
    place: str = ""  # the innermost line of the engine's own: "engine.py:12 in tanh"

    @classmethod
    def of(cls, error: BaseException) -> Raised:
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        place = ""
        for call in engine_calls(error)[-1:]:
            code = call.tb_frame.f_code
            place = f"{code.co_filename.removeprefix(os.getcwd() + os.sep)}:{call.tb_lineno} in {code.co_name}"
        return cls(builtin.__name__, str(error), place)


@functools.cache
def _is_engine_file(file: str) -> bool:
    """Whether it is neither the suite's, NumPy's nor Python's own."""
    standard = file.startswith(os.path.dirname(functools.__file__)) and "-packages" not in file
    return not (standard or file.startswith(_LIBRARIES))


def engine_calls(error: BaseException) -> list[TracebackType]:
    """The entries of a traceback that lie in the engine, outermost first."""
    calls, call = [], error.__traceback__
    while call is not None:
        calls.append(call)
        call = call.tb_next
    return [call for call in calls if _is_engine_file(call.tb_frame.f_code.co_filename)]


def is_tensor(value: Any) -> bool:
    has_gradient = hasattr(value, "requires_grad") or hasattr(value, "grad")
    return has_gradient and hasattr(value, "backward") and not isinstance(value, type)


def dtype_name(dtype: Any) -> str:
    """``float32`` for PyTorch's, NumPy's or another library's spelling of it."""
    name = str(dtype).rpartition(".")[2].strip("'>")
    if str(dtype).startswith("dtypes."):  # these are C's names
        return _DTYPE_NAMES.get(name, name)
    return "float64" if dtype is float else name


@functools.cache
def plain_dtype(dtype: Any) -> str:
    """Its name, if NumPy has it too."""
    name = dtype_name(dtype)
    return name if re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)|bool", name) else ""


def dtype_of(tensor: Any) -> str:
    return dtype_name(getattr(tensor, "dtype", ""))


def read(tensor: Any, depth: int = 3) -> tuple[np.ndarray, str]:
    """A copy of a tensor's numbers, and the source that gets them, such as ``.data``."""
    if isinstance(tensor, int | float | np.ndarray | np.generic | list | tuple):
        values = np.array(tensor)
        if values.dtype.kind not in "OSU":
            return values, ""
        if values.dtype.kind == "O" and depth:  # numbers kept as objects, or a matrix made of scalar tensors
            return np.array([read(item, depth - 1)[0] for item in values.flat]).reshape(values.shape), ""
    elif hasattr(tensor, "grad_fn") and hasattr(tensor, "detach") and hasattr(tensor, "numpy"):
        detached = tensor.detach().float() if dtype_of(tensor) == "bfloat16" else tensor.detach()  # NumPy has none
        # After numpy(), PyTorch would refuse to resize the tensor itself.
        values = detached.clone().numpy() if hasattr(tensor, "_cdata") else np.array(detached.numpy())
        return values, ".tolist()" if hasattr(tensor, "tolist") else ".detach().numpy()"
    failure = None
    for name in READERS if depth and not isinstance(tensor, np.ndarray) else ():
        try:
            if (found := getattr(tensor, name, None)) is not None:
                called = callable(found) and not is_tensor(found)
                values, rest = read(found() if called else found, depth - 1)
                return _in_shape(values, tensor, stored=not called), f".{name}{'()' * called}{rest}"
        except Unreadable:
            continue
        except Exception as error:  # a lazy engine computes only now, so this may be its fault
            failure = failure or error
    raise failure or Unreadable(
        f"the numbers in a {type(tensor).__name__} cannot be read: give it a method `tolist()` that returns a float "
        "or nested lists of floats, or keep them in an attribute `data`"
    )


def _in_shape(values: np.ndarray, tensor: Any, stored: bool) -> np.ndarray:
    """A flat or an empty list has forgotten the shape, and a stored one may be laid out by strides."""
    shape, strides = getattr(tensor, "shape", None), getattr(tensor, "strides", None)
    if not isinstance(shape, tuple | list) or (values.ndim != 1 and values.size):
        return values
    if stored and values.size and isinstance(strides, tuple | list) and len(strides) == len(shape) > 0:
        places = np.tensordot(strides, np.indices(shape), 1) + getattr(tensor, "offset", 0)
        if places.max(initial=0) < values.size:  # or else they count bytes
            return values[places]
    return values.reshape(shape) if values.size == np.prod(shape) else values


def tensor_values(tensor: Any) -> np.ndarray:
    return read(tensor)[0]


def address_of(tensor: Any) -> int:
    """Where a tensor of PyTorch's keeps its numbers as NumPy would, or 0. No way to them is quicker."""
    plain = plain_dtype(tensor.dtype) and tensor.is_cpu and tensor.is_contiguous() and not tensor.is_neg()
    return tensor.data_ptr() if plain else 0


def _packed_quickly(tensor: Any, dtype: str) -> Any:
    if not tensor.ndim and type(number := tensor.tolist()) is float and number:  # 0.0 would equal -0.0
        return number
    if not hasattr(tensor, "_cdata"):
        values = tensor.numpy(force=True)
        return values.tobytes(), plain_dtype(values.dtype) or values.dtype.name, values.shape
    dense = tensor if tensor.is_contiguous() else tensor.detach().contiguous()
    return (address := address_of(dense)) and (ctypes.string_at(address, dense.nbytes), dtype, (*tensor.shape,))


def pack(tensor: Any) -> Packed | None:
    """What `tensor_values` reads, by shortcuts where the engine has them. Equal tuples mean equal tensors."""
    if tensor is None:
        return None
    try:
        if (dtype := plain_dtype(tensor.dtype)) and (numbers := _packed_quickly(tensor, dtype)):
            return numbers, dtype, tensor.requires_grad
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
        return (None, reason, shape), dtype, requires_grad
    return (values.tobytes(), values.dtype.name, values.shape), dtype, requires_grad


def unpack(packed: Packed | None) -> np.ndarray | None:
    """The numbers of a packed tensor, if they could be read."""
    match packed:
        case float(number), dtype, _:
            return np.array(number, dtype)
        case (bytes(data), dtype, shape), _, _:
            return np.ndarray(shape, dtype, data)
    return None


def values_of(tensor: Any) -> np.ndarray | None:
    """Like `tensor_values`, but None where there is no tensor or it cannot be read."""
    return unpack(pack(tensor))


def snapshot(value: Any, graphs: bool = False) -> Any:
    """Copy a result out of its engine: tensors and arrays become `TensorData`, containers become lists and dicts."""
    if is_tensor(value):
        graph = read_graph(value) if graphs and hasattr(value, "grad_fn") else None
        return TensorData(tensor_values(value), dtype_of(value), getattr(value, "requires_grad", None), graph)
    if isinstance(value, np.ndarray):
        return TensorData(value.copy(), f"{value.dtype}", False)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {key: snapshot(item, graphs) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [snapshot(item, graphs) for item in value]
    if isinstance(value, BaseException):
        return Raised.of(value)
    if isinstance(getattr(value, "shape", None), tuple | list):  # an engine's own kind of array, as for a gradient
        with suppress(Unreadable):
            return TensorData(tensor_values(value), dtype_of(value), None)
    return value if isinstance(value, bool | int | float | str | bytes | None) else str(value)
