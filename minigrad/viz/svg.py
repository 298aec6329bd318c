"""A story as SVG. It holds every step's text, marked with the steps that show it, and starts at the last.

It is built as a tree of elements, so that whatever a user called a tensor stays text.
"""

from __future__ import annotations

import collections
import itertools
import unicodedata
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from minigrad.viz.layout import Spot, arrange
from minigrad.viz.story import Arrow, Box, Story

LETTER, SMALL_LETTER, LINE, HEAD, PAD, KEY = 7.3, 6.1, 16, 24, 9, 40  # in pixels, for the fonts of picture.css


def drawing(story: Story) -> Element:
    """The ``<svg>`` element. Each arrow passes through a label of its own, just above its op."""
    labelled = {arrow: _label_size(arrow) for arrow in story.arrows}
    boxes = {box: _box_size(box) for box in story.boxes}
    links = [
        link
        for arrow, label in labelled.items()
        for link in ((boxes[arrow.source], label), (label, boxes[arrow.target]))
    ]
    routes, width, height = arrange([*labelled.values(), *boxes.values()], links)

    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "class": "minigrad", "role": "img"})
    svg.attrib |= {"width": f"{width:.0f}", "height": f"{height:.0f}", "viewBox": f"0 0 {width:.0f} {height:.0f}"}
    svg.set("aria-label", printable(f"The graph behind {story.boxes[-1].title}"))
    SubElement(svg, "style").text = files(__package__).joinpath("picture.css").read_text("utf-8")
    _add(svg, "rect", "paper", width="100%", height="100%")
    leaving: dict[Box, dict[Arrow, Spot]] = {box: {} for box in boxes}
    entering: dict[Box, dict[Arrow, Spot]] = {box: {} for box in boxes}
    for (arrow, label), route in zip(labelled.items(), routes[::2]):
        leaving[arrow.source][arrow], entering[arrow.target][arrow] = [*route, label][0], label
    starts = {arrow: x for box, spot in boxes.items() for arrow, x in _spread(spot, leaving[box]).items()}
    ends = {arrow: x for box, spot in boxes.items() for arrow, x in _spread(spot, entering[box]).items()}
    turns: dict[Box | None, list[str]] = collections.defaultdict(list)
    for number, step in enumerate(story.steps):
        turns[step.box].append(str(number))
    for (arrow, label), route in zip(labelled.items(), routes[::2]):
        group = _add(svg, "g", "arrow constant" if arrow.source.kind == "constant" else "arrow")
        if arrow.step is not None:
            group.set("data-work", str(arrow.step))
        _draw_line(group, starts[arrow], boxes[arrow.source], [*route, label], ends[arrow], boxes[arrow.target])
        _draw_label(group, arrow, label)
    for box, spot in boxes.items():
        group = _add(
            svg,
            "g",
            f"box {box.kind}",
            transform=f"translate({spot.x - spot.width / 2:.1f} {spot.y - spot.height / 2:.1f})",
        )
        group.set("data-work", " ".join(turns[box]))
        _draw_box(group, box, spot)
    return svg


def printable(text: str) -> str:
    """`text` with control characters, which XML forbids, spelt out."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def _add(parent: Element, tag: str, kind: str, text: str | None = None, **attributes: Any) -> Element:
    given = {name: f"{value:.1f}" if isinstance(value, float) else str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, {"class": kind, **given})
    element.text = text and printable(text)
    return element


def _write(parent: Element, kind: str, text: str, x: float, top: float) -> Element:
    group = _add(parent, "g", kind)
    for number, line in enumerate(text.split("\n")):
        # Spaces that do not collapse keep the columns of a matrix in line.
        _add(group, "text", "", "", x=x, y=top + 12 + LINE * number).text = printable(line).replace(" ", "\xa0")
    return group


def _extent(*texts: str) -> tuple[float, float]:
    """The width and height that hold any one of `texts`."""
    lines = [line for text in texts for line in printable(text).split("\n")]
    letters = max(len(line) + sum(unicodedata.east_asian_width(each) in "WF" for each in line) for line in lines)
    return letters * LETTER, LINE * max(text.count("\n") + 1 for text in texts)


def _rows(box: Box) -> dict[str, list[str]]:
    """Each row of a box, with all the texts that it shows in turn."""
    if box.shape is None:
        return {}
    rows = {"shape": [str(box.shape)]} if box.shape else {}
    rows["value"] = [box.value or "not kept"]
    return rows if box.kind == "constant" else rows | {"grad": [*box.grads.values()] or ["not kept"]}


def _plain_constant(box: Box) -> str | None:
    """A constant that is one number needs only one line."""
    if box.kind == "constant" and not box.shape:
        return " = ".join(filter(None, (box.name, box.value or "constant")))
    return None


def _box_size(box: Box) -> Spot:
    if text := _plain_constant(box):
        width, height = _extent(text)
        return Spot(max(width + 2 * PAD, 30), height + 8)
    title, title_height = _extent(box.title)
    sizes = [_extent(*texts) for texts in _rows(box).values()]
    width = max([title + (len(box.node) + 2) * SMALL_LETTER * bool(box.node), *[KEY + width for width, _ in sizes]])
    return Spot(width + 2 * PAD, title_height - LINE + HEAD + sum(height for _, height in sizes) + 8 * bool(sizes))


def _draw_box(group: Element, box: Box, spot: Spot) -> None:
    _add(group, "rect", "halo", x=-4, y=-4, width=spot.width + 8, height=spot.height + 8, rx=11)
    _add(group, "rect", "body", width=spot.width, height=spot.height, rx=7)
    if text := _plain_constant(box):
        _write(group, "value", text, (spot.width - _extent(text)[0]) / 2, 4)
    else:
        top, rows = _extent(box.title)[1] - LINE + HEAD, _rows(box)
        _add(group, "rect", "head", width=spot.width, height=top, rx=7)
        if rows:
            _add(group, "rect", "head", y=top - 8, width=spot.width, height=8)
        _write(group, "title", box.title, PAD, 4)
        _add(group, "text", "node", box.node, x=spot.width - PAD, y=16)
        top += 4
        for key, texts in rows.items():
            _add(group, "text", "key", key, x=PAD, y=top + 12)
            if key == "grad" and box.grads:
                _draw_grads(group, box, top)
            else:
                _write(group, "missing" if texts == ["not kept"] else key, texts[0], PAD + KEY, top)
            top += _extent(*texts)[1]
    _add(group, "rect", "frame", width=spot.width, height=spot.height, rx=7)


def _draw_grads(group: Element, box: Box, top: float) -> None:
    changes = [next(run) for _, run in itertools.groupby(sorted(box.grads.items()), key=lambda change: change[1])]
    for (step, text), (until, _) in zip([(0, "?"), *changes], [*changes, (None, "")]):
        shown = _write(group, "grad" if step else "missing", text, PAD + KEY, top)
        shown.set("data-from", str(step))
        if until is not None:
            shown.attrib |= {"data-until": str(until), "visibility": "hidden"}


def _label_parts(arrow: Arrow) -> dict[str, str]:
    parts = {
        "local": arrow.local and f"× {arrow.local}",
        "grad": arrow.grad and "↑ " + arrow.grad.replace("\n", "\n  "),
    }
    return {kind: text for kind, text in parts.items() if text}


def _label_size(arrow: Arrow) -> Spot:
    sizes = [_extent(text) for text in _label_parts(arrow).values()]
    return Spot(sum(width + 12 for width, _ in sizes), max((height + 4 for _, height in sizes), default=0))


def _draw_label(group: Element, arrow: Arrow, spot: Spot) -> None:
    left, top = spot.x - spot.width / 2, spot.y - spot.height / 2
    for kind, text in _label_parts(arrow).items():
        part, width = _add(group, "g", f"label {kind}"), _extent(text)[0] + 12
        if kind == "grad":
            part.set("data-from", str(arrow.step))
        _add(part, "rect", "", x=left, y=top, width=width, height=spot.height, rx=6)
        _write(part, kind, text, left + 6, top + 2)
        left += width


def _spread(box: Spot, neighbours: dict[Arrow, Spot]) -> dict[Arrow, float]:
    """Where each arrow meets one side of a box: in the order of its neighbours, and as near to its own as fits."""
    wanted = sorted({spot.x for spot in neighbours.values()})  # arrows that share a line share a place
    gap = min(14, (box.width - 24) / max(len(wanted) - 1, 1))
    lowest, highest = box.x - box.width / 2 + 12, box.x + box.width / 2 - 12
    places = {}
    for number, x in enumerate(wanted):
        places[x] = min(max(x, lowest), highest - gap * (len(wanted) - 1 - number))
        lowest = places[x] + gap
    return {arrow: places[spot.x] for arrow, spot in neighbours.items()}


def _draw_line(group: Element, start: float, source: Spot, route: list[Spot], end: float, target: Spot) -> None:
    """Straight down through each row, and curved between rows, so that it crosses no box."""
    top, tip = source.y + source.height / 2, target.y - target.height / 2
    path, x, y = f"M{start:.1f} {top:.1f}", start, source.bottom
    stops = [(spot.x, spot.top, spot.bottom) for spot in route]
    for to_x, to_y, bottom in [*stops, (end, target.top - 5, 0)]:
        middle = (y + to_y) / 2
        path += f"V{y:.1f}C{x:.1f} {middle:.1f} {to_x:.1f} {middle:.1f} {to_x:.1f} {to_y:.1f}"
        x, y = to_x, bottom
    _add(group, "path", "line", d=f"{path}V{tip - 5:.1f}")
    _add(group, "path", "tip", d=f"M{end:.1f} {tip:.1f}l-3.5 -6h7z")
