"""A backward graph as plain data, read through ``grad_fn`` and ``next_functions`` alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from graphlib import TopologicalSorter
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


def _inputs(graph: Graph, position: int) -> list[int]:
    return [edge[0] for edge in graph[position].edges if edge is not None and edge[0] < len(graph)]


def _with_all_above(positions: Iterable[int], users: dict[int, set[int]]) -> set[int]:
    found = set(positions)
    queue = list(found)
    for position in queue:
        queue += users[position] - found
        found |= users[position]
    return found


def unmatched_node(expected: Graph, actual: Graph, excused: Callable[[str], bool]) -> int | None:
    """The position of a node in PyTorch's graph that the engine's lacks, or None if the graphs agree.

    A node whose name is `excused` stands for any nodes that lead to its inputs. What lies above it and below it must
    still match. Working up from the leaves, each node gets the set of the engine's nodes that could be its partner.
    """
    if expected == actual:
        return None
    free = {position for position, node in enumerate(expected) if excused(node.name)}
    if not free:
        return next((position for position, pair in enumerate(zip(expected, actual)) if pair[0] != pair[1]), 0)
    users: dict[int, set[int]] = defaultdict(set)
    for position in range(len(actual)):
        for child in _inputs(actual, position):
            users[child].add(position)
    # Where `read_graph` met its limit, anything may lie below.
    cut_off = {user for user, node in enumerate(actual) if any(edge and edge[0] >= len(actual) for edge in node.edges)}
    partners: dict[int, set[int]] = {}

    def same_edge(wanted: tuple[int, int] | None, got: tuple[int, int] | None) -> bool:
        if wanted is None or got is None:
            return wanted is got
        if wanted[0] >= len(expected) or got[0] >= len(actual):
            return True
        return got[0] in partners[wanted[0]] and (wanted[0] in free or wanted[1] == got[1])

    def same_node(wanted: GraphNode, got: GraphNode) -> bool:
        same_kind = wanted.name == got.name and len(wanted.edges) == len(got.edges)
        return same_kind and all(map(same_edge, wanted.edges, got.edges))

    inputs = {position: _inputs(expected, position) for position in range(len(expected))}
    for position in TopologicalSorter(inputs).static_order():
        found = set(range(len(actual)))
        if position in free:
            for child in inputs[position]:
                found &= _with_all_above(cut_off.union(*(users[other] for other in partners[child])), users)
        else:
            found = {other for other in found if same_node(expected[position], actual[other])}
        if not found and not cut_off:
            return position
        partners[position] = found
    return None if 0 in partners[0] else 0
