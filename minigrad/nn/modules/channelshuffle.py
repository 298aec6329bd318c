"""The layer that interleaves groups of channels."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module


class ChannelShuffle(Module):
    """Deal the channels out of `groups` blocks in turn: with 2 groups, 0 1 2 3 becomes 0 2 1 3."""

    _repr_template = "groups={groups}"

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)
