"""What a namespace does with a name that it has not loaded: import it now, or say that minigrad lacks it."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(module: str, homes: Mapping[str, str] | None = None) -> Callable[[str], Any]:
    """A module's ``__getattr__``. Submodules load on first use, as does each name in `homes` from its module."""

    def find(name: str) -> Any:
        if homes and name in homes:
            value = getattr(importlib.import_module(homes[name]), name)
            setattr(sys.modules[module], name, value)
            return value
        if not name.startswith("__"):
            try:
                return importlib.import_module(f"{module}.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"{module}.{name}":
                    raise
        raise lacking(f"module {module!r}", module.replace("minigrad", "torch", 1), name)

    return find


def lacking(owner: str, pytorch_owner: str, name: str) -> AttributeError:
    """An AttributeError, so that `hasattr` still works."""
    return AttributeError(
        f"{owner} has no attribute {name!r}. If PyTorch has {pytorch_owner}.{name}, minigrad lacks it: "
        "it does not support that yet."
    )


def out_of_scope(feature: str) -> Any:
    """A class that can be imported and subclassed, and says what minigrad leaves out when it is called."""

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"minigrad does not support {feature}. Run this part with PyTorch.")

    return type("Unsupported", (), {"__new__": refuse})
