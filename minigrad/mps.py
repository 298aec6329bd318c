"""There is no GPU: scripts may ask and seed."""

from minigrad.accelerator import device_count, is_available, on_every_device
from minigrad.missing import lazy_names

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed"]

manual_seed = empty_cache = on_every_device
__getattr__ = lazy_names(__name__)
