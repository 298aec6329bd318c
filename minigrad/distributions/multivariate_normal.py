"""The multivariate normal distribution, worked through L, the Cholesky factor of its covariance L Lᵀ."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minigrad import linalg, ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import (
    exactly_one,
    lazy_property,
)


class MultivariateNormal(Distribution):
    """loc + L z for standard normal z. Give one of the covariance L Lᵀ, its inverse, and L as `scale_tril`."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support, has_rsample = constraints.real_vector, True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = exactly_one(
            covariance_matrix=covariance_matrix, precision_matrix=precision_matrix, scale_tril=scale_tril
        )
        if loc.dim() < 1 or matrix.dim() < 2:
            raise ValueError(f"loc must be at least one-dimensional, and {name} at least two-dimensional.")
        batch = ops.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc, vars(self)[name] = loc.expand(*batch, -1), matrix.expand(*batch, -1, -1)
        super().__init__(batch, loc.shape[-1:], validate_args)
        # L is kept without the dims that only `loc` has, so that it is factorised and solved with once.
        if name == "precision_matrix":
            matrix = linalg.inv(matrix)
        self._factor = matrix if name == "scale_tril" else linalg.cholesky(matrix)

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower triangular L for which L Lᵀ is the covariance."""
        return self._for_batch(self._factor)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """L Lᵀ, the covariance of each pair of elements."""
        return self._for_batch(self._factor @ self._factor.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._for_batch(linalg.inv(self._factor @ self._factor.mT))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self._factor**2).sum(-1).expand(self._extended_shape())

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = ops.randn(self._extended_shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + (self._factor @ noise.unsqueeze(-1)).squeeze(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        distance = self._squared_distance((value - self.loc).unsqueeze(-1))
        return -0.5 * (self.event_shape[0] * math.log(2 * math.pi) + distance) - self._half_log_det()

    def entropy(self) -> Tensor:
        entropy = self._half_log_det() + 0.5 * self.event_shape[0] * (1 + math.log(2 * math.pi))
        return entropy.expand(self.batch_shape) if self.batch_shape else entropy

    def _squared_distance(self, columns: Tensor) -> Tensor:
        """The sum of |L⁻¹ x|² over the columns x (Mahalanobis). L is inverted once, however many samples there are."""
        identity = ops.eye(self.event_shape[0], dtype=self._factor.dtype)
        return ((linalg.solve_triangular(self._factor, identity, upper=False) @ columns) ** 2).sum((-2, -1))

    def _half_log_det(self) -> Tensor:
        return self._factor.diagonal(0, -2, -1).log().sum(-1)
