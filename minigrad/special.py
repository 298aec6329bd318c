"""``torch.special``: other names for the special functions, and a few that live only here."""

from __future__ import annotations

from minigrad import ops
from minigrad.compat.missing import lazy_names
from minigrad.kernels import error_function
from minigrad.ops import (  # noqa: F401 (most are only passed on)
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    lgamma as gammaln,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    mvlgamma as multigammaln,
    polygamma,
    round,
    sigmoid as expit,
    sinc,
    softmax,
    xlog1py,
    xlogy,
)
from minigrad.ops.toolkit import *

psi = digamma

_ROOT_2, _ROOT_2_PI = math.sqrt(2), math.sqrt(2 * math.pi)


@method
@widened
def entr(input: Tensor) -> Tensor:
    """-x log(x), one term of an entropy."""
    x = floating(input)
    return record(SpecialEntrBackward0, np.where(x < 0, -np.inf, np.where(x == 0, 0, -x * np.log(x))), (input,), input)


class SpecialEntrBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * -(xp.log(input) + 1),)


@method
def ndtr(input: Tensor) -> Tensor:
    """The cumulative distribution function of the standard normal."""
    centered = erf(ops.scale(input, 1 / _ROOT_2))
    return ops.scale(ops.shift(centered, 1), 0.5)


@method
def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`."""
    data = floating(input)
    p = data.astype(np.float64)
    distance = _ROOT_2 * error_function.invert(np.abs(2 * p - 1), 2 * np.minimum(p, 1 - p))
    result = np.copysign(distance, p - 0.5).astype(data.dtype)
    return record(SpecialNdtriBackward0, result, (input,), result)


class SpecialNdtriBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * _ROOT_2_PI * xp.exp(result**2 / 2),)


@method
def log_ndtr(input: Tensor) -> Tensor:
    """log(ndtr(x)), accurate also far to the left, where `ndtr` rounds to 0."""
    data = floating(input)
    x = data.astype(np.float64)
    tail = error_function.erfc(np.abs(x) / _ROOT_2) / 2
    # Far to the left the tail underflows. There it is the density over |x|, times 1 - 1/x² + 3/x⁴ - 15/x⁶...
    series = np.polyval([10395, -945, 105, -15, 3, -1, 1], 1 / (x * x))
    far = np.log(series / (-x * _ROOT_2_PI)) - x * x / 2
    result = np.select([x > 0, x < -30], [np.log1p(-tail), far], np.log(tail)).astype(data.dtype)
    return record(SpecialLogNdtrBackward0, result, (input,), input, result)


class SpecialLogNdtrBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value) -> Grads:
        return (grad / _ROOT_2_PI * xp.exp(-(result + input**2 / 2)),)


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
