"""Copies, changes of type, and filling a tensor with other values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core import devices, formats
from minigrad.core.base import alias
from minigrad.core.views import CopyBackwards
from minigrad.ops.flat import FlatBackward
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Operand,
    Ops,
    TensorBase,
    Value,
    broadcast_shape,
    destination,
    dtypes,
    fitting,
    inplace,
    method,
    number,
    op,
    record,
    watchable,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@op
def clone(input: Tensor, *, memory_format: devices.memory_format | None = None) -> Tensor:
    return record(CloneBackward0, formats.copy(input._data, None, memory_format), (input,))


class CloneBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad,)


@op
def detach(input: Tensor) -> Tensor:
    return alias(input)


@method
def contiguous(input: Tensor, memory_format: devices.memory_format = devices.contiguous_format) -> Tensor:
    if formats.is_contiguous(input._data, memory_format):
        return input
    if memory_format is devices.preserve_format:
        raise RuntimeError("preserve memory format is unsupported by the contiguous operator")
    return clone(input, memory_format=memory_format)


@method
def cast(input: Tensor, dtype: np.dtype, copy: bool = False, format: devices.memory_format | None = None) -> Tensor:
    """The change of type behind `to`, `float` and the rest, given as a NumPy type."""
    data = input._data
    if (
        data.dtype == dtype
        and not copy
        and (format in (None, devices.preserve_format) or format is formats.suggested(data))
    ):
        return input
    if dtype.kind == "f":
        return record(ToCopyBackward0, formats.copy(data, dtype, format), (input,))
    if data.dtype.kind == "f" and dtype.char in "BbhHI":  # by way of int64, so that it wraps around
        data = formats.copy(data, dtypes.INT64)
    return wrap(formats.copy(data, dtype, format))


class ToCopyBackward0(CloneBackward0):
    pass


@method
def to(
    input: Tensor,
    *args: Any,
    dtype: dtypes.dtype | None = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: devices.memory_format | None = None,
) -> Tensor:
    target = parse_destination((*args, dtype, device))
    copy = copy or args[-2:-1] in ((True,), (False,)) and args[-1] is True
    return cast(input, target or input._data.dtype, copy, memory_format)


def parse_destination(args: Sequence[Any]) -> np.dtype | None:
    """The type that the arguments of `to` ask for, if any. They may also name a device, which must be the CPU."""
    target = None
    for arg in args:
        if isinstance(arg, TensorBase):
            target = arg._data.dtype
        elif isinstance(arg, dtypes.dtype | type):
            target = dtypes.to_numpy(arg)
        elif not isinstance(arg, str | int | devices.device | None):
            raise TypeError(f"to() takes a dtype, a device or a tensor, not {type(arg).__name__}")
        elif not isinstance(arg, bool):
            devices.require_cpu(arg)
    return target


@method
def type_as(input: Tensor, other: Tensor) -> Tensor:
    return cast(input, other._data.dtype)


def _conversion(kind: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def convert(input: Tensor, *, memory_format: devices.memory_format | None = None) -> Tensor:
        return cast(input, dtypes.to_numpy(kind), False, memory_format)

    convert.__name__ = convert.__qualname__ = kind.legacy_name.lower()
    convert.__doc__ = f"The tensor as `{kind}`: itself if it has that type, and otherwise a copy."
    return watchable(convert)


@method
def copy(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    source = src._data if isinstance(src, TensorBase) else np.asarray(number(src))
    result = destination(input)
    if source.shape != result.shape and broadcast_shape(result.shape, source.shape) != result.shape:
        raise RuntimeError(
            f"output with shape {list(result.shape)} doesn't match the broadcast shape {list(source.shape)}"
        )
    result[...] = source
    return record(CopyBackwards, result, (input, src)) if result.dtype.kind == "f" else wrap(result)


def contiguous_destination(input: Tensor) -> Array:
    """`destination`, for the ops whose copy is in row order whatever the order of the input."""
    result = destination(input)
    return result if result is input._data else np.asarray(result, order="C")


def filler(value: Operand, kind: np.dtype, name: str) -> float:
    """The number that an op fills with, which may be given as a 0-d tensor."""
    if isinstance(value, TensorBase) and value._data.ndim:
        raise RuntimeError(
            f"{name} only supports a 0-dimensional value tensor, but got tensor with {value._data.ndim} dimension(s)."
        )
    return fitting(value, kind)


@op
def fill(input: Tensor, value: Operand) -> Tensor:
    return _filled(formats.empty_like(input._data), input, value, FillBackward0, FillBackward1)


@method
def _fill(input: Tensor, value: Operand) -> Tensor:
    """The same, with the names that PyTorch gives to the nodes of `fill_`."""
    return _filled(destination(input), input, value, FillBackward2, FillBackward3)


def _filled(result: Array, input: Tensor, value: Operand, by_number: type[Node], by_tensor: type[Node]) -> Tensor:
    result.fill(filler(value, result.dtype, "fill_"))
    if result.dtype.kind == "f" and isinstance(value, TensorBase):
        return record(by_tensor, result, (input, value))
    return record(by_number, result, (input,))


class FillBackward0(FlatBackward):
    pass


class FillBackward1(CopyBackwards):
    name = Node.name


class FillBackward2(FlatBackward):
    pass


class FillBackward3(FillBackward1):
    pass


@method
def zero(input: Tensor) -> Tensor:
    result = destination(input)
    result.fill(0)
    return record(ZeroBackward0, result, (input,))


class ZeroBackward0(FlatBackward):
    pass


copy_, fill_, zero_ = inplace(copy), inplace(_fill, allow_overlap=True), inplace(zero, allow_overlap=True)
zero_.is_function = fill_.is_function = True  # type: ignore[attr-defined]


@watchable
def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    if input.requires_grad:
        raise RuntimeError("Can't call apply_() on Variable that requires grad. Use var.detach().apply_() instead.")
    values = [number(callable(value)) for value in input._data.reshape(-1).tolist()]
    return copy_(input, wrap(np.array(values).reshape(input._data.shape)))


class CopyingMethods:
    __slots__ = ()

    clone, detach, contiguous, to, type_as = clone, detach, contiguous, to, type_as
    copy_, fill_, zero_, apply_ = copy_, fill_, zero_, apply_
    double, float, half = _conversion(dtypes.float64), _conversion(dtypes.float32), _conversion(dtypes.float16)
    long, int, short = _conversion(dtypes.int64), _conversion(dtypes.int32), _conversion(dtypes.int16)
    char, byte, bool = _conversion(dtypes.int8), _conversion(dtypes.uint8), _conversion(dtypes.bool)
    bfloat16 = _conversion(dtypes.bfloat16)
