"""Where things go. The grandalf library, which is pure Python, arranges them in rows with few crossings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

ACROSS, DOWN, MARGIN = 18, 20, 16  # the gaps


@dataclass(eq=False)
class Spot:
    """A rectangle, and once it is placed its centre. The short names are grandalf's."""

    w: float
    h: float
    xy: tuple[float, float] = (0, 0)
    row_height: float = 0


def arrange(spots: list[Spot], links: list[tuple[Spot, Spot]]) -> tuple[list[list[Spot]], float, float]:
    """Place `spots` so that each link leads down, and all lead to the last spot.

    Returns the spots that each link passes between its ends, and the width and height of the whole.
    """
    try:
        from grandalf.graphs import Edge, Vertex, graph_core
        from grandalf.layouts import SugiyamaLayout
    except ImportError as error:
        raise ImportError("minigrad.viz needs its extra to draw: python -m pip install grandalf") from error

    # Rows count from the result, so that a leaf or a constant lies right above its first use.
    vertices: dict[Spot, Any] = {spot: Vertex() for spot in spots}
    for spot, vertex in vertices.items():
        vertex.view = spot
    edges = [Edge(vertices[lower], vertices[upper]) for upper, lower in links]
    layout = SugiyamaLayout(graph_core(vertices.values(), edges))
    layout.xspace, layout.dw, layout.dh = ACROSS, 0, 0
    layout.init_all([vertices[spots[-1]]], inverted_edges=[])
    layout.draw(3)

    passes = {
        vertex: Spot(0, 0, vertex.view.xy) for row in layout.layers for vertex in row if vertex.view not in vertices
    }
    rows = [[passes.get(vertex, vertex.view) for vertex in row] for row in reversed(layout.layers)]
    left, top = min(spot.xy[0] - spot.w / 2 for row in rows for spot in row) - MARGIN, float(MARGIN)
    for row in rows:
        height, free = max(spot.h for spot in row), 0.0
        for spot in row:
            spot.xy, spot.row_height = (max(spot.xy[0] - left, free + spot.w / 2), top + height / 2), height
            free = spot.xy[0] + spot.w / 2 + ACROSS / 2  # grandalf now and then lets neighbours overlap
        top += height + DOWN
    routes = [
        [passes[vertex] for _, vertex in sorted(layout.ctrls.get(edge, {}).items(), reverse=True)[1:-1]]
        for edge in edges
    ]
    return routes, max(row[-1].xy[0] + row[-1].w / 2 for row in rows) + MARGIN, top - DOWN + MARGIN
