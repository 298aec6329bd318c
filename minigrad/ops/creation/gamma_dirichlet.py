"""Gamma and Dirichlet draws, which unlike the others have a gradient for their parameter."""

from __future__ import annotations

from minigrad.kernels import every, gamma_draws, quantile_slopes
from minigrad.kernels.blocks import BLOCK, pieces
from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.rand_normal import insist
from minigrad.ops.toolkit import *


def _draws(shapes: Array, kind: np.dtype, generator: Generator | None) -> Array:
    """For the shapes as numbers of type `kind`. A shape of 0 uses no random numbers. No draw is less than `tiny`."""
    insist(every(shapes >= 0), "invalid gamma concentration, expected it to be non-negative")
    result, source = np.zeros(shapes.shape, kind), chosen_generator(generator)
    with source._lock:
        for piece in pieces(shapes.shape) if shapes.size > BLOCK else [...]:
            part = shapes[piece].astype(kind)
            drawn = part > 0
            result[piece][drawn] = gamma_draws.standard_gamma(part[drawn], source)
    return np.maximum(result, np.finfo(kind).tiny, out=result)


def _require_wide_float(data: Array, name: str) -> None:
    if data.dtype not in (np.float32, np.float64):
        raise NotImplementedError(f"\"{name}\" not implemented for '{dtypes.legacy_name(data.dtype)}'")


@method
def standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """A draw from Gamma(shape, 1) for each shape in `input`. None is 0, so that its logarithm is finite."""
    shapes = input._data
    _require_wide_float(shapes, "gamma_cpu")
    result = _draws(shapes, shapes.dtype, generator)
    return record(StandardGammaBackward0, result, (input,), input, result)


@method
def sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Gamma draws for the concentrations in `input`, as shares of their sum along the last dim. None is 0 or 1."""
    _require_wide_float(input._data, "dirichlet")
    kind, limits = input._data.dtype, np.finfo(input._data.dtype)
    draws = _draws(input._data, np.dtype(np.float64), generator)
    draws /= kernels.sum(draws, -1, True)
    result = draws.astype(kind).clip(limits.tiny, 1 - limits.epsneg)
    return record(_DirichletBackward, result, (input,), input, result)


class StandardGammaBackward0(Node):
    """A draw moves with its shape so that it stays at the same quantile."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value) -> Grads:
        return (grad * _gamma_slope(input, result),)


class _DirichletBackward(Node):
    """A share moves as a beta draw does, and the others make room in proportion to their sizes."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value) -> Grads:
        return (_dirichlet_slope(input, result) * (grad - xp.sum(result * grad, (grad.ndim - 1,), True)),)


class _SlopeBackward(Node, name="NotImplemented"):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        raise NotImplementedError("the second derivative of a gamma, beta or Dirichlet sample is not implemented")


_gamma_slope, _dirichlet_slope = map(
    fused(_SlopeBackward), (quantile_slopes.gamma_slope, quantile_slopes.dirichlet_slope)
)
