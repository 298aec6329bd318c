"""What every function that makes a tensor shares."""

from __future__ import annotations

from typing import TypedDict

from minigrad.ops.toolkit import *


class Options(TypedDict, total=False):
    """The keywords that every factory takes."""

    dtype: dtypes.dtype | type | None
    requires_grad: bool
    device: Any
    layout: devices.layout | None
    pin_memory: bool
    memory_format: formats.memory_format | None


def chosen_dtype(options: Options, default: np.dtype | None = None) -> np.dtype:
    if "device" in options:
        devices.require_cpu(options["device"])  # before any memory or random numbers are spent
    kind = options.get("dtype")
    return (dtypes.default_float if default is None else default) if kind is None else dtypes.to_numpy(kind)


def finish(data: Array, options: Options) -> Tensor:
    """The new leaf that a factory returns."""
    result = wrap(data)
    if not options:
        return result
    setting: Any
    for name, setting in options.items():
        if name in ("dtype", "device"):  # which `chosen_dtype` has read
            continue
        if name == "requires_grad":
            result.requires_grad = setting
        elif name == "memory_format":
            if setting not in (None, formats.preserve_format):
                result._data = formats.arranged(data, setting)
        elif name not in ("layout", "pin_memory", "names"):
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        elif setting and setting is not devices.strided:
            raise NotImplementedError(f"minigrad does not support {name}={setting}")
    return result


def fill_value_for(data: Array, value: Operand) -> float:
    """`fitting`, but a single float16 or bfloat16 entry overflows to infinity, as in PyTorch."""
    return number(value) if data.size == 1 and data.dtype.char in kernels.NARROW else fitting(value, data.dtype)


def new_shape(sizes: Sequence[Any], size: Any = None) -> Shape:
    if not sizes and size is None:
        raise TypeError("missing the required argument 'size'")
    shape = integers(sizes, size)
    for length in shape:
        if length < 0:
            raise RuntimeError(f"Trying to create tensor with negative dimension {min(shape)}: {list(shape)}")
    return shape
