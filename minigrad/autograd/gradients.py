"""`backward` and `grad`: check what the user asked for, and start the backward pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from minigrad import ops
from minigrad.core.backward import run_backward
from minigrad.core.base import Size, TensorBase, wrap
from minigrad.core.door import watchable
from minigrad.core.graph import MultiNode, Node, Ops, Value, edge_to
from minigrad.core.mode import mode
from minigrad.ops.namespaces import ARRAYS, TENSORS

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class GradientEdge(NamedTuple):
    """One result of a node. It can stand for that tensor among the outputs or inputs of `backward` and `grad`."""

    node: Node
    output_nr: int
    ownership_token: Node | None = None


Place: TypeAlias = "Tensor | GradientEdge"


@watchable
def backward(
    tensors: Place | Sequence[Place],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Place | Iterable[Place] | None = None,
) -> None:
    """Add the gradients of `tensors` to the ``.grad`` of every leaf behind them, or of `inputs` alone."""
    xp = _namespace(create_graph)
    seeds, targets = _seeds(xp, tensors, grad_tensors), None
    if inputs is not None:
        chosen = as_tuple(inputs.values() if isinstance(inputs, dict) else inputs)
        targets = set(_targets(chosen))
        for tensor in chosen:
            if not isinstance(tensor, GradientEdge):
                tensor.retain_grad()
    run_backward(xp, seeds, create_graph if retain_graph is None else retain_graph, create_graph, targets)


@watchable
def grad(
    outputs: Place | Sequence[Place],
    inputs: Place | Iterable[Place],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of `outputs` with respect to `inputs`, returned rather than accumulated."""
    if materialize_grads and allow_unused is False:
        raise ValueError("Expected allow_unused to be True or not passed when materialize_grads=True, but got: False.")
    if isinstance(inputs, dict):
        options = retain_graph, create_graph, only_inputs, allow_unused, is_grads_batched, materialize_grads
        return dict(zip(inputs, grad(outputs, tuple(inputs.values()), grad_outputs, *options)))  # type: ignore[return-value]
    chosen = as_tuple(inputs)
    if is_grads_batched:
        from minigrad.func.reverse import batched_gradients

        return batched_gradients(  # type: ignore[return-value]
            outputs, chosen, grad_outputs, retain_graph, create_graph, allow_unused, materialize_grads
        )
    xp = _namespace(create_graph)
    seeds, targets = _seeds(xp, outputs, grad_outputs), _targets(chosen)
    retain = create_graph if retain_graph is None else retain_graph
    found = run_backward(xp, seeds, retain, create_graph, set(targets), accumulate=False)
    results = []
    for position, (tensor, target) in enumerate(zip(chosen, targets)):
        result = found.get(target)
        if result is not None:
            results.append(xp.for_user(result))
        elif materialize_grads:
            if isinstance(tensor, GradientEdge):
                raise RuntimeError("materialize_grads cannot be used when the given input is a GradientEdge")
            results.append(ops.zeros_like(tensor, requires_grad=create_graph))
        elif allow_unused:
            results.append(None)
        else:
            raise RuntimeError(
                f"The differentiated Tensor at index {position} appears to not have been used in the graph. "
                "Set allow_unused=True if this is the desired behavior."
            )
    return tuple(results)


def _namespace(create_graph: bool) -> Ops:
    return TENSORS if create_graph or mode.transformed else ARRAYS


def as_tuple(tensors: Any) -> tuple[Any, ...]:
    return (tensors,) if isinstance(tensors, _PLACES) else tuple(tensors)


_PLACES = TensorBase, GradientEdge


def _node_at(place: Place) -> Node | None:
    if not isinstance(place, GradientEdge):
        return edge_to(place)
    return place.node.output(place.output_nr) if isinstance(place.node, MultiNode) else place.node


def _targets(inputs: Sequence[Place]) -> list[Node]:
    if not inputs:
        raise RuntimeError("`inputs` argument cannot be empty.")
    if not all(isinstance(tensor, _PLACES) for tensor in inputs):
        raise TypeError("all inputs have to be Tensors or GradientEdges")
    targets = [node for node in map(_node_at, inputs) if node is not None]
    if len(targets) < len(inputs):
        raise RuntimeError("One of the differentiated Tensors does not require grad")
    return targets


def _seeds(xp: Ops, outputs: Any, gradients: Any) -> list[tuple[Node, Value]]:
    """Where the pass starts: each output's node, with the gradient given for it or, for a scalar, 1."""
    outputs = as_tuple(outputs)
    gradients = (None,) * len(outputs) if gradients is None else as_tuple(gradients)
    for gradient in gradients:
        if gradient is not None and not isinstance(gradient, TensorBase):
            raise TypeError(f"gradients can be either Tensors or None, but got {type(gradient).__name__}")
    if len(gradients) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(gradients)} gradients")
    seeds = []
    for position, output in enumerate(outputs):
        node: Any = _node_at(output)
        gradient = gradients[position]
        data = np.broadcast_to(node.dtype.type(0), node.shape) if type(output) is GradientEdge else output._data
        if gradient is not None and gradient._data.shape != data.shape:
            raise RuntimeError(
                f"Mismatch in shape: grad_output[{position}] has a shape of {Size(gradient._data.shape)} "
                f"and output[{position}] has a shape of {Size(data.shape)}."
            )
        if node is None:
            raise RuntimeError(f"element {position} of tensors does not require grad and does not have a grad_fn")
        if gradient is not None:
            seeds.append((node, xp.from_tensor(gradient)))
        elif data.size == 1:
            one = np.ones_like(data) if data.ndim else data.dtype.type(1)
            seeds.append((node, wrap(one) if xp.records else one))
        else:
            raise RuntimeError("grad can be implicitly created only for scalar outputs")
    return seeds
