"""``python -m benchmarks``: training steps, import time and memory. ``--calls``: single calls instead."""

from __future__ import annotations

import argparse
import compileall
import contextlib
import importlib.util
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

console = Console(width=120, markup=False, highlight=False)
Times = dict[str, list[float]]


def speedups(times: Times, engine: str = "minigrad") -> list[float]:
    return [theirs / ours for theirs, ours in zip(times["torch"], times[engine])]


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def microseconds(times: Times) -> list[str]:
    return [f"{median(times[engine]) * 1e6:,.0f}" for engine in ("torch", "minigrad")]


def time_step(name: str, rounds: int) -> tuple[Times, list[float]]:
    others = [peer for peer in peers.PEERS if name in peers.PROBLEMS and importlib.util.find_spec(peer)]
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker(engine)) for engine in ("torch", "minigrad", *others)]
        for worker in workers:
            worker.prepare(name)
        expected = workers[0].losses(4)
        for worker in workers[1:]:
            np.testing.assert_allclose(worker.losses(4), expected, 1e-3, err_msg=f"{name} on {worker.engine}")
        return take_turns(workers, rounds, 0.3), [worker.peak_megabytes() for worker in workers[:2]]


def time_imports(rounds: int) -> Times:
    times: Times = {"torch": [], "minigrad": [], "numpy": []}
    compileall.compile_dir(Path(minigrad.__file__).parent, quiet=1)  # as pip has done for the other two
    for _ in range(rounds):
        for module, taken in times.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
            taken.append(time.perf_counter() - start)
    return times


def report_steps(pattern: str, rounds: int, chart: Path) -> None:
    table = Table("step", "PyTorch µs", "minigrad µs", "speed-up (range)", "peak MB", "others' speed-up")
    ratios: dict[str, list[float]] = {}
    for group, workloads in ("small", steps.SMALL), ("large", steps.LARGE):
        names = [name for name in workloads if pattern in name]
        for name in names:
            with console.status(name):
                times, peaks = time_step(name, rounds)
            ratios[name] = speedups(times)
            others = ", ".join(f"{peer} {median(speedups(times, peer)):.1f}x" for peer in list(times)[2:])
            table.add_row(name, *microseconds(times), spread(ratios[name]), "{:.0f} / {:.0f}".format(*peaks), others)
        if names:
            mean = geometric_mean(median(ratios[name]) for name in names)
            table.add_row(f"{group}: geometric mean", "", "", f"{mean:.2f}x", end_section=True)
    if not pattern:
        times = time_imports(rounds)
        table.add_row(
            "import",
            *microseconds(times),
            spread(speedups(times)),
            "",
            f"numpy {median(speedups(times, 'numpy')):.1f}x",
        )
        with Worker("minigrad") as worker:
            worker.prepare("small MLP with Adam")
            early, late = worker.peak_megabytes(1_000), worker.peak_megabytes(100_000)
        table.caption = f"Peak of the small MLP on minigrad: {early:.1f} MB, and {late:.1f} MB 100,000 steps later."
    console.print(table)
    draw(ratios, chart)
    console.print(f"Chart: {chart}")


def draw(ratios: dict[str, list[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    middles = np.array([median(each) for each in ratios.values()])
    ranges = np.abs(np.array([[min(each), max(each)] for each in ratios.values()]).T - middles)
    colours = ["#3b7dd8" if name in steps.SMALL else "#e08a2e" for name in ratios]
    axes.bar_label(axes.barh(list(ratios), middles, xerr=ranges, color=colours), fmt="%.1fx", padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set(xlabel="PyTorch's time over minigrad's (right of the line, minigrad is faster)", title="One training step")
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


if __name__ == "__main__":
    main()
