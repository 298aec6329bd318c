"""Switches for PyTorch's GPU libraries. Scripts may set them; as in PyTorch, they do nothing on the CPU."""

from types import SimpleNamespace
from typing import Any

from minigrad.accelerator import is_available as is_available
from minigrad.missing import lazy_names, new_module


def _backend(name: str, **switches: Any) -> Any:
    return new_module(f"{__name__}.{name}", **switches, is_available=is_available, is_built=is_available)


cudnn = _backend("cudnn", enabled=True, benchmark=False, deterministic=False, allow_tf32=True, version=lambda: None)
cuda = _backend("cuda", matmul=SimpleNamespace(allow_tf32=False))
mps, mkl, mkldnn = _backend("mps"), _backend("mkl"), _backend("mkldnn", enabled=False)

__getattr__ = lazy_names(__name__)
