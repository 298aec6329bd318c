"""The backward pass: a loop that takes the newest node, applies its derivative and hands the results along its edges.

Newest first is a safe order, since a node is newer than everything that it has edges to: by the time it is taken,
every use of its result has been.
"""

from __future__ import annotations

import contextvars
import functools
import warnings
from collections.abc import Callable, Collection, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any

import numpy as np

from minigrad import ops
from minigrad.core import kernels
from minigrad.core.base import TensorBase, wrap
from minigrad.core.graph import (
    AccumulateGrad,
    Grads,
    MultiNode,
    Needs,
    Node,
    Ops,
    OutputGrads,
    Value,
    add_to_grad,
)
from minigrad.core.hooks import Hooks
from minigrad.core.mode import anomaly, call_user, caller, mode, silence


def run_backward(
    seeds: Sequence[tuple[Node, Value]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Node] | None = None,
    accumulate: bool = True,
) -> dict[Node, Value]:
    """Propagate each (node, gradient) seed. With `targets`, do only the work that leads to them, and return theirs."""
    was_recording, mode.recording = mode.recording, create_graph
    try:
        xp = TENSORS if create_graph else ARRAYS
        return silence().run(_walk, contextvars.copy_context(), xp, seeds, retain_graph, targets, accumulate)
    finally:
        mode.recording = was_recording


def _walk(
    context: contextvars.Context,
    xp: Ops,
    seeds: Sequence[tuple[Node, Value]],
    retain_graph: bool,
    targets: Collection[Node] | None,
    accumulate: bool,
) -> dict[Node, Value]:
    caller.set(context)
    pending: dict[Node, Value] = {}  # the sum of the gradients that have reached each node so far
    for node, grad in seeds:
        grad = conform(xp, grad, node)
        pending[node] = pending[node] + grad if node in pending else grad
    plan = None if targets is None else _plan(pending, targets)
    heap = [(node.order, node) for node in pending if plan is None or node in plan]
    heapify(heap)
    captured = {}
    records, check_nan = xp.records, anomaly.enabled
    unpack = Node.saved_with_history if records else Node.saved_arrays

    while heap:
        node = heappop(heap)[1]
        grad = pending.pop(node)
        hooks = node.hooks
        if hooks is not None:
            grad = _run_tensor_hooks(xp, hooks, grad)
        if plan is None:
            needs: Needs = node.edges
        else:
            needs = plan[node]
            if node in targets:  # type: ignore[operator]
                captured[node] = grad
                if not (any(needs) or (accumulate and type(node) is AccumulateGrad)):
                    continue

        if hooks is not None or check_nan:
            grads = _run_watched(xp, node, grad, needs)
            if node.sources is not None and not retain_graph:
                node.saved, node.sources = None, ()
        elif node.sources is None:
            saved = node.saved  # Python makes a call without a star much faster
            grads = node.backward(xp, grad, needs, *saved) if saved else node.backward(xp, grad, needs)
        else:
            grads = node.backward(xp, grad, needs, *unpack(node))
            if not retain_graph:
                node.saved, node.sources = None, ()

        position = -1
        for edge in needs:
            position += 1
            if edge is None or (grad := grads[position]) is None:
                continue
            data = grad._data if records and type(grad) is not OutputGrads else grad
            if data.shape != edge.shape or data.dtype is not edge.dtype:
                grad = conform(xp, grad, edge)
            if edge in pending:
                pending[edge] = pending[edge] + grad
            else:
                pending[edge] = grad
                heappush(heap, (edge.order, edge))
    return captured


def conform(xp: Ops, grad: Value, node: Node) -> Value:
    """Give a gradient the shape and type of its tensor. Broadcasting copied values, so their gradients add up."""
    shape = node.shape
    if grad.shape != shape:
        if not shape:
            grad = xp.sum(grad)
        elif grad.shape[1:] == shape:  # a bias, added to each row of a batch
            grad = xp.sum(grad, 0)
        else:
            added = grad.ndim - len(shape)
            dims = [*range(added), *[dim for dim, size in enumerate(shape, added) if size != grad.shape[dim]]]
            grad = xp.sum(grad, dims, True)
            if added:
                grad = grad.reshape(shape)
    return grad if grad.dtype is node.dtype else xp.cast(grad, node.dtype)


def _plan(roots: Collection[Node], targets: Collection[Node]) -> dict[Node, Needs]:
    """The nodes from which a target can be reached, each with those of its edges that lead on to one."""
    oldest = max((target.order for target in targets), default=0)
    found = list(roots)
    seen = set(found)
    for node in found:
        for edge in node.edges:
            if edge is not None and edge not in seen and edge.order <= oldest:
                seen.add(edge)
                found.append(edge)
    found.sort(key=attrgetter("order"), reverse=True)
    plan: dict[Any, Needs] = {}
    leads_on: dict[Any, Node] = {}
    for node in found:
        needs = [*map(leads_on.get, node.edges)]
        if any(needs) or node in targets:
            plan[node], leads_on[node] = needs, node
    return plan


# Hooks and anomaly detection: the slow road through a node.


def _run_tensor_hooks(xp: Ops, hooks: Hooks, grad: Value) -> Value:
    for hook in list(hooks.on_tensor.values()):
        given = xp.for_user(grad)
        replacement = call_user(hook, given)
        grad = _checked_replacement(xp, grad, given if replacement is None else replacement)
    tensor = None if hooks.retained is None else hooks.retained()
    if tensor is not None:
        add_to_grad(xp, tensor, grad)
    return grad


def _checked_replacement(xp: Ops, grad: Value, replacement: Any) -> Value:
    if replacement is None:
        return None
    if not isinstance(replacement, TensorBase):
        raise TypeError(f"expected Variable, but hook returned '{type(replacement).__name__}'")
    value = xp.from_tensor(replacement)
    if grad is not None and value.dtype != grad.dtype:
        raise RuntimeError(f"hook has changed the type of value (was {grad.dtype} got {value.dtype})")
    if grad is not None and value.shape != grad.shape:
        raise RuntimeError(f"hook has changed the size of value (was {list(grad.shape)} got {list(value.shape)})")
    return value


def _run_node_hooks(xp: Ops, table: dict[int, Any], grads: Grads, *extra: Grads) -> Grads:
    for hook in list(table.values()):
        replacements = call_user(hook, *[tuple(map(xp.for_user, each)) for each in (grads, *extra)])
        if replacements is not None:
            if len(replacements) != len(grads):
                raise RuntimeError(
                    f"hook has returned an incorrect number of values (got {len(replacements)}, "
                    f"but expected {len(grads)})"
                )
            grads = [_checked_replacement(xp, *pair) for pair in zip(grads, replacements)]
    return grads


def _run_watched(xp: Ops, node: Node, grad: Value, needs: Needs) -> Grads:
    hooks = node.hooks or Hooks()
    arriving = [grad.get(index) for index in range(len(node.layouts))] if isinstance(node, MultiNode) else [grad]
    arriving = list(_run_node_hooks(xp, hooks.before, arriving))
    try:
        grads = _apply(xp, node, arriving, needs)
        if anomaly.enabled and anomaly.check_nan:
            _check_for_nan(xp, node, grads)
    except Exception:
        if node.forward_stack is not None:
            heading = f"Error detected in {node.name()}. Traceback of forward call that caused the error:\n"
            warnings.warn(heading + "".join(node.forward_stack), stacklevel=1)
        raise
    for hook in list(hooks.accumulated.values()):
        call_user(hook, node.variable)  # type: ignore[attr-defined]
    return _run_node_hooks(xp, hooks.after, grads, arriving)


def _apply(xp: Ops, node: Node, arriving: Grads, needs: Needs) -> Grads:
    """A node's derivative, with exactly one entry for each edge."""
    present = OutputGrads({index: grad for index, grad in enumerate(arriving) if grad is not None})
    grads: list[Value] = [None] * len(needs)
    if present:
        saved = node.saved_with_history() if xp.records else node.saved_arrays()
        results = node.backward(xp, present if isinstance(node, MultiNode) else present[0], needs, *saved)
        for index, (edge, grad) in enumerate(zip(needs, results)):
            if edge is not None and grad is not None:
                grads[index] = grad if type(grad) is OutputGrads else conform(xp, grad, edge)
    return grads


def _check_for_nan(xp: Ops, node: Node, grads: Grads) -> None:
    for index, grad in enumerate(grads):
        if grad is not None and type(grad) is not OutputGrads and np.isnan(xp.to_tensor(grad)._data).any():
            error = RuntimeError(f"Function '{node.name()}' returned nan values in its {index}th output.")
            if node.forward_stack:
                error.add_note("The forward call was:\n" + node.forward_stack[-1].rstrip())
            raise error


def call_node(node: Node, grads: Grads) -> Any:
    """Apply one node by hand: ``y.grad_fn(gradient)``."""
    context = silence()
    context.run(caller.set, contextvars.copy_context())
    results = context.run(_apply, TENSORS, node, grads, node.edges)
    return results[0] if len(results) == 1 else tuple(results)


# The two namespaces that a derivative's `xp` can be.


def _functions_in(module: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if callable(value)}


class TensorOps:
    """Under ``create_graph=True``, values are tensors and every step is recorded."""

    records = True

    def __init__(self) -> None:
        # The pass is silenced already, so the ops go without what `@op` adds.
        vars(self).update({name: getattr(op, "bare", op) for name, op in _functions_in(ops).items()})

    def to_tensor(self, value: Value) -> Any:
        return value

    for_user = to_tensor

    def from_tensor(self, tensor: Any) -> Value:
        return tensor

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


class ArrayOps:
    """In an ordinary pass, values are arrays. An op that has no kernel is called with its arguments wrapped."""

    records = False

    def __init__(self) -> None:
        wrapped = {name: functools.partial(self.call, function) for name, function in _functions_in(ops).items()}
        vars(self).update(wrapped | _functions_in(kernels))

    def to_tensor(self, value: Value) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return wrap(value)
        return type(value)(map(self.to_tensor, value)) if type(value) in (list, tuple) else value

    def for_user(self, grad: Value) -> Any:
        """A gradient as a tensor that can be viewed and written to, which a read-only broadcast cannot."""
        return None if grad is None else wrap(grad if grad.flags.writeable else grad.copy())

    def from_tensor(self, tensor: Any) -> Value:
        if isinstance(tensor, TensorBase):
            return tensor._data
        return tuple(map(self.from_tensor, tensor)) if isinstance(tensor, list | tuple) else tensor

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call any function of tensors."""
        keywords = {name: self.to_tensor(value) for name, value in kwargs.items()}
        return self.from_tensor(function(*map(self.to_tensor, args), **keywords))


TENSORS, ARRAYS = TensorOps(), ArrayOps()
