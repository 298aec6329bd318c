"""Activation functions, apart from GELU and those that are also methods of Tensor."""

from __future__ import annotations

from minigrad import ops
from minigrad.ops.naming import parameters_of, with_parameters
from minigrad.ops.pointwise.activations import HardshrinkBackward0, keep, leak
from minigrad.ops.shapes.split_chunk import cut
from minigrad.ops.toolkit import *

_in_place = inplace  # the functions below have an argument of that name
relu_ = _in_place(ops.relu)


@watchable
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0). Its gradient at 0 is 0."""
    return relu_(input) if inplace else ops.relu(input)


def _activate(kind: type[Node], kernel: Callable[..., Array], input: Tensor, inplace: bool, *constants: Any) -> Tensor:
    """Record ``kernel(input, *constants)``. The node's derivative gets the same arguments."""
    constants = tuple(map(number, constants))
    return (_apply_in_place if inplace else _apply)(input, kind, kernel, constants)


@widened
def _apply(input: Tensor, kind: type[Node], kernel: Callable[..., Array], constants: tuple[Any, ...]) -> Tensor:
    data = input._data
    if kernel not in (np.clip, _threshold) or data.dtype.kind == "b":
        require_float(data, kind.__name__.partition("Backward")[0])
    result = kernel(data, *constants).astype(data.dtype, copy=False)
    return record(kind, result, (input,), input, *constants)


_apply_in_place = _in_place(_apply)


# Straight pieces


@elementwise
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, and negative_slope · x elsewhere."""
    return _activate(LeakyReluBackward1 if inplace else LeakyReluBackward0, _leaky_relu, input, inplace, negative_slope)


@cheap_blockwise
def _leaky_relu(x: Array, slope: float) -> Array:
    return np.maximum(x, x * slope) if 0 < slope <= 1 else leak(x, x, slope)


class LeakyReluBackward0(Node):
    @cheap_blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, negative_slope: Value) -> Grads:
        return (leak(grad, input, negative_slope),)


class LeakyReluBackward1(LeakyReluBackward0):
    pass


@method
def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """`leaky_relu` whose slopes are drawn from [lower, upper] in training, and are its midpoint otherwise."""
    if lower > upper:
        raise RuntimeError("Lower bound should be less than or equal to the upper bound")
    kind = RreluWithNoiseBackward1 if inplace else RreluWithNoiseBackward0
    if not training:
        return _activate(kind, _leaky_relu, input, inplace, (lower + upper) / 2)
    slopes, negative = np.ones(input.shape, input._data.dtype), input._data <= 0
    slopes[negative] = wrap(np.empty(np.count_nonzero(negative))).uniform_(lower, upper)._data
    return (_apply_in_place if inplace else _apply)(input, kind, lambda x, _: x * slopes, (slopes,))


class RreluWithNoiseBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, noise: Array) -> Grads:
        return (leak(grad, input, xp.from_tensor(wrap(noise)) if isinstance(noise, np.ndarray) else noise),)


class RreluWithNoiseBackward1(RreluWithNoiseBackward0):
    pass


@elementwise
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """x where it is above `threshold`, and `value` elsewhere."""
    kind, value = ThresholdBackward1 if inplace else ThresholdBackward0, fitting(value, input._data.dtype)
    return _activate(kind, _threshold, input, inplace, threshold, value)


def _threshold(x: Array, limit: float, value: float) -> Array:
    return kernels.masked_fill(x, x <= x.dtype.type(limit), x.dtype.type(value))


class ThresholdBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, threshold: float, value: float) -> Grads:
        return (keep(grad, ~(input <= threshold)),)


class ThresholdBackward1(ThresholdBackward0):
    pass


@elementwise
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """x, clamped to [min_val, max_val]."""
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    if input._data.dtype.kind == "b":
        raise RuntimeError("Bool inputs not supported for hardtanh")
    if input._data.dtype.kind == "u" and min_val <= -1:
        raise RuntimeError("cannot do hardtanh on an unsigned type with negative limits")
    bounds = [input._data.dtype.type(fitting(bound, input._data.dtype)) for bound in (min_val, max_val)]
    return _activate(HardtanhBackward0, np.clip, input, inplace, *bounds)


class HardtanhBackward0(Node):
    @cheap_blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, min_val: float, max_val: float) -> Grads:
        return (keep(grad, (input > min_val) & (input < max_val)),)


@watchable
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(x, 0), 6)."""
    return hardtanh(input, 0, 6, inplace)


@elementwise
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """x / 6 + 1/2, clamped to [0, 1]: a sigmoid made of straight lines."""
    return _activate(HardsigmoidBackward0, _hardsigmoid, input, inplace)


@cheap_blockwise
def _hardsigmoid(x: Array) -> Array:
    return (x + 3).clip(0, 6) / 6


class HardsigmoidBackward0(Node):
    @cheap_blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (keep(grad / 6, xp.abs(input) < 3),)


@elementwise
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · hardsigmoid(x)."""
    return _activate(HardswishBackward0, _hardswish, input, inplace)


@cheap_blockwise
def _hardswish(x: Array) -> Array:
    return x * (x + 3).clip(0, 6) / 6


class HardswishBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (keep(grad * (input / 3 + 0.5), xp.abs(input) < 3) + keep(grad, ~(input < 3)),)


@elementwise
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move x towards 0 by `lambd`, and stop there: sign(x) · max(|x| - lambd, 0)."""
    largest = np.finfo(floating(input).dtype).max
    if not 0 <= lambd <= float(largest):
        raise RuntimeError(f"lambda must be in range [0, {largest:g}] for input dtype {input.dtype}, but found {lambd}")
    return _activate(SoftshrinkBackward0, lambda x, limit: x - x.clip(-limit, limit), input, False, lambd)


class SoftshrinkBackward0(HardshrinkBackward0):
    pass


# Curves


@elementwise
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and alpha · (eˣ - 1) elsewhere."""
    return _activate(EluBackward1 if inplace else EluBackward0, _elu, input, inplace, alpha, 1, 1)


@elementwise
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """1.0507 · elu(x, 1.6733), with constants that keep a mean of 0 and a variance of 1 from layer to layer."""
    alpha, scale = 1.6732632423543772, 1.0507009873554805  # these keep mean 0 and variance 1 from layer to layer
    return _activate(EluBackward1 if inplace else EluBackward0, _elu, input, inplace, alpha, scale, 1)


@elementwise
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and alpha · (exp(x / alpha) - 1) elsewhere, so that the slope has no jump."""
    if alpha == 0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    return _activate(CeluBackward1 if inplace else CeluBackward0, _elu, input, inplace, alpha, 1, 1 / alpha)


@blockwise
def _elu(x: Array, alpha: float, scale: float, input_scale: float) -> Array:
    # exp(z) - 1 as 2t / (1 - t) with t = tanh(z / 2) keeps its digits near 0, and is far faster than NumPy's expm1.
    z = kernels.at_most(x, 0) * input_scale
    if input_scale > 0:
        t = np.tanh(z / 2)
        return (kernels.at_least(x, 0) + t / (1 - t) * (2 * alpha)) * scale
    return (kernels.at_least(x, 0) + np.expm1(z) * alpha) * scale


class EluBackward0(Node):
    @blockwise
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, alpha: float, scale: float, input_scale: float
    ) -> Grads:
        curve = xp.exp(keep(input, ~(input >= 0)) * input_scale) * (alpha * input_scale)  # no curvature at 0
        return (leak(grad * scale, input, curve),)


class EluBackward1(EluBackward0):
    pass


class CeluBackward0(EluBackward0):
    pass


class CeluBackward1(EluBackward0):
    pass


@elementwise
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · sigmoid(x), also called swish."""
    return _activate(SiluBackward0, _silu, input, inplace)


@blockwise
def _silu(x: Array) -> Array:
    return x / (1 + np.exp(-x))


class SiluBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        gate = xp.sigmoid(input)
        return (grad * gate * (1 + input * (1 - gate)),)


@elementwise
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta · x)) / beta, a smooth `relu`. Where beta · x is above `threshold`, just x."""
    return _activate(SoftplusBackward0, _softplus, input, False, beta, threshold)


@blockwise
def _softplus(x: Array, beta: float, threshold: float) -> Array:
    scaled = x * beta
    curve, straight = elementary.log1p(np.exp(scaled)) / beta, scaled > threshold
    return np.where(straight, x, curve) if x.size < kernels.SMALL or straight.any() else curve


class SoftplusBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, beta: float, threshold: float) -> Grads:
        scaled = input * beta
        return (xp.where(scaled > threshold, grad, grad * xp.sigmoid(scaled)),)


@elementwise
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · tanh(softplus(x))."""
    return _activate(MishBackward0, _mish, input, inplace)


@blockwise
def _mish(x: Array) -> Array:
    return x * np.tanh(elementary.log1p(np.exp(x)))


class MishBackward0(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        gate = xp.tanh(softplus(input) if xp.records else _softplus(input, 1, 20))
        return (grad * (gate + input * xp.sigmoid(input) * (1 - gate * gate)),)


@method
def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(x)) = -log(1 + e⁻ˣ), without overflow."""
    return _activate(LogSigmoidBackward0, lambda x: np.asarray(log_sigmoid(x), order="C"), input, False)


@blockwise
def log_sigmoid(x: Array) -> Array:
    return kernels.at_most(x, 0) - elementary.log1p(np.exp(-np.abs(x)))


class LogSigmoidBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        return (grad * xp.sigmoid(-input),)


@watchable
def softsign(input: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    return input / (ops.abs(input) + 1)


@watchable
def tanhshrink(input: Tensor) -> Tensor:
    """x - tanh(x)."""
    return input - ops.tanh(input)


# Functions of a whole dim


@method
@widened
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """a · sigmoid(b), where a and b are the two halves of the input along `dim`."""
    data = input._data
    if not data.ndim:
        raise RuntimeError("glu does not support scalars because halving size must be even")
    dim = wrap_dim(dim, data.ndim)
    if data.shape[dim] % 2:
        raise RuntimeError(f"Halving dimension must be even, but dimension {dim} is size {data.shape[dim]}")
    require_float(data, "glu_cpu")
    values, gates = cut(data, [data.shape[dim] // 2] * 2, dim)
    return record(
        GluBackward0, kernels.laid_out(values * kernels.sigmoid(gates), (values, gates)), (input,), input, dim
    )


class GluBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: int) -> Grads:
        values, gates = cut(input, [grad.shape[dim]] * 2, dim)
        gate = xp.sigmoid(gates)
        through = grad * gate
        return (xp.cat([through, through * values * (1 - gate)], dim),)


@watchable
def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None) -> Tensor:
    """exp(xᵢ) / Σⱼ exp(xⱼ) along `dim`: scores become probabilities that sum to 1."""
    return ops.softmax(input, _implicit_dim("softmax", input, _stacklevel) if dim is None else dim, dtype)


@watchable
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """xᵢ - log Σⱼ exp(xⱼ) along `dim`: the log of `softmax`, accurate also where that rounds to 0."""
    return ops.log_softmax(input, _implicit_dim("log_softmax", input, _stacklevel) if dim is None else dim, dtype)


@watchable
def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None) -> Tensor:
    """softmax(-x): the smallest score gets the largest share."""
    return ops.softmax(-input, _implicit_dim("softmin", input, _stacklevel) if dim is None else dim, dtype)


def _implicit_dim(name: str, input: Tensor, stacklevel: int) -> int:
    dim = 0 if input.ndim in (0, 1, 3) else 1
    message = f"Implicit dimension choice for {name} has been deprecated. Pass dim={dim} to say what it chose."
    warnings.warn(message, stacklevel=stacklevel + 1)
    return dim


@watchable
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """softmax((logits + Gumbel noise) / tau): a random choice of class that has a gradient.

    With `hard` the result is one-hot, and its gradient is still that of the softmax.
    """
    blank = wrap(np.empty(logits.shape, logits._data.dtype))
    soft = ops.softmax((logits + -blank.exponential_().log()) / tau, dim)
    if not hard:
        return soft
    # The value is one-hot, and the gradient is that of the soft sample.
    return blank.zero_().scatter_(dim, soft.argmax(dim, True), 1.0) - soft.detach() + soft


def _always_in_place(function: Any) -> Callable[..., Tensor]:
    def call(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return function(input, *args, **kwargs, inplace=True)

    parameters = [each for each in parameters_of(function) if each.name != "inplace"]
    doc = f"`{function.__name__}` with ``inplace=True``."
    return watchable(named(with_parameters(call, parameters), f"{function.__name__}_", doc))


elu_, selu_, celu_, leaky_relu_, rrelu_, hardtanh_, threshold_ = map(
    _always_in_place, (elu, selu, celu, leaky_relu, rrelu, hardtanh, threshold)
)
