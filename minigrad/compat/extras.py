"""The libraries that only some features need. Each loads when it is first used, and has an extra that installs it."""

from __future__ import annotations

import importlib
from types import ModuleType

import numpy as np


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name not in (module, module.partition(".")[0]):
            raise
        raise ModuleNotFoundError(
            f'This needs the package {error.name}, from minigrad\'s extra "{extra}". '
            f'In minigrad\'s folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None


def extra_dtype(name: str) -> np.dtype:
    """An element type that NumPy itself lacks."""
    if name != "bfloat16":
        raise NotImplementedError(f"minigrad does not support the dtype torch.{name}")
    return np.dtype(import_extra("ml_dtypes", "bfloat16").bfloat16)
