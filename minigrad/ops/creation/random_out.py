"""``out=`` for the random factories. PyTorch draws into that tensor, whose layout decides where each number goes."""

from __future__ import annotations

from minigrad.ops.creation.options import new_shape
from minigrad.ops.creation.rand_normal import normal, rand, randn
from minigrad.ops.creation.randint_multinomial import bernoulli, randint
from minigrad.ops.toolkit import *


def _by_sizes(fill: str) -> Callable[..., Any]:
    def into(out: Any, *sizes: Any, size: Any = None, generator: Any = None, **options: Any) -> Any:
        return getattr(out, fill)(generator=generator) if out.shape == new_shape(sizes, size) else None

    return into


def _integers(out: Any, low: Any = 0, high: Any = None, size: Any = None, generator: Any = None, **options: Any) -> Any:
    low, high, size = (0, low, high) if size is None else (0, low, size) if high is None else (low, high, size)
    return out.random_(low, high, generator=generator) if out.shape == tuple(size) else None


def _normals(out: Any, mean: Any, std: Any = 1.0, size: Any = None, generator: Any = None, **options: Any) -> Any:
    if out.shape != (tuple(size) if size is not None else broadcast_shape(*map(np.shape, (mean, std)))):
        return None
    if size is not None:
        return out.normal_(mean, std, generator=generator)
    if isinstance(std, TensorBase):
        return out.normal_(generator=generator).mul_(std).add_(mean)
    return out.normal_(0.0, std, generator=generator).add_(mean)


def _coins(out: Any, input: Tensor, p: Any = None, generator: Any = None) -> Any:
    return out.bernoulli_(input if p is None else p, generator=generator) if out.shape == input.shape else None


def _unless_in_rows(fill: Callable[..., Any]) -> Callable[..., Any]:
    """None leaves it to the ordinary op: `out` is in row order, or will be once it has been resized."""
    return lambda out, *args, **kwargs: None if out.is_contiguous() else fill(out, *args, **kwargs)


_FILLS: dict[Any, Any] = {rand: _by_sizes("uniform_"), randn: _by_sizes("normal_")}
_FILLS.update({randint: _integers, normal: _normals, bernoulli: _coins})
for _factory, _fill in _FILLS.items():
    _factory.bare.into = _unless_in_rows(_fill)
