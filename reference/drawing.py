"""Turns DOT text into pictures, with the Graphviz that the pygraphviz wheel carries."""

from __future__ import annotations

from pathlib import Path

import pygraphviz


def render(dot: str, format: str = "svg") -> bytes:
    return pygraphviz.AGraph(string=dot).draw(format=format, prog="dot")


def inline_svg(dot: str) -> str:
    """The ``<svg>`` element alone, to be placed in an HTML page."""
    document = render(dot).decode()
    return document[document.index("<svg") :]


def save(dot: str, path: Path) -> None:
    """Write a picture in the format that the path's suffix names, ``.svg`` or ``.png``."""
    path.write_bytes(render(dot, path.suffix.removeprefix(".")))
