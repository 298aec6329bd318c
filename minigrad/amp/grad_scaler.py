"""Loss scaling: float16 gradients vanish below 6e-8, so the loss is multiplied up and the gradients divided again."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.core import dtypes


class GradScaler:
    """Scales the loss. A step whose gradients overflowed is skipped, and the scale shrinks by `backoff_factor`.

    After `growth_interval` good steps in a row it grows by `growth_factor`. For a GPU it warns and passes everything
    through, as in PyTorch without one.
    """

    __module__ = "minigrad.amp"  # where a pickle looks for it
    _enabled = False  # for a pickle from when a scaler had no state

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = enabled and str(device) == "cpu"
        if enabled and not self._enabled:
            warnings.warn(f"{device} is not available. Disabling GradScaler.", stacklevel=2)
        if self._enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError("The growth factor must be > 1.0, and the backoff factor must be < 1.0.")
        self._scale, self._growth_tracker = float(init_scale), 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        # By the id of each optimizer that was unscaled since the last update
        self._overflowed: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """A tensor, or each of several, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * ops.tensor(self._scale, dtype=dtypes.float32)
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ValueError("outputs must be a Tensor or an iterable of Tensors")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale, as is needed before clipping them."""
        if not self._enabled:
            return
        if id(optimizer) in self._stepped:
            raise RuntimeError("unscale_() is being called after step().")
        if id(optimizer) in self._overflowed:
            raise RuntimeError("unscale_() has already been called on this optimizer since the last update().")
        grads = [each.grad for group in optimizer.param_groups for each in group["params"] if each.grad is not None]
        if any(grad.dtype is dtypes.float16 for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients.")
        if grads:
            self._overflowed[id(optimizer)] = not all(grad.isfinite().all() for grad in grads)
        with no_grad():
            inverse = ops.tensor(self._scale, dtype=dtypes.float32).double().reciprocal().float().item()
            for grad in grads:
                grad.mul_(inverse)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale, unless that was done, and take the optimizer's step if every gradient is finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("Closure use is not currently supported if GradScaler is enabled.")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step() has already been called since the last update().")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        if id(optimizer) not in self._overflowed:
            raise AssertionError("No inf checks were recorded for this optimizer: it has no gradients.")
        self._stepped.add(id(optimizer))
        return None if self._overflowed[id(optimizer)] else optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: shrink or grow the scale, or set it to `new_scale`."""
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = float(new_scale)
        elif not self._overflowed:
            raise AssertionError("No inf checks were recorded prior to update.")
        elif any(self._overflowed.values()):
            self._scale, self._growth_tracker = self._scale * self._backoff_factor, 0
        elif self._growth_tracker + 1 != self._growth_interval:
            self._growth_tracker += 1
        else:
            grown, self._growth_tracker = self._scale * self._growth_factor, 0
            self._scale = grown if grown <= float(np.finfo(np.float32).max) else self._scale
        self._scale = float(np.float32(self._scale))
        self._overflowed, self._stepped = {}, set()

    def is_enabled(self) -> bool:
        """Whether anything is scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """The present scale."""
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by after enough good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Change the growth factor."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after an overflow."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Change the backoff factor."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """The number of good steps in a row after which the scale grows."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Change the growth interval."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale, the settings and the count of good steps. Empty if the scaler is off."""
        return {key: getattr(self, f"_{key.lstrip('_')}") for key in _SAVED} if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take up what `state_dict` gave."""
        if self._enabled and not state_dict:
            raise RuntimeError("The source state dict is empty, possibly because it was saved from a disabled scaler.")
        if self._enabled:
            vars(self).update({f"_{key.lstrip('_')}": state_dict[key] for key in _SAVED})


_SAVED = "scale", "growth_factor", "backoff_factor", "growth_interval", "_growth_tracker"
