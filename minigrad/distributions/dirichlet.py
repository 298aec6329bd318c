"""The Dirichlet distribution, over vectors of probabilities."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.ops.creation.gamma_dirichlet import sample_dirichlet


class Dirichlet(Distribution):
    """A vector of shares that sum to 1, with density ∝ Π xₖ ** (concentrationₖ - 1)."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support, has_rsample = constraints.simplex, True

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

    @property
    def mode(self) -> Tensor:
        """(concentration - 1) as shares, with none below 0. If every concentration is below 1, the first corner."""
        excess = (self.concentration - 1).clamp(min=0)
        corner = ops.arange(self.event_shape[0]) == 0
        return ops.where((self.concentration < 1).all(-1, True), corner, excess / excess.sum(-1, True))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        alpha = self.concentration
        return ops.xlogy(alpha - 1, value).sum(-1) + alpha.sum(-1).lgamma() - alpha.lgamma().sum(-1)

    def entropy(self) -> Tensor:
        alpha, total = self.concentration, self.concentration.sum(-1, True)
        expected_log = alpha.digamma() - total.digamma()
        return alpha.lgamma().sum(-1) - total.squeeze(-1).lgamma() - ((alpha - 1) * expected_log).sum(-1)
