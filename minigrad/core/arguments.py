"""Reading an op's arguments as PyTorch does: operands, dims and sizes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from minigrad.core import dtypes
from minigrad.core.base import TensorBase
from minigrad.kernels import FLOATING, Array, Shape

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

Number: TypeAlias = "float | np.floating | np.integer"
Operand: TypeAlias = "Tensor | Number"
Dims: TypeAlias = "int | Sequence[int] | None"


def promote(input: Any, other: Any) -> tuple[Array, Array]:
    """Two operands as NumPy values on which NumPy gives PyTorch's result type."""
    if isinstance(input, TensorBase):
        first = input._data
        if type(other) is float or type(other) is int:
            if first.dtype.kind in FLOATING:
                return first if first.ndim else first[()], other  # a NumPy scalar is ten times quicker than a 0-d array
            if first.dtype is dtypes.INT64 and type(other) is int and -(2**63) <= other < 2**63:
                return first, np.array(other, first.dtype)
        elif isinstance(other, TensorBase) and other._data.dtype is first.dtype:
            second = other._data
            if not (second.ndim or first.ndim):
                return first[()], second[()]
            return first, second
    first, second = promote_all(input, other)
    return first, second


def promote_all(*operands: Any, to_float: bool = False) -> list[Array]:
    """Any number of tensors and numbers, as arrays of their common type."""
    values = [operand._data if isinstance(operand, TensorBase) else number(operand) for operand in operands]
    kind = dtypes.of_operands(*values)
    if to_float and kind.kind not in FLOATING:
        kind = dtypes.default_float
    return [np.asarray(value).astype(kind, copy=False) for value in values]


def tensor_pair(input: Tensor, other: Tensor) -> tuple[Array, Array]:
    """`promote`, for the ops that take no plain numbers."""
    return (input._data, other._data) if input._data.dtype is other._data.dtype else promote(input, other)


def float_pair(name: str, input: Tensor, other: Tensor) -> tuple[Array, Array]:
    a, b = tensor_pair(input, other)
    require_float(a, name)
    return a, b


def floating(input: TensorBase) -> Array:
    """A tensor's array, for an op that turns integers into floats."""
    data = input._data
    return data if data.dtype.kind in FLOATING else data.astype(dtypes.default_float)


def number(value: Any) -> Any:
    """A Python number, from a Python or NumPy number or a 0-d tensor."""
    if isinstance(value, np.generic):
        value = value.item()
    elif isinstance(value, TensorBase) and value._data.ndim == 0:
        return value._data.item()
    if isinstance(value, int | float):
        if type(value) is int and not -(2**63) <= value < 2**64:
            raise OverflowError("int too big to convert")
        return value
    if isinstance(value, complex):
        raise NotImplementedError("minigrad does not support complex numbers")
    raise TypeError(f"expected a Tensor or a Number, but got {type(value).__name__}")


def fitting(value: Any, kind: np.dtype) -> Any:
    """A number to be stored in an array of type `kind`, which it must not overflow."""
    value = number(value)
    if kind.kind in "iu":
        span = 256**kind.itemsize
        # In an unsigned type a negative integer wraps around, but a float does not.
        lowest = -span // 2 if kind.kind == "i" else 0 if isinstance(value, float) else 1 - span
        if lowest <= value <= (span // 2 if kind.kind == "i" else span) - 1:
            return int(value) % span if kind.kind == "u" else int(value)
    elif kind.kind == "b" or not _LARGEST[kind.char] < abs(value) < float("inf"):
        return value
    raise RuntimeError(f"value cannot be converted to type {_C_NAMES.get(kind.name, f'{kind}_t')} without overflow")


_LARGEST = {"e": 65504.0, "E": 3.3895313892515355e38, "f": 3.4028234663852886e38, "d": float("inf")}
_C_NAMES = {"float16": "c10::Half", "bfloat16": "c10::BFloat16", "float32": "float", "int32": "int"}


def wrap_dim(dim: Any, ndim: int) -> int:
    """A dim counted from the front. A 0-d tensor is treated as if it had one."""
    count = ndim or 1
    dim = operator.index(dim)
    if not -count <= dim < count:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], but got {dim})")
    return dim % count


def wrap_dims(dim: Dims, ndim: int) -> Shape:
    """The dims to reduce over, in order. None, or no dims, means all of them; a 0-d tensor has none."""
    if dim is None:
        return tuple(range(ndim))
    if not isinstance(dim, list | tuple):
        single = wrap_dim(dim, ndim)
        return (single,) if ndim else ()
    dims = sorted(wrap_dim(each, ndim) for each in dim)
    for first, second in zip(dims, dims[1:]):
        if first == second:
            raise RuntimeError(f"dim {first} appears multiple times in the list of dims")
    return tuple(dims if dims and ndim else range(ndim))


def integers(values: Sequence[Any], keyword: Any = None) -> Shape:
    """Sizes or dims, given as ``f(2, 3)``, as ``f((2, 3))`` or by a keyword."""
    if keyword is not None:
        values = (keyword,)
    if len(values) == 1 and isinstance(values[0], (tuple, list)):
        values = values[0]
    return tuple(map(operator.index, values))


def require_tensor(input: Any, or_else: Any = None) -> None:
    """For the ops that take numbers too, but not in every place."""
    if not (isinstance(input, TensorBase) or isinstance(or_else, TensorBase)):
        raise TypeError(f"received an invalid combination of arguments: expected a Tensor, not {type(input).__name__}")


def same_dtype(first: Array, *others: Array) -> None:
    """For the ops that refuse to promote, such as matrix products."""
    for other in others:
        if other.dtype != first.dtype:
            names = dtypes.legacy_name(first.dtype), dtypes.legacy_name(other.dtype)
            raise RuntimeError("expected both tensors to have the same dtype, but got {} and {}".format(*names))


def require_float(data: Array, name: str) -> None:
    if data.dtype.kind not in FLOATING:
        raise wrong_dtype(data, name)


def wrong_dtype(data: Array, name: str) -> NotImplementedError:
    return NotImplementedError(f"\"{name}\" not implemented for '{dtypes.legacy_name(data.dtype)}'")


def broadcast_shape(*shapes: Sequence[int]) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, size in reversed(list(enumerate(shape, len(result) - len(shape)))):
            if result[dim] == 1:
                result[dim] = size
            elif size not in (1, result[dim]):
                raise RuntimeError(
                    f"The size of tensor a ({result[dim]}) must match the size of tensor b ({size}) "
                    f"at non-singleton dimension {dim}"
                )
    return tuple(result)
