"""``python -m benchmarks``: training steps, eager and compiled, and whole scripts. ``--calls``: single calls."""

from __future__ import annotations

import argparse
import compileall
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from rich.console import Console
from rich.table import Table

import minigrad
from benchmarks import calls, peers, steps
from benchmarks.timing import Worker, take_turns

console = Console(width=190, markup=False, highlight=False)
Times = dict[str, list[float]]
COMPILED, MODULE = "minigrad:step", "minigrad:module"
SCRIPTS = "linear_regression mlp_classifier physics_informed digits_cnn char_transformer".split()
COLUMNS = {"minigrad": "minigrad", COMPILED: "minigrad, compiled", "jax": "JAX jit"}


def speedups(times: Times, engine: str = "minigrad") -> list[float]:
    return [theirs / ours for theirs, ours in zip(times["torch"], times[engine])]


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def microseconds(times: Times) -> list[str]:
    return [f"{median(times[engine]) * 1e6:,.0f}" for engine in ("torch", "minigrad")]


def time_step(name: str, rounds: int) -> tuple[Times, list[float], float]:
    """Each engine's times, PyTorch's and minigrad's peak memory, and the seconds for the first 20 compiled calls."""
    engines = ["torch", "minigrad", COMPILED, *[MODULE] * (name == steps.MODULE_ALONE), *peers.available(name)]
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker(engine)) for engine in engines]
        first = {}
        for worker in workers:
            worker.prepare(name)
            first[worker.engine] = worker.losses(20)
            losses, expected = first[worker.engine][0], first["torch"][0]
            np.testing.assert_allclose(losses, expected, 1e-3, err_msg=f"{name} on {worker.engine}")
        return take_turns(workers, rounds, 0.3), [each.peak_megabytes() for each in workers[:2]], first[COMPILED][1]


def time_commands(commands: dict[str, list[str]], rounds: int) -> Times:
    """The seconds from start to exit of Python with each list of arguments."""
    times: Times = {engine: [] for engine in commands}
    compileall.compile_dir(Path(minigrad.__file__).parent, quiet=1)  # as pip has done for the others
    for _ in range(rounds):
        for engine, arguments in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
            times[engine].append(time.perf_counter() - start)
    return times


def report_steps(pattern: str, rounds: int, chart: Path) -> None:
    table = Table("step", "PyTorch µs", *COLUMNS.values(), "first 20 compiled, s", "peak MB", "others")
    timed: dict[str, Times] = {}
    for group, workloads in ("small", steps.SMALL), ("large", steps.LARGE):
        names = [name for name in workloads if pattern in name]
        for name in names:
            with console.status(name):
                times, peaks, first = time_step(name, rounds)
            timed[name] = times
            table.add_row(
                name,
                microseconds(times)[0],
                *[spread(speedups(times, engine)) if engine in times else "" for engine in COLUMNS],
                f"{first:.2f}",
                "{:.0f} / {:.0f}".format(*peaks),
                ", ".join(
                    f"{each} {median(speedups(times, each)):.1f}x" for each in [*times][1:] if each not in COLUMNS
                ),
            )
        if names:
            engines = [engine for engine in COLUMNS if engine in timed[names[0]]]
            means = [geometric_mean(median(speedups(timed[name], engine)) for name in names) for engine in engines]
            table.add_row(f"{group}: geometric mean", "", *[f"{mean:.2f}x" for mean in means], end_section=True)
    if not pattern:
        with Worker("minigrad") as worker:
            worker.prepare("small MLP with Adam")
            early, late = worker.peak_megabytes(1_000), worker.peak_megabytes(100_000)
        table.caption = f"Peak of the small MLP on minigrad: {early:.1f} MB, and {late:.1f} MB 100,000 steps later."
    console.print(table)
    draw(timed, chart)
    console.print(f"Chart: {chart}")


def report_scripts(rounds: int) -> None:
    table = Table("from start to exit", "PyTorch s", "minigrad s", "speed-up (range)")
    programs = {"import alone": {engine: ["-c", f"import {engine}"] for engine in ("torch", "minigrad")}}
    for script in (Path(__file__).parents[1] / "examples" / f"{name}.py" for name in SCRIPTS):
        programs[script.name] = {"torch": [str(script)], "minigrad": ["-m", "minigrad", str(script)]}
    for name, commands in programs.items():
        with console.status(name):
            times = time_commands(commands, rounds if name == "import alone" else 1)
        table.add_row(name, *[f"{median(each):.2f}" for each in times.values()], spread(speedups(times)))
    console.print(table)


def draw(timed: dict[str, Times], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 6), layout="constrained")
    axes = figure.subplots()
    for slot, (engine, label) in enumerate(COLUMNS.items(), -1):
        bars = {row: median(speedups(times, engine)) for row, times in enumerate(timed.values()) if engine in times}
        if bars:
            drawn = axes.barh([row + 0.28 * slot for row in bars], [*bars.values()], 0.28, label=label)
            axes.bar_label(drawn, fmt="%.1fx", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(timed)), list(timed))
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.legend(loc="lower right")
    axes.set(xlabel="Speed-up over eager PyTorch (right of the line is faster)", title="One training step")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def report_calls(pattern: str, rounds: int) -> None:
    rows = []
    with Worker("torch") as theirs, Worker("minigrad") as ours:
        for name in (name for name in calls.NAMES if pattern in name):
            for size in calls.SIZES:
                with console.status(f"{size}: {name.replace('[', '(')}"):
                    theirs.prepare(name, size)
                    ours.prepare(name, size)
                    times = take_turns([theirs, ours], rounds, 0.03)
                rows.append((median(speedups(times)), name, size, times))
    table = Table("call, slowest first", "size", "PyTorch µs", "minigrad µs", "speed-up")
    for ratio, name, size, times in sorted(rows, key=lambda row: row[0]):
        table.add_row(name, size, *microseconds(times), f"{ratio:.2f}x")
    means = {size: geometric_mean(row[0] for row in rows if row[2] == size) for size in calls.SIZES}
    table.caption = f"{len(rows) // 2} calls. Geometric means: " + ", ".join(
        f"{size} {mean:.2f}x" for size, mean in means.items()
    )
    console.print(table)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="time only what has this text in its name")
    parser.add_argument("--calls", action="store_true", help="time single ops, layers and optimizers")
    parser.add_argument("--rounds", type=int, help="turns that each engine takes (7 for steps, 1 for calls)")
    parser.add_argument("--chart", type=Path, default=Path("out/speed.png"))
    args = parser.parse_args()
    if not any(args.only in name for name in (calls.NAMES if args.calls else steps.SMALL | steps.LARGE)):
        parser.error(f"nothing is named {args.only!r}")
    if args.calls:
        report_calls(args.only, args.rounds or 1)
    else:
        report_steps(args.only, args.rounds or 7, args.chart)
        if not args.only:
            report_scripts(args.rounds or 7)


if __name__ == "__main__":
    main()
