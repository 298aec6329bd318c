"""Following the Python code of a call, a line ahead of it: what each line can reach is guarded before it runs.

So a line that would print, or use anything else that cannot be replayed, ends the trace before it has any effect.
"""

from __future__ import annotations

import builtins
import contextlib
import dis
import functools
import gc
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from minigrad.compiler.state import PACKAGE, State, is_engine_file
from minigrad.compiler.tape import NotWorthwhile, Tape, Untraceable
from minigrad.core.backward import run_backward

# The engine's code that depends on its arguments alone, and its code that also reads the attributes of its objects.
_PURE = tuple(
    """core kernels ops nn/functional nn/recurrence linalg special compiler _tensor return_types overrides compat/legacy
    compat/blas compat/deep_graphs compat/missing autograd/grad_mode autograd/gradients autograd/function.
    autograd/variable""".split()
)
_TAPE_FILE = Tape.run.__code__.co_filename
_ASK_ABOUT_AUTOCAST = "is_autocast_enabled", "_is_cpu"  # always the same answer: under autocast, nothing replays
_STATEFUL = "nn", "optim", "distributions", "compiler/entry"
# A tensor's place in memory and in the graph is not the same in a trace, and a whole `__dict__` has no names to follow.
_UNFOLLOWED = set(
    """data_ptr storage untyped_storage storage_offset numpy tolist grad_fn is_leaf retain_grad retains_grad _version
    _base is_inference __dict__ __globals__ __closure__ __getattribute__""".split()
)


class Line(NamedTuple):
    names: set[str]  # of attributes, or what may be one
    globals: set[str]
    locals: set[str]
    stores: set[str]


@functools.lru_cache(2048)
def _lines(code: CodeType) -> tuple[dict[int | None, Line], str | None]:
    """What each line uses, with the whole function under None; and why it cannot be traced, if it cannot."""
    lines: dict[int | None, Line] = defaultdict(lambda: Line(set(), set(), set(), set()))
    instructions, problem = list(dis.get_instructions(code)), None
    for each, following in zip(instructions, [*instructions[1:], instructions[0]]):
        name, operation = each.argval, each.opname
        if operation == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START":
            problem = "it has a `try` statement"  # whose clauses would run when a trace ends early
        elif operation == "IMPORT_NAME":
            problem = "it has an `import` statement"
        elif operation == "MATCH_CLASS":  # which reads attributes that it does not name one by one
            name = "getattr"
        for line in (lines[None], lines[each.positions and each.positions.lineno]) if isinstance(name, str) else ():
            if "GLOBAL" in operation or operation.endswith("_NAME"):
                line.globals.add(name)
            elif "DEREF" in operation or "FAST" in operation:
                line.locals.add(name)
            if any(word in operation for word in ("ATTR", "METHOD", "CONST")) or name in ("getattr", "hasattr"):
                line.names.add("getattr" if name == "hasattr" else name)
            if operation.startswith(("STORE", "DELETE")) and "FAST" not in operation:
                line.stores.add(name)
    return lines, problem


@functools.cache
def _trust(filename: str) -> str:
    if not is_engine_file(filename):
        return "foreign"
    path = filename.removeprefix(PACKAGE).replace(os.sep, "/")
    return (
        "pure"
        if path.startswith(_PURE) and not path.startswith("compiler/entry")
        else "stateful"
        if path.startswith(_STATEFUL)
        else "unknown"
    )


@contextlib.contextmanager
def no_collections() -> Iterator[None]:
    """Collecting garbage would run other people's finalizers in the middle of a trace, and find none of ours."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


class Follower:
    def __init__(self, state: State) -> None:
        self.state = state
        self.where: str | None = None  # the latest line of the user's
        self.done: set[Any] = set()
        self.places: dict[str, str] = {}  # for each name, the line that stored to it or else the first that used it
        self.ran_backward = False
        self.user_names: set[str] = set()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        before = sys.gettrace()
        with no_collections():
            sys.settrace(self._on_call)
            try:
                yield
                if sys.gettrace() is None:  # Python swallows what is raised in a finalizer, and stops following
                    raise Untraceable("it runs a finalizer")
            finally:
                sys.settrace(before)

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        code = frame.f_code
        if code.co_filename is _TAPE_FILE:  # most calls by far
            return None
        trust = _trust(code.co_filename)
        if code.co_name == "<module>":
            raise NotWorthwhile("it loads a module for the first time")
        if trust == "pure" or not self.state.tape.is_running():
            if code is run_backward.__code__:
                self.ran_backward = True
                self.state.use({"grad"})
            return None
        if trust == "unknown" and code.co_name not in _ASK_ABOUT_AUTOCAST:
            raise Untraceable(f"it calls {code.co_name}(), which cannot be replayed")
        if trust == "stateful":
            if code not in self.done:
                self.done.add(code)
                self._engine_code(frame)
            return None
        return self._foreign_code(frame)

    def _engine_code(self, frame: FrameType) -> None:
        uses = _lines(frame.f_code)[0][None]
        self.state.use(uses.names)
        for name in uses.globals:
            if name.startswith("_global") or name == "F":  # the hooks on all modules, and what a program may patch
                self.state.visit_entry(frame.f_globals, name)

    def _foreign_code(self, frame: FrameType) -> Any:
        code = frame.f_code
        if code not in self.state.codes:
            home = frame.f_globals.get("__name__", "").partition(".")[0]
            if (
                home in sys.stdlib_module_names
                or home in ("numpy", "ml_dtypes", "minigrad")
                or home.startswith("namedtuple_")
            ):
                return None  # the user's code cannot have reached it, so the engine's has
            raise Untraceable(f"it reaches {code.co_name}() in a way that cannot be followed")
        is_own = code.co_name == "__enter__" and code is not contextlib.nullcontext.__enter__.__code__
        problem = "it has a context manager of its own" if is_own else _lines(code)[1]
        if problem:
            self.where = f"{code.co_filename}:{code.co_firstlineno}"
            raise Untraceable(problem)
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, arg: Any) -> Any:
        code, number = frame.f_code, frame.f_lineno
        if event == "line":
            self.where = f"{code.co_filename}:{number}"
            if (code, number) not in self.done:
                self.done.add((code, number))
                self._use(frame, _lines(code)[0][number])
        return self._on_line

    def _use(self, frame: FrameType, line: Line) -> None:
        for name in line.names & _UNFOLLOWED:
            raise Untraceable(f"it uses `{name}`")
        for name in line.names | line.globals | line.locals:
            self.places.setdefault(name, self.where or "")
        self.places.update(dict.fromkeys(line.stores, self.where or ""))
        self.user_names |= line.names | (line.globals & {"type"})
        if {"type", "item"} <= self.user_names and "type" in line.globals:
            raise Untraceable("it may ask for the `type` of an `item()`")
        self.state.use(line.names)
        for name in line.globals:
            self.state.visit_entry(frame.f_globals, name)
            if name not in frame.f_globals and hasattr(builtins, name):
                self.state.visit_entry(vars(builtins), name)
