"""A backward graph as plain data, read through ``grad_fn`` and ``next_functions`` alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import islice
from typing import Any, NamedTuple


class GraphNode(NamedTuple):
    name: str
    edges: tuple[tuple[int, int] | None, ...]  # per input: (position of its node, which output of it), or None


Graph = tuple[GraphNode, ...]


identity = object.__hash__  # as `id`, which is slow where there is an audit hook


def node_of(tensor: Any) -> Any:
    """Its `grad_fn`, if it has one and can show it, which it cannot under `vmap`."""
    try:
        return getattr(tensor, "grad_fn", None)
    except RuntimeError:
        return None


def walk(root: Any, limit: int | None = None) -> tuple[Graph, list[Any]]:
    """The first `limit` nodes from `root`, breadth first, so that equal graphs are equal tuples; and their objects."""
    nodes, positions = [] if root is None else [root], {identity(root): 0}
    rows = []
    for node in islice(nodes, limit):
        edges: list[tuple[int, int] | None] = []
        for child, output in getattr(node, "next_functions", ()):
            if child is None:
                edges.append(None)
                continue
            position = positions.setdefault(identity(child), len(nodes))
            if position == len(nodes):
                nodes.append(child)
            edges.append((position, output))
        rows.append((type(node).__name__, tuple(edges)))
    return _as_graph(tuple(rows)), nodes[:limit]


@lru_cache(16)  # a training loop builds the same few graphs again and again
def _as_graph(rows: tuple[Any, ...]) -> Graph:
    return tuple(map(GraphNode._make, rows))


def read_graph(tensor: Any, limit: int | None = None) -> Graph:
    """The graph behind a tensor."""
    return walk(node_of(tensor), limit)[0]


def outline(graph: Graph, position: int = 0, depth: int = 4) -> str:
    """The top of a graph on one line: ``MulBackward0(AccumulateGrad, None)``."""
    if not graph:
        return "no graph"
    if position >= len(graph) or depth == 0:
        return "..."
    name, edges = graph[position]
    inputs = ", ".join("None" if edge is None else outline(graph, edge[0], depth - 1) for edge in edges)
    return f"{name}({inputs})" if edges else name


def children(graph: Graph, position: int) -> list[int]:
    """The nodes to which a node has edges, as far as they were read."""
    return [edge[0] for edge in graph[position].edges if edge is not None and edge[0] < len(graph)]


def parents(graph: Graph) -> list[list[int]]:
    """For each node, those with an edge to it, once for each edge."""
    found: list[list[int]] = [[] for _ in graph]
    for position in range(len(graph)):
        for child in children(graph, position):
            found[child].append(position)
    return found


def _with_all_above(positions: Iterable[int], users: list[list[int]]) -> set[int]:
    found = set(positions)
    queue = list(found)
    for position in queue:
        queue += set(users[position]) - found
        found.update(users[position])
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
    users = parents(actual)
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

    inputs = {position: children(expected, position) for position in range(len(expected))}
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
