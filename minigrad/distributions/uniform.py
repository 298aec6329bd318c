"""The uniform distribution on [low, high)."""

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


class Uniform(Distribution):
    has_rsample = True

    def __init__(self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, (), validate_args)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    support = property(lambda self: constraints.interval(self.low, self.high))
    mean = property(lambda self: (self.high + self.low) / 2)
    mode = property(lambda self: self.high * math.nan)
    stddev = property(lambda self: self._width / math.sqrt(12))
    variance = property(lambda self: self._width**2 / 12)
    _width = property(lambda self: self.high - self.low)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.low + ops.rand(self._extended_shape(sample_shape), dtype=self.low.dtype) * self._width

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        inside = (self.low <= value) & (self.high > value)
        return inside.type_as(self.low).log() - self._width.log()

    def entropy(self) -> Tensor:
        return self._width.log()

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return ((value - self.low) / self._width).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return value * self._width + self.low
