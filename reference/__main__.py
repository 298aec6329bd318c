"""The command line. Each command is a module with ``add_arguments(parser)`` and ``run(args) -> int``.

The main job, which runs when no command is named, needs only ``run``. The engine's name is in ``args.engine``.
The exit status is 0 for a match, 1 for a mismatch, and 2 when the comparison cannot be made at all.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from importlib import metadata

from reference.core.engines import TORCH_VERSION, CannotCompare, pytorch, require

MAIN_JOB = "reference.demo.job"
COMMANDS = {
    "check": ("reference.check", "run a script on both engines and find the line where they part"),
    "grade": ("reference.grade.command", "score an engine level by level"),
    "fuzz": ("reference.fuzz", "look for differences with random programs"),
    "ops": ("reference.samples.ops", "run PyTorch's own samples of its operations"),
    "modules": ("reference.samples.modules", "run PyTorch's own samples of its layers and losses"),
    "optimizers": ("reference.samples.optimizers", "run PyTorch's own samples of its optimizers"),
}
EXTRA = ("torch", "torchviz", "expecttest", "pygraphviz", "matplotlib", "sklearn", "hypothesis", "jinja2", "rich")


def _add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        metavar="MODULE",
        default=argparse.SUPPRESS,  # so that it may stand on either side of the command
        help="the module or file to compare with PyTorch (default: minigrad)",
    )


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="python -m reference",
        description="Compare an autograd engine with PyTorch. Without a command: run the worked examples on both, "
        "print a table of the results, and draw their plots and graphs.",
        allow_abbrev=False,
    )
    release = next((found.version for found in metadata.distributions(name="minigrad")), "(not installed)")
    parser.add_argument("--version", action="version", version=f"minigrad {release}")
    parser.add_argument("--out", metavar="DIR", default="out", help="where the pictures go (default: out)")
    _add_engine(parser)
    parser.set_defaults(engine="minigrad")
    group = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands = {
        name: group.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", add_help=False)
        for name, (_, summary) in COMMANDS.items()
    }
    return parser, commands


def _check_installation() -> None:
    require(*EXTRA)
    installed = metadata.version("torch")
    if "minigrad" in installed or "torch" in sys.modules:  # or else leave the slow import to what needs it
        pytorch()
    if installed.partition("+")[0] != TORCH_VERSION:
        print(
            f"reference: written for PyTorch {TORCH_VERSION} but found {installed}; some graphs and values may differ",
            file=sys.stderr,
        )


def main(argv: Sequence[str] | None = None) -> int:
    parser, commands = _parsers()
    name = parser.parse_known_args(argv)[0].command  # only the chosen command is imported
    try:
        if name != "grade":  # which needs NumPy alone
            _check_installation()
        command = importlib.import_module(COMMANDS[name][0] if name else MAIN_JOB)
        if name:
            commands[name].add_argument("-h", "--help", action="help", help="show this help message and exit")
            _add_engine(commands[name])
            command.add_arguments(commands[name])
        return command.run(parser.parse_args(argv))
    except CannotCompare as error:
        print(f"reference: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as with `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("reference: interrupted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
