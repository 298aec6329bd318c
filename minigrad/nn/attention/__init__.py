"""The choice among kernels for attention. On a CPU there are two: the fused one, and a graph of ordinary ops."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

from minigrad.compat.missing import lazy_names
from minigrad.nn.functional.attention import Kernels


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
    """A block or decorator in which the fused kernel is used only if `FLASH_ATTENTION` is among the `backends`."""
    if not isinstance(backends, list | SDPBackend):
        raise AssertionError("Backend must be an instance of SDPBackend or a list of SDPBackend instances")
    allowed = backends if isinstance(backends, list) else [backends]
    before, Kernels.flash = Kernels.flash, SDPBackend.FLASH_ATTENTION in allowed
    try:
        yield {}
    finally:
        Kernels.flash = before


def enable_flash_sdp(enabled: bool) -> None:
    """Allow or forbid the fused kernel from now on."""
    Kernels.flash = bool(enabled)


def flash_sdp_enabled() -> bool:
    """Whether the fused kernel is allowed."""
    return Kernels.flash


def sdp_kernel(
    enable_flash: bool = True, enable_math: bool = True, enable_mem_efficient: bool = True, enable_cudnn: bool = True
) -> contextlib.AbstractContextManager[dict[str, bool]]:
    """The older spelling of `sdpa_kernel`."""
    return sdpa_kernel(SDPBackend.FLASH_ATTENTION if enable_flash else SDPBackend.MATH)


__getattr__ = lazy_names(__name__)
