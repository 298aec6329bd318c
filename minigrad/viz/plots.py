"""`plot`: lines and dots as SVG, for where there is no matplotlib."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from minigrad._tensor import Tensor
from minigrad.kernels import Array
from minigrad.viz.svg import printable

WIDTH, HEIGHT, RIGHT = 420, 220, 402  # of the picture, of the area for data, and where that area ends
LARGEST = 1e300  # which leaves room for the arithmetic of an axis
LETTER = 7.2  # the width of one, at most
COLOURS = ["#2f74dd", "#e2601a", "#1f9d55", "#a855d6", "#b8900a", "#12a0ad"]  # each reads on white and on black
STYLE = """
.minigrad-plot { font: 13px system-ui, sans-serif; max-width: 100%; height: auto; }
.minigrad-plot .grid { stroke: #8883; }
@media (prefers-color-scheme: dark) { .minigrad-plot .paper { fill: #14171c; } .minigrad-plot text { fill: #d5dae3; } }
"""


class Series(NamedTuple):
    """One line, or one set of dots."""

    name: str
    x: Array
    y: Array
    is_dots: bool


def plot(
    lines: Any = None, *, dots: Any = None, x: Any = None, title: str = "", xlabel: str = "", log: bool = False
) -> Plot:
    """Plot tensors, arrays or lists against `x`, or against 0, 1, 2 and so on.

    `lines` and `dots` are each one series, or a dict of them by name. `log` makes the y axis logarithmic.
    """
    series = []
    for given, is_dots in [(dots, True), (lines, False)]:
        for name, values in ({} if given is None else given if isinstance(given, Mapping) else {"": given}).items():
            ys = _numbers(values, repr(name) if name else "a series")
            xs = np.arange(len(ys), dtype=float) if x is None else _numbers(x, "x")
            if len(xs) != len(ys):
                raise ValueError(f"x has {len(xs)} values, but {repr(name) if name else 'the series'} has {len(ys)}")
            series.append(Series(str(name), xs, ys, is_dots))
    if not any(len(each.y) for each in series):
        raise ValueError("there is nothing to plot")
    return Plot(series, str(title), str(xlabel), log)


def _numbers(values: Any, name: str) -> Array:
    plain = (
        values.tolist() if hasattr(values, "tolist") else [v.tolist() if isinstance(v, Tensor) else v for v in values]
    )
    array = np.array(plain, dtype=float)
    if sum(size != 1 for size in array.shape) > 1:
        raise ValueError(f"{name} must be one row or column of numbers, but has shape {array.shape}")
    return np.where(abs(array) <= LARGEST, array, np.nan).ravel()


class _Axis:
    """Maps values to pixels, and has round ticks: 1, 2 or 5 times a power of ten apart."""

    def __init__(self, values: Array, start: float, end: float, is_whole: bool = False) -> None:
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
        if high - low <= 1e-11 * max(abs(high), is_whole) + 1 / LARGEST:
            margin = max(abs(high) / 1000, 1)
            low, high = low - margin, high + margin
        self.low, self.high, self.start, self.end = low, high, start, end
        rough = max((high - low) / 6, is_whole)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        self.ticks = [step * count for count in range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)]

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: Any) -> Element:
    spelt = {name.strip("_").replace("_", "-"): value for name, value in attributes.items()}
    made = SubElement(parent, tag, {name: f"{v:.1f}" if isinstance(v, float) else str(v) for name, v in spelt.items()})
    made.text = text and printable(text)
    return made


def _path(x: Array, y: Array, is_dots: bool) -> str:
    """A line breaks where a value is missing. A dot is a stroke of no length, with round ends."""
    is_there = np.isfinite(x + y)
    is_start = is_dots | ~np.append(False, is_there[:-1])
    points = zip(x[is_there], y[is_there], is_start[is_there])
    moves = (f"M{across:.1f} {down:.1f}h0" if start else f"L{across:.1f} {down:.1f}" for across, down, start in points)
    return "".join(move for move, _ in itertools.groupby(moves))


@dataclass(repr=False, eq=False)
class Plot:
    """What `plot` returns. It shows inline in Jupyter and in the playground."""

    series: list[Series]
    title: str
    xlabel: str
    log: bool

    def __repr__(self) -> str:
        names = ", ".join(filter(None, [self.title, *(each.name for each in self.series)]))
        return f"<Plot of {names or f'{len(self.series[0].y)} values'}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plot to an .svg file."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"a plot is saved as SVG, so its file must end in .svg, not {Path(path).name!r}")
        Path(path).write_text(self._repr_svg_(), "utf-8")

    def _repr_svg_(self) -> str:
        root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": "minigrad-plot", "fill": "#333a45"})
        SubElement(root, "style").text = STYLE
        _add(root, "rect", class_="paper", width="100%", height="100%", rx=8, fill="#fff")
        colours = itertools.cycle(COLOURS)
        inks = ["#8a93a3" if each.is_dots and not n else next(colours) for n, each in enumerate(self.series)]
        drawn = self.series
        if self.log:
            drawn = [each._replace(y=np.log10(np.where(each.y >= 1 / LARGEST, each.y, np.nan))) for each in drawn]
        height = self._chart(root, drawn, inks, top=self._heading(root, inks))
        root.attrib |= {"width": str(WIDTH), "height": str(height), "viewBox": f"0 0 {WIDTH} {height}"}
        return tostring(root, "unicode")

    def _heading(self, root: Element, inks: list[str]) -> int:
        """Draws the title and the legend, and returns where they end."""
        top = 0
        if self.title:
            _add(root, "text", self.title, x=10, y=(top := 22), font_weight=600, font_size=14)
        left = float(WIDTH)
        for each, ink in zip(self.series, inks):
            if each.name:
                if left + 26 + LETTER * len(each.name) > WIDTH:
                    left, top = 10.0, top + 20
                _stroke(
                    root, f"M{left + 8:.0f} {top - 4}h0" if each.is_dots else f"M{left + 1:.0f} {top - 4}h14", each, ink
                )
                _add(root, "text", each.name, x=left + 21, y=top)
                left += 34 + LETTER * len(each.name)
        return top + 20

    def _chart(self, root: Element, drawn: list[Series], inks: list[str], top: int) -> int:
        """Draws the axes and the data, and returns where they end."""
        xs, ys = np.concatenate([each.x for each in drawn]), np.concatenate([each.y for each in drawn])
        bottom = top + HEIGHT
        down = _Axis(ys[np.isfinite(ys)], bottom - 6, top, is_whole=self.log)
        labels = {tick: f"{tick:.12g}" for tick in down.ticks}
        if self.log:
            values = [10.0**tick for tick in down.ticks]
            if len(values) < 3:  # too few powers of ten, so round numbers between them
                powers = range(math.floor(down.low), math.ceil(down.high) + 1)
                values = [m * 10.0**p for p in powers for m in (1, 2, 5) if down.low <= p + math.log10(m) <= down.high]
            if len(values) < 3:
                values = _Axis(10.0 ** np.array([down.low, down.high]), 0, 1).ticks
            labels = {math.log10(value): f"{value:.12g}" for value in values}
        left = 18 + LETTER * max(map(len, labels.values()))
        across = _Axis(xs[np.isfinite(xs)], left + 4, RIGHT)
        for tick, label in labels.items():
            _add(root, "line", class_="grid", x1=left, x2=RIGHT + 4, y1=down(tick), y2=down(tick))
            _add(root, "text", label, x=left - 6, y=down(tick) + 4, text_anchor="end", font_size=12)
        for tick in across.ticks:
            _add(root, "line", class_="grid", x1=across(tick), x2=across(tick), y1=top - 6, y2=bottom)
            _add(root, "text", f"{tick:.12g}", x=across(tick), y=bottom + 16, text_anchor="middle", font_size=12)
        for each, ink in zip(drawn, inks):
            _stroke(root, _path(across(each.x), down(each.y), each.is_dots), each, ink)
        lost = int((~np.isfinite(xs) | ~np.isfinite(ys)).sum())
        why = f"{lost} not shown: nan or out of range" * bool(lost)
        if footer := " · ".join(filter(None, [self.xlabel, why])):
            _add(root, "text", footer, x=(left + RIGHT) / 2, y=(bottom := bottom + 18) + 16, text_anchor="middle")
        return bottom + 26


def _stroke(root: Element, path: str, series: Series, ink: str) -> None:
    width = 5 if series.is_dots else 2
    _add(
        root,
        "path",
        d=path,
        fill="none",
        stroke=ink,
        stroke_width=width,
        stroke_linecap="round",
        stroke_linejoin="round",
    )
