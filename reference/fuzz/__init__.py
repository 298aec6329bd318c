"""``python -m reference fuzz``: random programs over the operations that an engine has, shrunk when one fails."""

from __future__ import annotations

import argparse
from contextlib import closing
from tempfile import TemporaryDirectory

from hypothesis.configuration import set_hypothesis_home_dir
from rich.console import Console
from rich.progress import Progress

from reference.fuzz.search import EMPTY, ROUNDING, Search
from reference.probing.judge import MISSING, PASSED, Judge, add_timeout


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--programs", type=_positive, default=1000, metavar="N", help="how many to try (default: 1000)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same programs (default: 0)")
    parser.add_argument(
        "--length", type=_positive, default=10, metavar="N", help="most operations in one (default: 10)"
    )
    add_timeout(parser)


def fuzz(engine: str, programs: int = 1000, seed: int = 0, length: int = 10, timeout: float = 10.0) -> Search:
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with closing(Judge(engine, timeout)) as judge, progress:
        task, search = progress.add_task("Fuzzing", total=programs), Search(judge)
        search.run(programs, seed, length, lambda: progress.advance(task))
    return search


def run(args: argparse.Namespace) -> int:
    with TemporaryDirectory() as caches:  # which Hypothesis would otherwise leave in the user's directory
        set_hypothesis_home_dir(caches)
        search = fuzz(args.engine, args.programs, args.seed, args.length, args.timeout)
    if search.fault:
        print(f"{args.engine} departs from PyTorch (seed {args.seed}):\n\n{search.fault.reproduction(args.engine)}")
        return 1
    counts = search.outcomes
    tried = search.programs - counts[EMPTY]
    print(f"No fault in {tried} programs over {search.forms} forms of operations (seed {args.seed}).")
    print(f"Agreed: {counts[PASSED]}. Needed what the engine lacks: {counts[MISSING]}. ", end="")
    print(f"Decided by rounding: {counts[ROUNDING]}.")
    return 0
