"""Redraws the pictures in this folder, PyTorch beside minigrad. A file changes only if its result has."""

import sys
from pathlib import Path

import torch

import minigrad
from reference import drawing
from reference.demo import graphs
from reference.demo.job import compare_and_draw
from reference.demo.programs import EXPRESSIONS


def render(folder: Path) -> list[str]:
    """Draw the gallery, and return any mismatches."""
    _, problems = compare_and_draw(minigrad, folder)
    title, expression = EXPRESSIONS["sine"]
    pair = {"PyTorch": graphs.draw(expression, torch), "minigrad": graphs.draw(expression, minigrad)}
    drawing.save(graphs.side_by_side(title, pair), folder / "readme.png")
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(render(Path(__file__).parent)) or None)
