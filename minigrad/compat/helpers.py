"""Small private functions of PyTorch's that libraries call, and that must really work. `names` gives their paths."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from minigrad._tensor import Tensor
from minigrad.core import dtypes


def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _check_with(error_type: type[Exception], cond: bool, message: Callable[[], str] | None) -> None:
    if not isinstance(cond, bool):
        raise TypeError(f"cond must be a bool, but got {type(cond)}")
    if not cond:
        raise error_type("Expected cond to be True, but got False." if message is None else str(message()))


def _check(cond: bool, message: Callable[[], str] | None = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_tensor_all_with(error_type: type[Exception], cond: Tensor, message: Any = None) -> None:
    _check_with(error_type, bool(cond.all()), message)


def _check_tensor_all(cond: Tensor, message: Callable[[], str] | None = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)


def _assert_async(input: Tensor, assert_msg: str = "Expected Tensor with single nonzero value, but got zero") -> None:
    _check(bool(input), lambda: assert_msg)


def for_each(method: str) -> Callable[..., Any]:
    """``torch._foreach_<method>``: the method on each tensor of a list. Other lists give each call its own argument."""

    def call(tensors: Sequence[Tensor], *args: Any, **kwargs: Any) -> Any:
        columns = [each if isinstance(each, list | tuple) else [each] * len(tensors) for each in args]
        if not tensors or any(len(column) != len(tensors) for column in columns):
            raise RuntimeError("Tensor lists must have the same number of tensors, and at least one")
        results = []
        for tensor, *row in zip(tensors, *columns):
            factor = {"value": row.pop()} if method.startswith("addc") and len(row) == 3 else {}
            results.append(getattr(tensor, method)(*row, **factor, **kwargs))
        return tensors if method.endswith("_") else tuple(results)

    return call


def load_library(path: str) -> None:
    """An OSError, on which libraries go on without their compiled part."""
    raise OSError(f"minigrad cannot load {path}, which is compiled against PyTorch. Run this part with PyTorch.")


def get_cpu_capability() -> str:
    """The processor's widest vector instructions. torchvision rounds resized uint8 images according to it."""
    has = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    return "AVX512" if has.get("AVX512_SKX") else "AVX2" if has.get("AVX2") else "DEFAULT"


def _float8(name: str, largest: float, eps: float, tiny: float) -> dtypes.dtype:
    """A type that no tensor can have, though `finfo` knows its limits."""
    kind = dtypes.dtype(name, name.capitalize(), supported=False)
    del dtypes.BY_NAME[name]
    limits = {"min": -largest, "max": largest, "eps": eps, "tiny": tiny, "smallest_normal": tiny, "resolution": 1.0}
    vars(kind)["limits"] = {"bits": 8, "dtype": name, **limits}
    return kind


float8_e4m3fn = _float8("float8_e4m3fn", 448.0, 2**-3, 2**-6)
float8_e5m2 = _float8("float8_e5m2", 57344.0, 2**-2, 2**-14)
