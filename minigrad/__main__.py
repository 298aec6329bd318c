"""``python -m minigrad SCRIPT [ARG...]``: run a PyTorch script on minigrad."""

from __future__ import annotations

import argparse
import os
import sys
from types import TracebackType

import minigrad
from minigrad import dropin


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m minigrad",
        usage="%(prog)s [-h] [--version] SCRIPT [ARG...]",
        description="Run an unmodified PyTorch script, with torch and its submodules standing for minigrad.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    # One argument for both, so that argparse passes even "--" and "--help" on to the script.
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARG...]", help="as you give them to python"
    )
    options = parser.parse_args()
    if options.version:
        from importlib.metadata import version

        print(f"minigrad {version('minigrad')} (mirrors PyTorch {minigrad.__version__.partition('+')[0]})")
        return
    if not options.command:
        parser.error("name a script to run")
    script, *args = options.command
    if not os.path.exists(script):
        parser.exit(2, f"{parser.prog}: can't open file {os.path.abspath(script)!r}: No such file\n")
    dropin.install()
    dropin.install_in_child_processes()
    try:
        dropin.run_script(script, args)
    except SystemExit:
        raise
    except BaseException:
        _hide_launcher(os.path.abspath(script))
        raise


def _hide_launcher(script: str) -> None:
    """Start the coming traceback at the script, as Python's own does. The exit status stays Python's too."""
    show = sys.excepthook

    def show_from_script(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        while trace is not None and not trace.tb_frame.f_code.co_filename.startswith(script):
            trace = trace.tb_next
        show(kind, error.with_traceback(trace), trace)

    sys.excepthook = show_from_script


if __name__ == "__main__":
    main()
