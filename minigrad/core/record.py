"""Recording: wrap an op's result in a tensor and, if an input requires grad, give it a node."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core.base import TensorBase, wrap
from minigrad.core.graph import MultiNode, Node, accumulator, next_order
from minigrad.core.kernels import Array
from minigrad.core.mode import anomaly, mode
from minigrad.core.saved import SavedResult, SavedTensor

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def record(kind: type[Node], data: Array, inputs: Sequence[Any], *saved: Any) -> Tensor:
    """The tensor for `data`, which an op computed from `inputs` (where a number or None makes an empty edge).

    `saved` becomes the extra arguments of ``kind.backward``. Tensors in it are watched for in-place writes; to save
    the op's own result, pass `data` itself.
    """
    result = wrap(data)
    if not mode.recording:
        return result
    edges: list[Node | None] = []
    tracked = False  # whether any input requires grad
    for operand in inputs:
        if isinstance(operand, TensorBase):
            # This is `edge_to`, written out because every op comes through here.
            if operand._view is not None and operand._view.refresh(operand):
                tracked = True
            if operand._requires_grad:
                tracked = True
                edges.append(operand._node or accumulator(operand))
                continue
        edges.append(None)
    if tracked:
        result._node = node = kind()
        result._requires_grad = True
        node.edges = edges
        node.order = next_order()
        node.shape = data.shape
        node.dtype = data.dtype
        if saved:
            save(node, saved, data, result)
        if anomaly.enabled:
            node.forward_stack = _user_stack()
    return result


def save(node: Node, values: Sequence[Any], data: Array, result: Any) -> None:
    """Keep `values` for the backward pass. Among them, `data` stands for `result`."""
    saved: list[Any] = []
    node.saved = saved
    for value in values:
        if isinstance(value, TensorBase):
            node.holds_tensors = True
            reader = node.read_by.get(node.saved_names[len(saved)]) if node.read_by else None
            value = SavedTensor(value) if reader is None or node.edges[reader] else None
        elif value is data:
            node.holds_tensors = True
            value = SavedResult(result)
        saved.append(value)


def connect(kind: type[MultiNode], inputs: Sequence[Any]) -> Any:
    """For an op with several results, the node alone; None if there is nothing to record."""
    node = record(kind, _NOTHING, inputs)._node
    if node is not None:
        node.shape = node.dtype = None
    return node


_NOTHING = np.empty(0)


def record_many(kind: type[MultiNode], arrays: Sequence[Array], inputs: Sequence[Any], *saved: Any) -> list[Tensor]:
    """`record` for an op with several differentiable results."""
    results = [wrap(data) for data in arrays]
    node = connect(kind, inputs)
    if node is not None:
        node.layouts, node.outputs = [(data.shape, data.dtype) for data in arrays], {}
        for index, result in enumerate(results):
            result._node, result._requires_grad = node.output(index), True
        save_many(node, saved, arrays, results)
    return results


def save_many(node: Node, values: Sequence[Any], arrays: Sequence[Array], results: Sequence[Tensor]) -> None:
    save(node, values, node, None)  # no value is the node, so this watches only the inputs
    for position, value in enumerate(values):
        for index, array in enumerate(arrays):
            if value is array:
                node.saved[position], node.holds_tensors = SavedResult(results[index], index), True


def fused(kind: type[Node]) -> Callable[[Callable[..., Array]], Callable[..., Any]]:
    """Make an array kernel callable from a derivative: given arrays it just runs, given tensors it is an op.

    Its tensor arguments come first. Those of its arguments that ``kind.backward`` names are saved.
    """

    def decorate(kernel: Callable[..., Array]) -> Callable[..., Any]:
        positions = [kernel.__code__.co_varnames.index(name) for name in kind.saved_names]

        @functools.wraps(kernel)
        def call(*args: Any) -> Any:
            if not isinstance(args[0], TensorBase):
                return kernel(*args)
            inputs, arrays = [], []
            for arg in args:
                if isinstance(arg, TensorBase):
                    inputs.append(arg)
                    arg = arg._data
                arrays.append(arg)
            return record(kind, kernel(*arrays), inputs, *map(args.__getitem__, positions))

        return call

    return decorate


def _user_stack() -> list[str]:
    """The calls that led to this op, without minigrad's own."""
    import os
    import traceback

    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(package)]
    return traceback.format_list(frames)
