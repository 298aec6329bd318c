"""The gamma distribution."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import broadcast_all
from minigrad.ops.creation.gamma_dirichlet import standard_gamma


class Gamma(Distribution):
    """A positive number, with density ∝ x ** (concentration - 1) · exp(-rate · x)."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support, has_rsample = constraints.nonnegative, True

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, (), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate**2

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        draws = standard_gamma(self.concentration.expand(shape)) / self.rate.expand(shape)
        draws.detach().clamp_(min=ops.finfo(draws.dtype).tiny)
        return draws

    def log_prob(self, value: Tensor) -> Tensor:
        value, shape = ops.as_tensor(value, self.rate.dtype), self.concentration
        self._validate_sample(value)
        return ops.xlogy(shape, self.rate) + ops.xlogy(shape - 1, value) - self.rate * value - shape.lgamma()

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()
