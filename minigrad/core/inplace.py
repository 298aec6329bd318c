"""In-place ops, all derived by one routine: run the ordinary op, copy its result in, and take over its node."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from minigrad.core.base import alias, count_write
from minigrad.core.door import Op, bare, method
from minigrad.core.graph import Node, edge_to
from minigrad.core.mode import mode
from minigrad.core.record import record
from minigrad.core.saved import SavedResult, SavedTensor
from minigrad.core.views import CopyBackwards, rebase, replace_node
from minigrad.core.writing import check_fits, check_overlap, check_writable
from minigrad.kernels import SMALL, Array, clone

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def inplace(op: Op, allow_overlap: bool = False, name: str | None = None) -> Op:
    """The in-place form of `op`, which writes the result into its first argument."""
    compute = bare(op)

    def write(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        check_writable(input, (*args, *kwargs.values()) if kwargs else args)
        if not allow_overlap:
            check_overlap(input, args)
        data, old = input._data, input
        if mode.recording or allow_overlap or data.size >= SMALL:
            # The op runs on a stand-in for the old values, which keeps the old history and lends the op the
            # memory to write into. A small write outside the graph needs neither.
            old = alias(input)
            old._is_destination = True
            if mode.recording:
                old._node = edge_to(input)
                old._requires_grad = old._node is not None
        result = compute(old, *args, **kwargs)
        if result is old:
            return input
        check_fits(result._data, data)
        node = result._node and _adopt(input, old, result)
        if result._data is not data:
            data[...] = result._data
        count_write(input)
        if node is not None:
            rebase(input, node)
        return input

    return _named_after(op, write, name)


def destination(input: Tensor) -> Array:
    """For an op that changes part of its input: a copy to write into or, in its in-place form, the input's memory."""
    if not input._is_destination:
        return clone(input._data)
    input._is_destination = False
    return input._data


def inplace_layout(op: Op, renamed: dict[type[Node], type[Node]]) -> Op:
    """The in-place form of a view op, such as ``unsqueeze_``: the memory stays, and is looked at in a new way.

    PyTorch numbers these nodes apart from the op's own; `renamed` maps one to the other.
    """

    def change(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        check_writable(input, ())
        result = op(input, *args, **kwargs)
        input._data, input._accumulator = result._data, None
        count_write(input)
        if result._node is not None:
            result._node.__class__ = renamed[type(result._node)]
            replace_node(input, result._node)
            if input._view is not None:
                input._view.version = input._writes[0]
        return input

    return _named_after(op, change)


def _named_after(op: Op, function: Any, name: str | None = None) -> Op:
    functools.update_wrapper(function, op, updated=())
    function.__name__ = function.__qualname__ = name or op.__name__.strip("_") + "_"
    function.__doc__ = f"Like `{function.__name__[:-1]}`, but in place: the result replaces the first argument."
    function.ordinary = op
    return cast(Op, method(function))


def _adopt(target: Tensor, old: Tensor, result: Tensor) -> Node:
    """Prepare a result's node to describe a write to `target`, whose old values are about to go."""
    node = result._node
    assert node is not None
    if node.edges[0] is not old._node:  # the op is made of several nodes
        return cast(Node, record(CopyBackwards, target._data, (old, result))._node)
    node.dtype = target._data.dtype
    for saved in node.saved:
        if isinstance(saved, SavedResult):  # which now lives in the target
            saved.tensor, saved.version = alias(target), target._writes[0] + 1
        elif isinstance(saved, SavedTensor) and saved.tensor is old:
            old._data, old._writes = np.array(old._data), [saved.version]
    return node
