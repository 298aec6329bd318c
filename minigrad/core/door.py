"""The door: the one wrapper that every public op passes, where it can be watched or redirected.

While nothing watches, that costs one test. `vmap`, forward mode, tensor subclasses and the meta device are all
watchers, and live outside the core. The wrapper also does what all ops share: it silences NumPy's warnings about inf
and NaN, takes ``out=`` and NumPy's keywords, and turns NumPy's errors into PyTorch's. An `operator` makes the same
test, and then has less to do.
"""

from __future__ import annotations

import contextvars
import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from minigrad.core.arguments import broadcast_shape
from minigrad.core.base import TensorBase
from minigrad.core.devices import MetaDeviceAsked
from minigrad.core.graph import Node
from minigrad.core.keywords import call_with_extras
from minigrad.core.mode import silence
from minigrad.core.record import record
from minigrad.core.saved import SavedResult
from minigrad.kernels import NARROW, Array, laid_out

if TYPE_CHECKING:
    from minigrad._tensor import Tensor
    from minigrad.ops.signatures import Params, Public, Result

Op = TypeVar("Op", bound=Callable[..., Any])

_run: Any = contextvars.Context.run
PASS: Any = object()  # a watcher's answer to a call that it has no interest in
watchers: list[Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]] = []  # each is asked with (op, args, kwargs)


def ask_watchers(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for watcher in tuple(watchers):
        if (result := watcher(op, args, kwargs)) is not PASS:
            return result
    return PASS


def op(function: Callable[Params, Result]) -> Public[Params, Result]:
    """Make `function` a public op, ``torch.name``."""
    public = method(function)
    public.is_function = True  # type: ignore[attr-defined]
    return public


def elementwise(function: Callable[Params, Result]) -> Public[Params, Result]:
    """The same for an op on each element by itself, whose result lies in memory as its operands do."""
    function.is_elementwise = True  # type: ignore[attr-defined]
    return op(function)


def method(function: Callable[Params, Result]) -> Public[Params, Result]:
    """The same for an op that PyTorch has only as a method of Tensor, or in another namespace."""
    names, _, more_keywords = inspect.getargs(inspect.unwrap(function).__code__)
    parameters, is_elementwise = frozenset([*names, more_keywords or ""]), hasattr(function, "is_elementwise")

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        if watchers and (result := ask_watchers(public, args, kwargs)) is not PASS:
            return result
        try:
            if not kwargs:
                result = _run(*(silence(), function) + args)  # as below, but Python unpacks one tuple quicker
            elif parameters.issuperset(kwargs):
                result = silence().run(function, *args, **kwargs)
            else:
                result = silence().run(call_with_extras, function, parameters, args, kwargs)
        except Exception as error:
            return _recover(error, public, args, kwargs)
        if is_elementwise and type(result) is not tuple and result._data.ndim > 1:
            _follow_layout(result, (*args, *kwargs.values()) if kwargs else args)
        return result

    public.bare = function  # type: ignore[attr-defined]
    return cast("Public[Params, Result]", public)


def watchable(function: Op) -> Op:
    """The door alone, for what computes nothing itself: a property, or a function that only calls other ops."""

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        if watchers and (result := ask_watchers(public, args, kwargs)) is not PASS:
            return result
        try:
            return function(*args, **kwargs) if kwargs else function(*args)
        except Exception as error:
            return _recover(error, public, args, kwargs, computes=False)

    public.bare = function  # type: ignore[attr-defined]
    return cast(Op, public)


def bare(public: Op) -> Op:
    """An op without its door, for use inside another, which has passed one already."""
    return cast(Op, getattr(public, "bare", public))


@functools.cache
def as_method(function: Any) -> Any:
    """A second door to an op, so that an override can tell ``x.add(y)`` from ``torch.add(x, y)``."""
    if not hasattr(function, "is_function"):
        return function
    twin: Any = method(function.bare)
    twin.same_as, twin.__module__, twin.__qualname__ = function, "minigrad._tensor", f"Tensor.{twin.__name__}"
    return twin


def operator(public: Callable[..., Tensor], reflected: bool = False) -> Callable[[Any, Any], Tensor]:
    """An op as a binary operator, which leaves operands that it does not know to their own class."""
    public = as_method(public)
    function = bare(public)
    plain = getattr(function, "when_wide", function)
    widens, is_elementwise = plain is not function, hasattr(function, "is_elementwise")

    def call(self: Any, other: Any) -> Tensor:
        try:
            if watchers or reflected or (widens and self._data.dtype.char in NARROW):
                return public(other, self) if reflected else public(self, other)
            try:  # with no keywords and nothing to widen, this is all that the door would do
                result = silence().run(plain, self, other)
            except Exception as error:
                return _recover(error, public, (self, other), {})
            if is_elementwise and result._data.ndim > 1:
                _follow_layout(result, (self, other))
            return result
        except TypeError:
            if isinstance(other, TensorBase | int | float | np.number):
                raise
            return NotImplemented

    call.__doc__ = f"The operator for `{public.__name__}`."
    return call


def fused(kind: type[Node]) -> Callable[[Callable[..., Array]], Callable[..., Any]]:
    """Make an array kernel callable from a derivative: given arrays it just runs, given tensors it is an op.

    Its tensor arguments come first. Those of its arguments that ``kind.backward`` names are saved.
    """

    def decorate(kernel: Callable[..., Array]) -> Callable[..., Any]:
        positions = [inspect.unwrap(kernel).__code__.co_varnames.index(name) for name in kind.saved_names]

        @watchable
        @functools.wraps(kernel)
        def on_tensors(*args: Any) -> Tensor:
            result = kernel(*[arg._data if isinstance(arg, TensorBase) else arg for arg in args])
            inputs = [arg for arg in args if isinstance(arg, TensorBase)]
            return record(kind, result, inputs, *[args[position] for position in positions])

        @functools.wraps(kernel)
        def call(*args: Any) -> Any:
            return on_tensors(*args) if isinstance(args[0], TensorBase) else kernel(*args)

        call.op = on_tensors  # type: ignore[attr-defined]
        return call

    return decorate


def overrides(name: str) -> Any:
    """A module of `minigrad.overrides`, which builds on the whole engine and so is loaded only when it is needed."""
    return importlib.import_module(f"minigrad.overrides.{name}")


def _recover(error: Exception, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], computes: bool = True) -> Any:
    """A second chance for a call that failed. What is looked for only here costs other calls nothing."""
    given, result = (*args, *kwargs.values()), PASS
    values = [value for arg in given for value in (arg if isinstance(arg, list | tuple) else (arg,))]
    if isinstance(error, MetaDeviceAsked):
        result = overrides("meta").meta(op, args, kwargs)
    elif any(hasattr(type(value), "__torch_function__") and not isinstance(value, TensorBase) for value in values):
        result = overrides("functions").redirect(op, args, kwargs)
    if result is not PASS:
        return result
    if computes and isinstance(error, ValueError | AttributeError | MemoryError):
        raise _translate(error, op.bare.__name__, given) from None
    raise


def _follow_layout(result: Tensor, args: Sequence[Any]) -> None:
    for arg in args:
        if isinstance(arg, TensorBase) and not arg._data.flags.c_contiguous:
            break
    else:
        return
    if not any(result is arg for arg in args):
        old = result._data
        result._data = laid_out(old, [arg._data for arg in args if isinstance(arg, TensorBase)])
        for saved in result._node.saved if result._node else ():
            if isinstance(saved, SavedResult) and saved.tensor._data is old:
                saved.tensor._data = result._data


def _translate(error: BaseException, name: str, args: Sequence[Any]) -> BaseException:
    """PyTorch's exception for a mistake that NumPy, or a missing attribute, noticed first."""
    text = str(error).strip()
    if isinstance(error, AttributeError) and error.name == "_data":
        which = "argument 'input' (position 1)" if args and error.obj is args[0] else "argument"
        kind = "numpy.ndarray" if type(error.obj).__name__ == "ndarray" else type(error.obj).__name__
        return TypeError(f"{name}(): {which} must be Tensor, not {kind}")
    if isinstance(error, AttributeError) and error.name == "__index__":
        return TypeError(f"{name}(): argument must be int, not {type(error.obj).__name__}")
    if isinstance(error, MemoryError) or "too big" in text or "Maximum allowed" in text:
        return RuntimeError(f"{name}(): can't allocate memory. {text}")
    if isinstance(error, ValueError) and ("broadcast" in text or "negative dimensions" in text):
        try:
            broadcast_shape(*[arg._data.shape for arg in args if isinstance(arg, TensorBase)])
        except RuntimeError as mismatch:
            return mismatch
        return RuntimeError(f"{name}(): {text}")
    return error
