"""Pictures of backpropagation, which step through the backward pass and show its arithmetic.

    with viz.recording():
        loss = ((w * x + b - y) ** 2).mean()
    viz.draw(loss, {"w": w, "b": b})  # shows inline in Jupyter; elsewhere, add .save("graph.html")

`notes` watches the ops, `story` turns a graph into boxes, arrows and steps, and `svg`, `dot` and `picture` draw those.
`plots` draws curves.
"""

from minigrad.viz.notes import recording
from minigrad.viz.picture import Picture, draw
from minigrad.viz.plots import Plot, plot

__all__ = ["Picture", "Plot", "draw", "plot", "recording"]
