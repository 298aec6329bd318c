"""A graph and its backward pass, told as boxes, arrows and steps. All that is left is to draw them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.autograd.function import FunctionBackward
from minigrad.core.backward import run_backward
from minigrad.core.graph import AccumulateGrad, MultiNode, Node, Output, edge_to
from minigrad.core.running_hooks import call_node
from minigrad.kernels import Array
from minigrad.ops.namespaces import ARRAYS
from minigrad.viz.notes import Flow, Notes, Operand, listen, numbers, operands_in_graph, recorded, saved_values


@dataclass(eq=False)
class Box:
    """A leaf, a constant or an op. Its numbers are text, or None if they were not kept."""

    kind: str  # "leaf", "constant", "op", "result", or "rest" for the part of a large graph that is left out
    op: str = ""  # as the forward pass calls it
    node: str = ""  # as ``grad_fn`` does
    name: str = ""
    shape: tuple[int, ...] | None = None  # None if it is not one tensor
    value: str | None = None
    grads: dict[int, str] = field(default_factory=dict)  # from each step at which it changes

    @property
    def grad(self) -> str | None:
        """The gradient once the pass is over."""
        return self.grads[max(self.grads)] if self.grads else None

    @property
    def title(self) -> str:
        """Its name and its op, as far as it has them."""
        return " = ".join(filter(None, (self.name, self.op))) or self.kind


@dataclass(eq=False)
class Arrow:
    """An op's use of a value. The gradient flows the other way."""

    source: Box
    target: Box
    local: str | None = None  # between scalars: the derivative of the target in the source
    grad: str | None = None
    step: int | None = None  # at which the gradient flows


@dataclass
class Step:
    """One moment of the pass: the box at work, and its arithmetic in words."""

    box: Box | None
    heading: str
    lines: list[str]


class Story:
    """The `boxes` (oldest first), `arrows`, `steps` and `captions` for the graph behind one tensor."""

    def __init__(self, output: Tensor, root: Node, named: dict[Any, Tensor], max_nodes: int | None) -> None:
        self.boxes: list[Box] = []
        self.arrows: list[Arrow] = []
        self.captions: list[str] = []
        self.steps = [Step(None, "Forward pass", ["Each op has computed its value. No gradient is known yet."])]
        self._root, self._names = _drawn_as(root), {id(tensor): str(name) for name, tensor in named.items()}
        nodes = shown = _history(self._root)
        if max_nodes is not None and len(nodes) > max_nodes:
            shown = nodes[: max_nodes // 2] + nodes[-max_nodes // 2 :]
        self._rest = Box("rest", f"{len(nodes) - len(shown):,} more nodes")
        self._boxes = {node: _box_for(node, node is self._root) for node in shown}
        self._arrows: dict[tuple[Node, int], Arrow] = {}
        self._add_values(nodes, [output, *named.values()])
        for name, tensor in named.items():
            if (node := edge_to(tensor)) is not None and _drawn_as(node) in self._boxes:
                self._boxes[_drawn_as(node)].name = str(name)
        for node in nodes:
            self._connect(node)
        if any(box.value is None and box.shape is not None for box in self.boxes):
            self.captions.append("To see every value, compute the graph inside `with viz.recording():`.")
        self._tell(root, nodes)
        del self._root, self._boxes, self._arrows  # a picture keeps no graph alive

    def _add_values(self, nodes: list[Node], tensors: list[Tensor]) -> None:
        """From what derivatives saved, the tensors at hand, and a recording. The later source is the better."""
        arrays = dict(pair for node in nodes for pair in saved_values(node))
        arrays.update((node, node.variable._data) for node in nodes if isinstance(node, AccumulateGrad))
        arrays.update((edge_to(tensor), tensor._data) for tensor in tensors)
        for node, data in arrays.items():
            if node is not None and _drawn_as(node) in self._boxes:
                self._boxes[_drawn_as(node)].value = numbers(data)
        for node in filter(recorded.__contains__, nodes):
            for operand in recorded[node].operands:
                if operand.edge is not None and (box := self._boxes.get(_drawn_as(node.edges[operand.edge]))):
                    box.value = operand.value or box.value
        for node, box in self._boxes.items():
            result = node.output(0) if isinstance(node, MultiNode) and box.shape is not None else node
            box.value = recorded.get(result, Notes()).value or box.value

    def _connect(self, node: Node) -> None:
        box = self._boxes.get(node, self._rest)
        operands = list(recorded.get(node, Notes()).operands or operands_in_graph(node))
        listed = {operand.edge for operand in operands}
        operands += [
            Operand(position, None) for position, edge in enumerate(node.edges) if edge and position not in listed
        ]
        for position, value, shape, tensor in operands:
            if position is not None:
                source = self._boxes.get(_drawn_as(node.edges[position]), self._rest)
            elif box is self._rest:
                continue
            else:
                source = Box("constant", "", "", self._names.get(id(tensor and tensor()), ""), shape, value)
                self.boxes.append(source)
            is_elided = self._rest in (source, box)
            if source is box or (is_elided and any((a.source, a.target) == (source, box) for a in self.arrows)):
                continue
            self.arrows.append(Arrow(source, box))
            if position is not None:
                self._arrows[node, position] = self.arrows[-1]
        if box is not self._rest or box not in self.boxes:
            self.boxes.append(box)

    # The backward pass

    def _tell(self, root: Node, nodes: list[Node]) -> None:
        is_freed = any(node.saved is None for node in nodes)
        if is_freed or any(node.name() == "CheckpointFunctionBackward" for node in nodes):
            flows, totals = _left_behind(nodes, list(self._boxes), self._root)
            self.captions.append(
                "backward() has freed this graph: these are the gradients that it left."
                if is_freed
                else "Only backward() can pass a reentrant checkpoint: draw the graph after that."
            )
        else:
            flows, totals = _run_pass(root, nodes, list(self._boxes))
            if np.prod(root.shape) != 1:
                self.captions.append("Gradients are those of the sum of the result.")
        last = self._boxes[self._root]
        self._sums: dict[Box, Array] = {}
        self._partial: set[Box] = set()  # their sums lack what the nodes that are left out have sent
        self._hooked = {box for node, box in self._boxes.items() if _has_hook(node)}
        self._waiting = dict.fromkeys(self.boxes, 0)  # for how many of its uses
        for arrow in self.arrows:
            self._waiting[arrow.source] += 1
        if (seed := totals.get(self._root)) is not None:
            last.grads[1] = numbers(seed)
            ones = "1" if seed.size == 1 else "1 for each element, as if they were summed"
            given = ones if (seed == 1).all() else _inline(numbers(seed))
            line = f"The pass starts from {_called(last)}, whose gradient is {given}."
            self.steps.append(Step(last, "Start at the result", [line]))
        self._totals = {self._boxes[node]: total for node, total in totals.items() if node in self._boxes}
        self._finish_leaves([last])
        for node in sorted(flows, key=lambda node: flows[node].turn):
            box = self._boxes[node]
            if self._waiting.get(self._rest) == 0 and self._waiting[box]:
                self._skip_rest()
            self._take_turn(node, box, flows[node])
        if self._waiting.get(self._rest) == 0:
            self._skip_rest()
        for box, total in self._totals.items():
            if box.grad != numbers(total):
                box.grads[len(self.steps)] = numbers(total)
        leaves = [box for box in self.boxes if box.kind == "leaf" and box.name and box.grad]
        lines = [f"{box.name}.grad = {_inline(box.grad or '')}" for box in leaves]
        self.steps.append(Step(None, "The gradients", lines or ["Each box shows its gradient."]))
        del self._sums, self._totals

    def _take_turn(self, node: Node, box: Box, flow: Flow) -> None:
        step, lines, arriving = len(self.steps), [], flow.arriving[0]
        if isinstance(node, MultiNode) and box.shape is None:
            for index, grad in enumerate(flow.arriving):
                arrow = self._arrows.get((node.output(index), 0))
                if arrow is not None and grad is not None:
                    arrow.grad, arrow.step = numbers(grad), step
            lines.append("It takes the gradients of all its results at once.")
        elif arriving is None:
            lines.append("No gradient has reached it.")
        else:
            lines += [*self._complete(box, arriving), f"Its gradient is {_inline(box.grads[step])}."]
        reached = []
        for position, sent in enumerate(flow.sent):
            if (arrow := self._arrows.get((node, position))) is None:
                continue
            source = arrow.source
            self._waiting[source] -= 1
            if sent is None:
                continue
            arrow.grad, arrow.step = numbers(sent), step
            if arriving is not None and box.shape is not None and arriving.size == sent.size == 1:
                arrow.local = _local_derivative(node, position, arriving, sent)
            product = (
                f"{numbers(arriving.item())} × {_bracketed(arrow.local)} = "
                if arrow.local and arriving is not None
                else ""
            )
            lines.append(f"To {_called(source)}: {product}{_inline(arrow.grad)}")
            if source is not self._rest:
                lines += self._add_up(source, sent, step)
                reached.append(source)
        self.steps.append(Step(box, f"Back through {box.title}", lines))
        self._finish_leaves(reached)

    def _add_up(self, box: Box, grad: Array, step: int) -> list[str]:
        before = self._sums.get(box)
        with np.errstate(all="ignore"):
            self._sums[box] = grad if before is None else before + grad
        more = " + …" * (box in self._partial)
        box.grads[step] = numbers(self._sums[box]) + more
        if before is None:
            return []
        terms = f"{_inline(numbers(before))} + {_bracketed(_inline(numbers(grad)))}{more}"
        return [f"{_called(box)} is shared, so its gradients add up:", f"{terms} = {_inline(box.grads[step])}"]

    def _complete(self, box: Box, grad: Array) -> list[str]:
        """Show a box's whole gradient from this step on. Returns why that is not what was sent to it."""
        before = box.grad
        text = box.grads[len(self.steps)] = numbers(grad)
        if box in self._hooked and box not in self._partial and before not in (None, text):
            return [f"A hook has turned {_inline(before or '')} into {_inline(text)}."]
        return []

    def _skip_rest(self) -> None:
        self._waiting[self._rest] = -1
        sources = [arrow.source for arrow in self.arrows if arrow.target is self._rest]
        for source in sources:
            self._waiting[source] -= 1
            self._partial.add(source)
            if source.grad:
                source.grads[len(self.steps)] = f"{source.grad} + …"
        line = "Each of them takes its turn in the same way. Raise max_nodes to see them."
        self.steps.append(Step(self._rest, f"Back through {self._rest.op}", [line]))
        self._finish_leaves(sources)

    def _finish_leaves(self, boxes: list[Box]) -> None:
        """A leaf takes its turn as soon as its gradient is complete."""
        for box in dict.fromkeys(boxes):
            total = self._totals.get(box, None if box in self._partial else self._sums.get(box))
            if box.kind == "leaf" and not self._waiting[box] and total is not None:
                lines, text = self._complete(box, total), _inline(numbers(total))
                lines.append(f"Its gradient is complete. backward() adds {text} to {box.name or 'its '}.grad.")
                self.steps.append(Step(box, f"{box.name} is a leaf" if box.name else "A leaf", lines))


def _drawn_as(node: Any) -> Node:
    """The only result of a Function shares the box of its op."""
    op: Any = node.origin()[0]
    return op if isinstance(node, Output) and len(op.layouts) == 1 else node


def _history(root: Node) -> list[Node]:
    """The nodes behind `root`, oldest first. A leaf comes just before its first use."""
    found = {root: [_drawn_as(edge) for edge in root.edges if edge]}
    waiting = [root]
    for node in waiting:
        for source in found[node]:
            if source not in found:
                found[source] = [_drawn_as(edge) for edge in source.edges if edge]
                waiting.append(source)
    ops = [node for node in found if node.edges]
    ops.sort(key=lambda node: (-node.origin()[0].order, isinstance(node, Output), node.origin()[1]))
    return list(dict.fromkeys([each for node in ops for each in (*found[node], node)] or [root]))


def _box_for(node: Node, is_root: bool) -> Box:
    if isinstance(node, AccumulateGrad):
        return Box("leaf", shape=tuple(node.shape))
    op, index = node.origin()
    kind, name = "result" if is_root else "op", type(op).__name__
    stem = re.sub(r"Backwards?\d*$", "", name)
    guess = stem if isinstance(op, FunctionBackward) else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", stem).lower()
    title = recorded.get(op, Notes()).op or guess
    if isinstance(node, Output):
        return Box(kind, f"{title.partition('(')[0]}[{index}]", shape=tuple(node.shape))
    if isinstance(node, MultiNode):
        return Box(kind, title, name, shape=tuple(node.layouts[0][0]) if len(node.layouts) == 1 else None)
    return Box(kind, title, name, shape=tuple(node.shape))


def _run_pass(root: Node, nodes: list[Node], shown: list[Node]) -> tuple[dict[Node, Flow], dict[Node, Array]]:
    """A backward pass that leaves no trace. Returns each op's turn, and each node's gradient."""
    nodes = [root, *nodes, *[edge for node in nodes for edge in node.edges if edge is not None]]
    hooks = {node: node.hooks for node in nodes}
    retained = {each: each.retained for each in hooks.values() if each is not None}
    notes = {node: Notes() for node in shown if node.edges}
    handles = [listen(node, each) for node, each in notes.items()]
    try:
        for each in retained:
            each.retained = None
        found = run_backward(ARRAYS, [(root, np.ones(root.shape, root.dtype))], True, False, set(nodes), False)
    finally:
        for handle in handles:
            handle.remove()
        for node in hooks:
            node.hooks = hooks[node]
        for each, tensor in retained.items():
            each.retained = tensor
    totals = {_drawn_as(node): grad for node, grad in found.items() if node.shape is not None and grad is not None}
    return {node: each.flow for node, each in notes.items() if each.flow}, totals


def _left_behind(nodes: list[Node], shown: list[Node], root: Node) -> tuple[dict[Node, Flow], dict[Node, Array]]:
    """The same from the last pass that was recorded and, for what that lacks, from ``.grad``."""
    last = recorded.get(root.origin()[0], Notes()).flow
    flows, totals = {}, {}
    for node in shown:
        op, index = node.origin()
        flow = recorded.get(op, Notes()).flow
        if flow is not None and last is not None and flow.of_pass is last.of_pass:
            if node is op:
                flows[node] = flow
            if (node is not op or len(flow.arriving) == 1) and flow.arriving[index] is not None:
                totals[node] = flow.arriving[index]
    heard = {_drawn_as(edge) for node in flows for edge in node.edges if edge}
    unheard = {_drawn_as(edge) for node in nodes if node not in flows for edge in node.edges if edge}
    unheard.update(filter(_has_hook, shown))
    for node in shown:
        hooks = (node.output(0) if isinstance(node, MultiNode) and len(node.layouts) == 1 else node).hooks
        holder = node.variable if isinstance(node, AccumulateGrad) else hooks and hooks.retained and hooks.retained()
        if node not in totals and (node not in heard or node in unheard) and getattr(holder, "_grad", None) is not None:
            totals[node] = holder._grad._data  # type: ignore[union-attr]
    return flows, totals


def _has_hook(node: Node) -> bool:
    return bool(node.hooks and node.hooks.on_tensor)


def _local_derivative(node: Node, position: int, arriving: Array, sent: Array) -> str | None:
    """sent = arriving × local. Where that cannot be solved, as for a gradient of 0, the node is asked."""
    if arriving.item() and np.isfinite(arriving.item()):
        return numbers(sent.item() / arriving.item())
    if node.saved is None or isinstance(node, FunctionBackward):
        return None
    slopes = call_node(ARRAYS, node, [np.ones_like(arriving)])
    slope = slopes[position] if isinstance(slopes, tuple) else slopes
    return None if slope is None else numbers(slope.item())


def _called(box: Box) -> str:
    return box.name or box.op.partition("(")[0] or "the leaf"


def _inline(text: str) -> str:
    return " ".join(text.replace("\nmean", ", mean").split()).replace("[ ", "[")


def _bracketed(text: str) -> str:
    return f"({text})" if text.startswith("-") or "mean" in text else text
