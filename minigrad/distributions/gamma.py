"""The gamma distribution. Its samples, and so those of Dirichlet and Beta, are not differentiable here."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.core import dtypes
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import broadcast_all
from minigrad.ops.creation.generator import chosen_generator


class Gamma(Distribution):
    """A positive number, with density ∝ x ** (concentration - 1) · exp(-rate · x)."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate**2

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draws = standard_gamma(self.concentration.expand(self._extended_shape(sample_shape))).to(self.rate.dtype)
        return (draws / self.rate.data).clamp(min=ops.finfo(draws.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value, shape = ops.as_tensor(value, self.rate.dtype), self.concentration
        self._validate_sample(value)
        return ops.xlogy(shape, self.rate) + ops.xlogy(shape - 1, value) - self.rate * value - shape.lgamma()

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()


def standard_gamma(shapes: Tensor) -> Tensor:
    """Float64 draws at rate 1. Each uses as many random words as it needs, so they are made one by one."""
    return ops.tensor([_draw(shape) for shape in shapes.flatten().tolist()], dtype=dtypes.float64).view(shapes.shape)


def _draw(shape: float) -> float:
    """Marsaglia and Tsang's rejection method (2000), with the names of the paper."""
    source = chosen_generator(None)
    if shape < 1:
        return (1 - source._uniform(1).item()) ** (1 / shape) * _draw(shape + 1)
    d = shape - 1 / 3
    while True:
        x = source._normal_in_pairs(1).item()
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - source._uniform(1).item()) < x * x / 2 + d * (1 - v + math.log(v)):
            return d * v
