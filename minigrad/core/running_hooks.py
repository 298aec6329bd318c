"""The slow road through a node, taken when it has hooks or anomaly detection is on."""

from __future__ import annotations

import contextvars
import warnings
from typing import Any

import numpy as np

from minigrad.core.base import TensorBase
from minigrad.core.conform import conform
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, OutputGrads, Value, add_to_grad
from minigrad.core.hooks import Hooks
from minigrad.core.mode import anomaly, call_user, caller, silence


def run_tensor_hooks(xp: Ops, hooks: Hooks, grad: Value) -> Value:
    """The gradient, once a tensor's hooks have seen it and perhaps replaced it. `retain_grad` keeps the outcome."""
    for hook in list(hooks.on_tensor.values()):
        given = xp.for_user(grad)
        replacement = call_user(hook, given)
        grad = _checked_replacement(xp, grad, given if replacement is None else replacement)
    tensor = None if hooks.retained is None else hooks.retained()
    if tensor is not None and grad is not None:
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


def run_watched(xp: Ops, node: Node, grad: Value, needs: Needs) -> Grads:
    """A node's derivative, between the hooks that run before it and after it."""
    hooks = node.hooks or Hooks()
    arriving: Grads = [*map((grad or {}).get, range(len(node.layouts)))] if isinstance(node, MultiNode) else [grad]
    if hooks.before:
        arriving = _run_node_hooks(xp, hooks.before, arriving)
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
    grad = arriving[0]
    if isinstance(node, MultiNode):
        grad = OutputGrads({index: each for index, each in enumerate(arriving) if each is not None}) or None
    return [
        None if edge is None or result is None else result if type(result) is OutputGrads else conform(xp, result, edge)
        for edge, result in zip(needs, node.apply(xp, grad, needs))
    ]


def _check_for_nan(xp: Ops, node: Node, grads: Grads) -> None:
    for index, grad in enumerate(grads):
        if grad is not None and type(grad) is not OutputGrads and np.isnan(xp.to_tensor(grad)._data).any():
            error = RuntimeError(f"Function '{node.name()}' returned nan values in its {index}th output.")
            if node.forward_stack:
                error.add_note("The forward call was:\n" + node.forward_stack[-1].rstrip())
            raise error


def call_node(xp: Ops, node: Node, grads: Grads) -> Any:
    """Apply one node by hand: ``y.grad_fn(gradient)``."""
    context = silence()
    context.run(caller.set, contextvars.copy_context())
    results = context.run(_apply, xp, node, grads, node.edges)
    return results[0] if len(results) == 1 else tuple(results)
