"""The older spellings of mixed precision for a GPU, such as ``torch.cuda.amp.autocast``. All switch themselves off."""

from functools import partial
from typing import Any

from minigrad.amp import autocast_mode, grad_scaler
from minigrad.core import dtypes


def autocast(enabled: bool = True, dtype: dtypes.dtype = dtypes.float16, cache_enabled: bool = True) -> Any:
    """``torch.autocast("cuda", ...)``."""
    return autocast_mode.autocast("cuda", dtype, enabled, cache_enabled)


GradScaler = partial(grad_scaler.GradScaler, "cuda")
custom_fwd = partial(autocast_mode.custom_fwd, device_type="cuda")
custom_bwd = partial(autocast_mode.custom_bwd, device_type="cuda")
get_autocast_gpu_dtype = partial(autocast_mode.get_autocast_dtype, "cuda")
