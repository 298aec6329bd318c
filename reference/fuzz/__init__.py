"""``python -m reference fuzz``: random programs over the operations that an engine has, shrunk when one fails."""

from __future__ import annotations

import argparse
from contextlib import closing
from tempfile import TemporaryDirectory

from hypothesis.configuration import set_hypothesis_home_dir
from rich.console import Console
from rich.progress import Progress

from reference.core.known import read_accepted
from reference.core.verdict import ACCEPTED, CONVENTIONS, GAP, PASSED, Options
from reference.fuzz.search import EMPTY, ROUNDING, Search
from reference.probing.judge import Judge, add_arguments as add_judging
from reference.probing.runners import Sandbox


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
    add_judging(parser)


def fuzz(judge: Judge, programs: int = 1000, seed: int = 0, length: int = 10) -> Search:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task, search = progress.add_task("Fuzzing", total=programs), Search(judge)
        search.run(programs, seed, length, lambda: progress.advance(task))
    return search


def run(args: argparse.Namespace) -> int:
    # Hypothesis would otherwise leave its caches in the user's directory.
    with TemporaryDirectory() as caches, closing(Sandbox(args.engine, args.timeout)) as runner:
        set_hypothesis_home_dir(caches)
        judge = Judge(runner, Options.of(args), read_accepted(args.accept))
        search = fuzz(judge, args.programs, args.seed, args.length)
        runner.close()  # so that the reproduction meets the engine as its reader will
        script = search.fault and judge.reproduction(search.fault)
    for name in sorted(search.conventions):
        print(f"Convention {name}: {CONVENTIONS[name]}")
    if script:
        print(f"{args.engine} departs from PyTorch (seed {args.seed}):\n\n{script}")
        if search.name:
            print(f"\nTo search past it, put this line in a file and give that to --accept: {search.name}")
        return 1
    counts = search.outcomes
    tried = search.programs - counts[EMPTY]
    print(f"No fault in {tried} programs over {search.forms} forms of operations (seed {args.seed}).")
    print(f"Agreed: {counts[PASSED]}. Needed what the engine lacks: {counts[GAP]}. ", end="")
    print(f"Decided by rounding: {counts[ROUNDING]}." + f" Accepted: {counts[ACCEPTED]}." * bool(counts[ACCEPTED]))
    return 0
