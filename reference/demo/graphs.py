"""Both engines' graphs, drawn by the real torchviz and set side by side."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import re
import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from graphviz import Digraph, escape

from reference.demo.programs import Expression


@functools.cache
def torchviz_for(engine: ModuleType) -> ModuleType:
    """A private copy of torchviz, its source untouched, to which ``import torch`` gives `engine`."""

    def import_(name: str, *args: Any) -> ModuleType:
        package, *path = name.split(".")
        return functools.reduce(getattr, path, engine) if package == "torch" else builtins.__import__(name, *args)

    spec = importlib.util.find_spec("torchviz.dot")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
    spec.loader.exec_module(module)
    return module


def _renumber(dot: Digraph, prefix: str) -> list[str]:
    """The statements of a graph, with nodes numbered as they appear; torchviz names them by their addresses."""
    numbers: dict[str, int] = {}

    def number(address: re.Match[str]) -> str:
        return f"{prefix}{numbers.setdefault(address[0], len(numbers))}"

    parts = (statement.partition("[") for statement in dot.body)
    return [re.sub(r"\d+", number, nodes) + bracket + attributes for nodes, bracket, attributes in parts]


def draw(expression: Expression, engine: ModuleType) -> Digraph:
    """torchviz's drawing of an expression. Two with the same labels and edges have the same ``source``."""
    output, leaves = expression(engine)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # torchviz uses distutils
        dot = torchviz_for(engine).make_dot(output, params=leaves)
    dot.body = _renumber(dot, "")
    return dot


def side_by_side(title: str, drawings: Mapping[str, Digraph]) -> str:
    """DOT text for one picture, with a panel for each engine."""
    page = Digraph(graph_attr={"label": escape(title), "labelloc": "t", "fontname": "monospace", "fontsize": "12"})
    page.attr(ranksep="0.25", pad="0.1")
    for position, (name, dot) in enumerate(drawings.items()):
        panel = Digraph(f"cluster{position}", node_attr=dot.node_attr, body=_renumber(dot, f"g{position}_"))
        panel.attr(label=escape(name), fontname="sans-serif", style="rounded", color="gray70", margin="12")
        page.subgraph(panel)
    return page.source
