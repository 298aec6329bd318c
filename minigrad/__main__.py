"""``python -m minigrad SCRIPT [ARG...]``: run a PyTorch program on minigrad, the way Python itself would run it."""

from __future__ import annotations

import argparse
import builtins
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any

import minigrad
from minigrad.compat import dropin

_PARSER = argparse.ArgumentParser(
    prog="python -m minigrad",
    usage="%(prog)s [-h] [--version] (SCRIPT | -m MODULE | -c CODE | -) [ARG...]",
    description="Run an unmodified PyTorch program, with torch and its submodules standing for minigrad.",
    epilog="Python's other options go first, as in: python -u -m minigrad SCRIPT",
)
_PARSER.add_argument("--version", action="store_true", help="show the version and exit")


def main() -> None:
    """Everything after the program's name is the program's, even "--" and "--help"."""
    first, *args = sys.argv[1:] or [""]
    run: Callable[[str, dict[str, Any]], None]
    if first[:2] in ("-m", "-c"):
        if not (args := [first[2:], *args] if first[2:] else args):
            _PARSER.error(f"Argument expected for the {first} option")
        run, target = _run_module if first[:2] == "-m" else _run_code, args.pop(0)
        first = first[:2]
    elif first == "-":
        run, target = _run_input, "<stdin>"
    elif first == "--" and args:
        run, first, target = _run_path, args[0], args.pop(0)
    elif first and not first.startswith("-"):
        run, target = _run_path, first
    else:
        _answer_option(first)
        return
    dropin.install()
    dropin.install_in_child_processes()
    sys.argv[:] = [first, *args]
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program).update(__builtins__=builtins, __loader__=BuiltinImporter)
    try:
        run(target, vars(program))
    except SystemExit:
        raise
    except BaseException:
        _hide_launcher()
        raise


def _answer_option(option: str) -> None:
    from importlib.metadata import version

    if not option:
        _PARSER.error("name a script to run")
    if not _PARSER.parse_known_args([option])[0].version:
        _PARSER.error(f"unknown option {option}. {_PARSER.epilog}")
    print(f"minigrad {version('minigrad')} (mirrors PyTorch {minigrad.__version__.partition('+')[0]})")


def _import_first_from(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _run_module(name: str, namespace: dict[str, Any]) -> None:
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]  # what ``python -m`` calls


def _run_code(code: str, namespace: dict[str, Any]) -> None:
    _import_first_from("")
    if sys.version_info >= (3, 14):
        import textwrap

        code = textwrap.dedent(code)
    exec(compile(code, "<string>", "exec", dont_inherit=True), namespace)


def _run_input(name: str, namespace: dict[str, Any]) -> None:
    _import_first_from("")
    if sys.stdin.isatty():
        import code

        code.interact(local=namespace, exitmsg="")
    else:
        namespace.update(__file__=name, __cached__=None)
        exec(compile(sys.stdin.buffer.read(), name, "exec", dont_inherit=True), namespace)


def _run_path(path: str, namespace: dict[str, Any]) -> None:
    """A file, or a folder or zip that holds a ``__main__.py``."""
    filename = os.path.abspath(path)
    if pkgutil.get_importer(filename) is not None:
        sys.path[: not sys.flags.safe_path] = [filename]
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    loader = SourceFileLoader("__main__", filename)
    try:
        source = loader.get_data(filename)
    except OSError as error:
        _PARSER.exit(2, f"{_PARSER.prog}: can't open file {filename!r}: {error.strerror}\n")
    _import_first_from(os.path.dirname(os.path.realpath(path)))
    namespace.update(__file__=filename, __loader__=loader, __cached__=None)
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)


def _hide_launcher() -> None:
    """Start the coming traceback below this file, as Python's own does. The exit status stays Python's too."""
    show = sys.excepthook

    def show_program(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        link = trace
        while link is not None:
            if link.tb_frame.f_globals is globals():
                trace = link.tb_next
            link = link.tb_next
        show(kind, error.with_traceback(trace), trace)

    sys.excepthook = show_program


if __name__ == "__main__":
    main()
