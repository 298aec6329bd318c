"""`compile`, and what it makes of a module."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from minigrad.compat.public_paths import public
from minigrad.compiler.compiled import Compiled
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.tree import TABLES

_MODES = None, "default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"


def compile(
    model: Callable[..., Any] | None = None,
    *,
    backend: str | Callable[..., Any] | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    name: str | None = None,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
    shapes_spec: Any = None,
) -> Any:
    """The same function or module, made faster by tracing its NumPy calls and replaying them.

    A call that cannot be replayed safely runs eagerly or, with `fullgraph`, raises. The other options tune PyTorch's
    compilers, and change nothing here.
    """
    if callable(backend):
        raise NotImplementedError("minigrad does not support a backend of your own in compile(): it makes no FX graph")
    if mode is not None and options is not None:
        raise RuntimeError("Either mode or options can be specified, but both can't be specified at the same time.")
    if mode not in _MODES and backend in (None, "inductor"):
        raise RuntimeError(f"Unrecognized mode={mode}, should be one of: {', '.join(map(str, _MODES[1:]))}")
    if model is None:
        return functools.partial(compile, disable=disable, fullgraph=fullgraph)
    if not callable(model):
        raise AssertionError(f"A callable function is expected, but {type(model)} is provided.")
    if disable or isinstance(model, OptimizedModule):
        return model
    if isinstance(model, Module):
        return OptimizedModule(model, fullgraph)
    return functools.update_wrapper(_replaying(model, fullgraph), model, updated=())


def _replaying(function: Callable[..., Any], fullgraph: bool) -> Callable[..., Any]:
    run = Compiled(function, fullgraph).run

    def compiled(*args: Any, **kwargs: Any) -> Any:
        return run(args, kwargs)

    return compiled


class OptimizedModule(Module):
    """Calls its one child, `_orig_mod`, and stands for it: the attributes that are read or set here are the child's.

    So each key of its state dict starts with ``_orig_mod.``, as in PyTorch.
    """

    __module__ = "torch._dynamo.eval_frame"
    _orig_mod: Any

    def __init__(self, mod: Module, fullgraph: bool = False) -> None:
        super().__init__()
        self._modules["_orig_mod"] = mod
        vars(self)["_replay"] = _replaying(Module.__call__, fullgraph)

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        """The original module's result, hooks included."""
        module = self._orig_mod
        plain = type(module).__call__ is Module.__call__
        return self._replay(module, *args, **kwargs) if plain else module(*args, **kwargs)

    @property
    def training(self) -> bool:
        """The original module's mode."""
        return self._orig_mod.training

    @training.setter
    def training(self, mode: bool) -> None:
        self._orig_mod.training = mode

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name == "_orig_mod" else getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if _is_own(name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        if _is_own(name):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)

    def __dir__(self) -> list[str]:
        return list({*dir(self._orig_mod), *super().__dir__()})

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __reduce__(self) -> tuple[Any, ...]:
        return public("compile"), (self._orig_mod,)  # a call that either engine can make


def _is_own(name: str) -> bool:
    return name in ("_orig_mod", "_is_full_backward_hook", *TABLES) or hasattr(OptimizedModule, name)
