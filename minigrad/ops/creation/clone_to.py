"""Copies, and changes of type or format."""

from __future__ import annotations

from minigrad.core.base import alias
from minigrad.ops.toolkit import *


@op
def clone(input: Tensor, *, memory_format: formats.memory_format | None = None) -> Tensor:
    """A copy in new memory, through which gradients flow back."""
    return record(CloneBackward0, formats.copy(input._data, None, memory_format), (input,))


class CloneBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad,)


@op
def detach(input: Tensor) -> Tensor:
    """A tensor with the same memory and no history."""
    return alias(input)


@method
def contiguous(input: Tensor, memory_format: formats.memory_format = formats.contiguous_format) -> Tensor:
    """The tensor itself if it lies in memory in that format, and otherwise a copy that does."""
    if formats.is_contiguous(input._data, memory_format):
        return input
    if memory_format is formats.preserve_format:
        raise RuntimeError("preserve memory format is unsupported by the contiguous operator")
    return clone(input, memory_format=memory_format)


@method
def cast(input: Tensor, dtype: np.dtype, copy: bool = False, format: formats.memory_format | None = None) -> Tensor:
    """The change of type behind `to`, `float` and the rest, given as a NumPy type."""
    data = input._data
    if (
        data.dtype == dtype
        and not copy
        and (format is None or format is formats.preserve_format or format is formats.suggested(data))
    ):
        return input
    if dtype.kind in FLOATING:
        return record(ToCopyBackward0, formats.copy(data, dtype, format), (input,))
    if data.dtype.kind in FLOATING and dtype.char in "BbhHI":  # by way of int64, so that it wraps around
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
    memory_format: formats.memory_format | None = None,
) -> Tensor:
    """The tensor with another dtype, device or format, or with those of another tensor. Itself if nothing changes."""
    target = parse_destination(args if dtype is None and device is None else (*args, dtype, device))
    copy = copy or (len(args) > 1 and type(args[-2]) is bool and args[-1] is True)
    return cast(input, target or input._data.dtype, copy, memory_format)


def parse_destination(args: Sequence[Any]) -> np.dtype | None:
    """The type that the arguments of `to` ask for, if any. They may also name a device, which must be the CPU."""
    target = None
    for arg in args:
        if isinstance(arg, (devices.device, str, int)):
            devices.require_cpu(None if type(arg) is bool else arg)
        elif isinstance(arg, (dtypes.dtype, type)):
            target = dtypes.to_numpy(arg)
        elif isinstance(arg, TensorBase):
            target = arg._data.dtype
        elif arg is not None:
            raise TypeError(f"to() takes a dtype, a device or a tensor, not {type(arg).__name__}")
    return target


@method
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """The tensor with the type of `other`."""
    return cast(input, other._data.dtype)


def conversion(kind: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def convert(input: Tensor, *, memory_format: formats.memory_format | None = None) -> Tensor:
        return cast(input, dtypes.to_numpy(kind), False, memory_format)

    convert.__name__ = convert.__qualname__ = kind.legacy_name.lower()
    convert.__doc__ = f"The tensor as `{kind}`: itself if it has that type, and otherwise a copy."
    return watchable(convert)
