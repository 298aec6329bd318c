"""The Dirichlet distribution, over vectors of probabilities."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.gamma import standard_gamma


class Dirichlet(Distribution):
    """A vector of shares that sum to 1, with density ∝ Π xₖ ** (concentrationₖ - 1)."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if not concentration.ndim:
            raise ValueError("`concentration` parameter must be at least one-dimensional.")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, True) + 1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        kind, limits = self.concentration.dtype, ops.finfo(self.concentration.dtype)
        draws = standard_gamma(self.concentration.expand(self._extended_shape(sample_shape))).clamp(min=math.ulp(0))
        return (draws / draws.sum(-1, True)).to(kind).clamp(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        alpha = self.concentration
        return ops.xlogy(alpha - 1, value).sum(-1) + alpha.sum(-1).lgamma() - alpha.lgamma().sum(-1)

    def entropy(self) -> Tensor:
        alpha, total = self.concentration, self.concentration.sum(-1, True)
        expected_log = alpha.digamma() - total.digamma()
        return alpha.lgamma().sum(-1) - total.squeeze(-1).lgamma() - ((alpha - 1) * expected_log).sum(-1)
