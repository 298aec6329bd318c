"""The graph of a replay: one node for each result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.backward import run_backward
from minigrad.core.base import alias
from minigrad.core.graph import Grads, Needs, Node, Ops, Value, edge_to
from minigrad.core.mode import mode
from minigrad.core.record import record, save
from minigrad.core.saved import SavedResult
from minigrad.core.views import attach, mark_view
from minigrad.kernels import Array


class Call(NamedTuple):
    """What a replay leaves for its backward pass. It holds the temporaries, so the node saves it and frees it."""

    inputs: Sequence[Tensor]
    result: SavedResult
    arrays: list[tuple[Tensor, Array]]  # of the saved tensors, which ``.data = ...`` may replace
    frees: bool  # whether the eager graph saves any tensor, and so refuses a second pass
    backward: Callable[..., Grads]
    run_again: Callable[[], list[Tensor]]
    places: list[Any]  # among the call's results: of this node's, and of each input that is one of them


class CompiledFunctionBackward(Node):
    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        call = self.unpack(with_history=False)[0]  # which refuses if something saved has been written to
        self.holds_tensors = call.frees and all(needs)  # a pass to some inputs alone may leave work for another
        if grad is None or not any(needs):
            return [None] * len(needs)
        if not xp.records and all(tensor._data is array for tensor, array in call.arrays):
            try:
                return call.backward(np.asarray(grad, order="C"))
            except Exception:  # a value led onto another branch
                pass
        return self._by_running_again(xp, grad, call)

    def _by_running_again(self, xp: Ops, grad: Value, call: Call) -> Grads:
        """A second derivative needs the real graph. The pass through it ends at a gate in front of each input."""
        gates: list[Any] = [_Gate() for _ in call.inputs]
        before = [(each._node, each._view, each._requires_grad) for each in call.inputs]
        try:
            for each, gate, edge in zip(call.inputs, gates, self.edges):
                each._node = each._view = None
                attach(each, gate, [edge])
            results = call.run_again()
            _check_same(call.result, results[call.places[0]])
            output: Any = edge_to(results[call.places[0]])
        finally:
            for each, fields in zip(call.inputs, before):
                each._node, each._view, each._requires_grad = fields
        for index, place in enumerate(call.places[1:]):
            if place is not None:  # an older result of the same call
                gates[index] = _as_gate(results[place]._node, self.edges[index])
        found = run_backward(xp, [(output, grad)], True, mode.recording, set(gates), accumulate=False)
        _as_gate(output, self)  # for a derivative that reads the result itself
        return [found.get(gate) for gate in gates]


def _check_same(result: SavedResult, again: Tensor) -> None:
    """A write through ``.data`` or NumPy is not counted, and shows only in the result."""
    first = result.tensor
    values = [np.asarray(each._data, np.float64) for each in (first, again)]
    if first._writes[0] == result.version and not np.array_equal(values[0], values[1], equal_nan=True):
        raise RuntimeError(
            "this backward pass must run a compiled function again, and its tensors have been written to since. "
            "Leave out compile() for functions whose inputs change before the backward pass."
        )


class _Gate(Node, name="AliasBackward0"):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad,)


def _as_gate(node: Any, first: Node | None) -> Node:
    """Make the node of a result that was made anew lead to that of the first one, which has the user's hooks."""
    node.__class__, node.edges, node.saved, node.holds_tensors = _Gate, [first], (), False
    return node


def link(output: Tensor, inputs: list[Tensor], saved: list[Tensor], *rest: Any) -> None:
    node: Any = record(CompiledFunctionBackward, output._data, inputs)._node
    output._node, output._requires_grad = node, True
    call = Call(inputs, SavedResult(output), [(each, each._data) for each in saved if each is not output], *rest)
    save(node, [call, *[each._data if each is output else each for each in saved]], output._data, output)
    node.holds_tensors = call.frees


class _Viewed(_Gate, name="CompiledFunctionBackward"):
    pass


def as_view(output: Tensor, restriction: str | None) -> None:
    """The eager result is a view of a temporary, so a write to it is refused or goes round its node and its hooks."""
    base = alias(output)
    base._node, base._requires_grad = output._node, True
    attach(output, _Viewed(), [base._node])
    mark_view(output, base, restriction)


@functools.lru_cache(64)
def spent_node(name: str, shape: tuple[int, ...], dtype: np.dtype) -> type[Node]:
    """A result whose graph a backward pass inside the call has freed prints as it would, and refuses another pass."""
    return type(name, (Node,), {"saved": None, "holds_tensors": True, "shape": shape, "dtype": dtype})
