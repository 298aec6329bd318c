"""What the rewritten script calls, in any run. It gives each run the same surroundings, and looks at no tensor.

Most functions are handed back untouched, since one such as super() looks at the frame that calls it.
"""

from __future__ import annotations

import operator
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from threading import get_ident
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from reference.check import native, programs, repeatable
from reference.check.instrument import Site
from reference.check.link import Failure
from reference.check.variables import kind_of

# These call the script's function as often as they see fit, so only their results are compared.
OPAQUE = {"gradcheck", "gradgradcheck", "jacobian", "hessian", "vjp", "jvp", "hvp", "vhp"}
# After these the engine waits for PyTorch, which makes the real directory: a C library may want to write there.
MAKING_DIRECTORIES = {"mkdir", "makedirs"}
# And before these, since only the real directory can tell the order of its entries.
LISTING_DIRECTORIES = {"listdir", "scandir", "walk", "glob", "iglob", "rglob", "iterdir"}


def packages_of(engine: ModuleType) -> set[str]:
    """The engine's own code: its module, and the packages that define its tensor."""
    kinds = [kind for name in ("Tensor", "Value") for kind in getattr(getattr(engine, name, None), "__mro__", ())]
    return {engine.__name__, *(kind.__module__.partition(".")[0] for kind in kinds)} - sys.stdlib_module_names


class Host:
    calls_operators = False  # whether the script is rewritten so that it does

    def __init__(self, torch: Any = None) -> None:
        """Without an engine it watches nothing, for a fresh process that is sent rewritten functions, as joblib's."""
        self.torch, self.packages = torch, packages_of(torch) if torch else set()
        self.sites: list[Site] = []
        self.files: set[str] = set()
        self.thread = get_ident() if torch else None  # the one that is watched; None while none is
        self.main: ModuleType | None = None  # the script
        self.forked = False
        if torch:
            os.register_at_fork(after_in_child=lambda: vars(self).update(thread=None, forked=True))

    def active(self) -> bool:
        return self.thread == get_ident()

    def unobserved(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        thread, self.thread = self.thread, None
        try:
            return function(*args, **kwargs)
        finally:
            self.thread = thread

    # What the script calls.

    def value(self, site: int, value: Any) -> Any:
        return value

    before = after = target = value

    def operator(self, site: int, name: str) -> Callable[..., Any]:
        return getattr(operator, name)

    def method(self, site: int, owner: Any, name: str) -> Any:
        plain = kind_of(owner) and name not in repeatable.ADAPTERS
        return getattr(owner, name) if plain else self.function(site, getattr(owner, name))

    def function(self, site: int, function: Any) -> Any:
        if self.thread != get_ident():
            adapter = self.forked and repeatable.ADAPTERS.get(self.sites[site].called)  # as in a loader's worker
            return partial(adapter, function) if adapter else function
        place = self.sites[site]
        if function is place.function:
            return place.handler
        if place.called in LISTING_DIRECTORIES:
            self.wait()
            return function
        around = self.around(function, place.called)
        handler = partial(around, function) if around else self.watched(site, function)
        if _lasts(function):
            place.function, place.handler = function, handler
        return handler

    def importing(self, site: int) -> None:
        """Python imports the real files, and the script may just have written or downloaded this one."""
        if self.active():
            self.wait()

    def failure(self, error: BaseException) -> Failure:
        return Failure.of(error, self.files)

    def caught(self, site: int) -> None:
        return None

    # Calls that reach outside the script.

    def around(self, function: Any, name: str) -> Callable[..., Any] | None:
        """What to call in the function's place, with the function as its first argument."""
        if function is subprocess.Popen:
            return partial(programs.run_once, self.once)
        if name in native.OPENERS:
            return partial(native.routed, self.route, name)
        if function is os.kill:
            return self._signal
        if name in MAKING_DIRECTORIES:
            return self._then_wait
        if repeatable.is_outside_reading(function):
            return lambda read, *args, **kwargs: self.shared(partial(read, *args, **kwargs))
        if repeatable.is_measurement(function, name):
            return self._measure
        if kind_of(function) == "module":  # whatever it is called
            return None
        return self.unobserved if name in OPAQUE else repeatable.ADAPTERS.get(name)

    def _signal(self, kill: Callable[[int, int], None], process: int, number: int) -> None:
        """The script's ``os.getpid()`` is the engine's in both runs."""
        kill(os.getpid() if process == self.shared(os.getpid) else process, number)

    def _then_wait(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self.wait()
        return result

    def _measure(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return self.shared(lambda: result)

    # Where the runs differ.

    def watched(self, site: int, function: Any) -> Any:
        """What to call in the place of any other function."""
        return function

    def hide_from_overrides(self) -> None:
        """The script has a ``__torch_function__``, which would otherwise be called for each look at a tensor."""

    def shared(self, read: Callable[[], Any]) -> Any:
        """Something from outside, such as the time, which the engine reads for all."""
        raise NotImplementedError

    def wait(self) -> None:
        """Hold the engine until PyTorch has come this far."""

    def once(self, act: Callable[[], Any]) -> Any:
        """Something done to the outside, such as running a program, which PyTorch's run does for both."""

    def route(self, path: str, writes: bool) -> str:
        """The path to give a library that opens the file itself."""
        raise NotImplementedError

    def printed(self, text: str) -> None:
        """The script has written whole lines to standard output."""

    def finish(self, failure: Failure | None) -> None:
        """The script has ended."""


def _lasts(function: Any) -> bool:
    """Whether holding on to it keeps nothing of the script's alive."""
    if type(function) is BuiltinFunctionType:
        return isinstance(function.__self__, ModuleType | type | None)
    return isinstance(function, type) or (type(function) is FunctionType and "<" not in function.__qualname__)
