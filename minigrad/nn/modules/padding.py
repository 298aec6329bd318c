"""Layers that pad the last one, two or three dims."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Sizes, repeated


class _PadNd(Module):
    _dims: int
    _mode: str
    _repr_template = "{padding}"

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = repeated(2 * self._dims, padding)

    def forward(self, input: Tensor) -> Tensor:
        if self._mode == "circular":
            self._check_input_dim(input)
        return F.pad(input, self.padding, self._mode)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim - self._dims not in (1, 2):
            raise ValueError(f"expected {self._dims + 1}D or {self._dims + 2}D input (got {input.ndim}D input)")


class _ConstantPadNd(_PadNd):
    _repr_template = "padding={padding}, value={value}"

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)


class _ZeroPadNd(_ConstantPadNd):
    _repr_template = "{padding}"

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ConstantPad1d(_ConstantPadNd):
    """Pad the last dim with `value`, by (left, right)."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pad the last two dims with `value`, by (left, right, top, bottom)."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pad the last three dims with `value`, by (left, right, top, bottom, front, back)."""

    _dims = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pad the last dim with zeros, by (left, right)."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pad the last two dims with zeros, by (left, right, top, bottom)."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pad the last three dims with zeros, by (left, right, top, bottom, front, back)."""


class ReflectionPad1d(_PadNd):
    """Pad the last dim by mirroring about the edge: a b c becomes c b a b c b a."""

    _dims, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """Pad the last two dims by mirroring about the edge: a b c becomes c b a b c b a."""

    _dims, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    """Pad the last three dims by mirroring about the edge: a b c becomes c b a b c b a."""

    _dims, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    """Pad the last dim by repeating the edge: a b c becomes a a a b c c c."""

    _dims, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """Pad the last two dims by repeating the edge: a b c becomes a a a b c c c."""

    _dims, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    """Pad the last three dims by repeating the edge: a b c becomes a a a b c c c."""

    _dims, _mode = 3, "replicate"


class CircularPad1d(_PadNd):
    """Pad the last dim by wrapping around: a b c becomes b c a b c a b."""

    _dims, _mode = 1, "circular"


class CircularPad2d(_PadNd):
    """Pad the last two dims by wrapping around: a b c becomes b c a b c a b."""

    _dims, _mode = 2, "circular"


class CircularPad3d(_PadNd):
    """Pad the last three dims by wrapping around: a b c becomes b c a b c a b."""

    _dims, _mode = 3, "circular"
