"""A categorical draw as a one-hot vector."""

from __future__ import annotations

from collections.abc import Sequence

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.categorical import OverCategories
from minigrad.nn.functional import one_hot


class OneHotCategorical(OverCategories):
    """A `Categorical` whose draws are vectors, with a 1 at the chosen index and 0 elsewhere."""

    support, has_enumerate_support = constraints.one_hot, True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return self._encoded(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _encoded(self, index: Tensor) -> Tensor:
        return one_hot(index, self.event_shape[0]).type_as(self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._encoded(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._for_each_in_batch(self._encoded(ops.arange(self.event_shape[0])), expand)
