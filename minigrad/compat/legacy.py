"""PyTorch's older spellings: ``FloatTensor`` and its family."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import ops
from minigrad.core import devices, dtypes
from minigrad.core.base import Size, TensorBase

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def construct(kind: dtypes.dtype, *args: Any, device: Any = None, size: Any = None, data: Any = None) -> Tensor:
    """Integers or a Size give a shape; anything else is data."""
    devices.require_cpu(device)
    args = (Size(size),) if size is not None else (data,) if data is not None else args or (0,)
    first = args[0]
    if len(args) > 1 or isinstance(first, Size | int | np.integer):
        return ops.empty(*args, dtype=kind)
    if isinstance(first, TensorBase):
        if first._data.dtype != dtypes.to_numpy(kind):
            raise TypeError(f"expected {kind.legacy_name} (got {dtypes.legacy_name(first._data.dtype)})")
        return args[0][...]
    if not hasattr(first, "__len__"):
        raise TypeError(f"new(): data must be a sequence (got {type(first).__name__})")
    return ops.as_tensor(first, kind)


class TensorType(type):
    """A class that stands for the tensors of one dtype, in calls and in `isinstance`."""

    dtype: dtypes.dtype
    is_cuda = False

    def __call__(cls, *args: Any, **kwargs: Any) -> Tensor:
        return construct(cls.dtype, *args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, TensorBase) and dtypes.BY_NUMPY[value._data.dtype] is cls.dtype


def _tensor_type(kind: dtypes.dtype) -> Any:
    doc = f"The old way to make a `{kind}` tensor, from sizes or from data. `isinstance` tests for that dtype."
    return TensorType(f"{kind.legacy_name}Tensor", (), {"dtype": kind, "__module__": "torch", "__doc__": doc})


DoubleTensor, FloatTensor, HalfTensor = map(_tensor_type, (dtypes.float64, dtypes.float32, dtypes.float16))
BFloat16Tensor = _tensor_type(dtypes.bfloat16)
LongTensor, IntTensor, ShortTensor = map(_tensor_type, (dtypes.int64, dtypes.int32, dtypes.int16))
CharTensor, ByteTensor, BoolTensor = map(_tensor_type, (dtypes.int8, dtypes.uint8, dtypes.bool))


def resolve_type(kind: Any) -> dtypes.dtype:
    """The dtype meant by a dtype, a tensor class, or the name of one."""
    if isinstance(kind, str):
        if ".cuda." in kind:
            devices.require_cpu("cuda")
        for candidate in dtypes.BY_NAME.values():
            if kind == f"torch.{candidate.legacy_name}Tensor":
                return candidate
        raise ValueError(f"invalid type: '{kind}'")
    if isinstance(kind, type) and issubclass(kind, TensorBase):
        return dtypes.get_default_dtype()
    return kind.dtype if isinstance(kind, TensorType) else kind


def typename(obj: Any) -> str:
    """A tensor's old class name, such as ``torch.FloatTensor``; for anything else, the full name of its type."""
    if isinstance(obj, TensorBase):
        return f"torch.{dtypes.legacy_name(obj._data.dtype)}Tensor"
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


def set_default_tensor_type(t: Any) -> None:
    """`set_default_dtype`, given a class such as ``DoubleTensor`` or its name."""
    dtypes.set_default_dtype(resolve_type(t))
