"""Mixed precision. Asked for on a GPU it switches itself off, as in PyTorch without one; on the CPU it is an error."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any


def _decline(feature: str, device_type: str, enabled: bool) -> None:
    if enabled and device_type == "cpu":
        raise NotImplementedError(f"minigrad does not support {feature} on the CPU; pass enabled=False")
    if enabled:
        warnings.warn(f"{device_type} is not available. Disabling {feature}.", stacklevel=3)


class autocast(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """A block or decorator for mixed precision that is switched off, so every op keeps its types."""

    def __init__(self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: bool | None = None):
        super().__init__()
        _decline("autocast", device_type, enabled)


class GradScaler:
    """A scaler that is switched off, and so passes everything through."""

    __module__ = "minigrad.amp"  # where a pickle looks for it

    def __init__(self, device: str = "cuda", *scales: float, enabled: bool = True, **more_scales: float) -> None:
        _decline("GradScaler", device, enabled)

    def scale(self, outputs: Any) -> Any:
        """`outputs`, unchanged."""
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """The optimizer's own step."""
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: Any = None) -> None:
        """Nothing to do, as nothing is scaled."""

    unscale_ = load_state_dict = update

    def is_enabled(self) -> bool:
        """Always False."""
        return False

    def get_scale(self) -> float:
        """Always 1."""
        return 1.0

    def state_dict(self) -> dict[str, Any]:
        """Empty, as there is no state."""
        return {}
