"""The meta device: tensors with a shape, a type and a layout, and no values.

No op has a rule for it. Most run in `miniature`. The rest run their own code on the zeros that a meta tensor looks
into, which costs nothing for a view or for an op that is made of others. Whatever needs the values is refused.
"""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.core import devices
from minigrad.core.base import alias, count_write, wrap
from minigrad.core.door import PASS
from minigrad.core.graph import next_order
from minigrad.core.mode import mode
from minigrad.ops.creation.generator import current
from minigrad.overrides import blanks
from minigrad.overrides.blanks import blank
from minigrad.overrides.miniature import in_miniature
from minigrad.overrides.watcher import Rank, Watcher, map_tensors, nodes_since, tensors_in

_NEED_VALUES = frozenset(
    """item tolist numpy __array__ __dlpack__ __bool__ __float__ __int__ __index__ __contains__ equal allclose nonzero
    is_nonzero argwhere unique unique_consecutive masked_select bincount storage untyped_storage apply_ lstsq""".split()
)
# These need the values of any tensor after the first.
_NEED_LATER_VALUES = frozenset("repeat_interleave tensor_split split split_with_sizes narrow select cov".split())
_MAY_MIX = frozenset("to type_as copy_ __getitem__ __setitem__ view_as expand_as reshape_as ctc_loss".split())


class _State(threading.local):
    stack: tuple[Any, ...] = ()  # the devices of the ``with`` blocks that are open
    inside = False  # whether an op on meta tensors is running, and the calls that come are its own
    let_through: Any = None  # the op that `_at_full_size` is about to call


default = _State()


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
        if op is default.let_through:
            default.let_through = None
            return PASS
        name, tensors = op.__name__, tensors_in(args, kwargs)
        if any(hasattr(type(tensor), "materialize") for tensor in tensors):  # a lazy layer's, which has no array yet
            return PASS
        any_meta = any(devices.is_meta(tensor._data) for tensor in tensors)
        asked = _device_asked(op, args, kwargs, bool(tensors))
        to_meta = any_meta if asked is None else asked.type == "meta"
        if not (any_meta or to_meta) or not hasattr(op, "bare") or name == "apply":
            return PASS
        if name == "backward" or (name == "grad" and (args[1:] or kwargs)):  # and not the property
            return PASS if mode.transformed else _backward_pass(op, args, kwargs)
        if any_meta:
            _check_values_unused(name, args, kwargs, tensors)
        if any_meta and not default.inside:
            _check_devices(name, tensors, to_meta)
        if name in ("__format__", "__deepcopy__"):
            return _as_object(op, *args)
        if asked is not None:
            kwargs = {key: value for key, value in kwargs.items() if key != "device"}
            args = tuple("cpu" if name == "to" and isinstance(a, str | devices.device) else a for a in args)
        if not to_meta:
            with self.paused():
                return op(*args, **kwargs)
        if name in ("to", "type_as") and not devices.is_meta(args[0]._data):
            op, kwargs = ops.to, {**kwargs, "copy": True}
        if (out := kwargs.get("out")) is not None:
            return _into(out, _run(op, args, {key: value for key, value in kwargs.items() if key != "out"}))
        return _run(op, args, kwargs)


meta = Meta()
blanks.counters.append(meta.hold)


def _device_asked(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], has_tensors: bool) -> devices.device | None:
    asked = kwargs.get("device")
    if op.__name__ == "cpu":
        asked = "cpu"
    elif op.__name__ in ("to", "type_as"):
        for arg in args[1:]:
            asked = arg.device if hasattr(arg, "_data") else arg if isinstance(arg, str | devices.device) else asked
    elif asked is None and default.stack and not (has_tensors or default.inside) and hasattr(op, "is_function"):
        asked = None if op is ops.from_numpy else default.stack[-1]
    if asked is not None and devices.device(asked).type != "meta":
        devices.require_cpu(asked)
    return None if asked is None else devices.device(asked)


def _check_values_unused(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Any]) -> None:
    others = [each._data for each in tensors[1:] if devices.is_meta(each._data)]
    if (
        name in _NEED_VALUES
        or (name == "__getitem__" and any(data.dtype.char in "?B" for data in others))
        or (name in _NEED_LATER_VALUES and others)
        or (name in ("where", "repeat_interleave") and len(args) + len(kwargs) == 1)
        or (name == "one_hot" and (*args[1:], kwargs.get("num_classes", -1))[0] == -1)
    ):
        kind = RuntimeError if name in ("item", "__bool__", "__float__", "__int__", "one_hot") else NotImplementedError
        raise (TypeError if name in ("numpy", "__array__") else kind)(
            f"Tensor.{name}() cannot be called on meta tensors in minigrad: they have no values"
        )


def _check_devices(name: str, tensors: list[Any], to_meta: bool) -> None:
    into_values = (name.endswith("_") or "setitem" in name) and not devices.is_meta(tensors[0]._data)
    copied_in = into_values and name in ("copy_", "__setitem__")
    if (not to_meta and not name.startswith("new") and not name.endswith("_like")) or copied_in:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    mixed = name not in _MAY_MIX and any(each._data.ndim and not devices.is_meta(each._data) for each in tensors)
    if mixed or (into_values and not name.startswith("__")):
        raise RuntimeError("Tensor on device meta is not on the expected device cpu!")


def _backward_pass(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """On tensors and not on arrays, so that the sums of gradients pass the door too."""
    mode.transformed = True
    try:
        return op(*args, **kwargs)
    finally:
        mode.transformed = False


def _run(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """No op uses up random numbers, or leaves values in its result or in the graph."""
    generator, given = kwargs.get("generator") or current.generator, tensors_in(args, kwargs)
    was_inside, default.inside = default.inside, True
    mark, since = generator._mark(), next_order()
    try:
        with meta.paused():
            result = in_miniature(op, args, kwargs)
        if result is NotImplemented:
            result = _at_full_size(op, args, kwargs, given)
        result = map_tensors(lambda each: _without_values(each, given, since), result)
    finally:
        default.inside = was_inside
        generator._rewind(mark)
    if not was_inside:  # until then an op may still look at the nodes of those that it is made of
        for node in nodes_since(since, tensors_in(result, args[:1])):
            blanks.hollow_out(node)
    return result


def _at_full_size(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], given: list[Any]) -> Any:
    """The ops that `op` calls come to the watcher in their turn. If it writes, it gets memory for the while."""
    try:
        default.let_through = op
        return op(*args, **kwargs)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
    finally:
        default.let_through = None
    if op is ops.setitem and not (mode.recording and any(each.requires_grad for each in given)):
        return count_write(args[0])
    owners = {id(each): each for tensor in given for each in (tensor._base, tensor) if each is not None}
    arrays = [(each, each._data) for each in owners.values() if devices.is_meta(each._data)]
    size = max(data.ctypes.data - data.base.ctypes.data + _span(data) for _, data in arrays)
    memories = {id(each._writes): np.zeros(size, np.uint8) for each, _ in arrays}  # a view shares its base's
    for each, data in arrays:
        offset = data.ctypes.data - data.base.ctypes.data
        each._data = np.ndarray(data.shape, data.dtype, memories[id(each._writes)], offset, data.strides)
    try:
        with meta.paused():
            return op(*args, **kwargs)
    finally:
        for each, data in arrays:
            each._data = data


def _span(data: Any) -> int:
    return blanks.span(data.shape, data.itemsize, data.strides)


def _without_values(result: Any, given: list[Any], since: float) -> Any:
    if devices.is_meta(data := result._data):
        return result
    if any(result is each for each in given):  # the original keeps its values
        with meta.paused():
            result = ops.clone(result) if result.requires_grad and mode.recording else alias(result)
    result._data, result._view = blank(data.shape, data.dtype, data.strides), None
    blanks.move_saved(nodes_since(since, [result]), {id(data): result._data})
    return result


def _into(out: Any, result: Any) -> Any:
    for target, each in zip(tensors_in(out), tensors_in(result), strict=True):
        if target.shape != each.shape:
            target._data = blank(each.shape, target._data.dtype)
        count_write(target)
    return out if len(tensors_in(out)) == 1 else type(result)(out)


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
