"""What scripts ask about GPUs. There are none; `cuda`, `mps` and `xpu` give these same answers."""

from minigrad.missing import lazy_names


def is_available() -> bool:
    return False


def device_count() -> int:
    return 0


def current_accelerator(check_available: bool = False) -> None:
    return None


def on_every_device(*args: object) -> None:
    """Seeding, or emptying the cache of, each of no devices."""


__getattr__ = lazy_names(__name__)
