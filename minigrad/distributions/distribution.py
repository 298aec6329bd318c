"""What all distributions share: shapes, validation and printing.

A sample's shape is ``sample_shape + batch_shape + event_shape``: how many draws, from how many independent
distributions, each of what shape.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.core.base import Size
from minigrad.distributions.utils import lazy_property
from minigrad.overrides.watcher import unbatched


class Distribution:
    """The base of all distributions. One object stands for a batch of them, with a set of parameters for each."""

    has_rsample = has_enumerate_support = False
    arg_constraints: Any = {}
    support: Any = None
    _validate_args = True

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            if name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property):
                continue
            value = getattr(self, name)
            if not unbatched(constraint.check(value))._data.all():
                raise ValueError(
                    f"Expected parameter {name} ({_describe(value)}) of distribution {self!r} to satisfy the "
                    f"constraint {constraint}, but found invalid values:\n{value}"
                )

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Say whether distributions check their parameters and values, unless they are told otherwise."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, but got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of independent distributions, which is that of one draw's `log_prob`."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution: () for a number, (n,) for a vector."""
        return self._event_shape

    # A subclass gives those of the following that it can.

    def _undefined(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not implement {name}")

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws as from `sample`, written as a function of the parameters and of noise, so that gradients flow."""
        raise self._undefined("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """log p(value): the logarithm of the density, or of the probability if the outcomes are discrete."""
        raise self._undefined("log_prob")

    def entropy(self) -> Tensor:
        """The mean of -log p(x) over draws x, in nats."""
        raise self._undefined("entropy")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability that a draw is at most `value`."""
        raise self._undefined("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`: the point that the share `value` of all draws lies below."""
        raise self._undefined("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible outcome, along a new first dim. If `expand`, they are repeated over the batch."""
        raise self._undefined("enumerate_support")

    @property
    def mean(self) -> Tensor:
        """E[x], the average of all draws."""
        raise self._undefined("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value."""
        raise self._undefined("mode")

    @property
    def variance(self) -> Tensor:
        """E[(x - mean)²], for each element."""
        raise self._undefined("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation: √variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of the shape sample_shape + batch_shape + event_shape. No gradient flows through them."""
        with no_grad():
            return self.rsample(sample_shape)

    def sample_n(self, n: int) -> Tensor:
        """``sample((n,))``."""
        return self.sample((n,))

    def perplexity(self) -> Tensor:
        """exp(entropy): how many equally likely outcomes would be as uncertain."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int]) -> Self:
        """The same distribution broadcast to a larger batch, with no copy of its parameters."""
        result = copy.copy(self)
        result._batch_shape = Size(batch_shape)
        for name, value in vars(self).items():
            if isinstance(value, Distribution):
                setattr(result, name, value.expand((*batch_shape, *value.batch_shape[len(self.batch_shape) :])))
            elif name in self.arg_constraints:
                setattr(result, name, value.expand((*batch_shape, *value.shape[len(self.batch_shape) :])))
        return result

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        if not isinstance(value, Tensor):
            raise ValueError("The value argument to log_prob must be a Tensor")
        shape, expected, event = value._data.shape, self._extended_shape(), self._event_shape
        if event and shape[-len(event) :] != event:
            raise ValueError(f"The right-most size of value must match event_shape: {value.shape} vs {event}.")
        if shape != expected and any(1 != one != other != 1 for one, other in zip(reversed(shape), reversed(expected))):
            raise ValueError(f"Value is not broadcastable with batch_shape+event_shape: {value.shape} vs {expected}.")
        support = self.support
        if support is not None and not unbatched(support.check(value))._data.all():
            raise ValueError(
                f"Expected value argument ({_describe(value)}) to be within the support ({support}) of the "
                f"distribution {self!r}, but found invalid values:\n{value}"
            )

    def _for_each_in_batch(self, outcomes: Tensor, expand: bool) -> Tensor:
        """A list of outcomes, as `enumerate_support` returns it."""
        outcomes = outcomes.view(-1, *[1] * len(self.batch_shape), *self.event_shape)
        return outcomes.expand(self._extended_shape((-1,))) if expand else outcomes

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = [f"{name}: {value if value.numel() == 1 else value.shape}" for name, value in given.items()]
        return f"{type(self).__name__}({', '.join(shown)})"


def _describe(value: Tensor) -> str:
    return f"{type(value).__name__} of shape {tuple(value.shape)}"
