"""The older spellings of mixed precision for the CPU, such as ``torch.cpu.amp.autocast``."""

from functools import partial
from typing import Any

from minigrad.amp import autocast_mode, grad_scaler
from minigrad.core import dtypes


def autocast(enabled: bool = True, dtype: dtypes.dtype = dtypes.bfloat16, cache_enabled: bool = True) -> Any:
    """``torch.autocast("cpu", ...)``."""
    return autocast_mode.autocast("cpu", dtype, enabled, cache_enabled)


GradScaler = partial(grad_scaler.GradScaler, "cpu")
is_autocast_cpu_enabled = partial(autocast_mode.is_autocast_enabled, "cpu")
get_autocast_cpu_dtype = partial(autocast_mode.get_autocast_dtype, "cpu")
