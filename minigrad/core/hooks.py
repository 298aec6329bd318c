"""Where users' hooks are kept. The backward pass runs them."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any

Hook = Callable[..., Any]


class RemovableHandle:
    """Adds a hook to a table; `remove`, or leaving a ``with`` block, takes it out again."""

    __module__ = "minigrad.utils.hooks"  # its public home
    _ids = itertools.count()

    def __init__(self, table: dict[int, Any], hook: Any) -> None:
        self.table = table
        self.id = next(self._ids)
        table[self.id] = hook

    def remove(self) -> None:
        """Take the hook out. Doing so twice is harmless."""
        self.table.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


class Hooks:
    """The hooks of one node, in the order in which they run."""

    in_use = False  # whether users' code may run in a backward pass. Until then, nothing can see the order of leaves.

    def __init__(self) -> None:
        Hooks.in_use = True
        self.on_tensor: dict[int, Hook] = {}  # Tensor.register_hook
        self.retained: weakref.ref[Any] | None = None  # Tensor.retain_grad
        self.before: dict[int, Hook] = {}  # Node.register_prehook
        self.accumulated: dict[int, Hook] = {}  # Tensor.register_post_accumulate_grad_hook
        self.after: dict[int, Hook] = {}  # Node.register_hook
