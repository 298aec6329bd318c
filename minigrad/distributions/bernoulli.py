"""The Bernoulli distribution: 1 with a given probability, and otherwise 0."""

from __future__ import annotations

import math
from collections.abc import Sequence

from minigrad._tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import (
    broadcast_all,
    exactly_one,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from minigrad.nn.functional import binary_cross_entropy_with_logits


class Bernoulli(Distribution):
    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support, has_enumerate_support = constraints.boolean, True

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, value = exactly_one(probs=probs, logits=logits)
        (vars(self)[name],) = broadcast_all(value)
        super().__init__(vars(self)[name].shape, (), validate_args)

    probs = lazy_property(lambda self: logits_to_probs(self.logits, is_binary=True))
    logits = lazy_property(lambda self: probs_to_logits(self.probs, is_binary=True))
    param_shape = property(lambda self: self.batch_shape)
    mean = property(lambda self: self.probs)
    mode = property(lambda self: (self.probs > 0.5).type_as(self.probs).masked_fill(self.probs == 0.5, math.nan))
    variance = property(lambda self: self.probs * (1 - self.probs))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.data.expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        logits, value = broadcast_all(self.logits, value)
        return -binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Tensor:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._for_each_in_batch(self.probs.new_tensor([0, 1]), expand)
