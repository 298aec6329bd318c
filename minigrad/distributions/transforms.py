"""Invertible maps with the logarithm of their slope: what a change of variables needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.compat.missing import lazy_names
from minigrad.distributions import constraints
from minigrad.distributions.utils import sum_last
from minigrad.nn.functional import softplus


class Transform:
    """An invertible map. A subclass gives `_call`, `_inverse` and `log_abs_det_jacobian`.

    With a `cache_size` of 1 it remembers the last pair, so that inverting its own output is exact.
    """

    bijective = False
    domain: Any = constraints.real
    codomain: Any = constraints.real
    sign: Any  # +1 if the map rises, and -1 if it falls

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError("cache_size must be 0 or 1")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = None, None

    @property
    def event_dim(self) -> int:
        """How many of the last dims the map takes together."""
        return self.domain.event_dim

    @property
    def inv(self) -> Transform:
        """The inverse map."""
        return _InverseTransform(self)

    def __call__(self, x: Tensor) -> Tensor:
        return self._cached_x_y[1] if x is self._cached_x_y[0] else self._remember(x, self._call(x))[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        return self._cached_x_y[0] if y is self._cached_x_y[1] else self._remember(self._inverse(y), y)[0]

    def _remember(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self._cache_size:
            self._cached_x_y = x, y
        return x, y

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """log |det dy/dx| at y = f(x): the logarithm of how much the map stretches volume there."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _InverseTransform(Transform):
    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self._inv, self.bijective = transform, transform.bijective
        self.domain, self.codomain = transform.codomain, transform.domain

    @property
    def inv(self) -> Transform:
        return self._inv

    @property
    def sign(self) -> Any:
        """+1 if the map rises, and -1 if it falls."""
        return self._inv.sign

    def _call(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv!r})"


class AffineTransform(Transform):
    """y = loc + scale · x."""

    bijective = True

    def __init__(self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = constraints.independent(constraints.real, event_dim)

    @property
    def sign(self) -> Any:
        """+1 if the map rises, and -1 if it falls."""
        return ops.as_tensor(self.scale).sign()

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        slope = ops.as_tensor(self.scale, dtype=x.dtype).abs().log()
        return sum_last(ops.broadcast_tensors(slope, x)[0], self.event_dim)


class _Rising(Transform):
    bijective, sign = True, 1


class ExpTransform(_Rising):
    """y = eˣ, from the real numbers onto the positive ones."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Rising):
    """y = 1 / (1 + e⁻ˣ), from the real numbers onto (0, 1)."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _inside(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = _inside(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -softplus(-x) - softplus(x)


def _inside(share: Tensor) -> Tensor:
    limits = ops.finfo(share.dtype)
    return share.clamp(limits.tiny, 1 - limits.eps)


class TanhTransform(_Rising):
    """y = tanh(x), from the real numbers onto (-1, 1)."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * (math.log(2) - x - softplus(-2 * x))  # log(1 - tanh² x), finite for large x


class ComposeTransform(Transform):
    """Several maps, applied from first to last."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts, self.bijective = parts, all(part.bijective for part in parts)
        if parts:
            dims = max(part.event_dim for part in parts)
            self.domain, self.codomain = widened(parts[0].domain, dims), widened(parts[-1].codomain, dims)

    @property
    def sign(self) -> Any:
        """+1 if the map rises, and -1 if it falls."""
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = []
        for part in self.parts:
            before, x = x, part(x)
            terms.append(sum_last(part.log_abs_det_jacobian(before, x), self.event_dim - part.event_dim))
        return sum(terms[1:], terms[0]) if terms else ops.zeros_like(x)


def widened(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    """The same constraint, on values of `event_dim` dims."""
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


__getattr__ = lazy_names(__name__)
