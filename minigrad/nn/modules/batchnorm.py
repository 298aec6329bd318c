"""Batch normalization, and the running statistics that it shares with instance normalization."""

from __future__ import annotations

from typing import Any

import minigrad
from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.lazy import _LazyLayer
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.normalization import _ScaleAndShift
from minigrad.nn.modules.utils import Device, DType
from minigrad.nn.parameter import is_lazy


class _NormBase(_ScaleAndShift):
    running_mean: Tensor  # all three are None with track_running_stats=False
    running_var: Tensor
    num_batches_tracked: Tensor
    _version = 2
    _repr_template = (
        "{num_features}, eps={eps}, momentum={momentum}, affine={affine}, bias={bias}, "
        "track_running_stats={track_running_stats}"
    )
    _input_dims: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name in ("running_mean", "running_var"):
            self.register_buffer(name, minigrad.empty(num_features, dtype=dtype) if track_running_stats else None)
        self.register_buffer("num_batches_tracked", minigrad.tensor(0) if track_running_stats else None)
        self._add_affine((num_features,), affine, bias, device, dtype)

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far: mean 0, variance 1, count 0."""
        if self.track_running_stats and not is_lazy(self.running_mean):
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Forget the running statistics, and set `weight` to 1 and `bias` to 0."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._input_dims:
            expected = " or ".join(f"{count}D" for count in self._input_dims)
            raise ValueError(f"expected {expected} input (got {input.ndim}D input)")

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *args: Any, **kwargs: Any
    ) -> None:
        if self.track_running_stats and local_metadata.get("version", 1) < 2:  # from before batches were counted
            state_dict.setdefault(prefix + "num_batches_tracked", self.num_batches_tracked)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args, **kwargs)


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean: Tensor | None
        variance: Tensor | None
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = variance = None
        elif self.training and (count := self.num_batches_tracked) is not None:
            count.add_(1)
            if momentum is None:  # the plain average of all batches so far
                momentum = 1 / count.item()
        from_batch = self.training or (mean is None and variance is None)
        return F.batch_norm(input, mean, variance, self.weight, self.bias, from_batch, momentum or 0.0, self.eps)


class BatchNorm1d(_BatchNorm):
    """(x - mean) / √(var + eps) · weight + bias for each channel of (N, C) or (N, C, L).

    Training uses the batch's mean and variance, and moves the running ones towards them by the share `momentum`.
    Evaluation uses the running ones.
    """

    _input_dims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """(x - mean) / √(var + eps) · weight + bias for each channel of (N, C, H, W). See `BatchNorm1d`."""

    _input_dims = (4,)


class BatchNorm3d(_BatchNorm):
    """(x - mean) / √(var + eps) · weight + bias for each channel of (N, C, D, H, W). See `BatchNorm1d`."""

    _input_dims = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalization of (N, C, ...) that would share its statistics among processes. Here there is only one."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"expected at least 2D input (got {input.ndim}D input)")

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """A model with each of its batch norms replaced by a `SyncBatchNorm` that holds the same tensors."""
        result = module
        if isinstance(module, _BatchNorm):
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            result = SyncBatchNorm(module.num_features, *settings, process_group).train(module.training)
            for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
                setattr(result, name, getattr(module, name))
        for name, child in module.named_children():
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result


class _LazyNormBase(_LazyLayer, _NormBase):
    _PER_CHANNEL = ("weight", "bias", "running_mean", "running_var")

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self._defer(*self._PER_CHANNEL)

    def _adopt_input(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        self.num_features = input.shape[1]
        return dict.fromkeys(self._PER_CHANNEL, (self.num_features,))


class LazyBatchNorm1d(_LazyNormBase):
    """A `BatchNorm1d` that takes `num_features` from its first input."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase):
    """A `BatchNorm2d` that takes `num_features` from its first input."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase):
    """A `BatchNorm3d` that takes `num_features` from its first input."""

    cls_to_become = BatchNorm3d
