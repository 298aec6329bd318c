"""The inner paths that pickles from version 0.1.0 hold, and where each thing is now."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from minigrad.compat import PACKAGE

_OPS = """
arithmetic attributes blending broadcasting choosing clamping comparing copying counting creation cumulative diagonals
differences einstein exponentials exporting extremes factoring gathering in_place_functions indexing joining masking
norms pairing pointwise predicates products ranges rearranging rectifiers reducing rounding sampling selecting shapes
signs slicing softmaxes solving sorting special_functions statistics striding trigonometry type_info variance
"""

# Each old module, with the modules in which its names are found today. "" is the top level.
MODULES: dict[str, tuple[str, ...]] = {
    **{f"ops.{name}": ("ops", "") for name in _OPS.split()},
    **{f"nn.functional.{name}": ("nn.functional",) for name in "convolving dense norms resizing warping".split()},
    **{name: (f"compat.{name}", "") for name in ("dropin", "legacy", "settings")},
    "numerics": (),
    "unsupported": (),
    "accelerator": (),
    "numerics.generator": ("",),
    "core.base": (),
    "core.dtypes": (),
    "core.devices": ("kernels.formats",),
    "return_types": (),
}

# The names that changed too, with their paths from the top level.
NAMES = {
    "make_size": "Size",
    "make_device": "device",
    "named": "core.dtypes.BY_NAME.__getitem__",
    "rebuild": "compat.moved.rebuild_fields",
    "on_every_device": "cuda.manual_seed",
    "_no": "cuda.is_available",
    "_invert": "Tensor.__invert__",
    **{f"_{name}_method": f"Tensor.{name}" for name in ("polygamma", "split", "where")},
}


def rebuild_fields(name: str, values: tuple[Any, ...]) -> Any:
    """A named result, such as that of ``max(dim)``."""
    return getattr(sys.modules["minigrad.return_types"], name)(values)


def finder(module: str) -> Callable[[str], Any]:
    """The ``__getattr__`` of an old module."""

    def find(name: str) -> Any:
        minigrad = sys.modules[PACKAGE]
        if name in NAMES:
            return attrgetter(NAMES[name])(minigrad)
        if name.endswith("Methods"):  # Tensor had a base class in each file of ops
            return minigrad.Tensor
        for home in MODULES[module.removeprefix(f"{PACKAGE}.")] if not name.startswith("__") else ():
            if hasattr(namespace := importlib.import_module(f"{PACKAGE}.{home}".rstrip(".")), name):
                return getattr(namespace, name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def keep_old_paths() -> None:
    """Give the old modules that still exist their old names. `missing` makes the others when they are imported."""
    for module in [f"{PACKAGE}.{path}" for path in MODULES if f"{PACKAGE}.{path}" in sys.modules]:
        vars(sys.modules[module])["__getattr__"] = finder(module)
