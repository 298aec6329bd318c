"""The keywords that every op takes without naming them: ``out=``, and NumPy's spellings such as ``axis=``."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, cast

from minigrad.core.base import TensorBase, count_write
from minigrad.core.writing import check_fits, check_overlap, check_writable

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}
_UNSUPPORTED = {"names", "out_dtype", "sparse_grad", "memory_format", "layout"}


def respelled(given: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    return {
        _ALIASES[name] if name not in parameters and _ALIASES.get(name) in parameters else name: value
        for name, value in given.items()
    }


def call_with_extras(function: Any, parameters: Collection[str], args: Sequence[Any], given: dict[str, Any]) -> Any:
    kwargs, is_factory = respelled(given, parameters), "options" in parameters
    for name in () if is_factory else _UNSUPPORTED.intersection(kwargs).difference(parameters):
        raise NotImplementedError(f"minigrad does not support the argument {name!r} of {function.__name__}()")
    out = None if "out" in parameters else kwargs.pop("out", None)
    if out is None:
        return function(*args, **kwargs)
    if isinstance(out, TensorBase):
        if hasattr(function, "into") and function.into(out, *args, **kwargs) is out:  # a random op
            return out
        if is_factory:  # which fills `out` in its own type
            kwargs.setdefault("dtype", cast("Tensor", out).dtype)
        return _store(function(*args, **kwargs), out, function.__name__)
    results = function(*args, **kwargs)
    return type(results)([_store(each, target, function.__name__) for each, target in zip(results, out, strict=True)])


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
