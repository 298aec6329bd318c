"""Instance normalization: each channel of each sample by itself."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.batchnorm import _LazyNormBase, _NormBase
from minigrad.nn.modules.utils import Device, DType


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        batched = input.ndim != self._get_no_batch_dim()
        if self.affine and (channels := input.shape[batched]) != self.num_features:
            raise ValueError(
                f"expected input's size at dim={int(batched)} to match num_features ({self.num_features}), "
                f"but got: {channels}."
            )
        return self._apply_instance_norm(input) if batched else self._handle_no_batch_input(input)

    def _get_no_batch_dim(self) -> int:
        return self._input_dims[0]

    def _handle_no_batch_input(self, input: Tensor) -> Tensor:
        return self._apply_instance_norm(input.unsqueeze(0)).squeeze(0)

    def _apply_instance_norm(self, input: Tensor) -> Tensor:
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        from_input = self.training or not self.track_running_stats
        return F.instance_norm(input, *tensors, from_input, self.momentum or 0.0, self.eps)


class InstanceNorm1d(_InstanceNorm):
    """(x - mean) / √(var + eps) over L, for each sample and channel of (N, C, L)."""

    _input_dims = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """(x - mean) / √(var + eps) over H and W, for each sample and channel of (N, C, H, W)."""

    _input_dims = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """(x - mean) / √(var + eps) over D, H and W, for each sample and channel of (N, C, D, H, W)."""

    _input_dims = (4, 5)


class LazyInstanceNorm1d(_LazyNormBase):
    """An `InstanceNorm1d` that takes `num_features` from its first input."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyNormBase):
    """An `InstanceNorm2d` that takes `num_features` from its first input."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyNormBase):
    """An `InstanceNorm3d` that takes `num_features` from its first input."""

    cls_to_become = InstanceNorm3d
