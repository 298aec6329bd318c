"""An op that is written with other ops, yet is one node, as in PyTorch. It keeps its operands and nothing else."""

from __future__ import annotations

from minigrad.autograd.grad_mode import no_grad, set_grad_enabled
from minigrad.core.backward import run_backward
from minigrad.core.graph import edge_to
from minigrad.core.mode import mode
from minigrad.ops.naming import node_named
from minigrad.ops.toolkit import *
from minigrad.overrides.watcher import unbatched


def as_one_node(name: str, function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """``function(*operands)``, with a node called `name` + "Backward0"."""
    if any(unbatched(each) is not each for each in operands):  # `vmap` batches the ops inside
        return function(*operands)
    with no_grad():
        data = function(*operands)._data
    return record(node_named(name, RecomputedBackward), data, operands, function, *operands)


class RecomputedBackward(Node):
    """Runs the function again, recorded this time, and goes back through that graph."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, function: Any, *operands: Value) -> Grads:
        with set_grad_enabled(True):
            # Each copy has a node of its own, at which the inner pass ends.
            inputs = [
                xp.to_tensor(each).requires_grad_().clone() if need else xp.to_tensor(each)
                for each, need in zip(operands, needs)
            ]
            start: Any = edge_to(function(*inputs))
        ends: list[Any] = [need and edge_to(each) for each, need in zip(inputs, needs)]
        found = run_backward(xp, [(start, grad)], True, mode.recording, set(filter(None, ends)), False)
        return [found.get(end) for end in ends]
