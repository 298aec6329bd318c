"""The sets of values that a distribution's parameters and samples may take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compat.missing import lazy_names
from minigrad.core.base import wrap
from minigrad.core.door import method
from minigrad.kernels import FLOATING, Array


class Constraint:
    """A set of allowed values, which can `check` a tensor."""

    is_discrete = False
    event_dim = 0  # how many of the last dims make up one value

    def check(self, value: Tensor) -> Tensor:
        """Whether each value is in the set."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__.lstrip('_')}()"


@method
def _holds(value: Tensor, test: Callable[..., Array], *bounds: Any) -> Tensor:
    return wrap(test(value._data, *[bound._data if isinstance(bound, Tensor) else bound for bound in bounds]))


class _Test(Constraint):
    """A constraint given by a test on arrays, ``test(value, *bounds)``."""

    def __init__(
        self, name: str, test: Callable[..., Array], discrete: bool = False, dims: int = 0, **bounds: Any
    ) -> None:
        self._name, self._test, self._bounds, self.is_discrete, self.event_dim = name, test, bounds, discrete, dims
        vars(self).update(bounds)

    def check(self, value: Tensor) -> Tensor:
        return _holds(value, self._test, *self._bounds.values())

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{name}={bound}' for name, bound in self._bounds.items())})"


class independent(Constraint):
    """The same test, with the last dims taken together."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        if value.ndim < self.event_dim:
            raise ValueError(f"Expected value.dim() >= {self.event_dim} but got {value.ndim}")
        return self.base_constraint.check(value).all(tuple(range(-self.reinterpreted_batch_ndims, 0)))

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


def greater_than(lower_bound: Any) -> Constraint:
    """The x with x > lower_bound."""
    return _Test("GreaterThan", np.greater, lower_bound=lower_bound)


def greater_than_eq(lower_bound: Any) -> Constraint:
    """The x with x ≥ lower_bound."""
    return _Test("GreaterThanEq", np.greater_equal, lower_bound=lower_bound)


def less_than(upper_bound: Any) -> Constraint:
    """The x with x < upper_bound."""
    return _Test("LessThan", np.less, upper_bound=upper_bound)


def interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """The x with lower_bound ≤ x ≤ upper_bound."""
    return _Test("Interval", _between, lower_bound=lower_bound, upper_bound=upper_bound)


def integer_interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """The whole numbers from `lower_bound` to `upper_bound`, both included."""
    return _Test("IntegerInterval", _whole_between, discrete=True, lower_bound=lower_bound, upper_bound=upper_bound)


def multinomial(upper_bound: int) -> Constraint:
    """The vectors of counts that sum to at most `upper_bound`."""
    return _Test("Multinomial", lambda x: (x >= 0).all(-1) & (x.sum(-1) <= upper_bound), discrete=True, dims=1)


def _between(x: Array, low: Any, high: Any) -> Array:
    return (low <= x) & (x <= high)


def _whole_between(x: Array, low: Any, high: Any) -> Array:
    return _between(x, low, high) & (x % 1 == 0) if x.dtype.kind in FLOATING else _between(x, low, high)


def _positive_definite(x: Array) -> Array:
    symmetric = np.isclose(x, x.mT, atol=1e-6).all((-2, -1))
    return np.linalg.eigvalsh(x.astype(np.float64))[..., 0] > 0 if symmetric.all() else symmetric


def _lower_cholesky(x: Array) -> Array:
    return (x == np.tril(x)).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)


real = _Test("Real", lambda x: x == x)
real_vector = independent(real, 1)
positive, nonnegative, unit_interval = greater_than(0.0), greater_than_eq(0.0), interval(0.0, 1.0)
boolean = _Test("Boolean", lambda x: (x == 0) | (x == 1), discrete=True)
one_hot = _Test("OneHot", lambda x: ((x == 0) | (x == 1)).all(-1) & (x.sum(-1) == 1), discrete=True, dims=1)
simplex = _Test("Simplex", lambda x: (x >= 0).all(-1) & (abs(x.sum(-1) - 1) < 1e-6), dims=1)
positive_definite = _Test("PositiveDefinite", _positive_definite, dims=2)
lower_cholesky = _Test("LowerCholesky", _lower_cholesky, dims=2)

__getattr__ = lazy_names(__name__)
