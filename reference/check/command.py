"""The command line of ``python -m reference check``."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import TextIO

from reference.check.report import Report
from reference.check.supervisor import TIMEOUT, check
from reference.core import verdict
from reference.core.engines import CannotCompare

LOG_EVERY = 5.0  # seconds between lines of progress, where there is no terminal to redraw


def _seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"must be more than 0, not {text}")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write the report as one web page")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the report as JSON")
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=_seconds,
        default=TIMEOUT,
        help="how long a run may compute no tensor before it counts as hung (default: %(default)g)",
    )
    parser.add_argument(
        "--budget", metavar="SECONDS", type=_seconds, help="stop after this long, and say how far it matches"
    )
    parser.add_argument("--accept", metavar="FILE", type=Path, help="names of findings to look past, one on each line")
    verdict.add_options(parser)
    parser.add_argument("script", metavar="SCRIPT", help="a PyTorch script, unmodified")
    parser.add_argument("args", metavar="ARG", nargs=argparse.REMAINDER, help="passed on to the script")
    parser.epilog = "Exit status: 0 for a match, 1 for a divergence, 2 if the check could not be made."


def _check_with_progress(args: argparse.Namespace) -> Report:
    from rich.console import Console  # here, since both workers import this package too
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, highlight=False)
    console.quiet = not console.is_terminal  # older versions of rich end even a disabled display with a new line
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        task, logged = display.add_task("starting"), time.monotonic()

        def progress(tensors: int, passes: int) -> None:
            nonlocal logged
            text = f"checked {tensors:,} tensors and {passes:,} backward passes"
            display.update(task, description=text)
            if not console.is_terminal and time.monotonic() - logged > LOG_EVERY:
                logged = time.monotonic()
                _say(text, sys.stderr)

        terms = {"budget": args.budget, "options": verdict.Options.of(args), "accept": args.accept}
        return check(args.script, args.args, args.engine, args.timeout, progress, **terms)


def _say(text: object, stream: TextIO) -> None:
    """A reader that has left, as `head` does, changes neither the reports nor the exit status."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes once more at exit


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise CannotCompare(f"cannot write the report to {path}: {error.strerror}") from error


def run(args: argparse.Namespace) -> int:
    for path in filter(None, (args.html, args.json)):
        if path.resolve() == Path(args.script).resolve():
            raise CannotCompare(f"the report would overwrite the script {args.script}")
    with contextlib.ExitStack() as restore:
        for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
            if signal.getsignal(number) == signal.SIG_DFL:  # and not ignored, as under nohup
                signal.signal(number, lambda number, frame: sys.exit(128 + number))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        report = _check_with_progress(args)
    _say(report, sys.stderr if report.obstacle else sys.stdout)
    if args.json:
        _write(args.json, json.dumps(report.as_json(), indent=2, ensure_ascii=False) + "\n")
    if args.html:
        from reference.check import page  # matplotlib and Graphviz take a second to load

        _write(args.html, page.render(report))
    return report.status
