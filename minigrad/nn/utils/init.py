"""Building a module whose weights are about to be replaced."""

from __future__ import annotations

from typing import Any

from minigrad.nn.utils.reparametrize import AnyModule
from minigrad.random import fork_rng


def skip_init(module_cls: type[AnyModule], *args: Any, **kwargs: Any) -> AnyModule:
    """Build a module with unspecified values in its tensors, leaving the random stream where it was."""
    with fork_rng():
        return module_cls(*args, **kwargs).to_empty(device="cpu")
