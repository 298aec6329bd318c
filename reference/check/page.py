"""The report as one web page, which needs no network and no JavaScript."""

from __future__ import annotations

import io
import math

import jinja2
import pygraphviz
from matplotlib.figure import Figure

from reference import drawing
from reference.check.graphs import Outputs
from reference.check.report import Graphs, Report
from reference.core.graph import Graph, children, parents

NODES = 40  # drawn of one graph, around the first marked node
FLOOR = 1e-5  # where the plot puts a tensor that was equal to the bit


def _graph_picture(graph: Graph, marked: tuple[int, ...], leaves: dict[int, str]) -> tuple[str, int]:
    """The SVG, and how many nodes it leaves out."""
    real = [position for position, node in enumerate(graph) if node.name != Outputs.__name__]
    above, shown = parents(graph), [at for at in (*marked, *real) if graph[at].name != Outputs.__name__][:1]
    for position in shown:
        for neighbour in (*above[position], *children(graph, position)):
            if neighbour not in shown and len(shown) < NODES and graph[neighbour].name != Outputs.__name__:
                shown.append(neighbour)
    picture = pygraphviz.AGraph(directed=True, strict=False, ranksep=0.3, bgcolor="transparent")
    picture.node_attr.update(shape="box", style="filled,rounded", fontname="Helvetica", fontsize=11, height=0.3)
    for position in sorted(shown):
        lines = filter(None, [leaves.get(position), graph[position].name])
        label = " \\n ".join(line.replace("\\", "\\\\").replace("&", "&amp;") for line in lines)
        colour = "#ff9d8f" if position in marked else "#cfe5fa" if position in leaves else "#eef1f5"
        picture.add_node(position, label=f" {label} ", fillcolor=colour)  # the spaces keep <this> from being markup
    picture.add_edges_from((child, at) for at in sorted(shown) for child in children(graph, at) if child in shown)
    return drawing.inline_svg(picture.string()) if shown else "", len(real) - len(shown)


def _drift_picture(report: Report) -> str:
    drift = report.drift
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes = figure.subplots()
    positions = [index * drift.stretch + 1 for index in range(len(drift.peaks))]
    axes.plot(
        positions, [max(peak, FLOOR) for peak in drift.peaks], ".-", linewidth=0.8, markersize=3, label="rounding"
    )
    axes.axhline(1, color="grey", linestyle="--", label="tolerance")
    for divergence in report.divergences:
        if (share := divergence.mismatch.share) is not None:
            axes.plot(drift.count + 1, share if math.isfinite(share) else 1e6, "o", color="#c62f1e", label="divergence")
    axes.set(yscale="log", xlabel="tensors compared", ylabel="error / tolerance")
    axes.set_ylim(FLOOR / 2, max(10, axes.get_ylim()[1] * 2))
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside right upper", frameon=False)
    document = io.StringIO()
    figure.savefig(document, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + document.getvalue().partition("<svg")[2]


def render(report: Report) -> str:
    divergences = [] if report.obstacle else report.divergences
    graphs = next((each.graphs for each in divergences if each.graphs), None)
    last_pass = graphs is None
    if graphs is None and report.graphs is not None:
        graphs = Graphs.of(*report.graphs[:3])
    marks = {each.made_at[:2]: "maker" for each in divergences if each.made_at}
    marks |= {report.until[:2]: "maker"} if report.until else {}
    marks |= {each.place[:2]: "divergent" for each in divergences}
    environment = jinja2.Environment(loader=jinja2.PackageLoader("reference.check", "."), autoescape=True)
    return environment.get_template("page.html").render(
        report=report,
        divergences=divergences,
        marks=marks,
        drift=_drift_picture(report) if report.drift.count or divergences else "",
        last_pass=last_pass,
        graphs=graphs
        and [
            ("PyTorch", *_graph_picture(graphs.ours, graphs.marked, graphs.leaves)),
            (report.engine, *_graph_picture(graphs.theirs, graphs.their_marked, graphs.their_leaves)),
        ],
    )
