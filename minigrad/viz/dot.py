"""A story's last step in Graphviz's language, from which Graphviz makes PNG and PDF."""

from __future__ import annotations

import html

from minigrad.viz.story import Box, Story
from minigrad.viz.svg import printable

FILLS = {"leaf": "#dbeafe", "op": "#eceef2", "result": "#d5f2dc", "constant": "white", "rest": "white"}
GRADIENT, LOCAL, FAINT = "#b4261a", "#1d5bc0", "#646b78"


def source(story: Story) -> str:
    """The text of a ``digraph``."""
    ids = {box: f"n{position}" for position, box in enumerate(story.boxes)}
    caption, font = "\\n".join(story.captions), 'fontname="Courier" fontsize=11'
    lines = [f'graph [{font} fontcolor="{FAINT}" ranksep=0.3 label="{caption}"]', f"node [{font} shape=plain]"]
    lines += [f"edge [{font} arrowsize=0.7]", *[f"{ids[box]} [label=<{_table(box)}>]" for box in story.boxes]]
    for arrow in story.arrows:
        parts = (" local ", arrow.local, LOCAL), (" grad ", arrow.grad, GRADIENT)
        label = "".join(_text(key + text, ink) for key, text, ink in parts if text)
        lines.append(f"{ids[arrow.source]} -> {ids[arrow.target]}" + f" [label=<{label}>]" * bool(label))
    return "\n".join(["digraph backward {", *lines, "}"])


def _text(text: str, ink: str = "black") -> str:
    """Text for an HTML-like label, where Graphviz would also expand backslash sequences."""
    lines = printable(text).replace("\\", "\\\\").split("\n")
    return (
        f'<font color="{ink}">' + "".join(f'{html.escape(line) or " "}<br align="left"/>' for line in lines) + "</font>"
    )


def _table(box: Box) -> str:
    rows = [("shape", str(box.shape), "black"), ("value", box.value, "black"), ("grad", box.grad, GRADIENT)]
    cells = "".join(
        f'<tr><td align="left" valign="top">{_text(key, FAINT)}</td>'
        f'<td align="left">{_text(text, ink) if text else _text("not kept", FAINT)}</td></tr>'
        for key, text, ink in rows[: 0 if box.shape is None else 2 if box.kind == "constant" else 3]
    )
    title = _text(f"{box.title} ({box.node})" if box.node else box.title)
    heading = f'<tr><td colspan="2" bgcolor="{FILLS[box.kind]}">{title}</td></tr>'
    return f'<table border="1" cellborder="0" cellspacing="0" cellpadding="3" bgcolor="white">{heading}{cells}</table>'
