"""The choice among PyTorch's kernels for attention. minigrad has one, so the choice is accepted and changes nothing."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

from minigrad.compat.missing import lazy_names


class SDPBackend(enum.Enum):
    """The names of PyTorch's kernels for `scaled_dot_product_attention`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@contextlib.contextmanager
def sdpa_kernel(backends: list[SDPBackend] | SDPBackend, set_priority: bool = False) -> Iterator[dict[str, bool]]:
    """A block or decorator in which PyTorch would use only these kernels."""
    if not isinstance(backends, list | SDPBackend):
        raise AssertionError("Backend must be an instance of SDPBackend or a list of SDPBackend instances")
    yield {}


__getattr__ = lazy_names(__name__)
