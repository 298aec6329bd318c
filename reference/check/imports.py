"""The script's imports: ``torch`` is the engine, and the modules that lie beside the script are watched as it is."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from reference.core.engines import stand_in


def stand_in_for_torch(engine: ModuleType, files: Collection[str] | None) -> None:
    """The script's imports go by attribute, so an engine may be a single file, or be built on the real PyTorch.

    `files` are the script's; None in a child process, which does not know them.
    """
    if files is None and "torch" in sys.modules:
        return
    if "torch" not in sys.modules:
        stand_in(engine)  # for the libraries that the script uses
    ordinary = builtins.__import__

    def part(module: Any, attribute: str) -> Any:
        if hasattr(module, attribute):
            return getattr(module, attribute)
        return importlib.import_module(f"{module.__name__}.{attribute}")

    def redirected(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top, *path = name.split(".")
        if top != "torch" or level or (files is not None and (globals or {}).get("__file__") not in files):
            return ordinary(name, globals, locals, fromlist, level)
        module = engine
        for attribute in path:
            module = part(module, attribute)
        for attribute in fromlist or ():
            with contextlib.suppress(ImportError):  # the import statement goes on to say what is missing
                part(module, attribute)
        return module if fromlist else engine

    builtins.__import__ = redirected


class Neighbours:
    """An import hook for the modules and packages in the script's directory, apart from the `excluded` ones."""

    def __init__(self, directory: str, excluded: Collection[str], compile_file: Callable[[str], CodeType]) -> None:
        self.directory, self.excluded, self.compile_file = directory, excluded, compile_file

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        home = os.path.join(self.directory, top)
        if top in self.excluded or not (os.path.isdir(home) or os.path.isfile(f"{home}.py")):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or not isinstance(spec.loader, SourceFileLoader) or not spec.loader.path.startswith(home):
            return None
        file = spec.loader.path
        spec.loader.get_code = lambda fullname: self.compile_file(file)  # type: ignore[method-assign]
        return spec
