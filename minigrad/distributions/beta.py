"""The beta distribution: the first share of a Dirichlet over two."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.dirichlet import Dirichlet
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import broadcast_all


class Beta(Distribution):
    """A share in [0, 1], with density ∝ xᵃ⁻¹ (1 - x)ᵇ⁻¹ for a = `concentration1` and b = `concentration0`."""

    arg_constraints = {"concentration1": constraints.positive, "concentration0": constraints.positive}
    support, has_rsample = constraints.unit_interval, True

    def __init__(
        self, concentration1: Tensor | float, concentration0: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self._pair = Dirichlet(ops.stack(broadcast_all(concentration1, concentration0), -1), validate_args)
        super().__init__(self._pair.batch_shape, (), validate_args)

    @property
    def concentration1(self) -> Tensor:
        """The a of xᵃ⁻¹, which pulls samples towards 1."""
        return self._pair.concentration[..., 0]

    @property
    def concentration0(self) -> Tensor:
        """The b of (1 - x)ᵇ⁻¹, which pulls samples towards 0."""
        return self._pair.concentration[..., 1]

    @property
    def mean(self) -> Tensor:
        return self._pair.mean[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._pair.variance[..., 0]

    @property
    def mode(self) -> Tensor:
        return self._pair.mode[..., 0]

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._pair.rsample(sample_shape).select(-1, 0)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._pair.log_prob(ops.stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._pair.entropy()
