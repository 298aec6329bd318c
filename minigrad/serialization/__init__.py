"""Checkpoints in PyTorch's own format, so that they cross between the engines in both directions.

A checkpoint is a zip file. ``data.pkl`` is a pickle in which each tensor is a call such as
``torch._utils._rebuild_tensor_v2(storage, offset, size, stride, ...)``, and each storage is a file of raw bytes.
"""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.serialization.allowed import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from minigrad.serialization.reading import load
from minigrad.serialization.writing import save

__getattr__ = lazy_names(__name__)
