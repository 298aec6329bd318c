"""Every Python that ``python -m minigrad`` starts runs this first, since this folder leads its PYTHONPATH.

That may be any Python, so this loads nothing until the program asks for torch.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _dropin() -> Any:
    """From the parent's own copy of minigrad, which need not be on this Python's path."""
    import importlib.util

    if "minigrad" not in sys.modules:
        spec: Any = PathFinder.find_spec("minigrad", [os.path.dirname(os.path.dirname(os.path.dirname(_HERE)))])
        sys.modules["minigrad"] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules["minigrad"])
        except BaseException:
            del sys.modules["minigrad"]
            raise
    return importlib.import_module("minigrad.compat.dropin")


class _InstallOnImport:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "torch" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        dropin = _dropin()
        del sys.modules["torch"]
        dropin.install()
        dropin.install_in_child_processes()

    def find_distributions(self, context: Any) -> Any:
        return _dropin().Alias("minigrad").find_distributions(context) if context.name == "torch" else ()


sys.meta_path.insert(0, _InstallOnImport())

# Make way for the user's own sitecustomize. If there is none, `site` expects the very error that this raises.
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
del sys.modules[__name__]
__import__(__name__)
