"""Layers that trade channels for resolution."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module


class PixelShuffle(Module):
    """Spread channels out over space: (C · r², H, W) becomes (C, H · r, W · r), with r the `upscale_factor`."""

    _repr_template = "upscale_factor={upscale_factor}"

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module):
    """Gather blocks of pixels into channels: (C, H · r, W · r) becomes (C · r², H, W). It undoes `PixelShuffle`."""

    _repr_template = "downscale_factor={downscale_factor}"

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_unshuffle(input, self.downscale_factor)
