"""Finds an engine by its import name, its path or its source, and finds the real PyTorch."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import linecache
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from reference.core import functional
from reference.core.observe import Raised

TORCH_VERSION = "2.13.0"


class CannotCompare(Exception):
    """The comparison could not be made. The command line prints the message and exits with status 2."""


def wrapped_package(engine: ModuleType) -> str | None:
    """The package whose tensors a wrapper uses, if it is one."""
    # The bases count too, since an engine's Tensor may give its module as "torch" to print as PyTorch's does.
    kinds = getattr(getattr(engine, "Tensor", None), "__mro__", ())
    for kind in reversed(kinds):
        name = kind.__module__.partition(".")[0]
        if getattr(sys.modules.get(name), "Tensor", None) in kinds:
            return None if sys.modules[name] is engine else name
    return None


def _complete(engine: ModuleType, wrapped: ModuleType) -> None:
    """``from wrapped import *`` leaves out submodules and lazy names, such as ``optim``. Hand those on."""
    plain = (name for name, value in vars(wrapped).items() if not isinstance(value, ModuleType))
    starred = set(getattr(wrapped, "__all__", plain))
    if len(starred & vars(engine).keys()) < len(starred) / 2:  # it picked its names, and lacks the others
        return

    def left_out(name: str) -> Any:
        if "__path__" in vars(engine) and importlib.util.find_spec(f"{engine.__name__}.{name}"):
            return importlib.import_module(f"{engine.__name__}.{name}")
        if name != "__version__" and (name.startswith("_") or name in starred):
            raise AttributeError(f"module {engine.__name__!r} has no attribute {name!r}")
        return getattr(wrapped, name)

    if "__getattr__" not in vars(engine):
        vars(engine).update(_own_names={*vars(engine)}, __getattr__=left_out)


def own_names(engine: ModuleType) -> set[str] | None:
    """Of an engine that `load` has added to, the names that a plain ``import`` gives too."""
    return vars(engine).get("_own_names")


def _with_tensor(engine: ModuleType) -> ModuleType:
    """An engine without `tensor` may have a class that serves as one, or be functional."""
    homes = engine, getattr(engine, "tensor", None)  # which may be a submodule
    named = (getattr(home, name, None) for home in homes for name in ("Tensor", "Value"))
    others = (kind for kind in vars(engine).values() if hasattr(kind, "__add__") or hasattr(kind, "__mul__"))
    for kind in [*named, *others]:
        if isinstance(kind, type) and hasattr(kind, "backward"):
            takes_flag = "requires_grad" in inspect.signature(kind.__init__).parameters  # type: ignore[misc]

            def tensor(data: Any, requires_grad: bool = False, kind: Any = kind, takes_flag: bool = takes_flag) -> Any:
                return kind(data, requires_grad=requires_grad) if takes_flag else kind(data)

            vars(engine).update(_own_names={*vars(engine)} - {"tensor"}, tensor=tensor)
            return engine
    return functional.adapt(engine) if callable(getattr(engine, "grad", None)) else engine


def is_path(name: str) -> bool:
    return name.endswith(".py") or "/" in name or os.sep in name


def _from_source(name: str, file: str, source: str | bytes, folder: str | None = None) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = file
    if folder:
        module.__path__, module.__package__ = [folder], name
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def _from_path(path: Path) -> ModuleType:
    """A file, or a package's folder. What lies beside it can be imported, as for a script."""
    if not (path.is_file() or (path / "__init__.py").is_file()):
        raise CannotCompare(f"there is no engine at {path}: give a Python file, or a folder with an __init__.py")
    path = path.resolve()
    # Ahead of installed packages but behind Python's own, so that a classmate's random.py hides nothing.
    installed = (position for position, entry in enumerate(sys.path) if str(entry).endswith("-packages"))
    if str(path.parent) not in sys.path:
        sys.path.insert(next(installed, len(sys.path)), str(path.parent))
    taken = "." in path.stem or path.stem in sys.modules or path.stem in sys.stdlib_module_names
    file = path / "__init__.py" if path.is_dir() else path
    found = None if taken or path.is_dir() else importlib.util.find_spec(path.stem)
    name = "_engine" if taken or (found and found.origin != str(file)) else path.stem
    return _from_source(name, str(file), file.read_bytes(), str(path) if path.is_dir() else None)


def load(name: str, source: str | None = None) -> ModuleType:
    """The engine with this import name or path, or a new module `name` that is made from `source`."""
    if name == "torch":
        return pytorch()
    try:
        if source is not None:
            linecache.cache[f"{name}.py"] = len(source), None, source.splitlines(keepends=True), f"{name}.py"
            engine = _from_source(name, f"{name}.py", source.removeprefix("\ufeff"))
        else:
            engine = _from_path(Path(name)) if is_path(name) else importlib.import_module(name)
    except CannotCompare:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise CannotCompare(
                f"there is no engine named {name!r}: give a module that `import` finds from here, or a .py file"
            ) from error
        place = Raised.of(error).place
        problem = f"{type(error).__name__}: {error}" + f" ({place})" * bool(place)
        raise CannotCompare(f"importing the engine {name!r} failed: {problem}") from error
    if wrapped := wrapped_package(engine):
        _complete(engine, sys.modules[wrapped])
    return engine if callable(getattr(engine, "tensor", None)) else _with_tensor(engine)


def require(*packages: str) -> None:
    """Say how to install the first of these that is absent."""
    for name in packages:
        if sys.modules.get(name) is None and importlib.util.find_spec(name) is None:
            raise CannotCompare(
                f'{name} is not installed; in a checkout of minigrad, run: python -m pip install ".[reference]"'
            )


def pytorch() -> ModuleType:
    """The real PyTorch. Compared with a stand-in for it, an engine might be compared with itself."""
    require("torch")
    torch = importlib.import_module("torch")
    if torch.__name__ != "torch" or "minigrad" in getattr(torch, "__version__", "minigrad"):
        raise CannotCompare(
            "`import torch` gives a stand-in here, not PyTorch, so there is nothing to compare with. "
            f"Use an environment with the real torch=={TORCH_VERSION}, and plain `python`"
        )
    return torch


class _Alias:
    """An import hook that answers ``torch.x.y`` with the very module ``engine.x.y``."""

    def __init__(self, engine: str) -> None:
        self.engine = engine

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "torch":
            return None
        module = importlib.import_module(self.engine + name.removeprefix("torch"))
        return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: Any) -> None:
        sys.modules[placeholder.__name__] = placeholder.__spec__.loader_state


def stand_in(engine: ModuleType) -> None:
    """From now on ``import torch`` gives the engine: by ``install(engine=)``, if it or what it wraps has one."""
    owner = sys.modules.get(wrapped_package(engine) or "", engine)
    if callable(install := getattr(owner, "install", None)) and "engine" in inspect.signature(install).parameters:
        install(engine=engine.__name__)
    else:
        sys.meta_path.insert(0, _Alias(engine.__name__))
        sys.modules["torch"] = engine
