"""Pictures of backpropagation: each node of a graph with its shape, value and gradient.

    with viz.recording():
        loss = ((w * x + b - y) ** 2).mean()
    viz.draw(loss, {"w": w, "b": b})  # shows inline in Jupyter; elsewhere, add .save("graph.svg")

Laying a graph out needs pygraphviz, the ``viz`` extra.
"""

from __future__ import annotations

import html
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.backward import run_backward
from minigrad.core.graph import AccumulateGrad, MultiNode, Node, edge_to
from minigrad.core.saved import SavedTensor
from minigrad.ops.namespaces import ARRAYS

__all__ = ["Picture", "draw", "recording"]

FORMATS = ("svg", "png", "pdf", "dot")
LEAF, OPERATION, RESULT, GRADIENT, FAINT = "#cfe5f7", "#ececec", "#cdeccd", "#b3261e", "#777777"

# What `recording` has seen of each node, as text: {"value": ..., "grad": ...}.
_recorded: WeakKeyDictionary[Node, dict[str, str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Picture:
    dot: str = field(repr=False)  # in Graphviz's language

    def render(self, format: str = "svg") -> bytes:
        """The picture as the bytes of a file in this format. Only "dot" works without pygraphviz."""
        if format not in FORMATS:
            raise ValueError(f"cannot make a picture in the format {format!r}: choose from {', '.join(FORMATS)}")
        if format == "dot":
            return self.dot.encode()
        try:
            import pygraphviz
        except ImportError as error:
            raise ImportError("minigrad.viz needs its extra to draw: python -m pip install pygraphviz") from error
        return pygraphviz.AGraph(string=self.dot).draw(format=format, prog="dot")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture in the format that the suffix names."""
        Path(path).write_bytes(self.render(Path(path).suffix.removeprefix(".").lower()))

    def _repr_svg_(self) -> str:
        return self.render().decode()


@contextmanager
def recording() -> Iterator[None]:
    """Note the value of everything computed in this block, and the gradient that later reaches it.

    A graph keeps only the values that its derivatives need. Watching functions return, as a profiler does, finds the
    others at no cost to programs that draw nothing.
    """

    def watch(frame: Any, event: str, returned: Any) -> None:
        if event == "return":
            for tensor in returned if type(returned) is list else [returned]:
                if isinstance(tensor, Tensor) and getattr(tensor, "_node", None) is not None:
                    _note(tensor)
                    if tensor._base is not None and tensor._base._node is not None:  # a write through a view
                        _note(tensor._base)

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(previous)


def _note(tensor: Any) -> None:
    if tensor._node not in _recorded:
        notes = _recorded[tensor._node] = {"value": _numbers(tensor._data)}
        tensor._node.register_prehook(
            lambda grads: notes.update(grad=_numbers(grads[0]._data)) if grads[0] is not None else None
        )


def draw(
    output: Tensor,
    params: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] = (),
    *,
    max_nodes: int | None = 120,
) -> Picture:
    """The graph behind `output`, with the gradient of ``output.sum()`` at each node. No ``.grad`` is changed.

    `params` names tensors. Of a graph larger than `max_nodes`, the two ends are drawn and one box stands for the rest.
    """
    named = dict(params)
    for name, tensor in [("output", output), *named.items()]:
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"draw() takes minigrad tensors, but {name} is a {type(tensor).__module__}.{type(tensor).__name__}"
            )
    if max_nodes is not None and max_nodes < 2:
        raise ValueError(f"max_nodes must be at least 2, or None for no limit, but got {max_nodes}")
    root = edge_to(output)
    if root is None:
        raise ValueError(
            "this tensor has no graph: nothing behind it has requires_grad=True, or it was made under no_grad"
        )

    nodes = _history(root)
    shown = (
        nodes if max_nodes is None or len(nodes) <= max_nodes else nodes[: max_nodes // 2] + nodes[-max_nodes // 2 :]
    )
    notes = _gather(nodes, shown, [output, *named.values()])
    captions = _add_gradients(notes, root, nodes)
    for name, tensor in named.items():
        if (node := edge_to(tensor)) in notes:
            notes[node]["name"] = str(name)
    if any("value" not in note for note in notes.values()):
        captions.append("To see every value, compute the graph inside `with viz.recording():`.")

    ids = {node: f"n{position}" for position, node in enumerate(shown)}
    lines = [f"{ids[node]} [label=<{_box(node, notes[node], node is root)}>]" for node in shown]
    if len(shown) < len(nodes):
        lines.append(f'rest [label="{len(nodes) - len(shown):,} more nodes" shape=box style=dashed margin=0.2]')
    arrows = [(ids.get(source, "rest"), ids.get(node, "rest")) for node in nodes for source in _inputs(node)]
    lines += [f"{tail} -> {head}" for tail, head in arrows if "rest" not in (tail, head)]
    lines += [f"{tail} -> {head}" for tail, head in dict.fromkeys(arrows) if (tail == "rest") != (head == "rest")]
    caption = "\\n".join(captions)
    style = 'fontname="Courier" fontsize=11'
    settings = [f'graph [{style} fontcolor="{FAINT}" ranksep=0.3 label="{caption}"]', f"node [{style} shape=plain]"]
    return Picture("\n".join(["digraph backward {", *settings, "edge [arrowsize=0.7]", *lines, "}"]))


def _inputs(node: Node) -> list[Node]:
    """An op with several results is drawn once for each of them."""
    return [edge for edge in node.origin()[0].edges if edge is not None]


def _history(root: Node) -> list[Node]:
    """The nodes behind `root`, oldest first."""
    found, seen = [root], {root}
    for node in found:
        for source in _inputs(node):
            if source not in seen:
                seen.add(source)
                found.append(source)
    ops = sorted((node for node in found if node.edges), key=lambda node: (-node.origin()[0].order, node.origin()[1]))
    return list(dict.fromkeys([each for node in ops for each in (*_inputs(node), node)] or found))


def _gather(nodes: list[Node], shown: list[Node], tensors: list[Tensor]) -> dict[Any, dict[str, str]]:
    """What is still known of each node: from a recording, from tensors at hand, and from what derivatives saved."""
    arrays: dict[Any, Any] = {}
    for node in nodes:
        op = node.origin()[0]
        for saved in op.saved or ():
            if isinstance(saved, SavedTensor) and saved.tensor._writes[0] == saved.version:
                arrays[edge_to(saved.with_history(op))] = saved.tensor._data
    tensors = tensors + [node.variable for node in shown if isinstance(node, AccumulateGrad)]
    arrays.update((edge_to(tensor), tensor._data) for tensor in tensors)
    notes = {node: {"value": _numbers(arrays[node])} if node in arrays else {} for node in shown}
    return {node: note | _recorded.get(node, {}) for node, note in notes.items()}


def _add_gradients(notes: dict[Any, dict[str, str]], root: Node, nodes: list[Node]) -> list[str]:
    """Run a backward pass that leaves no trace, if the graph still allows one. Returns what the reader should know."""
    if any(node.origin()[0].saved is None for node in nodes):
        for node, note in notes.items():
            retained = node.hooks and node.hooks.retained and node.hooks.retained()
            holder = node.variable if isinstance(node, AccumulateGrad) else retained
            if holder is not None and holder._grad is not None:
                note["grad"] = _numbers(holder._grad._data)
        return ["backward() has freed this graph: these are the gradients that it left."]
    retained = {node.hooks: node.hooks.retained for node in nodes if node.hooks is not None}
    try:
        for hooks in retained:
            hooks.retained = None
        grads = run_backward(
            ARRAYS, [(root, np.ones(root.shape, root.dtype))], True, False, set(notes), accumulate=False
        )
    finally:
        for hooks, tensor in retained.items():
            hooks.retained = tensor
    for node, grad in grads.items():
        if grad is not None:
            notes[node]["grad"] = _numbers(grad)
    return ["Gradients are those of the sum of the result."] if np.prod(root.shape) != 1 else []


def _numbers(data: Any) -> str:
    """A few numbers in full; of more, the range and the mean."""
    data = np.asarray(data)
    if data.size <= 12 and max(data.shape, default=0) <= 6:
        width = max((len(f"{number:.4g}") for number in data.flat), default=0) if data.ndim > 1 else 0
        formatter: Any = {"all": lambda number: f"{number + 0:>{width}.4g}"}  # adding 0 turns -0 into 0
        text = np.array2string(data, 200, separator=" ", threshold=12, formatter=formatter)
        return text.replace("\n\n", "\n")
    if data.size == 0:
        return "[]"
    with np.errstate(all="ignore"):
        return f"{data.min():.4g} to {data.max():.4g}\nmean {data.mean(dtype=np.float64):.4g}"


def _text(text: str) -> str:
    """Text for an HTML-like label, where Graphviz would also expand backslash sequences."""
    printable = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    return "".join(
        f'{html.escape(line) or " "}<br align="left"/>' for line in printable.replace("\\", "\\\\").split("\n")
    )


def _box(node: Node, note: dict[str, str], is_root: bool) -> str:
    op, index = node.origin()
    leaf = isinstance(node, AccumulateGrad)
    title = "leaf" if leaf else f"{type(op).__name__}{f'[{index}]' if isinstance(op, MultiNode) else ''}"
    if "name" in note:
        title = note["name"] if leaf else f"{note['name']}: {title}"
    rows = [("shape", str(tuple(node.shape)), "black")]
    rows += [
        (key, note.get(key, "not kept"), ink if key in note else FAINT)
        for key, ink in (("value", "black"), ("grad", GRADIENT))
    ]
    cells = "".join(
        f'<tr><td align="left" valign="top"><font color="{FAINT}">{key}</font></td>'
        f'<td align="left"><font color="{ink}">{_text(text)}</font></td></tr>'
        for key, text, ink in rows
    )
    fill = RESULT if is_root else LEAF if leaf else OPERATION
    heading = f'<tr><td colspan="2" bgcolor="{fill}">{_text(title)}</td></tr>'
    return f'<table border="1" cellborder="0" cellspacing="0" cellpadding="3" bgcolor="white">{heading}{cells}</table>'
