"""The normal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import (
    broadcast_all,
)


class Normal(Distribution):
    """The bell curve, with density exp(-(x - loc)² / (2 · scale²)) / (scale · √(2π))."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support, has_rsample = constraints.real, True

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return ops.normal(self.loc.data.expand(self._extended_shape(sample_shape)), self.scale.data)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + ops.randn(self._extended_shape(sample_shape), dtype=self.loc.dtype) * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return -((value - self.loc) ** 2) / (2 * self.variance) - self.scale.log() - _LOG_ROOT_TWO_PI

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TWO_PI)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return (ops.erf((value - self.loc) * self.scale.reciprocal() / math.sqrt(2)) + 1) * 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ops.erfinv(2 * value - 1) * math.sqrt(2)


_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
