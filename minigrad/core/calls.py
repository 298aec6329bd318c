"""What every public op shares: silence about inf and NaN, ``out=``, NumPy's keywords, and PyTorch's errors."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from minigrad.core.arguments import broadcast_shape
from minigrad.core.base import TensorBase, count_write
from minigrad.core.inplace import Op, check_fits, check_overlap, check_writable
from minigrad.core.kernels import laid_out
from minigrad.core.mode import silence
from minigrad.core.saved import SavedResult

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}
_UNSUPPORTED = {"names", "out_dtype", "sparse_grad", "memory_format", "layout"}
_FROM_NUMPY = (ValueError, AttributeError, MemoryError)


def op(function: Op) -> Op:
    """Make `function` a public op, ``torch.name``."""
    call = method(function)
    call.is_function = True  # type: ignore[attr-defined]
    return call


def elementwise(function: Op) -> Op:
    """The same for an op on each element by itself, whose result lies in memory as its operands do."""
    function.is_elementwise = True  # type: ignore[attr-defined]
    return op(function)


def method(function: Op) -> Op:
    """The same for an op that PyTorch has only as a method of Tensor, or in another namespace."""
    code, is_elementwise = inspect.unwrap(function).__code__, hasattr(function, "is_elementwise")
    parameters = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if not kwargs:
                result = silence().run(function, *args)
            elif parameters.issuperset(kwargs):
                result = silence().run(function, *args, **kwargs)
            else:
                result = silence().run(_call_with_extras, function, parameters, args, kwargs)
        except _FROM_NUMPY as error:
            raise _translate(error, function.__name__, (*args, *kwargs.values())) from None
        if is_elementwise and type(result) is not tuple and result._data.ndim > 1:
            _follow_layout(result, (*args, *kwargs.values()) if kwargs else args)
        return result

    call.bare = function  # type: ignore[attr-defined]
    return cast(Op, call)


def operator(public: Callable[..., Tensor], reflected: bool = False) -> Callable[[Any, Any], Tensor]:
    """An op as a binary operator, which leaves operands that it does not know to their own class."""
    function, is_elementwise = getattr(public, "bare", public), hasattr(public, "is_elementwise")

    def call(self: Any, other: Any) -> Tensor:
        try:
            result = silence().run(function, other, self) if reflected else silence().run(function, self, other)
        except (TypeError, *_FROM_NUMPY) as error:
            problem = _translate(error, function.__name__, (self, other))
            if isinstance(problem, TypeError):
                return NotImplemented
            raise problem from None
        if is_elementwise and result._data.ndim > 1:
            _follow_layout(result, (other, self) if reflected else (self, other))
        return result

    return call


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


def _call_with_extras(function: Any, parameters: frozenset[str], args: Sequence[Any], given: dict[str, Any]) -> Any:
    kwargs = {}
    for name, value in given.items():
        if name in parameters:
            kwargs[name] = value
        elif _ALIASES.get(name) in parameters:
            kwargs[_ALIASES[name]] = value
        elif name in _UNSUPPORTED and "options" not in function.__code__.co_varnames:
            raise NotImplementedError(f"minigrad does not support the argument {name!r} of {function.__name__}()")
        elif name != "out":
            kwargs[name] = value
    out = None if "out" in parameters else given.get("out")
    if out is None:
        return function(*args, **kwargs)
    if isinstance(out, TensorBase):
        if "options" in function.__code__.co_varnames:  # a factory fills `out` in its own type
            kwargs.setdefault("dtype", cast("Tensor", out).dtype)
        return _store(function(*args, **kwargs), out, function.__name__)
    results = function(*args, **kwargs)
    return type(results)(
        [_store(result, target, function.__name__) for result, target in zip(results, out, strict=True)]
    )


def _store(result: Tensor, out: Any, name: str) -> Tensor:
    if result.requires_grad:
        raise RuntimeError(
            f"{name}(): functions with out=... arguments don't support automatic differentiation, "
            "but one of the arguments requires grad."
        )
    check_writable(out, ())
    check_overlap(out, ())
    data = result._data
    if out._data.shape == data.shape:
        target = out._data
    elif out._data.size == data.size:
        target = out._data.reshape(data.shape)
    else:
        target = data.astype(out._data.dtype)
    check_fits(data, target)
    target[...] = data
    out._data = target
    count_write(out)
    return out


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
