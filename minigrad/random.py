"""Seeding, saving and restoring the generator that draws use unless they are given another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minigrad.core.generator import Generator, default_generator
from minigrad.missing import lazy_names

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def manual_seed(seed: Any) -> Generator:
    return default_generator.manual_seed(int(seed))


seed, initial_seed, get_rng_state = default_generator.seed, default_generator.initial_seed, default_generator.get_state


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: str | None = None) -> Iterator[None]:
    """Draws inside the block leave the stream where it was. There is no other device's generator to fork."""
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)


__getattr__ = lazy_names(__name__)
