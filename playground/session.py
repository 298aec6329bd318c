"""Runs the user's code, and tells the page what happens as a stream of events. Nothing here knows of a browser."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import io
import linecache
import sys
import traceback
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

Event = dict[str, Any]

KEPT = 100_000  # characters of one write; the page keeps no more
PATIENCE = 15.0  # seconds for one case of an engine, which a slow phone needs
HINTS = {
    ModuleNotFoundError: "The playground has torch, numpy and Python's own modules. To plot, use minigrad.viz.plot.",
    EOFError: "There is no keyboard input in the playground. Put the value in the code.",
}


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, kind: str, send: Callable[[Event], None]) -> None:
        self.kind, self.send = kind, send

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text:
            self.send({"type": self.kind, "text": text[-KEPT:]})
        return len(text)


class Session:
    """A program is a list of cells, and its result is always that of running them from the top."""

    def __init__(self, send: Callable[[Event], None]) -> None:
        self.send = send
        self.restart()

    def restart(self) -> None:
        """Forget the variables, and import minigrad anew, so that no seed, mode or default outlives its program."""
        self.done: list[str] | None = []  # None once a cell has failed half-way
        self.files: dict[str, int] = {}
        for name in [name for name in sys.modules if name.partition(".")[0] in ("minigrad", "torch")]:
            del sys.modules[name]
        sys.meta_path[:] = [finder for finder in sys.meta_path if not finder.__module__.startswith("minigrad.")]
        importlib.import_module("minigrad").install()
        self.program = sys.modules["__main__"] = ModuleType("__main__")
        vars(self.program).update(__builtins__=builtins, display=self.display)

    def run(self, cells: Sequence[str]) -> bool:
        """Run the last cell, after those before it that have not run yet. Says whether all went well."""
        if self.done is None or self.done != list(cells[:-1][: len(self.done)]):
            self.restart()
        start, self.done = len(self.done or []), None
        for index in range(start, len(cells)):
            filename = "main.py" if len(cells) == 1 else f"cell {index + 1}"
            self.files[filename] = index
            self.send({"type": "cell", "cell": index})
            if not self._execute(cells[index], filename):
                return False
        self.done = list(cells)
        return True

    def grade(self, source: str, level: int) -> bool:
        """Score an engine up to `level`. It first runs as a program, which shows its prints and marks its errors."""
        from reference.grade import LEVELS, grade_source

        if not self.run([source]):
            return False
        self.done = None
        report = grade_source(source, range(1, level + 1), PATIENCE)
        if report.obstacle:
            self.send({"type": "error", "message": report.obstacle, "trace": "", "hint": "", "place": None})
        else:
            self.send({"type": "grade", "levels": LEVELS, **report.to_dict()})
        return not report.obstacle

    def display(self, *values: object) -> None:
        """Show each value as a notebook would: a graph or a plot as a picture, and anything else as text."""
        for value in values:
            if isinstance(value, importlib.import_module("minigrad.viz").Picture):
                self.send({"type": "graph", "html": value.html})
            elif hasattr(type(value), "_repr_svg_"):
                self.send({"type": "image", "svg": value._repr_svg_(), "text": repr(value)})  # type: ignore[attr-defined]
            else:
                print(repr(value))

    def _execute(self, source: str, filename: str) -> bool:
        linecache.cache[filename] = (len(source), None, io.StringIO(source).readlines(), filename)
        stdin, sys.stdin = sys.stdin, io.StringIO()
        try:
            with (
                contextlib.redirect_stdout(_Stream("out", self.send)),
                contextlib.redirect_stderr(_Stream("err", self.send)),
            ):
                tree = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
                assert isinstance(tree, ast.Module)
                ending = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
                exec(compile(tree, filename, "exec", dont_inherit=True), vars(self.program))
                if isinstance(ending, ast.Expr):
                    code = compile(ast.Expression(ending.value), filename, "eval", dont_inherit=True)
                    if (value := eval(code, vars(self.program))) is not None:
                        self.display(value)
        except BaseException as error:
            if isinstance(error, SystemExit) and not error.code:
                return True
            self.send(self._failure(error))
            return False
        finally:
            sys.stdin = stdin
        return True

    def _failure(self, error: BaseException) -> Event:
        """The error with the user's own frames alone, and the innermost of them as its place."""
        whole = traceback.TracebackException.from_exception(error)
        frames = [frame for frame in whole.stack if frame.filename in self.files]
        places = [(frame.filename, frame.lineno) for frame in frames]
        lines = list(whole.format_exception_only())
        source = []
        if isinstance(error, SyntaxError) and error.filename in self.files:
            places.append((error.filename, error.lineno or 1))
            source, lines = lines[:-1], lines[-1:]
        return {
            "type": "error",
            "message": "".join(lines).strip()[:KEPT],
            "trace": "".join(traceback.StackSummary.from_list(frames).format() + source).rstrip(),
            "hint": HINTS.get(type(error), ""),
            "place": {"cell": self.files[places[-1][0]], "line": places[-1][1]} if places else None,
        }
