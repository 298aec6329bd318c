"""Layers that merge or split dims."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad._tensor import Tensor
from minigrad.nn.modules.module import Module


class Flatten(Module):
    """Merge the dims from `start_dim` to `end_dim` into one: by default, all but the batch."""

    _repr_template = "start_dim={start_dim}, end_dim={end_dim}"

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Module):
    """Split `dim` into several, of the sizes `unflattened_size`."""

    _repr_template = "dim={dim}, unflattened_size={unflattened_size}"

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)
