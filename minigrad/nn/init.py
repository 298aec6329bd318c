"""Fill a tensor with initial weights, in place and outside the graph. The draws are PyTorch's for the same seed."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import minigrad
from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.compat.missing import lazy_names

Generator = Any


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Set every element to `val`."""
    return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Set every element to 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Set every element to 1."""
    return constant_(tensor, 1)


@no_grad()
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator = None) -> Tensor:
    """Fill with uniform draws from [a, b)."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator = None) -> Tensor:
    """Fill with draws from N(mean, std²)."""
    return tensor.normal_(mean, std, generator=generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: Generator = None
) -> Tensor:
    """Fill with draws from N(mean, std²) that lie in [a, b]: whole tensors are drawn until each element has one."""
    if a >= b:
        raise ValueError(f"trunc_normal_ needs a < b, but got a={a} and b={b}")
    mass = (math.erf((b - mean) / std / math.sqrt(2)) - math.erf((a - mean) / std / math.sqrt(2))) / 2
    nearest = (min(max(mean, a), b) - mean) / std  # where the density peaks within [a, b]
    draw, missing = minigrad.empty_like(tensor), minigrad.ones_like(tensor, dtype=minigrad.bool)
    while not tensor.is_meta and missing.any():
        if mass > 0.3:
            normal_(draw, mean, std, generator)
            rejected = (draw < a) | (draw > b)
        else:  # few normal draws would land inside, so thin out uniform ones
            log_density = (nearest**2 - ((uniform_(draw, a, b, generator) - mean) / std) ** 2) / 2
            rejected = uniform_(minigrad.empty_like(tensor), generator=generator).log() > log_density
        tensor.copy_(minigrad.where(missing, draw, tensor))
        missing &= rejected
    return tensor


# Scaled so that a layer keeps the variance of what passes through it.


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights' spread that makes up for what a nonlinearity loses: √2 for ReLU, 5/3 for tanh."""
    if nonlinearity == "leaky_relu":
        if isinstance(param, bool) or not isinstance(param, int | float | None):
            raise ValueError(f"negative_slope {param} not a valid number")
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    return _GAINS[nonlinearity]


_LINEAR = "linear sigmoid conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d".split()
_GAINS: dict[str, float] = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, **dict.fromkeys(_LINEAR, 1)}


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError("Fan in and fan out can not be computed for tensor with fewer than 2 dimensions")
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"Mode {mode} not supported, please use one of ['fan_in', 'fan_out']")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _xavier_std(tensor: Tensor, gain: float) -> float:
    """Glorot and Bengio (2010)."""
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    """He et al. (2015)."""
    return calculate_gain(nonlinearity, a) / math.sqrt(_calculate_correct_fan(tensor, mode) or 1)


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator = None) -> Tensor:
    """Fill uniformly within ±gain · √(6 / (fan_in + fan_out)), which keeps variances steady in both directions."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator = None) -> Tensor:
    """Fill with normal draws of spread gain · √(2 / (fan_in + fan_out)), which keeps variances steady both ways."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Generator = None
) -> Tensor:
    """Fill uniformly within ±gain · √(3 / fan), for ReLU networks. `a` is a leaky ReLU's slope below zero."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu", generator: Generator = None
) -> Tensor:
    """Fill with normal draws of spread gain / √fan, for ReLU networks. `a` is a leaky ReLU's slope below zero."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


# Structured matrices.


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity, so that a linear layer passes its input through."""
    _require_matrix(tensor)
    return tensor.copy_(minigrad.eye(*tensor.shape))


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass its input through: 1 at the centre of the window from channel i to i."""
    if tensor.ndim not in (3, 4, 5):
        raise ValueError("Only tensors with 3, 4, or 5 dimensions are supported")
    outputs, inputs, *window = tensor.shape
    if outputs % groups:
        raise ValueError("dim 0 must be divisible by groups")
    centre = (..., *[size // 2 for size in window])
    tensor.zero_()[centre] = minigrad.cat([minigrad.eye(outputs // groups, inputs, dtype=tensor.dtype)] * groups)
    return tensor


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator = None) -> Tensor:
    """Fill with `gain` times a random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    if tensor.ndim < 2:
        raise ValueError("Only tensors with 2 or more dimensions are supported")
    if not tensor.numel():
        return tensor
    noise = normal_(tensor.new_empty(len(tensor), tensor[0].numel()), generator=generator)
    wide = noise.shape[0] < noise.shape[1]
    q, r = minigrad.linalg.qr(noise.T if wide else noise)
    q = q * r.diagonal().sign()  # makes the factors unique, and so Q uniformly distributed
    return tensor.copy_((q.T if wide else q).reshape(tensor.shape) * gain)


@no_grad()
def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator = None) -> Tensor:
    """Fill a matrix with draws from N(0, std²), and then zero the share `sparsity` of each column."""
    _require_matrix(tensor)
    for column in normal_(tensor, 0, std, generator).T:
        column[minigrad.randperm(len(column))[: math.ceil(sparsity * len(column))]] = 0
    return tensor


def _require_matrix(tensor: Tensor) -> None:
    if tensor.ndim != 2:
        raise ValueError("Only tensors with 2 dimensions are supported")


def _deprecated(fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(fill)
    def call(*args: Any, **kwargs: Any) -> Tensor:
        message = f"nn.init.{fill.__name__[:-1]} is now deprecated in favor of nn.init.{fill.__name__}."
        warnings.warn(message, FutureWarning, stacklevel=2)
        return fill(*args, **kwargs)

    return call


uniform, normal, constant, eye, dirac = map(_deprecated, (uniform_, normal_, constant_, eye_, dirac_))
xavier_uniform, xavier_normal, orthogonal = map(_deprecated, (xavier_uniform_, xavier_normal_, orthogonal_))
kaiming_uniform, kaiming_normal, sparse = map(_deprecated, (kaiming_uniform_, kaiming_normal_, sparse_))

__getattr__ = lazy_names(__name__)
