"""Element types, and PyTorch's rules for mixing them (which are not NumPy's)."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from minigrad.compat.extras import extra_dtype
from minigrad.compat.public_paths import by_path
from minigrad.kernels import FLOATING


class dtype:
    """PyTorch's name for a NumPy element type. Those outside our scope have no `numpy`, nor has bfloat16 till used."""

    __module__ = "torch"

    def __init__(self, name: str, legacy_name: str, supported: builtins.bool = True) -> None:
        self.name = name
        self.legacy_name = legacy_name  # as in torch.FloatTensor, and in error messages
        self.numpy = np.dtype(name) if supported else None
        self.is_floating_point = "float" in name
        self.is_complex = "complex" in name
        self.is_signed = not name.startswith(("uint", "bool"))
        BY_NAME[name] = self
        if self.numpy is not None:
            BY_NUMPY[self.numpy] = self

    @property
    def itemsize(self) -> int:
        """The number of bytes in one entry."""
        return to_numpy(self).itemsize

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return by_path(self.name)


class _ByNumpy(dict[np.dtype, dtype]):
    def __missing__(self, kind: np.dtype) -> dtype:  # an array of bfloat16 may come from another process
        return self.setdefault(to_numpy(BY_NAME[kind.name]), BY_NAME[kind.name])


BY_NAME: dict[str, dtype] = {}
BY_NUMPY = _ByNumpy()

bool = dtype("bool", "Bool")
uint8 = dtype("uint8", "Byte")
int8 = dtype("int8", "Char")
int16 = dtype("int16", "Short")
int32 = dtype("int32", "Int")
int64 = dtype("int64", "Long")
float16 = dtype("float16", "Half")
float32 = dtype("float32", "Float")
float64 = dtype("float64", "Double")
uint16 = dtype("uint16", "UInt16")
uint32 = dtype("uint32", "UInt32")
uint64 = dtype("uint64", "UInt64")
bfloat16 = dtype("bfloat16", "BFloat16", supported=False)
complex32 = dtype("complex32", "ComplexHalf", supported=False)
complex64 = dtype("complex64", "ComplexFloat", supported=False)
complex128 = dtype("complex128", "ComplexDouble", supported=False)

BOOL = np.dtype(np.bool_)
INT64 = np.dtype(np.int64)
default_float: np.dtype = np.dtype(np.float32)


def to_numpy(kind: dtype | type) -> np.dtype:
    """The NumPy type for a ``dtype=`` argument, which may also be Python's float, int or bool."""
    known = _PYTHON_TYPES.get(kind) if isinstance(kind, type) else kind
    if not isinstance(known, dtype):
        raise TypeError(f"argument 'dtype' must be torch.dtype, not {type(kind).__name__}")
    if known.numpy is None:
        known.numpy = extra_dtype(known.name)
        BY_NUMPY[known.numpy] = known
    return known.numpy


_PYTHON_TYPES = {float: float64, int: int64, builtins.bool: bool, complex: complex128}


def legacy_name(kind: np.dtype) -> str:
    return BY_NUMPY[kind].legacy_name


def get_default_dtype() -> dtype:
    """The type that Python floats and factories such as `zeros` get: float32, unless changed."""
    return BY_NUMPY[default_float]


def set_default_dtype(d: dtype) -> None:
    """Choose the float type that Python floats and factories such as `zeros` get."""
    global default_float
    if to_numpy(d).kind not in FLOATING:
        raise TypeError("only floating-point types are supported as the default type")
    default_float = to_numpy(d)


CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2, "V": 2}


def common(first: np.dtype, second: np.dtype) -> np.dtype:
    """The higher category wins outright, so int64 with float16 is float16. Within one, the wider type does."""
    if first == second:
        return first
    if (
        (_is_wide_unsigned(first) or _is_wide_unsigned(second))
        and first.kind not in FLOATING
        and second.kind not in FLOATING
    ):
        raise RuntimeError(
            "Promotion for uint16, uint32, uint64 types is not supported, "
            f"attempted to promote {legacy_name(first)} and {legacy_name(second)}"
        )
    if CATEGORY[first.kind] == CATEGORY[second.kind]:
        return np.promote_types(first, second)
    return first if CATEGORY[first.kind] > CATEGORY[second.kind] else second


def _is_wide_unsigned(kind: np.dtype) -> builtins.bool:
    return kind.kind == "u" and kind.itemsize > 1


def castable(source: np.dtype, target: np.dtype) -> builtins.bool:
    return CATEGORY[source.kind] <= CATEGORY[target.kind]


def of_number(number: float) -> np.dtype:
    if isinstance(number, builtins.bool):
        return BOOL
    return INT64 if isinstance(number, int) else default_float


def of_operands(*operands: Any) -> np.dtype:
    """The result type for arrays and Python numbers.

    Arrays with dimensions outrank 0-d arrays, which outrank numbers. A lower rank counts only by a higher category.
    """
    by_rank: dict[int, np.dtype] = {}
    for operand in operands:
        is_array = isinstance(operand, np.ndarray)
        rank = (0 if operand.ndim else 1) if is_array else 2
        kind = operand.dtype if is_array else of_number(operand)
        by_rank[rank] = common(by_rank[rank], kind) if rank in by_rank else kind
    result = by_rank.pop(min(by_rank))
    for rank in sorted(by_rank):
        if not castable(by_rank[rank], result):
            result = by_rank[rank]
    return result
