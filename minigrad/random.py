"""Seeding, saving and restoring the generator that draws use unless they are given another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from minigrad.compat.missing import lazy_names
from minigrad.ops.creation.generator import Generator, current, default_generator as default_generator

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def manual_seed(seed: Any) -> Generator:
    """Seed the default generator, and return it. The numbers that follow are PyTorch's."""
    return current.generator.manual_seed(int(seed))


def seed() -> int:
    """Seed the default generator from the system's entropy, and return that seed."""
    return current.generator.seed()


def initial_seed() -> int:
    """The seed that the default generator was last given."""
    return current.generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's state, as a tensor of bytes."""
    return current.generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Go back to a state that `get_rng_state` gave."""
    current.generator.set_state(new_state)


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
