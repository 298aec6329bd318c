"""Plots of the derivatives and regressions. The engine's thin lines run inside PyTorch's wide pale ones."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from reference.demo.programs import DERIVATIVES

Pair = tuple[Any, Any]  # snapshots of one program's results: PyTorch's, then the engine's
PYTORCH = {"linewidth": 6, "alpha": 0.25}
ENGINE = {"linewidth": 1.5}


def _both(axes: Any, x: Pair, y: Pair, color: str, label: str) -> None:
    axes.plot(_coarse(x[0]), _coarse(y[0]), color=color, **PYTORCH)
    axes.plot(_coarse(x[1]), _coarse(y[1]), color=color, label=label, **ENGINE)


def _coarse(values: Any) -> np.ndarray:
    """About a hundred points of ten bits each: all that the eye sees, and a change in rounding seldom redraws them."""
    last = len(values) - 1
    fraction, exponent = np.frexp(np.asarray(values)[[*range(0, last, last // 100 or 1), last]])
    return np.ldexp(np.round(fraction * 1024), exponent - 10)


def _column(pair: Pair, name: str) -> Pair:
    return pair[0][name].values, pair[1][name].values


def _figure(engine: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    figure.supxlabel(f"thin lines: {engine}    wide pale lines: PyTorch", fontsize=9, color="0.35")
    panels = figure.subplots(1, 2)
    for axes in panels:
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def derivatives(results: Mapping[str, Pair], engine: str) -> Figure:
    figure, panels = _figure(engine)
    for axes, name in zip(panels, DERIVATIVES):
        x = _column(results[name], "x")
        _both(axes, x, _column(results[name], "y"), "C0", "f(x)")
        _both(axes, x, _column(results[name], "slope"), "C1", "f′(x), by autograd")
        axes.set(title=f"f(x) = {name.replace('^2', '²')}", xlabel="x")
        axes.margins(y=0.2)
        axes.legend(loc="upper center", ncols=2, frameon=False)
    return figure


def regression(pair: Pair, title: str, engine: str) -> Figure:
    figure, (fit, curve) = _figure(engine)
    x, histories = _column(pair, "x"), _column(pair, "history")
    fit.scatter(x[0], pair[0]["y"].values, s=10, color="0.55", label="data")
    ends = x[0][[x[0].argmin(), x[0].argmax()]]
    for epoch, color, moment in ((0, "C3", "before"), (-1, "C0", "after")):
        expected, actual = (history[epoch, 1] * ends + history[epoch, 2] for history in histories)
        _, w, b = histories[1][epoch]
        _both(fit, (ends, ends), (expected, actual), color, f"{moment}: w = {w:.4g}, b = {b:.3g}")
    fit.set(title=title, xlabel="x", ylabel="y")
    fit.legend(fontsize=9, loc="lower right")
    epochs = range(len(histories[0]))
    _both(curve, (epochs, epochs), (histories[0][:, 0], histories[1][:, 0]), "C0", "loss")
    curve.set(title="Mean squared error", xlabel="epoch", yscale="log")
    return figure


def save(figure: Figure, path: Path) -> None:
    """With no date and no random ids, so that a redraw changes nothing."""
    with matplotlib.rc_context({"svg.hashsalt": "reference"}):
        figure.savefig(path, metadata={"Date": None})
