"""Tensors from data: lists, numbers, arrays and buffers."""

from __future__ import annotations

import array
import contextlib
from typing import NoReturn

from minigrad.kernels.memory import cut_off
from minigrad.ops.creation.clone_to import cast, clone
from minigrad.ops.creation.options import Options, chosen_dtype, finish
from minigrad.ops.toolkit import *
from minigrad.storage import TypedStorage, UntypedStorage


@op
def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A new leaf tensor with a copy of `data`: a number, nested lists, an array or a tensor."""
    if isinstance(data, TensorBase):
        warnings.warn(
            "To copy construct from a tensor, it is recommended to use sourceTensor.detach().clone().", stacklevel=3
        )
        return finish(formats.copy(data._data, chosen_dtype(options, data._data.dtype)), options)
    wanted = None if options.get("dtype") is None else chosen_dtype(options)
    values, kind = _read(data, wanted)
    kind = chosen_dtype(options, kind) if wanted is None else wanted
    if kind not in dtypes.BY_NUMPY:
        _refuse_array(values)
    if isinstance(data, np.ndarray):
        return finish(formats.copy(values, kind), options)
    if kind.kind in "iu" and kind != values.dtype and values.dtype.kind != "b" and values.size:
        fitting(values.min(), kind), fitting(values.max(), kind)
    return finish(values.astype(kind, copy=False), options)


def _read(data: Any, wanted: np.dtype | None = None) -> tuple[Array, np.dtype]:
    """Nested data as an array, and the type that PyTorch infers for it."""
    if isinstance(data, (np.ndarray, np.generic)):
        if data.dtype.kind not in "biuf":
            _refuse_array(data)
        return np.asarray(data), np.dtype(data.dtype.str[1:])  # in native byte order
    if isinstance(data, (int, float)):
        return np.asarray(number(data)), dtypes.of_number(data)
    _check_depth(data)
    # Flatten one level at a time, so that plain lists are checked at the speed of C.
    shape: list[int] = []
    level = [data]
    while level and _is_sequence(level[0]):
        if type(first := level[0]) is np.ndarray and all(
            type(each) is np.ndarray and each.shape == first.shape for each in level
        ):
            kind = functools.reduce(dtypes.common, {_read(item)[1] for item in level})
            return np.array(level).reshape(shape + list(first.shape)), kind
        shape.append(len(first))
        level = _next_level(level, shape)
    types = set(map(type, level))
    if not types <= {float, int, bool}:
        kinds = {_element_dtype(item) for item in level}
        level = [item.item() if hasattr(item, "item") else item for item in level]
    else:
        kinds = {dtypes.of_number(each()) for each in types}
    kind = functools.reduce(dtypes.common, kinds) if kinds else dtypes.default_float
    if wanted is not None and kind == dtypes.INT64 and wanted == np.uint64:
        return np.array(level, wanted).reshape(shape), kind
    return np.array(level, np.float64 if kind.kind in FLOATING else kind).reshape(shape), kind


_MAX_DIMS = 64


def _check_depth(data: Any) -> None:
    for _ in range(_MAX_DIMS + 1):
        if not (_is_sequence(data) and len(data)):
            return
        data = data[0]
        if isinstance(data, str):
            raise ValueError("too many dimensions 'str'")
    raise ValueError(f"too many dimensions '{type(data).__name__}': does the list contain itself?")


def _is_sequence(item: Any) -> bool:
    if type(item) in (list, float, int):
        return type(item) is list
    if isinstance(item, np.ndarray):
        return item.ndim > 0
    return (
        hasattr(item, "__len__")
        and hasattr(item, "__getitem__")
        and not isinstance(item, (TensorBase, str, bytes, dict))
    )


def _next_level(level: list[Any], shape: list[int]) -> list[Any]:
    items: list[Any] = []
    for row in level:
        if type(row) is not list and not _is_sequence(row):
            raise TypeError(f"not a sequence: expected one of length {shape[-1]} at dim {len(shape) - 1}")
        if len(row) != shape[-1]:
            raise ValueError(f"expected sequence of length {shape[-1]} at dim {len(shape) - 1} (got {len(row)})")
        items.extend(row)
    return items


def _element_dtype(item: Any) -> np.dtype:
    if isinstance(item, TensorBase):
        if item._data.size != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return item._data.dtype
    if _is_sequence(item):
        raise TypeError(f"must be real number, not {type(item).__name__}")
    if isinstance(item, (np.generic, np.ndarray)):
        return _read(item)[1]
    if isinstance(item, (str, bytes)):
        raise TypeError(f"new(): invalid data type '{type(item).__name__}'")
    if isinstance(item, (int, float, complex)):
        return dtypes.of_number(number(item))
    raise RuntimeError(f"Could not infer dtype of {type(item).__name__}")


def _refuse_array(data: Array) -> NoReturn:
    if data.dtype.kind == "c":
        raise NotImplementedError(f"minigrad does not support the dtype torch.{data.dtype}")
    raise TypeError(
        f"can't convert np.ndarray of type numpy.{data.dtype.type.__name__}. The supported types are: "
        + ", ".join(kind.name for kind in dtypes.BY_NUMPY if kind.kind != "V")
    )


@op
def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A tensor on the array's own memory, so that a write to either shows in both."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    kind = ndarray.dtype
    if not kind.isnative:
        raise ValueError("given numpy array has byte order different from the native byte order.")
    known = dtypes.BY_NUMPY.get(kind)
    if known is None or known.numpy is None or kind.kind == "V":
        _refuse_array(ndarray)
    data: Array = ndarray.view(known.numpy, np.ndarray)
    flags = data.flags
    if not flags.forc and any(step < 0 and size > 1 for step, size in zip(data.strides, data.shape)):
        raise ValueError(
            "At least one stride in the given numpy array is negative, and tensors with negative strides are not "
            "currently supported. Pass array.copy() instead."
        )
    if not flags.writeable:  # as pandas hands them out
        warnings.warn("The given NumPy array is not writable. Copy it before writing to the tensor.", stacklevel=3)
        with contextlib.suppress(ValueError):  # NumPy allows this only if the memory's owner is writable
            flags.writeable = True
    return wrap(cut_off(data))


@op
def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor on the memory of another library's array, through the DLPack protocol."""
    return from_numpy(np.from_dlpack(ext_tensor))


@op
def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: Any = None) -> Tensor:
    """`data` as a tensor. Unlike `tensor`, it keeps a tensor's history, and copies only if it must."""
    devices.require_cpu(device)
    if isinstance(data, np.ndarray) and (dtype is None or data.dtype in dtypes.BY_NUMPY):
        data = from_numpy(data)
    if isinstance(data, TensorBase):
        return cast(data, data._data.dtype if dtype is None else dtypes.to_numpy(dtype))  # type: ignore[call-overload]
    return tensor(data, dtype=dtype)


@op
def frombuffer(
    buffer: Any, *, dtype: dtypes.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A 1-D tensor on the memory of a buffer: `count` entries, from `offset` bytes in."""
    data = np.frombuffer(buffer, dtypes.to_numpy(dtype), count, offset)
    if not data.size:
        raise ValueError("both buffer length (after the offset) and count must not be 0")
    return finish(data if data.flags.writeable else data.copy(), {"requires_grad": requires_grad})


@op
def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """A tensor from a tensor, array, buffer or list, on the same memory where it can be and `copy` allows."""
    if isinstance(obj, (UntypedStorage, TypedStorage)):
        obj = wrap(obj._block[...])
    elif isinstance(obj, (bytes, bytearray, memoryview, array.array)):
        obj = frombuffer(obj, dtype=dtype or dtypes.get_default_dtype())
    result = as_tensor(obj, dtype, device)
    shared = result is obj or (isinstance(obj, np.ndarray) and result._data.dtype == obj.dtype)
    if copy is False and not shared:
        raise ValueError(f"can't alias a {type(obj).__name__} into a tensor of dtype {result.dtype}.")
    result = clone(result) if copy and shared else result
    return result if requires_grad is None or not result.is_leaf else result.requires_grad_(requires_grad)


@op
def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, TensorBase)
