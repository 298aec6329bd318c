"""The meta device: tensors with a shape, a type and a layout, and no values.

Such a tensor looks into a block of zeros that cannot be written to, and so takes no memory. An op runs on those zeros,
to learn what its result would be like. Whatever would depend on the values is refused.
"""

from __future__ import annotations

import mmap
import threading
import weakref
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.core import devices
from minigrad.core.base import alias, wrap
from minigrad.core.door import PASS
from minigrad.core.mode import mode
from minigrad.kernels import Array
from minigrad.ops.creation.generator import current
from minigrad.ops.creation.options import new_shape
from minigrad.overrides.watcher import Rank, Watcher, map_tensors, tensors_in

_NEED_VALUES = frozenset(
    """item tolist numpy __array__ __dlpack__ __bool__ __float__ __int__ __index__ __contains__ equal allclose nonzero
    is_nonzero argwhere unique unique_consecutive masked_select bincount backward storage untyped_storage""".split()
)
_MAY_MIX = frozenset("to type_as copy_ __getitem__ __setitem__ view_as expand_as reshape_as".split())
_KEEP_VALUES = frozenset("requires_grad_ detach_ squeeze_ unsqueeze_ t_ transpose_ swapdims_ swapaxes_".split())
_BY_SIZES = frozenset("empty zeros ones rand randn".split())
_UNWRITABLE: dict[str, int] = {"flags": mmap.MAP_PRIVATE, "prot": mmap.PROT_READ} if hasattr(mmap, "PROT_READ") else {}

_blocks: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()  # by the logarithm of their size


def _blank(shape: tuple[int, ...], dtype: np.dtype, strides: tuple[int, ...] | None = None) -> Array:
    if strides is None:
        span = int(np.prod(shape, dtype=object)) * dtype.itemsize
    else:
        span = sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides)) + dtype.itemsize
    bits = max(span.bit_length(), 16)
    if (block := _blocks.get(bits)) is None:
        block = _blocks[bits] = np.frombuffer(mmap.mmap(-1, 2**bits, **_UNWRITABLE), devices.NO_VALUES)
        block.flags.writeable = False
        meta.hold(1)
        weakref.finalize(block, meta.hold, -1)
    return np.ndarray(shape, dtype, block, 0, strides)


class _Default(threading.local):
    stack: tuple[Any, ...] = ()  # the devices of the ``with`` blocks that are open


default = _Default()


class Meta(Watcher):
    """Watches for as long as there is a meta tensor, or a block that makes them."""

    rank = Rank.META
    holds = 0
    lock = threading.RLock()

    def hold(self, change: int) -> None:
        with self.lock:
            before, self.holds = self.holds, self.holds + change
            if not before:
                self.install()
            elif not self.holds:
                self.remove()

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, tensors = op.__name__, tensors_in(args, kwargs)
        blanks = [tensor for tensor in tensors if devices.is_meta(tensor._data)]
        asked = _device_asked(op, args, kwargs, bool(tensors))
        to_meta = bool(blanks) if asked is None else asked.type == "meta"
        if not (blanks or to_meta) or not hasattr(op, "bare") or name == "apply":
            return PASS
        with self.paused():
            if blanks:
                _check(name, args, tensors, blanks, to_meta)
            if name in ("__format__", "__deepcopy__"):
                return _as_object(op, *args)
            if asked is not None:
                kwargs = {key: value for key, value in kwargs.items() if key != "device"}
                args = tuple("cpu" if name == "to" and isinstance(a, str | devices.device) else a for a in args)
            if _only_writes(name, tensors):
                return args[0] if args else tensors[0]
            if name in _BY_SIZES and "out" not in kwargs:
                result = op((0,) * len(shape := new_shape(args, kwargs.pop("size", None))), **kwargs)
                result._data = _blank(shape, result._data.dtype)
                return result
            result = _run(op, args, kwargs, blanks)
            return map_tensors(lambda each: _without_values(each, tensors), result) if to_meta else result


meta = Meta()


def _device_asked(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], has_tensors: bool) -> devices.device | None:
    asked = kwargs.get("device")
    if op.__name__ == "cpu":
        asked = "cpu"
    elif op.__name__ in ("to", "type_as"):
        for arg in args[1:]:
            asked = arg.device if hasattr(arg, "_data") else arg if isinstance(arg, str | devices.device) else asked
    elif (
        asked is None and default.stack and not has_tensors and hasattr(op, "is_function") and op is not ops.from_numpy
    ):
        asked = default.stack[-1]
    if asked is not None and devices.device(asked).type != "meta":
        devices.require_cpu(asked)
    return None if asked is None else devices.device(asked)


def _check(name: str, args: tuple[Any, ...], tensors: list[Any], blanks: list[Any], to_meta: bool) -> None:
    is_mask = "getitem" in name and any(each._data.dtype.kind == "b" for each in tensors[1:])
    counts = (name == "repeat_interleave" and tensors[1:]) or (name == "where" and len(args) == 1)
    if name in _NEED_VALUES or is_mask or counts or (name == "grad" and len(args) > 1):
        kind = RuntimeError if name in ("item", "__bool__", "__float__", "__int__") else NotImplementedError
        raise (TypeError if name in ("numpy", "__array__") else kind)(
            f"Tensor.{name}() cannot be called on meta tensors in minigrad: they have no values"
        )
    into_values = (name.endswith("_") or "setitem" in name) and not devices.is_meta(tensors[0]._data)
    copied_in = into_values and name in ("copy_", "__setitem__")
    if (not to_meta and not name.startswith("new") and not name.endswith("_like")) or copied_in:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    mixed = name not in _MAY_MIX and any(each._data.ndim and not devices.is_meta(each._data) for each in tensors)
    if mixed or (into_values and not name.startswith("__")):
        raise RuntimeError("Tensor on device meta is not on the expected device cpu!")


def _only_writes(name: str, tensors: list[Any]) -> bool:
    """Whether an op changes nothing but values, as an initialiser does."""
    writes = name.endswith("_") and not name.startswith(("__", "resize", "set_", "as_strided")) or "setitem" in name
    return writes and name not in _KEEP_VALUES and not (mode.recording and any(each.requires_grad for each in tensors))


def _run(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], blanks: list[Any]) -> Any:
    """An op that writes gets memory of its own for the while. No op uses up random numbers."""
    generator = kwargs.get("generator") or current.generator
    mark, arrays = generator._mark(), [each._data for each in blanks]
    try:
        return op(*args, **kwargs)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        for each in blanks:
            each._data = np.zeros_like(each._data)
        try:
            return op(*args, **kwargs)
        finally:
            for each, array in zip(blanks, arrays):
                each._data = array
    finally:
        generator._rewind(mark)


def _without_values(result: Any, given: list[Any]) -> Any:
    if not devices.is_meta(data := result._data):
        if any(result is each for each in given):  # the original keeps its values
            result = ops.clone(result) if result.requires_grad and mode.recording else alias(result)
        result._data = _blank(data.shape, data.dtype, data.strides)
    return result


def _as_object(op: Any, tensor: Any, *args: Any) -> Any:
    if op.__name__ != "__deepcopy__":
        return object.__format__(tensor, *args)
    twin: Any = wrap(tensor._data, type(tensor))
    twin._requires_grad = tensor._requires_grad
    vars(twin).update(vars(tensor))
    return twin


def enter(device: devices.device) -> None:
    """From now on, new tensors of this thread go to `device`."""
    default.stack += (device,)
    if device.type == "meta":
        meta.hold(1)


def leave() -> None:
    """Undo the latest `enter`."""
    *rest, last = default.stack
    default.stack = tuple(rest)
    if last.type == "meta":
        meta.hold(-1)
