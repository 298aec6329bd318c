"""Make ``import torch`` mean another package, and run a script the way Python would."""

from __future__ import annotations

import importlib
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


class _Alias:
    """An import hook that answers ``torch.x.y`` with the very module ``engine.x.y``."""

    def __init__(self, engine: str) -> None:
        self.engine = engine

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "torch":
            return None
        real_name = self.engine + name.removeprefix("torch")
        if real_name not in sys.modules and importlib.util.find_spec(real_name) is None:
            raise ModuleNotFoundError(f"No module named {name!r}: {self.engine} does not have it", name=name)
        return ModuleSpec(name, self, loader_state=real_name)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__ is not None
        module = importlib.import_module(placeholder.__spec__.loader_state)
        sys.modules[placeholder.__name__] = module

    def find_distributions(self, context: Any) -> Iterator[Any]:
        """Answer ``importlib.metadata.version("torch")`` with the engine's ``__version__``."""
        if context.name != "torch":
            return
        from importlib.metadata import Distribution

        version = getattr(sys.modules[self.engine], "__version__", "0")

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Name: torch\nVersion: {version}\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield StandIn()


class _Relabel(SourceFileLoader):
    """Loads the packages whose layout is PyTorch's, so that their classes print as ``torch.nn...``."""

    PACKAGES = tuple(f"minigrad.{name}" for name in ("nn", "optim", "utils", "autograd", "distributions", "storage"))

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(cls.PACKAGES) else None
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self.relabel(module)

    @classmethod
    def relabel(cls, module: ModuleType) -> None:
        for value in list(vars(module).values()):
            if isinstance(value, type) and value.__module__.startswith(cls.PACKAGES):
                value.__module__ = value.__module__.replace("minigrad", "torch", 1)
        # `pickle` and `inspect` look a class's module up under the name that it gives.
        sys.modules.setdefault(module.__name__.replace("minigrad", "torch", 1), module)


def install(engine: str = "minigrad") -> None:
    """From now on ``import torch``, and every import below it, gives `engine`."""
    module = importlib.import_module(engine)
    if sys.modules.get("torch") is module:
        return
    if sys.modules.get("torch") is not None:
        raise RuntimeError(
            f"torch is already imported, so {engine} cannot stand in for it. "
            "Call install() before the first `import torch`; in a notebook, restart the kernel first."
        )
    sys.meta_path.insert(0, _Alias(engine))
    sys.modules["torch"] = module
    if engine == "minigrad":
        sys.meta_path.insert(0, _Relabel)
        for name in [name for name in sys.modules if name.startswith(_Relabel.PACKAGES)]:
            _Relabel.relabel(sys.modules[name])


def install_in_child_processes(engine: str = "minigrad") -> None:
    """A process that multiprocessing spawns imports the script afresh, and must not find PyTorch there.

    It first unpickles a dict of settings, ignoring keys that it does not know. One more entry installs the engine.
    """
    from multiprocessing import spawn

    class Installer:
        def __reduce__(self) -> tuple[Any, ...]:
            return _install_in_child, (engine,)

    settings = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: {**settings(name), "engine": Installer()}


def _install_in_child(engine: str) -> None:
    install(engine)
    install_in_child_processes(engine)


def run_script(path: str, args: Sequence[str]) -> None:
    """Run a file, folder or zip as ``__main__``, with the argv and import path that ``python path args`` gives it."""
    filename = os.path.abspath(path)
    folder = pkgutil.get_importer(filename)
    if folder is None:
        loader = SourceFileLoader("__main__", filename)
        main, home = ModuleType("__main__"), os.path.dirname(os.path.realpath(path))
        main.__dict__.update(__file__=filename, __loader__=loader, __cached__=None)
        code = compile(loader.get_data(filename), filename, "exec", dont_inherit=True)
    else:
        spec: Any = folder.find_spec("__main__")
        if spec is None:
            raise SystemExit(f"can't find '__main__' module in {filename!r}")
        main, home, code = importlib.util.module_from_spec(spec), filename, spec.loader.get_code("__main__")
    sys.argv[:] = [path, *args]
    if not sys.flags.safe_path:
        sys.path[0] = home
    sys.modules["__main__"], main.__dict__["__builtins__"] = main, sys.modules["builtins"]
    exec(code, main.__dict__)
