"""What PyTorch's names inside a checkpoint stand for here, and the other way round."""

from __future__ import annotations

import importlib
import math
import re
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compat import legacy
from minigrad.compat.public_paths import Public
from minigrad.core import devices, dtypes
from minigrad.core.base import Size, wrap
from minigrad.core.door import overrides
from minigrad.kernels.formats import Constant
from minigrad.nn.parameter import Parameter
from minigrad.storage import TypedStorage

STREAM_MAGIC = 0x1950A86A20F9469CFC6C  # what a file in the format from before PyTorch 1.6 starts with


class Refused(Exception):
    """Carries an error that is the answer as it stands, past the handler that reports a damaged file."""


def lacking(what: object) -> Refused:
    """The refusal of a sound checkpoint that holds something outside minigrad's scope."""
    return Refused(NotImplementedError(f"the checkpoint holds {what}, which minigrad lacks"))


def rebuild_tensor(
    storage: TypedStorage,
    offset: int,
    size: Any,
    stride: Any,
    requires_grad: bool = False,
    hooks: Any = None,
    flags: dict[str, bool] | None = None,
) -> Tensor:
    """A view of `storage`, once it is certain that it stays inside."""
    _check_numbers(offset, size, stride)
    if type(storage) is not TypedStorage:
        raise ValueError("a tensor's description is not valid")
    block = storage._block
    if not math.prod(size):
        return wrap(np.zeros(size, block.dtype)).requires_grad_(requires_grad)
    last = offset + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    if last >= block.size:
        raise ValueError(f"a tensor of size {list(size)} needs {last + 1} elements, but its storage has {block.size}")
    if flags and flags.get("neg"):  # PyTorch negates such a tensor as it reads it. Others may share the storage.
        block, offset = -block[offset : last + 1], 0
    steps = [step * block.itemsize for step in stride]
    return wrap(np.ndarray(size, block.dtype, block, offset * block.itemsize, steps)).requires_grad_(requires_grad)


def rebuild_from_bytes(
    storage: TypedStorage,
    offset: int,
    size: Any,
    stride: Any,
    requires_grad: bool,
    hooks: Any,
    dtype: dtypes.dtype,
    flags: dict[str, bool] | None = None,
) -> Tensor:
    """A tensor of a dtype that has no storage class."""
    elements = TypedStorage(storage._block.view(stored_type(dtype)))
    return rebuild_tensor(elements, offset, size, stride, requires_grad, hooks, flags)


def rebuild_meta(dtype: dtypes.dtype, size: Any, stride: Any, requires_grad: bool) -> Tensor:
    """A tensor on the meta device, of which a file holds only the description."""
    _check_numbers(0, size, stride)
    kind = stored_type(dtype)
    data = overrides("meta").blank(size, kind, [step * kind.itemsize for step in stride])
    return wrap(data).requires_grad_(requires_grad)


def _check_numbers(offset: Any, size: Any, stride: Any) -> None:
    numbers = [offset, *size, *stride] if isinstance(size, tuple) and isinstance(stride, tuple) else [None]
    if any(type(number) is not int or number < 0 for number in numbers):
        raise ValueError("a tensor's description is not valid")


def stored_type(dtype: dtypes.dtype) -> np.dtype:
    """The NumPy type for a checkpoint's elements. If there is none, the file is not to blame."""
    try:
        return dtypes.to_numpy(dtype)
    except NotImplementedError:
        raise lacking(dtype) from None
    except ModuleNotFoundError as error:
        raise Refused(error) from None


def rebuild_parameter(data: Tensor, requires_grad: bool, hooks: Any) -> Tensor:
    """A parameter that holds `data`."""
    return Parameter(data, requires_grad)


def rebuild_parameter_with_state(data: Tensor, requires_grad: bool, hooks: Any, state: dict[str, Any]) -> Tensor:
    """A parameter with attributes of its own."""
    return _with_state(Parameter(data, requires_grad), state)


def rebuild_subclass(rebuild: Any, kind: type, args: tuple[Any, ...], state: dict[str, Any]) -> Tensor:
    """A tensor of the class `kind`, or one with attributes of its own."""
    if rebuild not in (rebuild_tensor, rebuild_from_bytes, rebuild_meta) or not issubclass(kind, Tensor):
        raise ValueError("a tensor's description is not valid")
    tensor = rebuild(*args)
    return _with_state(wrap(tensor._data, kind).requires_grad_(tensor.requires_grad), state)


def _with_state(tensor: Tensor, state: Any) -> Tensor:
    if not isinstance(state, dict | None):
        raise ValueError("a tensor's attributes are not valid")
    tensor.__dict__.update(state or {})
    return tensor


class StorageType:
    """Stands for ``torch.FloatStorage`` and its family, which only say what a storage holds."""

    def __init__(self, dtype: dtypes.dtype) -> None:
        self.dtype = dtype


_WITHOUT_STORAGE_TYPE = "uint16", "uint32", "uint64", "complex32"
STORAGE_TYPES = {kind: StorageType(kind) for name, kind in dtypes.BY_NAME.items() if name not in _WITHOUT_STORAGE_TYPE}

# Everything of PyTorch's that a checkpoint of plain tensors may name.
KNOWN: dict[str, Any] = {
    "torch._utils._rebuild_tensor": rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": rebuild_tensor,
    "torch._utils._rebuild_tensor_v3": rebuild_from_bytes,
    "torch._utils._rebuild_meta_tensor_no_storage": rebuild_meta,
    "torch.storage.UntypedStorage": StorageType(dtypes.uint8),
    "torch._utils._rebuild_parameter": rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": rebuild_parameter_with_state,
    "torch._tensor._rebuild_from_type_v2": rebuild_subclass,
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": Parameter,
    "torch.Size": Size,
    "torch.device": devices.device,
    "torch.torch_version.TorchVersion": str,
    **{f"torch.{name}": kind for name, kind in dtypes.BY_NAME.items()},
    **{f"torch.{kind.legacy_name}Storage": storage for kind, storage in STORAGE_TYPES.items()},
    **{f"torch.{name}": kind for name, kind in vars(legacy).items() if isinstance(kind, legacy.TensorType)},
}
_NAMES = {id(value): name for name, value in KNOWN.items() if value is not str}

_LACKING = {
    "torch._utils._rebuild_sparse_tensor": "a tensor with a sparse layout",
    "torch._utils._rebuild_nested_tensor": "a nested tensor",
    "torch.nested._internal.nested_tensor._rebuild_njt": "a nested tensor with the jagged layout",
    "torch._utils._rebuild_qtensor": "a quantized tensor",
    "torch.serialization._get_layout": "a layout object",
}
_DTYPE = re.compile(r"torch\.(float|q?u?int|bits)\d\w*")


def require_supported(path: str) -> None:
    """Refuse the name of a dtype or layout that minigrad lacks, which no trust in the file would help."""
    if path in _LACKING or (path not in KNOWN and _DTYPE.fullmatch(path)):
        raise lacking(_LACKING.get(path, path))


def pytorch_name(value: Any) -> str | None:
    """Where PyTorch keeps a class, function or constant of minigrad's. None for everybody else's."""
    if id(value) in _NAMES:
        return _NAMES[id(value)]
    if isinstance(value, Public | Constant):
        return f"torch.{value.path if isinstance(value, Public) else value.name}"
    module = getattr(value, "__module__", None) or ""
    if module.partition(".")[0] != "minigrad":
        return None
    if module.startswith("minigrad.nn.functional"):
        module = "minigrad.nn.functional"
    elif module.startswith(("minigrad.ops", "minigrad.core", "minigrad.compat")):
        module = "minigrad"
    return f"torch{module.removeprefix('minigrad')}.{value.__qualname__}"


def find(module: str, name: str) -> Any:
    """The inverse of `pytorch_name`, for a module below ``torch``."""
    if f"{module}.{name}" in KNOWN:
        return KNOWN[f"{module}.{name}"]
    home = {"torch._C._nn": "torch.nn.functional", "torch._C": "torch"}.get(module, module).replace(
        "torch", "minigrad", 1
    )
    try:
        namespace = importlib.import_module(home)
        return namespace if name == "_VariableFunctionsClass" else getattr(namespace, name)
    except (ImportError, AttributeError):
        raise NotImplementedError(f"the checkpoint needs {module}.{name}, which minigrad lacks") from None
