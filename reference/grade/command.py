"""``python -m reference grade``: one engine's scorecard and faults, or one table for a class."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from reference.core.engines import CannotCompare, require
from reference.core.known import read_accepted
from reference.core.verdict import Options
from reference.grade import exports, grade
from reference.grade.recorded import LEVELS, cases_at
from reference.grade.report import Report
from reference.grade.rubric import read_rubric
from reference.probing import judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(f"{number} {name}" for number, name in LEVELS.items())
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="an engine's file, or a folder of submissions"
    )
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--level", type=int, choices=LEVELS, action="append", help=f"only this level: {names}")
    chosen.add_argument("--rubric", type=Path, metavar="FILE", help="the required cases and their points, in TOML")
    parser.add_argument("--all", action="store_true", help="reproduce every wrong case, and explain every missing one")
    parser.add_argument("--list", action="store_true", help="print the names of the cases, as a rubric to start from")
    parser.add_argument(
        "--entry",
        default="engine.py",
        metavar="FILE",
        help="the file to grade in a student's folder (default: engine.py)",
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="submissions graded at once (default: one for each core)")
    for name in exports.FORMATS:
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"write the results as {name.upper()}")
    judge.add_arguments(parser)


def _engine_in(path: Path, entry: str) -> Path:
    """In a student's folder: the entry, or else the package that it is, or else its only Python file."""
    if not path.is_dir():
        return path
    if not (path / entry).exists() and (path / "__init__.py").exists():
        return path
    files = list(path.glob("*.py"))
    return files[0] if len(files) == 1 and not (path / entry).exists() else path / entry


def _submissions(paths: list[Path], entry: str) -> dict[str, Path]:
    """Each submission under its name, which is its path where two would share one."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise CannotCompare(f"there is no such file or folder: {path}")
        if not _is_class(path):
            found.append(path)
            continue
        inside = [each for each in sorted(path.iterdir()) if not each.name.startswith((".", "__"))]
        if not (inside := [each for each in inside if each.is_dir() or each.suffix == ".py"]):
            raise CannotCompare(f"there are no submissions in {path}: it has no .py files and no folders")
        found += inside
    names = [path.name.removesuffix(".py") for path in found]
    return {name if names.count(name) == 1 else str(path): _engine_in(path, entry) for name, path in zip(names, found)}


def _is_class(path: Path) -> bool:
    return path.is_dir() and not (path / "__init__.py").exists()


def _as_engine(path: Path) -> str:
    return str(path) if path.suffix == ".py" else os.path.join(path, "")


def _grade_class(submissions: dict[str, Path], grade_one: Callable[[str], Report], jobs: int) -> list[Report]:
    from rich.console import Console
    from rich.progress import track

    pool, console = ThreadPoolExecutor(jobs), Console(stderr=True)  # each thread only waits for its engine's process
    try:
        futures = {name: pool.submit(grade_one, _as_engine(path)) for name, path in submissions.items()}
        done = as_completed(futures.values())
        list(track(done, "Grading", len(futures), console=console, transient=True, disable=not console.is_terminal))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [replace(future.result(), engine=name) for name, future in futures.items()]


def _print_table(reports: list[Report]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None)
    for column in exports.COLUMNS:
        table.add_column(column, justify="left" if column in ("submission", "summary") else "right", overflow="fold")
    places = 0 if all(number % 1 == 0 for report in reports for number in (report.points, report.out_of)) else 2
    for name, points, out_of, *rest in map(exports.line, reports):
        cells = name, f"{points:.{places}f}", f"{out_of:.{places}f}", *rest
        table.add_row(*(Text(exports.printable(str(cell))) for cell in cells))
    Console().print(table)


def run(args: argparse.Namespace) -> int:
    rubric = read_rubric(args.rubric) if args.rubric else None
    levels = sorted({level for level, _ in rubric} if rubric else set(args.level or LEVELS))
    if args.list:
        for level in levels:
            print(f"[level{level}]", *dict.fromkeys(f'"{case.name}" = 1' for case in cases_at(level)), "", sep="\n")
        return 0
    if args.paths and args.engine != "minigrad":
        raise CannotCompare("give either paths or --engine, not both")
    if args.jobs is not None and args.jobs < 1:
        raise CannotCompare("--jobs must be 1 or more")
    outputs = {name: path for name in exports.FORMATS if (path := getattr(args, name))}
    for path in outputs.values():
        if path.is_dir() or not path.parent.is_dir() or path.suffix == ".py":
            raise CannotCompare(f"cannot write to {path}: it must be a file in an existing folder, and no .py file")
    many = len(args.paths) > 1 or any(map(_is_class, args.paths))
    require(*["rich"] * many, *["jinja2"] * ("html" in outputs))
    options, accepted = Options.of(args), read_accepted(args.accept)

    def grade_one(engine: str) -> Report:
        return grade(engine, levels, args.timeout, options, accepted, rubric, args.all)

    submissions = _submissions(args.paths, args.entry)
    if many:
        reports = _grade_class(submissions, grade_one, args.jobs or os.cpu_count() or 1)
    else:
        reports = [grade_one(_as_engine(args.paths[0]) if args.paths else args.engine)]
    for name, path in outputs.items():
        try:
            path.write_bytes(exports.FORMATS[name](reports).encode(errors="replace"))
        except OSError as error:
            raise CannotCompare(f"cannot write to {path}: {error.strerror}") from error
    if many:
        _print_table(reports)  # after the files, which a reader that leaves early must not cost
        return int(any(report.status for report in reports))
    if reports[0].obstacle:
        raise CannotCompare(reports[0].obstacle)
    print(reports[0])
    return reports[0].status
