"""Recording: wrap an op's result in a tensor and, if an input requires grad, give it a node."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from minigrad.core.base import INFERENCE, TensorBase, wrap
from minigrad.core.graph import MultiNode, Node, accumulator, next_order
from minigrad.core.kernels import Array
from minigrad.core.mode import anomaly, mode

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def record(kind: type[Node], data: Array, inputs: Sequence[Any], *saved: Any) -> Tensor:
    """The tensor for `data`, which an op computed from `inputs` (where a number or None makes an empty edge).

    `saved` becomes the extra arguments of ``kind.backward``. Tensors in it are watched for in-place writes; to save
    the op's own result, pass `data` itself.
    """
    result = wrap(data)
    node = connect(kind, inputs)
    if node is not None:
        node.shape, node.dtype = data.shape, data.dtype
        result._node, result._requires_grad = node, True
        if saved:
            save(node, saved, (data,), (result,))
    return result


def connect(kind: Callable[[], Any], inputs: Sequence[Any]) -> Any:
    """A new node with an edge for each input, or None if there is nothing to record."""
    if not mode.recording:
        return None
    edges, tracked = [], False
    for operand in inputs:
        edge = None
        if isinstance(operand, TensorBase):
            if operand._view is not None and operand._view.refresh(operand):
                tracked = True
            if operand._requires_grad:
                edge, tracked = operand._node or accumulator(operand), True
        edges.append(edge)
    if not tracked:
        return None
    node = kind()
    node.edges, node.order = edges, next_order()
    if anomaly.enabled:
        node.forward_stack = _user_stack()
    return node


def save(node: Node, values: Sequence[Any], arrays: Sequence[Array], results: Sequence[Tensor]) -> None:
    """Keep `values` for the backward pass, noting the version of each tensor and of each of the op's own `arrays`."""
    node.saved = saved = [*values]
    sources: Any = None
    for position, value in enumerate(values):
        if isinstance(value, TensorBase):
            if sources is None:
                node.sources = sources = []
            if position in node.read_by and node.edges[node.read_by[position]] is None:
                saved[position] = None
                continue
            writes = value._writes
            if writes[0] == INFERENCE:
                raise RuntimeError(
                    "Inference tensors cannot be saved for backward. Use a clone made outside inference mode, "
                    "or make the tensor under no_grad instead."
                )
            saved[position] = value._data
            sources.append((position, value, writes, writes[0]))
        else:
            for index, array in enumerate(arrays):
                if value is array:
                    if sources is None:
                        node.sources = sources = []
                    writes, saved[position] = results[index]._writes, results[index]._data
                    sources.append((position, index, writes, writes[0]))


def record_many(kind: type[MultiNode], arrays: Sequence[Array], inputs: Sequence[Any], *saved: Any) -> list[Tensor]:
    """`record` for an op with several differentiable results."""
    results = [wrap(data) for data in arrays]
    node = connect(kind, inputs)
    if node is not None:
        node.layouts, node.outputs = [(data.shape, data.dtype) for data in arrays], {}
        for index, result in enumerate(results):
            result._node, result._requires_grad = node.output(index), True
        save(node, saved, arrays, results)
    return results


def fused(kind: type[Node]) -> Callable[[Callable[..., Array]], Callable[..., Any]]:
    """Make an array kernel callable from a derivative: given arrays it just runs, given tensors it is an op.

    Its tensor arguments come first. Those of its arguments that ``kind.backward`` names are saved.
    """

    def decorate(kernel: Callable[..., Array]) -> Callable[..., Any]:
        wanted = kind.backward.__code__
        positions = [kernel.__code__.co_varnames.index(name) for name in wanted.co_varnames[4 : wanted.co_argcount]]

        @functools.wraps(kernel)
        def call(*args: Any) -> Any:
            if not isinstance(args[0], TensorBase):
                return kernel(*args)
            data = kernel(*[arg._data if isinstance(arg, TensorBase) else arg for arg in args])
            inputs = [arg for arg in args if isinstance(arg, TensorBase)]
            return record(kind, data, inputs, *[args[position] for position in positions])

        return call

    return decorate


def _user_stack() -> list[str]:
    import os
    import traceback

    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(package)]
    return traceback.format_list(frames)
