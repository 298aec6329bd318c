"""Tools around a model, each loaded on first use."""

# mypy: implicit-reexport
from typing import TYPE_CHECKING

from minigrad.compat.missing import lazy_names

if TYPE_CHECKING:
    from minigrad.utils import benchmark, checkpoint, data, tensorboard
else:
    __getattr__ = lazy_names(__name__)
