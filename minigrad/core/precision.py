"""float16 and bfloat16 only store numbers. Ops and derivatives compute in float32, and round once at the end."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from minigrad.core.base import TensorBase, alias
from minigrad.core.graph import MultiNode, edge_to
from minigrad.core.saved import SavedResult, SavedTensor
from minigrad.kernels import FLOATING, NARROW, WIDE, wide

Op = TypeVar("Op", bound=Callable[..., Any])


def widened(function: Op) -> Op:
    """For an op that takes several steps, or a number: run it on float32 twins of its narrow tensors."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        first = args[0] if args else kwargs.get("input")
        if isinstance(first, TensorBase) and first._data.dtype.char in NARROW:
            return _run_wide(function, first._data.dtype, args, kwargs)
        return function(*args, **kwargs) if kwargs else function(*args)

    call.when_wide = function  # type: ignore[attr-defined]
    return cast(Op, call)


def _run_wide(function: Callable[..., Any], narrow: np.dtype, args: Any, kwargs: dict[str, Any]) -> Any:
    originals: dict[Any, Any] = {}  # by twin

    def twin(value: Any) -> Any:
        if not (isinstance(value, TensorBase) and value._data.dtype == narrow):
            return value
        result = alias(value)
        result._data, result._node = wide(value._data), edge_to(value)
        result._requires_grad, originals[result] = result._node is not None, value
        return result

    floats = [each._data for each in (*args, *kwargs.values()) if isinstance(each, TensorBase)]
    floats = [data for data in floats if data.dtype.kind in FLOATING and (data.ndim or not floats[0].ndim)]
    if kwargs.get("dtype") is not None or any(data.dtype != narrow for data in floats):
        return function(*args, **kwargs)  # the result has another type, or the op refuses the mixture
    output = function(*map(twin, args), **{name: twin(value) for name, value in kwargs.items()})
    results = output if isinstance(output, tuple) else (output,)
    for result in results:
        if result not in originals and result._data.dtype == WIDE:
            result._data = result._data.astype(narrow)
            if result._node is not None:
                _narrow_node(result, results, originals)
    return originals.get(output, output) if isinstance(output, TensorBase) else output


def _narrow_node(result: Any, results: tuple[Any, ...], originals: dict[Any, Any]) -> None:
    """Make a result's node look as if the op had run on the tensors themselves."""
    result._node.dtype = result._data.dtype
    node, index = result._node.origin()
    if isinstance(node, MultiNode):
        node.layouts[index] = result._data.shape, result._data.dtype
    for saved in node.saved:
        if isinstance(saved, SavedResult):
            saved.tensor._data = results[saved.index]._data
        elif isinstance(saved, SavedTensor):
            saved.tensor = originals.get(saved.tensor, saved.tensor)
