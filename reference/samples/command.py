"""What the ``ops``, ``modules`` and ``optimizers`` commands share: choosing entries, progress and the summary."""

from __future__ import annotations

import argparse
import difflib
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType

from rich.console import Console
from rich.progress import track

from reference.core import verdict
from reference.core.engines import CannotCompare, load
from reference.samples import table
from reference.samples.carry import Missing, resolve
from reference.samples.judge import FAILING, STATUSES, Entry, judge

NEEDED = (
    "from_numpy float32 float64 autograd.grad Tensor.detach Tensor.numpy Tensor.clone Tensor.requires_grad_".split()
)
ALSO_NEEDED = {"modules": ("nn.Module", "manual_seed", "no_grad"), "optimizers": ("optim", "nn.Parameter")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument(
        "names",
        nargs="*",
        default=[],
        metavar="NAME",
        help="entries to run, or globs such as 'linalg.*'; 'max' brings its variants, and 'relu' finds "
        "nn.functional.relu (default: all)",
    )
    chosen.add_argument("--table", metavar="FILE", type=Path, help="run all, and write the results to a Markdown page")
    parser.add_argument("--show", metavar="N", type=int, default=3, help="findings to show for each entry (default: 3)")
    verdict.add_options(parser)


def select(names: Collection[str], patterns: Sequence[str]) -> list[str]:
    """The names that the patterns on the command line ask for."""
    chosen: list[str] = []
    for pattern in patterns or ["*"]:
        spellings = [prefix + pattern + suffix for prefix in ("", "nn.", "nn.functional.") for suffix in ("", ".*")]
        matches = [name for name in names if any(fnmatchcase(name, spelling) for spelling in spellings)]
        if not matches:
            close = difflib.get_close_matches(pattern, names)
            hint = f"; the closest are {', '.join(close)}" if close else ""
            raise CannotCompare(f"there are no samples named {pattern!r}{hint}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def _progress(names: Sequence[str], title: str) -> Iterable[str]:
    console = Console(stderr=True)
    return track(names, title, console=console, transient=True, disable=not console.is_terminal)


def _load(args: argparse.Namespace) -> ModuleType:
    """The engine, once it is known to have what carries a sample in and its results out."""
    engine, absent = load(args.engine), []
    for path in [*NEEDED, *ALSO_NEEDED.get(args.command, ())]:
        try:
            resolve(engine, path)
        except Missing:
            absent.append(path)
    if absent:
        raise CannotCompare(
            f"`{args.command}` needs an engine with PyTorch's API, and {args.engine} lacks {', '.join(absent)}; "
            "`grade` and `fuzz` need far less"
        )
    return engine


def run(args: argparse.Namespace, entries: Sequence[Entry], kind: str = "", failing: Sequence[str] = FAILING) -> int:
    """Judge the chosen entries and print the report. The exit status is 1 if any has a `failing` status."""
    engine = _load(args)
    if args.table and (args.table.is_dir() or not args.table.parent.is_dir()):
        raise CannotCompare(f"cannot write the table to {args.table}: it must be a file in an existing folder")
    by_name = {entry.name: entry for entry in entries}
    chosen = select(by_name, args.names)
    options = verdict.Options.of(args)
    reports = [judge(kind or args.command, by_name[name], engine, options) for name in _progress(chosen, args.command)]
    for report in reports:
        if report.status in failing or (args.names and report.status in ("unsupported", "known")):
            print(report.explain(args.show), end="\n\n")
    for status in reversed(STATUSES):
        names = [report.entry.name for report in reports if report.status == status]
        if names and (args.names or status not in ("pass", "missing")):
            print(f"{status}: {' '.join(names)}")
    for name in sorted({name for report in reports for name in report.conventions}):
        print(f"Convention {name}: {verdict.CONVENTIONS[name]}")
    print(*table.tally(reports), sep="\n")
    if args.table:
        table.write(args.table, args.command, reports)
    return int(any(report.status in failing for report in reports))
