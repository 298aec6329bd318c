"""Evenly spaced numbers."""

from __future__ import annotations

import builtins

from minigrad.kernels.blocks import BLOCK
from minigrad.ops.creation.options import Options, chosen_dtype, finish
from minigrad.ops.toolkit import *


@op
def arange(start: Operand = 0, end: Operand | None = None, step: Operand = 1, **options: Unpack[Options]) -> Tensor:
    """start, start + step, ... up to but without `end`. ``arange(n)`` counts from 0 to n - 1."""
    first, last, stride = map(number, (0, start, step) if end is None else (start, end, step))
    whole = isinstance(first + last + stride, int)
    kind = chosen_dtype(options, dtypes.INT64 if whole else None)
    first, last, stride = _checked(first, last, stride, kind)
    count = len(builtins.range(first, last, stride)) if whole else math.ceil((last - first) / stride)
    return _counted(first, stride, count, kind, options)


@op
def range(start: Operand, end: Operand, step: Operand = 1, **options: Unpack[Options]) -> Tensor:
    """The old form of `arange`, which includes `end`."""
    warnings.warn("torch.range is deprecated, because it includes its end. Use torch.arange.", stacklevel=3)
    kind = chosen_dtype(options)
    first, last, stride = _checked(number(start), number(end), number(step), kind)
    return _counted(first, stride, int((last - first) / stride) + 1, kind, options)


def _checked(first: float, last: float, stride: float, kind: np.dtype) -> tuple[Any, Any, Any]:
    if stride == 0:
        raise RuntimeError("step must be nonzero")
    if not (math.isfinite(first) and math.isfinite(last)):
        raise RuntimeError(f"unsupported range: {first} -> {last}")
    if (last - first) * stride < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    if kind != dtypes.INT64:
        return first, last, stride
    if not int(stride):  # for this type alone, PyTorch drops the fractions before it counts
        raise ValueError("step must be nonzero")
    return int(first), int(last), int(stride)


def _counted(first: float, stride: float, count: int, kind: np.dtype, options: Options) -> Tensor:
    if kind.kind not in FLOATING:
        first, stride = int(first), int(stride)
        if stride:
            values = np.arange(first, first + stride * count, stride, dtype=np.int64)
            return finish(values.astype(kind, copy=False), options)
    values = np.empty(count, kind)
    for start in builtins.range(0, count, BLOCK):  # the sums are wider than the result
        places = np.arange(start, min(start + BLOCK, count), dtype=np.int64)
        values[start : start + BLOCK] = first + stride * places if first or stride != 1 else places
    return finish(values, options)


@op
def linspace(start: Operand, end: Operand, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    kind = chosen_dtype(options)
    return finish(_spaced(start, end, steps, kind, kind), options)


@op
def logspace(start: Operand, end: Operand, steps: int, base: float = 10.0, **options: Unpack[Options]) -> Tensor:
    """`base` to the power of each number in ``linspace(start, end, steps)``."""
    kind = chosen_dtype(options)
    double = np.dtype(np.float64)
    exponents = _spaced(start, end, steps, double if kind.kind in FLOATING else kind, double)
    return finish((float(base) ** exponents).astype(kind), options)


def _spaced(start: Operand, end: Operand, steps: int, kind: np.dtype, stored_as: np.dtype) -> Array:
    if (isinstance(start, TensorBase) and start._data.ndim) or (isinstance(end, TensorBase) and end._data.ndim):
        raise RuntimeError("linspace and logspace only support 0-dimensional start and end tensors")
    (steps,) = integers((steps,))
    if steps < 0:
        raise RuntimeError("number of steps must be non-negative")
    # PyTorch rounds the ends and the step to the result's type, and counts inwards from both ends.
    first, last = float(np.float64(number(start)).astype(kind)), float(np.float64(number(end)).astype(kind))
    if steps == 1:
        return np.array([first]).astype(stored_as)
    rounded = kind.type if kind.kind in FLOATING else float
    step = float(rounded(last - first) / rounded(steps - 1))
    values, half = np.empty(steps, stored_as), (steps + 1) // 2
    for at in builtins.range(0, half, BLOCK):
        offsets = np.arange(at, stop := min(at + BLOCK, half), dtype=np.float64) * step
        values[at:stop] = first + offsets
        values[::-1][at:stop] = last - offsets
    return values
