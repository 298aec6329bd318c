"""The distribution of y = f(x): log p(y) = log p(x) - log |det f'(x)|."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.independent import Independent
from minigrad.distributions.transforms import AffineTransform, ComposeTransform, Transform, widened
from minigrad.distributions.utils import sum_last
from minigrad.ops import broadcast_shapes


class TransformedDistribution(Distribution):
    """The law of y = f(x), for x from a base and f the `transforms` in turn: p(y) = p(x) / |det f'(x)|."""

    def __init__(
        self, base_distribution: Distribution, transforms: Transform | list[Transform], validate_args: Any = None
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(isinstance(each, Transform) for each in self.transforms):
            raise ValueError(f"transforms must be a Transform or list of Transforms, but was {transforms}")
        base, self._whole = base_distribution, ComposeTransform(self.transforms)
        shape = broadcast_shapes(base._extended_shape(), *_parameter_shapes(self._whole))
        if shape != base._extended_shape():
            base = base.expand(shape[: len(shape) - len(base.event_shape)])
        if self._whole.event_dim > len(base.event_shape):
            base = Independent(base, self._whole.event_dim - len(base.event_shape))
        self.base_dist, self.has_rsample = base, base.has_rsample
        super().__init__(base.batch_shape, base.event_shape, validate_args)

    @property
    def support(self) -> Any:
        """The values that a draw can take."""
        return widened(self._whole.codomain, len(self.event_shape)) if self.transforms else self.base_dist.support

    @no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._whole(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._whole(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        total: Any = 0.0
        for step in reversed(self.transforms):
            after, value = value, step.inv(value)
            total = total - sum_last(step.log_abs_det_jacobian(value, after), len(self.event_shape) - step.event_dim)
        return total + self.base_dist.log_prob(value)

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(self._whole.inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._whole(self.base_dist.icdf(self._oriented(value)))

    def _oriented(self, share: Tensor) -> Tensor:
        """A falling map swaps the two tails."""
        return self._whole.sign * (share - 0.5) + 0.5


def _parameter_shapes(step: Transform) -> list[Sequence[int]]:
    if isinstance(step, ComposeTransform):
        return [shape for part in step.parts for shape in _parameter_shapes(part)]
    maps = [each for each in (step, step.inv) if isinstance(each, AffineTransform)]
    return [getattr(value, "shape", ()) for each in maps for value in (each.loc, each.scale)]
