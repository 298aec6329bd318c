"""The categorical distribution: one index, with the weights along the last dim."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.core.base import Size, wrap
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.utils import (
    exactly_one,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)


class Categorical(Distribution):
    """An index k with probability probs[..., k]. Give weights as `probs`, or their logarithms as `logits`."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        name, given = exactly_one(probs=probs, logits=logits)
        if given.dim() < 1:
            raise ValueError(f"`{name}` parameter must be at least one-dimensional.")
        vars(self)[name] = given / given.sum(-1, True) if name == "probs" else given - given.logsumexp(-1, True)
        *batch_shape, self._num_events = given.shape
        super().__init__(batch_shape, (), validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        """The probability of each category, summing to 1 along the last dim."""
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor:
        """The logarithms of `probs`."""
        return probs_to_logits(self.probs)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return self.batch_shape + (self._num_events,)

    @property
    def support(self) -> constraints.Constraint:
        """The values that a draw can take."""
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        """NaN, since labels have no average."""
        return self.probs.new_full(self.batch_shape, math.nan)

    @property
    def variance(self) -> Tensor:
        """NaN, since labels have no spread."""
        return self.probs.new_full(self.batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        rows = wrap(self.probs._data.reshape(-1, self._num_events))
        draws = rows.multinomial(math.prod(sample_shape), True)._data
        return wrap(draws.T.reshape(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        index, logits = value.long().unsqueeze(-1), self.logits
        if value.shape != self.batch_shape:
            index, logits = ops.broadcast_tensors(index, logits)
            index = index[..., :1]
        return logits.gather(-1, index).squeeze(-1)

    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=float(np.finfo(self.logits._data.dtype).min))  # so that 0 log 0 is 0
        return -(finite * self.probs).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._for_each_in_batch(ops.arange(self._num_events), expand)


class OverCategories(Distribution):
    """For the distributions that report draws from a `Categorical` as a vector, with an entry for each category."""

    arg_constraints = Categorical.arg_constraints

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        super().__init__(self._categorical.batch_shape, self.param_shape[-1:], validate_args)

    @property
    def probs(self) -> Tensor:
        """The probability of each category, summing to 1 along the last dim."""
        return self._categorical.probs

    @property
    def logits(self) -> Tensor:
        """The logarithms of `probs`."""
        return self._categorical.logits

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return self._categorical.param_shape
