"""``torch.testing.assert_close``."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compat.missing import lazy_names
from minigrad.core import dtypes
from minigrad.core.mode import silence
from minigrad.kernels import FLOATING

_DEFAULT_TOLERANCES = {
    "bfloat16": (1.6e-2, 1e-5),
    "float16": (1e-3, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Assert ``|actual - expected| <= atol + rtol * |expected|`` for tensors, arrays, numbers or nestings of them."""
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError("Both 'rtol' and 'atol' must be either specified or omitted.")
    tolerance = None if rtol is None or atol is None else (rtol, atol)
    for path, got, wanted in _leaves(actual, expected, ""):
        if isinstance(got, str):
            problem: str | None = got
        elif getattr(got, "is_meta", False) != getattr(wanted, "is_meta", False):
            problem = f"The values for attribute 'device' do not match: {got.device} != {wanted.device}."
        else:
            typed = check_dtype and isinstance(got, Tensor | np.ndarray | np.generic)
            first, second = _arrays(got, wanted, allow_subclasses)
            problem = _attribute_mismatch(first, second, typed, check_stride)
            problem = problem or silence().run(_value_mismatch, first, second, tolerance, equal_nan)
        if problem:
            problem += f"\n\nThe failure occurred for item {path}" if path else ""
            raise AssertionError(msg(problem) if callable(msg) else msg or problem)


def _leaves(actual: Any, expected: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    """The pairs to compare. Containers that do not line up give a message in place of a pair."""
    if isinstance(actual, str) or isinstance(expected, str):
        raise TypeError(f"No comparison pair was able to handle inputs of type {type(actual)} and {type(expected)}.")
    if isinstance(actual, Sequence) and isinstance(expected, Sequence):
        if len(actual) != len(expected):
            yield path, f"The length of the sequences mismatch: {len(actual)} != {len(expected)}", None
        keys: Any = range(len(actual))
    elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            yield path, f"The keys of the mappings do not match: {list(actual)} != {list(expected)}", None
        keys = actual
    else:
        keys = ()
        if actual is not None or expected is not None:
            yield path, actual, expected
    for key in keys:
        yield from _leaves(actual[key], expected[key], f"{path}[{key!r}]")


def _arrays(actual: Any, expected: Any, allow_subclasses: bool) -> list[np.ndarray]:
    related = any(
        isinstance(actual, family) and isinstance(expected, family)
        for family in (Tensor, np.ndarray, (int, float, np.generic))
    )
    if not related or not (allow_subclasses or type(actual) is type(expected)):
        raise TypeError(f"No comparison pair was able to handle inputs of type {type(actual)} and {type(expected)}.")
    return [value._data if isinstance(value, Tensor) else np.asarray(value) for value in (actual, expected)]


def _attribute_mismatch(actual: np.ndarray, expected: np.ndarray, dtype: bool, stride: bool) -> str | None:
    readers: dict[str, Any] = {"shape": lambda data: f"torch.Size({list(data.shape)})"}
    if stride:
        readers["stride()"] = lambda data: tuple(step // data.itemsize for step in data.strides)
    if dtype:
        readers["dtype"] = lambda data: f"torch.{data.dtype}"
    for name, read in readers.items():
        if read(actual) != read(expected):
            return f"The values for attribute '{name}' do not match: {read(actual)} != {read(expected)}."
    return None


def _value_mismatch(actual: np.ndarray, expected: np.ndarray, tolerance: Any, equal_nan: bool) -> str | None:
    defaults = [_DEFAULT_TOLERANCES.get(data.dtype.name, (0, 0)) for data in (actual, expected)]
    rtol, atol = tolerance or map(max, *defaults)
    exact = rtol == atol == 0
    both_nan = (actual != actual) & (expected != expected) & equal_nan
    wrong = ~((actual == expected) | both_nan if exact else np.isclose(actual, expected, rtol, atol, equal_nan))
    if not wrong.any():
        return None
    kind = dtypes.common(actual.dtype, expected.dtype)
    wide = kind if kind.kind in FLOATING else np.int64
    absolute = np.abs(actual.astype(wide) - expected.astype(wide))
    relative = absolute / np.abs(expected.astype(wide))
    if actual.ndim:
        count = int(wrong.sum())
        lines = [f"Mismatched elements: {count} / {wrong.size} ({count / wrong.size:.1%})"]
    else:
        lines = [f"Expected {expected.item()} but got {actual.item()}."]
    for name, errors, allowed in (("absolute", absolute, atol), ("relative", relative, rtol)):
        index = tuple(map(int, np.unravel_index(np.where(wrong, errors, 0).argmax(), wrong.shape)))
        size, limit = errors[index].item(), "" if exact else f" (up to {allowed} allowed)"
        where = (
            f"Greatest {name} difference: {size} at index {index}" if index else f"{name.title()} difference: {size}"
        )
        lines.append(where + limit)
    return f"{'Tensor-likes' if actual.ndim else 'Scalars'} are not {'equal' if exact else 'close'}!\n\n" + "\n".join(
        lines
    )


__getattr__ = lazy_names(__name__)
