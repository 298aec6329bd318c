"""``python -m reference``: run the worked examples on both engines, print a table and draw the pictures."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from rich import box
from rich.console import Console
from rich.table import Table

from reference import drawing
from reference.core.compare import differences
from reference.core.engines import CannotCompare, load
from reference.core.observe import Raised, TensorData
from reference.core.verdict import Rules, follows_pytorch
from reference.demo import graphs, plots
from reference.demo.programs import DERIVATIVES, EXPRESSIONS, PROGRAMS
from reference.testing import outcome

Results = Mapping[str, plots.Pair]
REGRESSION_PLOTS = {"regression_a": ("A: autograd", "Regression A"), "regression_b": ("B: autograd", "Regression B")}


def run_programs(engine: ModuleType) -> Results:
    return {name: (outcome(run, torch, True), outcome(run, engine, True)) for name, run in PROGRAMS.items()}


def _numbers(value: Any) -> np.ndarray:
    return np.asarray(value.values if isinstance(value, TensorData) else value, dtype=float)


def _cell(result: Any, names: list[str]) -> str:
    if isinstance(result, Raised):
        return "fails"
    return "\n".join(
        f"{_numbers(result[name]).item():.6g}" if _numbers(result[name]).size == 1 else "?" for name in names
    )


def _row(name: str, expected: Any, actual: Any) -> list[str]:
    """The single numbers are shown; the largest difference also covers the curves and every epoch."""
    shown = [key for key, value in expected.items() if _numbers(value).size == 1]
    if name.startswith("A:") and name != "A: autograd":
        shown = shown[:2]
    aspects = {difference.aspect for difference in differences(expected, actual)}
    largest = graph = "-"
    if not aspects & {"error", "shape", "structure"}:
        largest = f"{np.max([np.abs(_numbers(expected[key]) - _numbers(actual[key])).max() for key in expected]):.1g}"
        graph = "[red]differ" if aspects & {"graph", "requires_grad"} else "same"
    title = f"[red]{name}" if aspects else name
    return [title, "\n".join(shown), _cell(expected, shown), _cell(actual, shown), largest, graph]


def tabulate(results: Results, engine: str) -> Table:
    table = Table("Program", "", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    for heading in ("PyTorch", engine, "Max diff", "Graphs"):
        table.add_column(heading, justify="right")
    for name, pair in results.items():
        table.add_row(*_row(name, *pair))
    return table


def draw_graphs(engine: ModuleType, folder: Path) -> Iterator[str]:
    """Write each pair of graphs, and yield a line for each that is not a true pair."""
    for name, (title, expression) in EXPRESSIONS.items():
        expected = graphs.draw(expression, torch)
        try:
            actual = graphs.draw(expression, engine)
        except Exception as error:
            yield f"{title}: torchviz cannot draw it on {engine.__name__}: {type(error).__name__}: {error}"
            continue
        path = folder / f"{name}.svg"
        drawing.save(graphs.side_by_side(title, {"PyTorch": expected, engine.__name__: actual}), path)
        if expected.source != actual.source:
            yield f"{title}: the drawings differ, see {path}"


def draw_plots(results: Results, engine: str, folder: Path) -> None:
    """Wrong numbers are worth plotting; a program that failed, or gave other shapes, is left out."""
    unfit = {"error", "shape", "structure"}
    usable = {name for name, pair in results.items() if not any(d.aspect in unfit for d in differences(*pair))}
    if usable >= DERIVATIVES.keys():
        plots.save(plots.derivatives(results, engine), folder / "derivatives.svg")
    for stem, (name, title) in REGRESSION_PLOTS.items():
        if name in usable:
            plots.save(plots.regression(results[name], title, engine), folder / f"{stem}.svg")


def compare_and_draw(engine: ModuleType, folder: Path) -> tuple[Results, list[str]]:
    """The results, and a description of each mismatch."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        results = run_programs(engine)
        rules = Rules.of(follows_pytorch(engine))
        problems = [
            str(first) for name, pair in results.items() for first in rules.sort(differences(*pair, name))[0][:1]
        ]
        draw_plots(results, engine.__name__, folder)
        return results, [*problems, *draw_graphs(engine, folder)]
    except OSError as error:
        raise CannotCompare(f"cannot write the pictures to {folder}: {error.strerror}") from error


def run(args: argparse.Namespace) -> int:
    results, problems = compare_and_draw(load(args.engine), Path(args.out))
    Console().print(tabulate(results, args.engine))
    print("\nA and B are linear regressions, compared at every epoch.")
    if problems:
        print(*problems, f"{args.engine} does not match PyTorch.", sep="\n\n")
    else:
        print(f"{args.engine} matches PyTorch {torch.__version__} on all {len(results)} programs.")
    print(f"The plots and graphs are in {Path(args.out).resolve()}")
    return int(bool(problems))
