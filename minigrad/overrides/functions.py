"""``__torch_function__``: the class of an argument, or a mode, takes a call before the op runs."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, cast

from minigrad import ops
from minigrad._tensor import Tensor, disabled_torch_function
from minigrad.autograd.function import Function
from minigrad.core import devices, door, dtypes
from minigrad.core.base import Size
from minigrad.core.door import PASS
from minigrad.overrides.watcher import Rank, Watcher

Func = Callable[..., Any]

_PLAIN = {Tensor, int, float, bool, str, slice, type(None), type(...), Size, dtypes.dtype, devices.device}
_NEVER_OFFERED = {vars(Function)["apply"].__func__, Tensor.__iter__, ops.is_tensor, ops.from_numpy, ops.from_dlpack}
_TAKE_DATA = {ops.tensor, ops.as_tensor, ops.asarray}  # a tensor is mere data to them, so only modes are asked

# What an override gets as `func`, where that is not the function which passed the door.
_AS_WRITTEN: dict[Any, Any] = {
    ops.equals: Tensor.__eq__,
    door.as_method(ops.divide_into): Tensor.__rdiv__,
    door.as_method(cast(Any, ops.rsub)): Tensor.__rsub__,
    **{
        member.fget: member.__get__
        for base in Tensor.__mro__
        for member in vars(base).values()
        if isinstance(member, property) and not hasattr(member.fget, "is_function")
    },
}


class _State(threading.local):
    subclasses = True  # whether the classes of arguments are asked
    anything = True  # whether they or modes are
    modes: tuple[_ModeWatcher, ...] = ()


state = _State()


class _Switch:
    name: str

    def __enter__(self) -> None:
        self.before = getattr(state, self.name)
        setattr(state, self.name, False)

    def __exit__(self, *error: object) -> None:
        setattr(state, self.name, self.before)


class DisableTorchFunctionSubclass(_Switch):
    """Inside this block, ops treat every subclass as a plain tensor. Modes are still asked."""

    name = "subclasses"


class DisableTorchFunction(_Switch):
    """Inside this block, neither subclasses nor modes are asked."""

    name = "anything"


def overriders(values: Iterable[Any]) -> list[Any]:
    """One value for each class that overrides ops: from left to right, but a subclass ahead of its parents."""
    found: list[Any] = []
    for value in values if state.subclasses and state.anything else ():
        kind = value if isinstance(value, type) else type(value)
        handler = getattr(kind, "__torch_function__", None)
        if handler is disabled_torch_function:
            _PLAIN.add(kind)  # such as Parameter, which is turned away at once from now on
        if kind in _PLAIN or handler is None:
            continue
        if not any(type(other) is type(value) for other in found):
            parents = [place for place, other in enumerate(found) if isinstance(value, type(other))]
            found.insert(min(parents, default=len(found)), value)
    return found


def _operands(args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    values = []
    for value in (*args, *kwargs.values()):
        if not isinstance(value, list | tuple):
            values.append(value)
        elif not _PLAIN.issuperset(map(type, value)):
            values += value
    return [value for value in values if not isinstance(value, type)]


def _offer(func: Func, takers: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    types = tuple(map(type, takers))
    for taker in takers:
        result = taker.__torch_function__(func, types, args, *[kwargs] if kwargs else [])
        if result is not NotImplemented:
            return result
    raise TypeError(
        f"Multiple dispatch failed for '{resolve_name(func) or func}'; all __torch_function__ handlers returned "
        f"NotImplemented. No implementation found on the types that implement __torch_function__: {list(types)}"
    )


def keep_subclass(cls: type, func: Func, types: Sequence[type], args: Sequence[Any], kwargs: Any) -> Any:
    """What `Tensor.__torch_function__` does: run the op, and give its results the class `cls`."""
    if not all(issubclass(cls, kind) for kind in types):
        return NotImplemented
    with DisableTorchFunctionSubclass():
        result = func(*args, **kwargs or {})
        return result if func in get_default_nowrap_functions() else _converted(result, cls)


def _converted(result: Any, cls: type) -> Any:
    if isinstance(result, Tensor) and not isinstance(result, cls):
        return result.as_subclass(cls)
    if isinstance(result, tuple | list) and any(isinstance(item, Tensor) for item in result):
        return type(result)([_converted(item, cls) for item in result])
    return result


def get_default_nowrap_functions() -> set[Func]:
    """The getters whose result keeps its own class, so that ``x.grad is x.grad``."""
    return {vars(Tensor)[name].__get__ for name in ("grad", "_base")}


class Subclasses(Watcher):
    """Installed for good by the first class that overrides ops, so it turns plain calls away at once."""

    rank = Rank.SUBCLASS

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for arg in (*args, *kwargs.values()) if kwargs else args:
            kind = type(arg)
            if kind not in _PLAIN and not (kind in (tuple, list) and _PLAIN.issuperset(map(type, arg))):
                return self.handle(op, args, kwargs)
        return PASS

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op in _NEVER_OFFERED or op in _TAKE_DATA or not (takers := overriders(_operands(args, kwargs))):
            return PASS
        return _offer(_AS_WRITTEN.get(op, op), takers, args, kwargs)


subclasses = Subclasses()
_installing = threading.Lock()


def watch_subclasses() -> None:
    """From now on, look at the classes of every op's arguments."""
    with _installing:
        if subclasses not in door.watchers:
            subclasses.install()


def redirect(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Offer a call that failed to its arguments that are no tensors, unless another op made it: then that one is."""
    if subclasses in door.watchers:  # which has offered it already
        return PASS
    frame = sys._getframe(3)  # above the door's own two
    while frame and frame.f_globals.get("__package__") != __package__:
        if not frame.f_globals.get("__name__", "").startswith("minigrad."):
            break
        if frame.f_globals is vars(door) and frame.f_code.co_name == "public":
            return PASS
        frame = frame.f_back  # type: ignore[assignment]
    return subclasses.handle(op, args, kwargs)


class TorchFunctionMode:
    """Inside ``with mode:``, every op of this thread goes to ``mode.__torch_function__``, during which it is off."""

    def __torch_function__(self, func: Func, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError

    def __enter__(self) -> Self:
        state.modes = (*state.modes, _ModeWatcher(self).__enter__())
        return self

    def __exit__(self, *error: object) -> None:
        state.modes[-1].remove()
        state.modes = state.modes[:-1]


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that changes nothing."""

    def __torch_function__(self, func: Func, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **kwargs or {})


class _ModeWatcher(Watcher):
    rank = Rank.MODE

    def __init__(self, mode: TorchFunctionMode) -> None:
        self.mode = mode

    def __call__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op in _NEVER_OFFERED or self not in _active_modes():
            return PASS
        takers = [] if op in _TAKE_DATA else overriders(_operands(args, kwargs))
        return self.offer(_AS_WRITTEN.get(op, op), takers, args, kwargs)

    def offer(self, func: Func, takers: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        before, state.modes = state.modes, tuple(each for each in state.modes if each is not self)
        try:
            result = self.mode.__torch_function__(func, tuple(map(type, takers)), args, *[kwargs] if kwargs else [])
        finally:
            state.modes = before
        return _offer(func, takers, args, kwargs) if result is NotImplemented else result


def _active_modes() -> tuple[_ModeWatcher, ...]:
    return state.modes if state.anything else ()


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether a mode is on, or one of these values overrides ops. A plain tensor or Parameter does not."""
    return bool(_active_modes() or overriders(relevant_args))


def has_torch_function_variadic(*args: Any) -> bool:
    """`has_torch_function`, for values given one by one."""
    return has_torch_function(args)


def handle_torch_function(public_api: Func, relevant_args: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    """Offer a call of your own function `public_api` to the modes, and to the classes of `relevant_args`."""
    takers = overriders(relevant_args)
    if modes := _active_modes():
        return modes[-1].offer(public_api, takers, args, kwargs)
    return _offer(public_api, takers, args, kwargs)


def resolve_name(f: Any) -> str | None:
    """The public name of a function that can be overridden, such as "torch.Tensor.add". None for any other."""
    if isinstance(getter := getattr(f, "__self__", None), property):
        return f"torch.Tensor.{getter.fget.__name__}.__get__"  # type: ignore[union-attr]
    name = getattr(f, "__name__", "")
    for home in "", ".nn.functional", ".linalg", ".special", ".autograd":
        module = sys.modules.get(f"minigrad{home}")
        if module and vars(module).get(name) is f and hasattr(f, "bare"):
            return f"torch{home}.{name}"
    names = [each for base in Tensor.__mro__ for each, member in vars(base).items() if member is f]
    return f"torch.Tensor.{name if name in names else names[0]}" if names and callable(f) else None
