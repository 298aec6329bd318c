"""`draw`, and the picture that it returns: one page that steps through the backward pass, or a still image."""

from __future__ import annotations

import functools
import html
import os
import string
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from minigrad._tensor import Tensor
from minigrad.core.graph import edge_to
from minigrad.viz import dot, svg
from minigrad.viz.story import Story

FORMATS = ("html", "svg", "png", "pdf", "dot")


def draw(
    output: Tensor,
    params: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] = (),
    *,
    max_nodes: int | None = 120,
) -> Picture:
    """The graph behind `output`, and the backward pass of ``output.sum()`` through it. No ``.grad`` is changed.

    `params` names tensors. Of a graph larger than `max_nodes`, the two ends are drawn and one box stands for the rest.
    """
    named = _named(params)
    for name, tensor in [("output", output), *named.items()]:
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"draw() takes minigrad tensors, but {name} is a {type(tensor).__module__}.{type(tensor).__name__}"
            )
    if output.is_meta:
        raise ValueError("a tensor on the meta device has no numbers to draw: compute it on the CPU")
    if max_nodes is not None and max_nodes < 2:
        raise ValueError(f"max_nodes must be at least 2, or None for no limit, but got {max_nodes}")
    root = edge_to(output)
    if root is None:
        raise ValueError(
            "this tensor has no graph: nothing behind it has requires_grad=True, or it was made under no_grad"
        )
    return Picture(Story(output, root, named, max_nodes))


def _named(params: Any) -> dict[Any, Any]:
    """`dict` alone would take a tensor with two rows for a name and a value."""
    if isinstance(params, Iterable) and not isinstance(params, Tensor):
        pairs = list(params.items() if isinstance(params, Mapping) else params)
        if all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            return dict(pairs)
    raise TypeError('draw() takes tensors with their names, as in {"w": w} or model.named_parameters()')


class Picture:
    """What `draw` returns. Its `story` has the boxes, arrows and steps as data."""

    def __init__(self, story: Story) -> None:
        self.story = story

    def __repr__(self) -> str:
        return f"<Picture of {len(self.story.boxes)} boxes: save() writes it to a file>"

    @property
    def html(self) -> str:
        """A whole page that steps through the backward pass. It loads nothing, and fills the frame that it is in."""
        steps = "".join(
            f"<section hidden><h2>{_escaped(step.heading)}</h2>"
            + "".join(f"<p>{_escaped(line)}</p>" for line in step.lines)
            + "</section>"
            for step in self.story.steps
        )
        return string.Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
            title=_escaped(self.story.boxes[-1].title),
            svg=tostring(self._drawing, "unicode"),
            steps=steps,
            captions="".join(f"<p>{_escaped(caption)}</p>" for caption in self.story.captions),
        )

    @property
    def dot(self) -> str:
        """The last step in Graphviz's language."""
        return dot.source(self.story)

    def render(self, format: str = "svg") -> bytes:
        """The bytes of a file: "html", or the last step as "svg", "png", "pdf" or "dot"."""
        if format not in FORMATS:
            raise ValueError(f"cannot make a picture in the format {format!r}: choose from {', '.join(FORMATS)}")
        if format == "svg":
            return tostring(self._drawing, "unicode").encode()
        if format in ("html", "dot"):
            return getattr(self, format).encode()
        try:
            import pygraphviz
        except ImportError as error:
            raise ImportError(
                f"{format.upper()} needs Graphviz: python -m pip install pygraphviz. HTML and SVG do without it."
            ) from error
        return pygraphviz.AGraph(string=self.dot).draw(format=format, prog="dot")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture in the format that the suffix names."""
        Path(path).write_bytes(self.render(Path(path).suffix.removeprefix(".").lower()))

    @functools.cached_property
    def _drawing(self) -> Element:
        return svg.drawing(self.story)

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles, keys and script apart from the notebook's."""
        height = min(max(int(self._drawing.attrib["height"]) + 8, 460), 720)
        return (
            f'<iframe title="The backward pass, step by step" sandbox="allow-scripts" style="width:100%;'
            f'height:{height}px;border:1px solid #8884;border-radius:8px;box-sizing:border-box" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def _repr_svg_(self) -> str:
        """For viewers that run no scripts."""
        return self.render().decode()


def _escaped(text: str) -> str:
    return html.escape(svg.printable(text))
