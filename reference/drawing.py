"""Turns DOT text into pictures, with the Graphviz that the pygraphviz wheel carries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pygraphviz

QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
LINE_BREAKS = ("\n", r"\n", r"\l", r"\r")


def _fill_empty_lines(quoted: re.Match[str]) -> str:
    """Graphviz frees a stray pointer for an empty line in a label, such as torchviz gives an unnamed tensor."""
    characters = re.findall(r"\\.|.", quoted[0], re.DOTALL)
    pairs = zip(characters, characters[1:])
    return '"' + "".join(
        f" {now}" if now in LINE_BREAKS and last in ('"', *LINE_BREAKS) else now for last, now in pairs
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """The wheel's font library complains of newer systems' settings, straight to the standard error."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def render(dot: str, format: str = "svg") -> bytes:
    graph = pygraphviz.AGraph(string=QUOTED.sub(_fill_empty_lines, dot))
    with _quietly():
        return graph.draw(format=format, prog="dot")


def inline_svg(dot: str) -> str:
    """The ``<svg>`` element alone, to be placed in an HTML page."""
    document = render(dot).decode()
    return document[document.index("<svg") :]


def save(dot: str, path: Path) -> None:
    """Write a picture in the format that the path's suffix names, ``.svg`` or ``.png``."""
    path.write_bytes(render(dot, path.suffix.removeprefix(".")))
