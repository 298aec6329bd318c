"""Make ``import torch`` mean another package, and run a script the way Python would."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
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


def run_script(path: str, args: Sequence[str]) -> None:
    """Run a file as ``__main__``, with the argv and import path that ``python path args`` gives it."""
    filename = os.path.abspath(path)
    loader = SourceFileLoader("__main__", filename)
    main = ModuleType("__main__")
    main.__dict__.update(__file__=filename, __loader__=loader, __cached__=None, __builtins__=sys.modules["builtins"])
    sys.argv[:] = [path, *args]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    sys.modules["__main__"] = main
    exec(compile(loader.get_data(filename), filename, "exec", dont_inherit=True), main.__dict__)
