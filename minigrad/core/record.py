"""Recording: wrap an op's result in a tensor and, if an input requires grad, give it a node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core.base import TensorBase, wrap
from minigrad.core.graph import MultiNode, Node, Output, accumulator, next_order
from minigrad.core.mode import mode
from minigrad.core.saved import SavedResult, SavedTensor
from minigrad.kernels import Array

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

onlookers: list[Any] = []  # each is called with every recorded result, even one from the inside of an op


def record(kind: type[Node], data: Array, inputs: Sequence[Any], *saved: Any) -> Tensor:
    """The tensor for `data`, which an op computed from `inputs` (where a number or None makes an empty edge).

    `saved` becomes the extra arguments of ``kind.backward``. Tensors in it are watched for in-place writes; to save
    the op's own result, pass `data` itself.
    """
    result = wrap(data)
    if not mode.recording:
        return result
    edges: list[Node | None] = []
    tracked = False
    for operand in inputs:
        edge = None
        if isinstance(operand, TensorBase):
            if (view := operand._view) is not None:
                tracked = tracked or view.base._requires_grad  # see `follows_base`
                if view.version != operand._writes[0]:
                    view.refresh(operand)
            if operand._requires_grad:
                edge, tracked = operand._node or accumulator(operand), True
        edges.append(edge)
    if tracked:
        node = result._node = kind()
        result._requires_grad = True
        node.edges, node.order = edges, next_order()
        node.shape, node.dtype = data.shape, data.dtype
        if saved:
            save(node, saved, data, result)
        if onlookers:
            for onlooker in tuple(onlookers):
                onlooker(result)
    return result


def save(node: Node, values: Sequence[Any], data: Array, result: Any) -> None:
    """Keep `values` for the backward pass. Among them, `data` stands for `result`."""
    saved: list[Any] = []
    node.saved, readers = saved, node.readers
    for value in values:
        if isinstance(value, TensorBase):
            node.holds_tensors = True
            is_read = len(saved) not in readers or node.edges[readers[len(saved)]]
            value = SavedTensor(value) if is_read else None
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
    results = [*map(wrap, arrays)]
    node = connect(kind, inputs)
    if node is not None:
        node.layouts, node.outputs = [(data.shape, data.dtype) for data in arrays], {}
        for index, result in enumerate(results):
            result._node, result._requires_grad = Output(node, index), True
        save_many(node, saved, arrays, results)
    return results


def save_many(node: Node, values: Sequence[Any], arrays: Sequence[Array], results: Sequence[Tensor]) -> None:
    """`save` for an op with several results, each of which is named among `values` by its array."""
    save(node, values, node, None)  # no value is the node, so this watches only the inputs
    for position, value in enumerate(values):
        for index, array in enumerate(arrays):
            if value is array:
                node.saved[position], node.holds_tensors = SavedResult(results[index], index), True
