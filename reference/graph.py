"""A backward graph as plain data, read through ``grad_fn`` and ``next_functions`` alone."""

from __future__ import annotations

from typing import Any, NamedTuple


class GraphNode(NamedTuple):
    name: str
    edges: tuple[tuple[int, int] | None, ...]  # per input: (position of its node, which output of it), or None


Graph = tuple[GraphNode, ...]


def read_graph(tensor: Any, limit: int | None = None) -> Graph:
    """The first `limit` nodes behind a tensor, breadth first, so that equal graphs are equal tuples."""
    root = getattr(tensor, "grad_fn", None)
    nodes = [] if root is None else [root]
    positions = {id(root): 0}
    graph: list[GraphNode] = []
    for node in nodes:
        if len(graph) == limit:
            break
        edges: list[tuple[int, int] | None] = []
        for child, output in getattr(node, "next_functions", ()):
            if child is not None and id(child) not in positions:
                positions[id(child)] = len(nodes)
                nodes.append(child)
            edges.append(None if child is None else (positions[id(child)], output))
        graph.append(GraphNode(type(node).__name__, tuple(edges)))
    return tuple(graph)


def outline(graph: Graph, position: int = 0, depth: int = 4) -> str:
    """The top of a graph on one line: ``MulBackward0(AccumulateGrad, None)``."""
    if not graph:
        return "no graph"
    if position >= len(graph) or depth == 0:
        return "..."
    name, edges = graph[position]
    inputs = ", ".join("None" if edge is None else outline(graph, edge[0], depth - 1) for edge in edges)
    return f"{name}({inputs})" if edges else name
