"""For the length of a trace, the engine's modules get an `np` whose every call is noted, as are random draws."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.compiler.tape import Job, Kernel, NotWorthwhile, Tape, Traced, Untraceable
from minigrad.core.base import TensorBase
from minigrad.kernels import threads
from minigrad.ops.creation.generator import Generator
from minigrad.optim.elementwise import ElementwiseOptimizer

_one_at_a_time = threading.Lock()
_CACHE = type(functools.cache(id))
_HOLDERS = {np.ndarray, tuple, dict}
_DRAWS = "_words", "_long_words", "_uniform", "_below", "_normal_in_pairs", "_normal_in_blocks"


class _StandsForType(type):
    """A class that is another in `isinstance`, and something else when called."""

    real: type
    make: Callable[..., Any]

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.real)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.make(*args, **kwargs)


class _Numpy:
    """Other threads, and whoever keeps it after the trace, get plain NumPy through it."""

    def __init__(self, module: ModuleType, tape: Tape) -> None:
        self._module, self._tape = module, tape

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)

        def noted(*args: Any, **kwargs: Any) -> Any:
            return self._tape.run("call", real, real, args, kwargs)

        real = found
        if found is np.ndarray:
            found = _StandsForType(name, (), {"real": real, "make": staticmethod(noted)})
        elif isinstance(found, ModuleType):
            found = found if found is np.random else _Numpy(found, self._tape)
        elif callable(found) and not isinstance(found, type | np.ufunc):
            found = noted
        setattr(self, name, found)
        return found


def engine_modules() -> list[dict[str, Any]]:
    names = [name for name in list(sys.modules) if name.startswith("minigrad.") and ".compiler" not in name]
    return [vars(sys.modules[name]) for name in names]


@functools.lru_cache(1)
def _survey(module_count: int) -> tuple[list[tuple[dict[str, Any], str]], dict[int, Any]]:
    """The globals that hold NumPy or a cache, and the arrays that the modules keep as constants."""
    places, constants = [], {}
    for scope in engine_modules():
        for name, value in list(scope.items()):
            if value is np or type(value) is _CACHE:
                places.append((scope, name))
            elif type(value) in _HOLDERS and not name.startswith("__"):
                parts = value.values() if type(value) is dict else value if type(value) is tuple else [value]
                constants.update({id(part): part for part in parts if type(part) is np.ndarray})
    return places, constants


def new_tape() -> Tape:
    return Tape(_survey(len(sys.modules))[1])


@contextlib.contextmanager
def patched(tape: Tape, settings: Callable[[Any], Any], generators: dict[Generator, Any]) -> Iterator[None]:
    """`settings` gives an optimizer's group with traced numbers. `generators` collects the states to go back to."""
    if not _one_at_a_time.acquire(blocking=False):
        raise NotWorthwhile("another call is being traced")
    numpy, undo = _Numpy(np, tape), contextlib.ExitStack()

    def put(scope: dict[str, Any], name: str, value: Any) -> None:
        undo.callback(*(scope.__setitem__, name, scope[name]) if name in scope else (scope.pop, name))
        scope[name] = value

    def wrap_method(owner: Any, name: str, traced: Callable[..., Any]) -> None:
        real = getattr(owner, name)
        undo.callback(setattr, owner, name, real)
        setattr(owner, name, lambda *a, **k: traced(real, *a, **k) if tape.is_running() else real(*a, **k))

    def draw(real: Any, generator: Generator, *args: Any, **kwargs: Any) -> Any:
        def function(*args: Any, **kwargs: Any) -> Any:
            generators.setdefault(generator, generator.get_state())
            return real(*args, **kwargs)

        result = tape.run("call", real, function, (generator, *args), kwargs)
        tape.steps[-1].is_pure = False
        return result

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise Untraceable("it seeds a random generator, or draws from one in a way that cannot be followed")

    def in_turn(real: Any, work: Callable[..., Any], jobs: list[Any], uses_blas: bool) -> list[Any]:
        def take_jobs() -> list[Any]:
            results = []
            for place, job in enumerate(jobs):
                tape.job = Job(Kernel(tape.shared_kernels, uses_blas), place)
                results.append(work(*job))
            tape.job, tape.shared_kernels = None, tape.shared_kernels + 1
            return results

        return real(take_jobs, [()], uses_blas)[0]  # as one job, so that kernels and BLAS act as they do in any

    def note_count(real: Any) -> bool:
        tape.thread_count = threads.get_count()
        return real()

    def step_group(real: Any, optimizer: Any, group: Any) -> None:
        tape.in_optimizer = True
        real(optimizer, settings(group))
        tape.in_optimizer = False

    with undo:
        undo.callback(_one_at_a_time.release)
        for scope, name in _survey(len(sys.modules))[0]:  # a cache must neither hide a call nor keep a Traced
            put(scope, name, numpy if scope[name] is np else scope[name].__wrapped__)
        as_float = _StandsForType("float", (), {"real": float, "make": staticmethod(_float)})
        for scope in engine_modules():
            if "ElementwiseOptimizer" in scope:
                put(scope, "float", as_float)
        for name in _DRAWS:
            wrap_method(Generator, name, draw)
        for name in "_bits", "manual_seed", "initial_seed":
            wrap_method(Generator, name, refuse)
        wrap_method(threads, "has_help", note_count)
        wrap_method(threads, "_run_together", in_turn)
        wrap_method(ElementwiseOptimizer, "_step_group", step_group)
        yield


def _float(value: Any) -> Any:
    """A rate stays traced, so that a scheduler can change it."""
    value = value._data.item() if isinstance(value, TensorBase) else value
    return value if type(value) is Traced and type(value.value) is float else float(value)
