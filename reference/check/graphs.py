"""Lays two backward graphs side by side, where they may be built differently."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from reference.graph import Graph, read_graph


class Outputs:
    """A made-up node above the tensors from which a backward pass starts, so that the graph has one root."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.next_functions = [(getattr(tensor, "grad_fn", None), 0) for tensor in tensors]


def nodes_behind(tensors: Sequence[Any]) -> tuple[Graph, list[Any]]:
    """The whole graph, and the engine's own node for each position in it."""
    root = Outputs(tensors)
    graph = read_graph(SimpleNamespace(grad_fn=root))
    return graph, nodes_of(graph, root)


def nodes_of(graph: Graph, root: Any) -> list[Any]:
    nodes = [root]
    for node, (_, edges) in zip(nodes, graph):
        for (child, _), edge in zip(getattr(node, "next_functions", ()), edges):
            if edge is not None and edge[0] == len(nodes):
                nodes.append(child)
    return nodes[: len(graph)]


def children(graph: Graph, position: int) -> list[int]:
    return [edge[0] for edge in graph[position].edges if edge is not None and edge[0] < len(graph)]


def pair_up(ours: Graph, theirs: Graph) -> dict[int, int]:
    """The positions that correspond, found from the roots down for as long as the graphs have the same build."""
    if ours == theirs:
        return {position: position for position in range(len(ours))}
    pairs: dict[int, int] = {}
    if ours and theirs:
        pair_from(ours, theirs, (0, 0), pairs, set())
    return pairs


def pair_from(ours: Graph, theirs: Graph, start: tuple[int, int], pairs: dict[int, int], taken: set[int]) -> None:
    """Add `start` and the pairs below it to `pairs`. `taken` holds the engine's nodes that have a partner."""
    queue = [start]
    pairs.update(queue)
    taken.add(start[1])
    for mine, other in queue:
        left, right = children(ours, mine), children(theirs, other)
        same_inputs = [ours[i].name for i in left] == [theirs[i].name for i in right]
        if same_inputs or (ours[mine].name == theirs[other].name and len(left) == len(right)):
            for i, j in zip(left, right):
                if i not in pairs and j not in taken:
                    pairs[i] = j
                    taken.add(j)
                    queue.append((i, j))


def mismatches(ours: Graph, theirs: Graph) -> dict[int, int]:
    """The pairs of nodes that differ in name, or in which of their inputs have an edge; topmost first."""

    def build(graph: Graph, position: int) -> Any:
        return graph[position].name, [edge is None for edge in graph[position].edges]

    return {i: j for i, j in pair_up(ours, theirs).items() if build(ours, i) != build(theirs, j)}


def parents(graph: Graph) -> list[list[int]]:
    """For each node, those with an edge to it, once for each edge."""
    found: list[list[int]] = [[] for _ in graph]
    for position in range(len(graph)):
        for child in children(graph, position):
            found[child].append(position)
    return found
