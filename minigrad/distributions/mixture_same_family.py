"""A mixture: a Categorical picks among the distributions along the last batch dim of another."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad._tensor import Tensor
from minigrad.distributions.categorical import Categorical
from minigrad.distributions.distribution import Distribution


class MixtureSameFamily(Distribution):
    """p(x) = Σ wₖ pₖ(x), with the weights from a `Categorical` and the pₖ along the components' last batch dim."""

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        batch, events = component_distribution.batch_shape, component_distribution.event_shape
        if mixture_distribution.logits.shape[-1:] != batch[-1:]:
            raise ValueError(f"`mixture_distribution` must have one weight for each component in the batch {batch}")
        self.mixture_distribution, self.component_distribution = mixture_distribution, component_distribution
        self._dim = -1 - len(events)  # of the components, in a sample of them all
        super().__init__(batch[:-1], events, validate_args)

    def _weighted(self, values: Tensor) -> Tensor:
        return (self.mixture_distribution.probs[(..., *[None] * len(self.event_shape))] * values).sum(self._dim)

    @property
    def mean(self) -> Tensor:
        return self._weighted(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._weighted(parts.variance) + self._weighted((parts.mean - self.mean.unsqueeze(self._dim)) ** 2)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        choice = self.mixture_distribution.sample(sample_shape)
        draws = self.component_distribution.sample(sample_shape)
        choice = choice[(..., *[None] * (draws.ndim - choice.ndim))]
        return draws.take_along_dim(choice, self._dim).squeeze(self._dim)

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(value.unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)
