"""GELU: x Φ(x), where Φ is the normal distribution function. Its slope is Φ(x) + x Φ'(x)."""

from __future__ import annotations

from minigrad import ops
from minigrad.kernels.blocks import LARGE, block_count, in_blocks
from minigrad.kernels.memory import is_dense
from minigrad.kernels.threads import share
from minigrad.ops.toolkit import *
from minigrad.ops.updates import is_tracked

_MOST_KEPT = 2**19  # elements. Keeping the slopes doubles the memory that the op holds, so large ones are made again.
_PEAK = 1 / math.sqrt(2 * math.pi)

# Abramowitz and Stegun, 26.2.17: Φ(-|x|) is Φ'(x) times a polynomial in 1 / (1 + p |x|), to within float32's rounding.
_P, _TAIL = 0.2316419, (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)
# In t = _SCALE / (1 + p |x|), the polynomial takes in Φ'(0) and has 1 as its first coefficient, which saves two passes.
_SCALE = (_PEAK * _TAIL[0]) ** (1 / 5)
_IN_T = [_PEAK * coefficient / _SCALE**power for coefficient, power in zip(_TAIL[1:], (4, 3, 2, 1))]

# The "tanh" form takes Φ(x) to be sigmoid(_LINEAR x + _CUBIC x³).
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR


@elementwise
@widened
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x), where Φ is the standard normal's cumulative distribution function.

    With ``approximate="tanh"``, Φ(x) is taken as (1 + tanh(√(2 / π) (x + 0.044715 x³))) / 2.
    """
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either none or tanh.")
    require_float(input._data, "GeluKernelImpl")
    data = input._data
    keeps = data.size <= _MOST_KEPT and is_tracked(input)
    result, *kept = _evaluate(data, approximate, keeps)
    return record(GeluBackward0, result, (input,), input, approximate, kept)


def _evaluate(input: Array, approximate: str, keeps: bool) -> list[Array]:
    """The values and, if it `keeps` them, the slopes (for a few passes more) and a copy of the input."""
    input = input if is_dense(input) else np.array(input)
    results = [np.empty_like(input) for _ in range(3 if keeps else 1)]

    def evaluate(x: Array, values: Array, slopes: Array = None, copy: Array = None) -> None:
        _CURVES[approximate](x, values, slopes, copy)
        values *= x
        if copy is not None:
            copy[...] = x

    flat = [each.ravel("K") for each in (input, *results)]
    share(evaluate, in_blocks(*flat, step=-(-input.size // block_count(input.size, LARGE)) or 1), uses_blas=False)
    return results


# Each form writes Φ to `cdf` and, if there is a place for it, GELU's slope to `slope`. It may work in `spare`.


def _normal(x: Array, cdf: Array, slope: Array, spare: Array) -> None:
    bell = np.square(x, slope)
    bell *= -0.5
    np.exp(bell, bell)
    if x.itemsize == 8:
        cdf[...] = (1 + ops.erf(wrap(x * math.sqrt(0.5)))._data) / 2
    else:
        t = np.abs(x, spare)
        t += 1 / _P
        np.divide(_SCALE / _P, t, t)
        for total, coefficient in zip((t, cdf, cdf, cdf), _IN_T):
            np.add(total, coefficient, cdf)
            cdf *= t
        cdf *= bell
        t[:] = x > 0
        cdf -= t
        np.abs(cdf, cdf)
    if slope is not None:
        slope *= x
        slope *= _PEAK
        slope += cdf


def _logistic(x: Array, cdf: Array, slope: Array, spare: Array) -> None:
    square = np.square(x, spare)
    np.multiply(square, -_CUBIC, cdf)
    cdf -= _LINEAR
    cdf *= x
    np.exp(cdf, cdf)
    cdf += 1
    np.divide(1, cdf, cdf)
    if slope is not None:
        np.subtract(1, cdf, slope)
        slope *= cdf
        square *= 3 * _CUBIC
        square += _LINEAR
        slope *= square
        slope *= x
        slope += cdf


_CURVES = {"none": _normal, "tanh": _logistic}


class GeluBackward0(Node):
    def for_hooks(self, input: Any, **_: Any) -> dict[str, Any]:
        return {"input": input, "kept": None}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, approximate: str, kept: Any) -> Grads:
        return (_times_slope(grad, input, approximate, *kept if kept and not xp.records else ()),)


@blockwise
def _times_slope(grad: Value, input: Value, approximate: str, slope: Array = None, source: Array = None) -> Value:
    """A kept slope holds only for the `source` that it was made from, as with `Kept`. Bits compare NaN too."""
    bits = f"i{input.itemsize}" if slope is not None else None
    is_valid = bits and not np.count_nonzero(input.view(bits) != source.view(bits))
    return grad * (slope if is_valid else _slope(input, approximate))


class GeluSlopeBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, approximate: str) -> Grads:
        square = input * input
        if approximate == "none":
            return (grad * _PEAK * xp.exp(square * -0.5) * (2 - square),)
        cdf, rate = xp.sigmoid(input * (_LINEAR + _CUBIC * square)), _LINEAR + 3 * _CUBIC * square
        return (grad * cdf * (1 - cdf) * (2 * rate + input * (1 - 2 * cdf) * rate * rate + 6 * _CUBIC * square),)


@fused(GeluSlopeBackward0)
def _slope(input: Array, approximate: str) -> Array:
    x = input if input.ndim else input.reshape(1)
    cdf, slope = np.empty_like(x), np.empty_like(x)
    _CURVES[approximate](x, cdf, slope, None)
    return slope.reshape(input.shape)
