"""The graph of a replay's results: one node for the whole call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.autograd.gradients import grad as gradients_of
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, Value, next_order
from minigrad.core.record import connect, save_many


class CompiledFunctionBackward(MultiNode):
    replay: Callable[..., Grads]
    run_again: Callable[[], Sequence[Tensor]]
    inputs: Sequence[Tensor]

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        self.unpack(with_history=False)  # which refuses if something saved has been written to
        if grad is None:
            return [None] * len(needs)
        if not xp.records and len(grad) == len(self.layouts):
            try:
                return self.replay(*[np.asarray(grad[index], order="C") for index in range(len(grad))])
            except Exception:  # a value led onto another branch
                pass
        return self._by_running_again(xp, grad, needs)

    def _by_running_again(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        """A second derivative, or a pass from only some of the results, needs the real graph."""
        outputs = self.run_again()
        found = gradients_of(
            [outputs[index] for index in grad],
            self.inputs,
            [xp.to_tensor(each) for each in grad.values()],
            create_graph=xp.records,
            allow_unused=True,
        )
        return [xp.from_tensor(each) for each in found]


def link(outputs: list[Tensor], inputs: list[Tensor], saved: list[Tensor], replay: Any, run_again: Any) -> None:
    node = connect(CompiledFunctionBackward, inputs)
    node.layouts, node.outputs = [(each._data.shape, each._data.dtype) for each in outputs], {}
    node.replay, node.run_again, node.inputs = replay, run_again, inputs
    for index, output in enumerate(outputs):
        output._node, output._requires_grad = node.output(index), True
    kept = [each._data if each._node is not None and each._node.origin()[0] is node else each for each in saved]
    save_many(node, kept, [each._data for each in outputs], outputs)


@functools.cache
def _spent_node(name: str) -> type[Node]:
    return type(name, (Node,), {"saved": None, "holds_tensors": True})


def spent(tensor: Tensor, name: str) -> None:
    """A result whose graph a backward pass inside the call has freed prints as it would, and refuses another pass."""
    tensor._node = node = _spent_node(name)()
    tensor._requires_grad, node.order, node.shape, node.dtype = (
        True,
        next_order(),
        tensor._data.shape,
        tensor._data.dtype,
    )
