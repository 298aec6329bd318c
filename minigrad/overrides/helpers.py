"""For libraries that make their own functions overridable, or sort the functions that an override is given."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from minigrad.overrides.functions import Func, handle_torch_function, has_torch_function, resolve_name


def has_torch_function_unary(obj: Any) -> bool:
    """`has_torch_function`, for one value."""
    return has_torch_function((obj,))


def is_tensor_like(inp: Any) -> bool:
    """Whether `inp` is a tensor, or of a class with a ``__torch_function__``."""
    return hasattr(inp, "__torch_function__")


def is_tensor_method_or_property(func: Func) -> bool:
    """Whether `func` is a method of Tensor, or the getter of one of its properties."""
    return (resolve_name(func) or "").startswith("torch.Tensor.")


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Func], Func]:
    """A decorator that makes a function overridable by those of its arguments that `dispatcher` returns."""

    def decorate(function: Func) -> Func:
        @functools.wraps(function)
        def overridable(*args: Any, **kwargs: Any) -> Any:
            if has_torch_function(relevant := tuple(dispatcher(*args, **kwargs))):
                return handle_torch_function(overridable, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return overridable

    return decorate
