"""What the ``ops``, ``modules`` and ``optimizers`` commands share: choosing entries, progress and the summary."""

from __future__ import annotations

import argparse
import difflib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from rich.console import Console
from rich.progress import track

from reference.engines import CannotCompare, load
from reference.samples import table
from reference.samples.judge import FAILING, STATUSES, Entry, judge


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


def select(entries: Sequence[Entry], patterns: Sequence[str]) -> list[Entry]:
    chosen: dict[str, Entry] = {}
    for pattern in patterns or ["*"]:
        spellings = [prefix + pattern + suffix for prefix in ("", "nn.", "nn.functional.") for suffix in ("", ".*")]
        matches = {entry.name: entry for entry in entries if any(fnmatchcase(entry.name, s) for s in spellings)}
        if not matches:
            close = difflib.get_close_matches(pattern, [entry.name for entry in entries])
            hint = f"; the closest are {', '.join(close)}" if close else ""
            raise CannotCompare(f"PyTorch has no samples named {pattern!r}{hint}")
        chosen |= matches
    return list(chosen.values())


def run(args: argparse.Namespace, entries: Sequence[Entry]) -> int:
    engine = load(args.engine)
    if args.table and (args.table.is_dir() or not args.table.parent.is_dir()):
        raise CannotCompare(f"cannot write the table to {args.table}: it must be a file in an existing folder")
    console = Console(stderr=True)
    chosen = select(entries, args.names)
    progress = track(chosen, args.command, console=console, transient=True, disable=not console.is_terminal)
    reports = [judge(args.command, entry, engine) for entry in progress]
    for report in reports:
        if report.status in FAILING or (args.names and report.status in ("unsupported", "known")):
            print(report.explain(args.show), end="\n\n")
    for status in reversed(STATUSES):
        names = [report.entry.name for report in reports if report.status == status]
        if names and (args.names or status not in ("pass", "missing")):
            print(f"{status}: {' '.join(names)}")
    print(*table.tally(reports), sep="\n")
    if args.table:
        table.write(args.table, args.command, reports)
    return int(any(report.status in FAILING for report in reports))
