"""Other programs see the user's files, not the engine's copies. So PyTorch's run starts them, and shares the result.

That takes two runs that stand at the same line, which only their main threads do. Python announces every other start to
an audit hook, and there the engine's run ends.
"""

from __future__ import annotations

import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from functools import partial, wraps
from typing import Any

_SHARED = {
    os: "system popen".split(),
    subprocess: "run call check_call check_output getoutput getstatusoutput".split(),
}
# These modules only ask programs about the machine, and remember the answer. Each run may ask for itself.
_ASKING = {"platform", "uuid", "ctypes.util", "matplotlib.font_manager", "joblib.externals.loky.backend.context"}
_ASKING |= {"numpy.testing._private.utils", "cpuinfo.cpuinfo"}
_PLAIN = (type(None), int, float, str, bytes, os.PathLike, tuple, list, subprocess.CompletedProcess)

Once = Callable[[Callable[[], Any]], Any]  # has PyTorch's run do something, and gives both runs the result


def _for_the_script(engine: Collection[str]) -> bool:
    """Whether the program that is being started is the script's business, unlike an engine's compiler."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        ours = frame.f_code is start_unwatched.__code__
        if ours or module in _ASKING or any(f"{module}.".startswith(f"{name}.") for name in engine):
            return False
        if package not in sys.stdlib_module_names and package != "reference":
            break
    return True


def _joins(arguments: Sequence[Any], environment: Any, site: str) -> bool:
    """Whether it is this Python, started so that it finds `site` and becomes a part of the run."""
    program, *rest = map(os.fsdecode, arguments)
    ends = (position for position, word in enumerate(rest) if word in ("-c", "-m") or not word.startswith("-"))
    deaf = any(set(word) & set("IES") for word in rest[: next(ends, None)])
    path = (os.environ if environment is None else environment).get("PYTHONPATH", "")
    return program == sys.executable and not deaf and site in os.fsdecode(path).split(os.pathsep)


def watch(engine: Collection[str], site: str, starting: Callable[[str], object]) -> None:
    """Tell `starting` of each command that this process is about to run for the script, outside the run."""
    import _posixsubprocess  # here, since Windows has none

    def notice(event: str, args: tuple[Any, ...]) -> None:
        if event == "os.system":
            command, joins = [args[0]], False
        else:
            command = list(args[1])
            joins = _joins([args[0], *command[1:]], args[-1], site)
        if not joins and _for_the_script(engine):
            starting(" ".join(map(os.fsdecode, command)))

    def announced(arguments: Any, *rest: Any) -> int:
        """multiprocessing starts its Python without an audit event."""
        if sys._getframe(1).f_globals is not vars(subprocess):
            notice("os.exec", (arguments[0], arguments, None))
        return fork_exec(arguments, *rest)

    events = {"os.system", "os.exec", "os.posix_spawn", "subprocess.Popen"}
    sys.addaudithook(lambda event, args: notice(event, args) if event in events else None)
    fork_exec: Any = _posixsubprocess.fork_exec
    _posixsubprocess.fork_exec = announced


def share(engine: Collection[str], once: Once, active: Callable[[], bool]) -> None:
    """From now on the main thread's programs run once, be it the script that calls for them, or a library."""

    def shared(function: Any) -> Any:
        @wraps(function)
        def start(*args: Any, **kwargs: Any) -> Any:
            if active() and _for_the_script(engine):
                return run_once(once, function, *args, **kwargs)
            return function(*args, **kwargs)

        return start

    for module, names in _SHARED.items():
        for name in names:
            setattr(module, name, shared(getattr(module, name)))
            getattr(module, name).__module__ = module.__name__  # where pickle looks for it


def start_unwatched(command: list[str]) -> None:
    """A program of the check's own, which outlives the run."""
    subprocess.Popen(command, start_new_session=True)


def run_once(once: Once, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The result itself if it is plain data. A running process, its pipes and their methods come as a `Handle`."""
    kept = None

    def act() -> tuple[bool, Any]:
        nonlocal kept
        kept = function(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})
        return (True, kept) if isinstance(kept, _PLAIN) else (False, None)

    plain, result = once(act)
    return result if plain else Handle(once, kept)


def _unwrapped(value: Any) -> Any:
    return value._target if isinstance(value, Handle) else value


class Handle:
    """An object that exists in PyTorch's run alone, and that both runs use."""

    def __init__(self, once: Once, target: Any) -> None:
        self._run, self._target = partial(run_once, once), target

    def __getattr__(self, name: str) -> Any:
        return self._run(getattr, self._target, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(self._target, *args, **kwargs)

    def __iter__(self) -> Any:
        return self._run(iter, self._target)

    def __next__(self) -> Any:
        return self._run(next, self._target)

    def __enter__(self) -> Any:
        return self._run(lambda: self._target.__enter__())

    def __exit__(self, *exception: Any) -> Any:
        return self._run(lambda: self._target.__exit__(*exception))
