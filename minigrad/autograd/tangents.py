"""Forward mode, with no second rule for any op.

A node's `backward` is linear in its gradient: it maps u to Jᵀu. Differentiating that map in turn, a backward pass that
starts from the inputs' tangents t gives J t, the tangent of the result. So a watcher has each op on dual tensors record
its nodes, even under no_grad, and transposes them one by one. The tangents are kept on the nodes.

A node that reverse mode would not have recorded then becomes a `Carrier`: it holds tangents and nothing else, and the
watcher hides it from the user.
"""

from __future__ import annotations

import contextlib
import math
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd.function import FunctionBackward
from minigrad.autograd.gradients import backward, grad
from minigrad.core.backward import run_backward
from minigrad.core.base import alias, wrap
from minigrad.core.conform import conform
from minigrad.core.door import PASS, watchable
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, Output, OutputGrads, Value, edge_to, next_order
from minigrad.core.mode import mode, silence
from minigrad.core.views import MADE_WITHOUT_GRAD, CopySlices, attach
from minigrad.kernels import FLOATING
from minigrad.ops.namespaces import TENSORS
from minigrad.overrides.watcher import Rank, Watcher, tensors_in, unbatched


class Level:
    """One direction of differentiation. Nested calls of `jvp` each have their own."""

    def __init__(self) -> None:
        self.nodes: weakref.WeakSet[Node] = weakref.WeakSet()  # those with a tangent, which refers back to its node

    def tangent(self, node: Node | None) -> Any:
        return vars(node).get("tangents", {}).get(self) if node else None

    def attach(self, node: Node, tangent: Any) -> None:
        vars(node).setdefault("tangents", {})[self] = tangent
        self.nodes.add(node)


class Carrier(Node):
    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return ()


class Source(Node, name="ViewBackward0"):
    """Where a transform's input enters the graph."""

    is_variable = False  # whether reverse mode differentiates by it, so that it is never a mere Carrier

    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (grad,)


@contextlib.contextmanager
def grad_mode(recording: bool) -> Iterator[None]:
    """Unlike `enable_grad`, this holds in inference mode too."""
    before = mode.recording, mode.inference
    mode.recording, mode.inference = recording, mode.inference and not recording
    try:
        yield
    finally:
        mode.recording, mode.inference = before


@contextlib.contextmanager
def transformed() -> Iterator[None]:
    before, mode.transformed = mode.transformed, True
    try:
        yield
    finally:
        mode.transformed = before


_HIDDEN = {Tensor.requires_grad.fget: False, Tensor.grad_fn.fget: None, Tensor.is_leaf.fget: True}  # type: ignore[attr-defined]
_READS = {Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.__deepcopy__, Tensor.grad.fget}  # type: ignore[attr-defined]


class ForwardMode(Watcher):
    rank = Rank.FORWARD

    def __init__(self) -> None:
        self.levels: list[Level] = []
        self.start = next_order()  # no older node has a tangent
        self.hidden: list[weakref.ref[Tensor]] = []  # the tensors whose node is a Carrier

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors = tensors_in(args, kwargs)
        if op in (grad, backward, Tensor.backward, primal_of):  # the ops of a backward pass come here one by one
            return PASS
        with self.paused():
            if not sum(map(self._is_dual, tensors)) or op is tangent_of:
                return PASS
            hidden = isinstance(tensors[0]._node, Carrier)
            if op in _HIDDEN and hidden:
                return _HIDDEN[op]
            if op is Tensor.__repr__:
                return self._text(args[0], hidden)
            if op in _READS:
                return op(alias(args[0]) if hidden else args[0], *args[1:], **kwargs)
            if op is Tensor.requires_grad_ and hidden:
                return self._make_leaf(*args, **kwargs)
            return self._run(op, args, kwargs, tensors)

    def _run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
        writes = hasattr(op, "ordinary") or op is ops.setitem
        if writes and not mode.recording and tensors[0].requires_grad and not isinstance(tensors[0]._node, Carrier):
            raise NotImplementedError(
                "minigrad does not support forward mode through a write, under no_grad, to a tensor that requires grad"
            )
        if writes and not mode.recording and (view := tensors[0]._view) and view.restriction == MADE_WITHOUT_GRAD:
            view.restriction = None  # it lost no history, as its base has none
        since = next_order()
        with grad_mode(True):
            result = op(*args, **kwargs)
        changed = tensors_in(result) + (tensors[:1] if writes else [])
        changed += [tensor._view.base for tensor in changed if tensor._view is not None]
        self.settle(changed, since)
        return result

    def _is_dual(self, tensor: Tensor) -> bool:
        if tensor._view is not None:  # a write to its base may have given it a new node
            self.settle([tensor], -math.inf)
        node = edge_to(tensor)
        return node is not None and (type(node) is Carrier or bool(vars(node).get("tangents")))

    def settle(self, tensors: Sequence[Any], since: float) -> None:
        """Give tangents to the new nodes behind `tensors`, then cut out those that reverse mode has no use for.

        Recording was forced on from the order `since`.
        """
        tensors = list(tensors)
        fresh = self._differentiate(tensors, tensors, self.levels, since)
        for node in fresh:
            if vars(node).pop("is_carrier"):
                node.__class__, node.edges, node.saved, node.holds_tensors = Carrier, (), (), False
        for node in fresh:
            node.edges = [None if type(edge) is Carrier else edge for edge in node.edges]
        for tensor in tensors:
            if type(tensor._node) is Carrier:
                if any(each is not None for each in vars(tensor._node).get("tangents", {}).values()):
                    self.hidden.append(weakref.ref(tensor))
                else:
                    tensor._node, tensor._requires_grad = None, False

    def _differentiate(
        self, roots: Sequence[Tensor], seen: list[Tensor], levels: Sequence[Level], since: float
    ) -> list[Node]:
        """Returns the new nodes, and adds the tangents to `seen`."""
        fresh: list[Node] = []
        waiting = [edge_to(root) for root in roots]
        while waiting:
            node = waiting.pop()
            if node is not None and node.edges and node.order < self.start and "settled" not in vars(node):
                vars(node)["settled"] = True
                fresh.append(node)
                waiting += node.edges
        for node in sorted(fresh, key=lambda node: -node.order):
            recording = mode.recording or node.order > since
            wanted = recording and any(map(_is_real, node.edges))
            vars(node)["is_carrier"] = not (wanted or getattr(node, "is_variable", False))
            for position, level in enumerate(levels):
                given = [level.tangent(edge) for edge in node.edges]
                if any(tangent is not None for tangent in given) and level not in vars(node).get("tangents", ()):
                    # The tangent is itself a function of the inputs, which outer levels and reverse mode follow.
                    followed = wanted or any(unbatched(each).requires_grad for each in tensors_in(given))
                    with grad_mode(position > 0 or (recording and followed)):
                        level.attach(node, tangent := silence().run(_push_forward, node, given))
                    made = [unbatched(each) for each in tensors_in(tangent)]
                    seen += [*made, *[each._view.base for each in made if each._view is not None]]
                    fresh += self._differentiate(made, seen, levels[:position], -math.inf if recording else since)
        return fresh

    def _make_leaf(self, tensor: Tensor, requires_grad: bool = True) -> Tensor:
        if requires_grad:
            carrier, tensor._node, tensor._view = tensor._node, None, None
            leaf: Any = edge_to(tensor)
            vars(self).setdefault("leaves", []).append(leaf)  # which a tensor holds only weakly
            for level, tangent in vars(carrier).get("tangents", {}).items():
                level.attach(leaf, tangent)
        return tensor

    def _text(self, tensor: Tensor, hidden: bool) -> str:
        from minigrad.printing import tensor_text

        tangent = self.levels[-1].tangent(edge_to(tensor))
        return tensor_text(alias(tensor) if hidden else tensor, [] if tangent is None else [f"tangent={tangent}"])

    def close(self) -> None:
        self.remove()
        for reference in self.hidden:
            if (tensor := reference()) is not None and type(tensor._node) is Carrier:
                tensor._node, tensor._requires_grad = None, False


def _is_real(node: Node | None) -> bool:
    return node is not None and type(node) is not Carrier and not vars(node).get("is_carrier")


def _push_forward(node: Any, tangents: Sequence[Any]) -> Any:
    """The tangent of a node's result, from those of its inputs. For several results it is a dict."""
    if type(node) is Output:
        return tangents[0].get(node.index)
    if isinstance(node, FunctionBackward):
        return _by_users_rule(node, tangents)
    if isinstance(node, CopySlices) and isinstance(node.write, FunctionBackward):
        raise NotImplementedError("minigrad does not support forward mode through a Function that writes to a view")
    if hasattr(node, "push_forward"):  # its `backward` is not the true derivative, by design
        return node.push_forward(*tangents)
    many = isinstance(node, MultiNode)
    layouts = node.layouts if many else [(node.shape, node.dtype)]
    # Any u would do for a linear map. Ones keep clear of the formulas that treat a zero gradient apart.
    probes = [wrap(np.ones(*layout)).requires_grad_() for layout in layouts]
    needs = [edge if tangent is not None else None for edge, tangent in zip(node.edges, tangents)]
    with grad_mode(True):
        ends: list[Any] = [edge_to(probe) for probe in probes]
        pulled = node.apply(TENSORS, OutputGrads(enumerate(probes)) if many else probes[0], needs)
        seeds = [
            (edge_to(conform(TENSORS, each, edge)), tangent)
            for each, edge, tangent in zip(pulled, needs, tangents)
            if edge is not None and each is not None
        ]
    found = run_backward(TENSORS, [seed for seed in seeds if seed[0]], True, mode.recording, set(ends), False)  # type: ignore[misc]
    results = [wrap(np.zeros(*layout)) if found.get(end) is None else found[end] for end, layout in zip(ends, layouts)]
    return dict(enumerate(results)) if many else results[0]


def _by_users_rule(node: FunctionBackward, tangents: Sequence[Any]) -> dict[int, Any]:
    pairs, given = iter(zip(tangents, node.input_types)), []
    for shape in node.arguments:
        tangent, kind = (None, None) if shape is None else next(pairs)
        zeros = tangent is None and kind is not None and kind.kind in FLOATING and node.ctx._materialize
        given.append(wrap(np.zeros(shape, kind)) if zeros else tangent)
    node.ctx._in_jvp = True
    try:
        results = node.function.jvp(node.ctx, *given)
    finally:
        node.ctx._in_jvp = False
    return dict(enumerate(results if isinstance(results, tuple) else (results,)))


class _Current(threading.local):
    watcher: ForwardMode | None = None


current = _Current()


@contextlib.contextmanager
def new_level() -> Iterator[Level]:
    watcher = current.watcher = current.watcher or ForwardMode().__enter__()
    watcher.levels.append(level := Level())
    try:
        with transformed():
            yield level
    finally:
        watcher.levels.remove(level)
        for node in level.nodes:
            vars(node)["tangents"].pop(level)
        if not watcher.levels:
            current.watcher = None
            watcher.close()


def entered(input: Tensor, level: Level | None = None, tangent: Tensor | None = None) -> Tensor:
    """A tensor with the memory of `input`, that carries `tangent` or, with no level, is a variable of reverse mode."""
    result, node = alias(input), Source()
    if input.is_inference():
        result._writes = [0]
    watcher = current.watcher
    attach(result, node, [edge_to(input) if mode.recording or watcher else None])
    node.is_variable = level is None
    if level is not None:
        level.attach(node, tangent)
    if watcher is not None:
        with watcher.paused():
            watcher.settle([result], node.order)
            if not mode.recording:
                node.edges = [None] * len(node.edges)
    return result


@watchable
def tangent_of(tensor: Tensor, level: Level) -> Tensor | None:
    return level.tangent(edge_to(tensor))


@watchable
def primal_of(tensor: Tensor, level: Level) -> Tensor:
    """The tensor without its tangent at one level. It keeps its history, and its tangents at the others."""
    return tensor if tangent_of(tensor, level) is None else entered(tensor, level, None)
