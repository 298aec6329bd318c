"""What the playground offers: programs, the lesson and engines. Each is a document of named cells."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from playground.session import Event, Session

Document = dict[str, Any]

ROOT = Path(__file__).parent.parent
PROGRAMS = {
    "playground/examples/backward.py": "Backward, step by step",
    "playground/examples/fit.py": "Fit a curve, with plots",
    "playground/examples/as_numpy.py": "Autograd written as NumPy",
    "examples/linear_regression.py": "Linear regression",
    "examples/mlp_classifier.py": "Classify spirals",
    "examples/physics_informed.py": "Solve an equation",
    "examples/char_transformer.py": "A small transformer",
    "playground/examples/blank.py": "Blank page",
}
ENGINES = {
    "examples/engines/starter_engine.py": "Starter engine",
    "examples/engines/scalar_engine.py": "A finished engine",
}


def _file(kind: str, path: str, title: str) -> Document:
    return {"id": Path(path).stem, "kind": kind, "title": title, "cells": {"main": (ROOT / path).read_text("utf-8")}}


def _prose(markdown: str) -> str:
    """As HTML, without the pictures and listings, which the cells make, or the quoted notes for readers elsewhere.

    A link leads to the same file in the playground, or else becomes plain text.
    """
    offered = {f"../{path}": Path(path).stem for path in PROGRAMS | ENGINES}

    def link(match: re.Match[str]) -> str:
        return f"[{match[1]}](#{offered[match[2]]})" if match[2] in offered else match[1]

    markdown = re.sub(r"^(!\[|> ).*\n|^```text\n[^`]*```", "", markdown, flags=re.MULTILINE)
    return MarkdownIt().render(re.sub(r"\[([^]]+)\]\(([^)]+)\)", link, markdown))


def lesson(markdown: str) -> Document:
    """A cell is named after its section, so that a student's edits keep their place when the lesson grows."""
    parts = re.split(r"^```python\n(.*?)\n```$", markdown, flags=re.DOTALL | re.MULTILINE)
    cells: dict[str, str] = {}
    section, number = "", 0
    for before, code in zip(parts[::2], parts[1::2]):
        if headings := re.findall(r"^#+ (.*)", before, re.MULTILINE):
            section, number = headings[-1], 0
        number += 1
        cells[f"{section}, cell {number}"] = code
    prose = [_prose(each) for each in parts[::2]]
    return {"id": "lesson", "kind": "lesson", "title": "The lesson", "cells": cells, "prose": prose}


def _with_results(document: Document) -> Document:
    """Run it now, so that the page has something to show while Python loads."""
    events: list[Event] = []
    if not Session(events.append).run(list(document["cells"].values())):
        raise RuntimeError(f"{document['title']} fails:\n{events[-1]['trace']}\n{events[-1]['message']}")
    return document | {"results": events}


def documents() -> list[Document]:
    """All of them, starting with the one that the page opens on."""
    first, *programs = (_file("code", *each) for each in PROGRAMS.items())
    engines = [_file("engine", *each) for each in ENGINES.items()]
    page = lesson((ROOT / "docs/lesson.md").read_text("utf-8"))
    return [_with_results(first), *programs, _with_results(page), *engines]
