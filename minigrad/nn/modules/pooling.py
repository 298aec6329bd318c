"""Pooling layers. Those for one, two and three dims differ in the function that they name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Sizes, repeated


class _Pool(Module):
    _function: str


class _WindowPool(_Pool):
    _dims = 0  # if set, the sizes are kept as tuples of this length
    _repr_template = "kernel_size={kernel_size}, stride={stride}, padding={padding}"

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        sizes = kernel_size, kernel_size if stride is None else stride, padding
        self.kernel_size, self.stride, self.padding = (repeated(self._dims, n) if self._dims else n for n in sizes)


class _MaxPoolNd(_WindowPool):
    _repr_template = _WindowPool._repr_template + ", dilation={dilation}, ceil_mode={ceil_mode}"

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return getattr(F, self._function)(input, *window, ceil_mode=self.ceil_mode, return_indices=self.return_indices)


class MaxPool1d(_MaxPoolNd):
    """The largest value in each window over the last dim. By default, windows lie side by side."""

    _function = "max_pool1d"


class MaxPool2d(_MaxPoolNd):
    """The largest value in each window over the last two dims. By default, windows lie side by side."""

    _function = "max_pool2d"


class MaxPool3d(_MaxPoolNd):
    """The largest value in each window over the last three dims. By default, windows lie side by side."""

    _function = "max_pool3d"


class _MaxUnpoolNd(_WindowPool):
    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return getattr(F, self._function)(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpoolNd):
    """Put the values from `MaxPool1d` back at the `indices` that it returned, with zeros everywhere else."""

    _dims, _function = 1, "max_unpool1d"


class MaxUnpool2d(_MaxUnpoolNd):
    """Put the values from `MaxPool2d` back at the `indices` that it returned, with zeros everywhere else."""

    _dims, _function = 2, "max_unpool2d"


class MaxUnpool3d(_MaxUnpoolNd):
    """Put the values from `MaxPool3d` back at the `indices` that it returned, with zeros everywhere else."""

    _dims, _function = 3, "max_unpool3d"


class AvgPool1d(_WindowPool):
    """The mean of each window over the last dim. By default, windows lie side by side."""

    _dims = 1

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class _AvgPoolNd(_WindowPool):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return getattr(F, self._function)(input, *window, self.ceil_mode, self.count_include_pad, self.divisor_override)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window over the last two dims. By default, windows lie side by side."""

    _function = "avg_pool2d"


class AvgPool3d(_AvgPoolNd):
    """The mean of each window over the last three dims. By default, windows lie side by side."""

    _function = "avg_pool3d"


class _LPPoolNd(_Pool):
    _repr_template = "norm_type={norm_type}, kernel_size={kernel_size}, stride={stride}, ceil_mode={ceil_mode}"

    def __init__(
        self, norm_type: float, kernel_size: Sizes, stride: Sizes | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride = norm_type, kernel_size, stride
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return getattr(F, self._function)(input, float(self.norm_type), self.kernel_size, self.stride, self.ceil_mode)


class LPPool1d(_LPPoolNd):
    """(Σ xᵖ) ** (1 / p) of each window over the last dim, with p the `norm_type`."""

    _function = "lp_pool1d"


class LPPool2d(_LPPoolNd):
    """(Σ xᵖ) ** (1 / p) of each window over the last two dims, with p the `norm_type`."""

    _function = "lp_pool2d"


class LPPool3d(_LPPoolNd):
    """(Σ xᵖ) ** (1 / p) of each window over the last three dims, with p the `norm_type`."""

    _function = "lp_pool3d"


class _AdaptiveAvgPoolNd(_Pool):
    _repr_template = "output_size={output_size}"

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return getattr(F, self._function)(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Means over the last dim, in windows chosen so that any input comes out at `output_size`."""

    _function = "adaptive_avg_pool1d"


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Means over the last two dims, in windows chosen so that any input comes out at `output_size`."""

    _function = "adaptive_avg_pool2d"


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Means over the last three dims, in windows chosen so that any input comes out at `output_size`."""

    _function = "adaptive_avg_pool3d"


class _AdaptiveMaxPoolNd(_Pool):
    _repr_template = "output_size={output_size}"

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Any:
        return getattr(F, self._function)(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Maxima over the last dim, in windows chosen so that any input comes out at `output_size`."""

    _function = "adaptive_max_pool1d"


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Maxima over the last two dims, in windows chosen so that any input comes out at `output_size`."""

    _function = "adaptive_max_pool2d"


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Maxima over the last three dims, in windows chosen so that any input comes out at `output_size`."""

    _function = "adaptive_max_pool3d"


class _FractionalMaxPoolNd(_Pool):
    _dims: int

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.return_indices = repeated(self._dims, kernel_size), return_indices
        self.output_size, self.output_ratio = (
            None if given is None else repeated(self._dims, given) for given in (output_size, output_ratio)
        )
        self.register_buffer("_random_samples", _random_samples)
        if self._dims == 3 and min(self.kernel_size) <= 0:  # in two dims, PyTorch leaves this to the call
            raise ValueError(f"kernel_size must be greater than 0, but got {kernel_size}")
        if (output_size is None) == (output_ratio is None):
            raise ValueError(f"{self._get_name()} requires specifying only one of output_size and output_ratio")
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"output_ratio must be between 0 and 1 (got {output_ratio})")

    def forward(self, input: Tensor) -> Any:
        sizes = self.kernel_size, self.output_size, self.output_ratio
        return getattr(F, self._function)(input, *sizes, self.return_indices, self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Maxima of windows at uneven, random distances, which shrink the last two dims by any `output_ratio`."""

    _dims, _function = 2, "fractional_max_pool2d"


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """Maxima of windows at uneven, random distances, which shrink the last three dims by any `output_ratio`."""

    _dims, _function = 3, "fractional_max_pool3d"
