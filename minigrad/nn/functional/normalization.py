"""Normalisation layers. Layer, group and batch norm are one computation, over different dims of a reshaped input."""

from __future__ import annotations

from typing import NamedTuple

from minigrad import ops
from minigrad.kernels.blocks import HUGE, in_place, on_slices
from minigrad.nn.functional.common import in_format, refuse_gradient
from minigrad.ops.toolkit import *


class Grouping(NamedTuple):
    shape: Shape  # in which the input is looked at
    dims: Shape  # of that shape, over which the mean and variance are taken
    affine: Shape  # in which the weight and bias broadcast against it
    eps: float
    format: formats.memory_format = formats.contiguous_format  # of the result, and of the input's gradient
    rank: int = 0  # how many of the input's dims a layer norm covers


class SumOfProductsBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return xp.expand(grad * other, input.shape), grad * input  # both `grad` and `other` may be the smaller


_dot = fused(SumOfProductsBackward0)(kernels.sum_of_products)


def _moments(xp: Any, values: Value, dims: Shape, out: Array = None) -> tuple[Value, Value, Value]:
    """The mean, the deviations from it, and their mean square."""
    count = math.prod([values.shape[dim] for dim in dims])
    mean = xp.sum(values, dims, True) / count
    centered = values - mean if out is None else np.subtract(values, mean, out)
    return mean, centered, _dot(centered, centered, dims) / count


def _by_own_statistics(values: Array, weight: Array, bias: Array, dims: Shape, eps: float, out: Array) -> Any:
    """The result, and the statistics. Far from zero, the mean has a second term, which is what rounding lost."""
    mean, centered, variance = _moments(kernels, values, dims, out)
    rest = np.zeros(mean.shape, mean.dtype)
    if np.count_nonzero(mean * mean > _FAR * variance):
        rest, centered, variance = _moments(kernels, centered, dims, out)
    inverse_std = 1 / np.sqrt(variance + eps)
    return _rescale(centered, inverse_std, weight, bias), mean, rest, inverse_std, variance


_LEAST = HUGE // 2  # elements, for threads to gain
_FAR = 256  # a mean of 16 standard deviations


def _by_given_statistics(out: Array, values: Array, mean: Array, factor: Array, *bias: Array) -> None:
    _rescale(np.subtract(values, mean, out), factor, None, *bias)


def _rescale(centered: Array, inverse_std: Array, weight: Array, bias: Array = None) -> Array:
    if weight is None:
        centered *= inverse_std
    elif weight.shape[-1] == 1 or inverse_std.shape == weight.shape:  # the two factors make a small array
        centered *= inverse_std * weight
    else:
        centered *= inverse_std
        centered *= weight
    if bias is not None:
        centered += bias
    return centered


def _normalized(
    kind: type[Node], input: Tensor, weight: Tensor | None, bias: Tensor | None, grouping: Grouping, *running: Any
) -> tuple[Tensor, list[Array]]:
    """The recorded result, and the statistics. With no dims to take them over, the `running` ones are used."""
    data, (shape, dims, affine, eps, format, _) = input._data, grouping
    values = kernels.wide(data)
    gain = None if weight is None else weight._data.reshape(affine)
    shift = None if bias is None else bias._data.reshape(affine)
    if dims:
        rows = formats.arranged(values, formats.contiguous_format).reshape(shape)
        result, *statistics = on_slices(_by_own_statistics, dims, rows, gain, shift, dims, eps, least=_LEAST)
        result = formats.arranged(result.reshape(data.shape), format)
    else:
        mean, variance = (kernels.wide(each._data).reshape(affine) for each in running)
        result, inverse_std = formats.empty(data.shape, values.dtype, format), 1 / np.sqrt(variance + eps)
        others = mean, inverse_std if gain is None else inverse_std * gain, *(() if shift is None else (shift,))
        in_place(_by_given_statistics, result.reshape(shape), values.reshape(shape), *others, least=_LEAST)
        statistics = [np.empty(0, values.dtype), None, inverse_std]
    result = result.astype(data.dtype, copy=False)
    saved_bias = bias if kind is NativeLayerNormBackward0 else None  # unused, but PyTorch watches it for writes
    saved = input, weight, saved_bias, grouping, *statistics[:3], *running
    return record(kind, result, (input, weight, bias), *saved), statistics


class NormBackward(Node):
    def for_hooks(
        self, input: Any, grouping: Grouping, mean: Array, inverse_std: Array, **saved: Any
    ) -> dict[str, Any]:
        """The statistics have PyTorch's shapes."""
        shape: Shape = grouping.shape[:2]  # of a group norm
        if isinstance(self, NativeBatchNormBackward0):
            shape, inverse_std = (-1,), inverse_std if grouping.dims else mean
        elif isinstance(self, NativeLayerNormBackward0):
            shape = (*self.shape[: -grouping.rank], *[1] * grouping.rank)
        tensors = {name: saved[name] for name in ("running_mean", "running_var", "weight") if name in saved}
        statistics = {"mean": mean.reshape(shape), "inverse_std": inverse_std.reshape(shape)}
        return {"bias": saved["bias"], "input": input, **tensors, **statistics}

    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        input: Value,
        weight: Value,
        bias: Value,
        grouping: Grouping,
        mean: Value,
        rest: Array,
        inverse_std: Value,
        running_mean: Value = None,
        running_var: Value = None,
    ) -> Grads:
        shape, dims, affine, eps, format, _ = grouping
        if not (xp.records or (input.flags.c_contiguous and grad.flags.c_contiguous)):
            input, grad = (formats.arranged(each, formats.contiguous_format) for each in (input, grad))
        values, grad = input.reshape(shape), grad.reshape(shape)
        if not dims:  # running statistics, which are constants
            mean, inverse_std = running_mean.reshape(affine), 1 / xp.sqrt(running_var.reshape(affine) + eps)
        gain = xp.new_zeros(grad, affine) + 1 if weight is None else weight.reshape(affine)
        spread = tuple([dim for dim, size in enumerate(affine) if size == 1])
        args = values, grad, gain, mean, rest, inverse_std, xp, needs, grouping, spread
        result, *sums = _gradients(*args, None) if xp.records else on_slices(_gradients, dims, *args, least=_LEAST)
        grad_weight, grad_bias = [
            need and (each if each.shape == affine else xp.sum(each, spread)).reshape(need.shape)
            for need, each in zip(needs[1:], sums)
        ]
        return needs[0] and in_format(result.reshape(input.shape), format), grad_weight, grad_bias


def _gradients(
    values: Value,
    grad: Value,
    gain: Value,
    mean: Value,
    rest: Array,
    inverse_std: Value,
    xp: Ops,
    needs: Needs,
    grouping: Grouping,
    spread: Shape,
    out: Array,
) -> Grads:
    """For the input, the weight and the bias, of which the last two are constant along the dims `spread`."""
    dims = grouping.dims
    if dims and xp.records:  # what the forward pass kept has no history, so compute it again
        _, centered, variance = _moments(xp, values, dims)
        inverse_std = 1 / xp.sqrt(variance + grouping.eps)
    else:
        centered = values - mean if out is None else np.subtract(values, mean, out)
        if dims and np.count_nonzero(rest):
            centered -= rest

    # Sum first over the dims along which both the statistics and the weight are constant.
    shared = tuple([dim for dim in spread if dim in dims])
    total = xp.sum(grad, shared, True) if shared else grad
    moment = _dot(grad, centered, shared) if shared else grad * centered
    if shared == spread:
        sums = needs[1] and moment * inverse_std, total
    else:
        sums = needs[1] and _dot(moment, inverse_std, spread), needs[2] and xp.sum(total, spread, True)
    if not needs[0]:
        return None, *sums
    if not dims:
        return grad * (gain * inverse_std) if out is None else np.multiply(grad, gain * inverse_std, out), *sums

    # Moving an input also moves the mean and the variance: take out the parts along 1 and along `centered`.
    count = -math.prod([values.shape[dim] for dim in dims])
    if shared == dims:  # the weight can wait until the end, which saves a pass
        factor = gain * inverse_std
    else:
        factor, grad, total, moment = inverse_std, grad * gain, _dot(total, gain, dims), _dot(moment, gain, dims)
    slope = moment * inverse_std * inverse_std / count
    result = centered * slope if xp.records else np.multiply(centered, slope, centered)
    result += grad
    result += total / count
    result *= factor
    return result, *sums


def _standardize(
    kind: type[Node], input: Tensor, weight: Tensor | None, bias: Tensor | None, grouping: Grouping
) -> Tensor:
    _check_dtypes(input, weight, bias)
    return _normalized(kind, input, weight, bias, grouping)[0]


def _check_dtypes(input: Tensor, *parameters: Tensor | None) -> None:
    data = input._data
    require_float(data, "normalization")
    for parameter in parameters:
        if (
            parameter is not None
            and parameter._data.dtype != data.dtype
            and data.dtype.char + parameter._data.dtype.char not in ("ef", "Ef")
        ):
            raise RuntimeError(
                f"mixed dtype (CPU): expected scalar type {input.dtype.legacy_name} "
                f"but found {parameter.dtype.legacy_name}"
            )


@method
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x - mean) / √(var + eps) · weight + bias, with the statistics of the last dimensions, `normalized_shape`."""
    rank = _check_trailing(input, normalized_shape, weight=weight, bias=bias)
    rows, width = math.prod(input._data.shape[:-rank]), math.prod(input._data.shape[-rank:])
    grouping = Grouping((rows, width), (1,), (1, width), float(eps), formats.contiguous_format, rank)
    return _standardize(NativeLayerNormBackward0, input, weight, bias, grouping)


class NativeLayerNormBackward0(NormBackward):
    pass


def _check_trailing(input: Tensor, normalized_shape: Sequence[int], **parameters: Tensor | None) -> int:
    shape = tuple(normalized_shape)
    if not shape:
        raise RuntimeError("Expected normalized_shape to be at least 1-dimensional, but got normalized_shape = []")
    for name, parameter in parameters.items():
        if parameter is not None and parameter._data.shape != shape:
            raise RuntimeError(
                f"Expected {name} to be of same shape as normalized_shape, but got {name} of shape "
                f"{list(parameter.shape)} and normalized_shape = {list(shape)}"
            )
    if input._data.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with shape [*, {', '.join(map(str, shape))}], "
            f"but got input of size{list(input.shape)}"
        )
    return len(shape)


@method
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """(x - mean) / √(var + eps) · weight + bias, with the statistics of each group of channels in each sample."""
    if input.ndim < 2:
        raise RuntimeError(f"Expected at least 2 dimensions for input tensor but received {input.ndim}")
    batch, channels, pixels = _by_channel(input, weight=weight, bias=bias)
    if batch * channels // num_groups * pixels == 1:
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {input.shape}")
    if num_groups < 0 or channels % num_groups:
        raise RuntimeError(
            "Expected number of channels in input to be divisible by num_groups, "
            f"but got input of shape {list(input.shape)} and num_groups={num_groups}"
        )
    groups = num_groups, channels // num_groups
    grouping = Grouping((batch, *groups, pixels), (2, 3), (1, *groups, 1), float(eps), formats.suggested(input._data))
    return _standardize(NativeGroupNormBackward0, input.contiguous(grouping.format), weight, bias, grouping)


class NativeGroupNormBackward0(NormBackward):
    pass


def _by_channel(input: Tensor, **parameters: Tensor | None) -> Shape:
    """The input's shape as (batch, channels, pixels), once each parameter is seen to have a value per channel."""
    shape = input._data.shape
    channels = shape[wrap_dim(1, len(shape))]
    for name, parameter in parameters.items():
        if parameter is not None and parameter._data.size != channels:
            raise RuntimeError(f"{name} should contain {channels} elements not {parameter._data.size}")
    return shape[0], channels, math.prod(shape[2:])


@method
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """(x - mean) / √(var + eps) · weight + bias, with the statistics of each channel.

    In training they come from the batch, and the running ones move towards them in place by the share `momentum`.
    Otherwise the running ones are used.
    """
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm eps must be positive, but got {eps}")
    if not input._data.size:
        result = input.clone() if weight is None else input.clone() * weight[0]
        return result if bias is None else result + bias[0]
    shape = _by_channel(input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias)
    count = shape[0] * shape[2]
    if training and count == 1:
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {input.shape}")
    if (running_mean is None) != (running_var is None):
        raise ValueError("running_mean and running_var must either both be None or neither be None")
    _check_dtypes(input, running_mean, running_var, weight, bias)
    refuse_gradient("native_batch_norm", running_mean=running_mean, running_var=running_var)
    rank = 3 if shape[2] > 1 else 2
    shape, dims, affine = shape[:rank], (0, 2)[: rank - 1], (1, shape[1], 1)[:rank]
    if not training and running_mean is None:
        raise RuntimeError("running_mean must be defined in evaluation mode")
    grouping = Grouping(shape, dims if training else (), affine, float(eps), _batch_norm_format(input._data))
    result, statistics = _normalized(NativeBatchNormBackward0, input, weight, bias, grouping, running_mean, running_var)
    if training:
        mean, rest, _, variance = statistics
        _track(running_mean, mean + rest, momentum)
        _track(running_var, variance * (count / (count - 1)), momentum)
    return result


def _batch_norm_format(data: Array) -> formats.memory_format:
    """A format that the input is exactly in comes before the one that its strides suggest."""
    for format in formats.contiguous_format, formats.channels_last, formats.channels_last_3d:
        if formats.is_contiguous(data, format):
            return format
    return formats.suggested(data)


class NativeBatchNormBackward0(NormBackward):
    pass


def _track(running: Tensor | None, observed: Array, momentum: float) -> None:
    if running is not None:
        running._data *= 1 - float(momentum)
        running._data += float(momentum) * observed.reshape(running._data.shape)


@method
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Batch norm on one sample, whose channels are those of all the samples."""
    if use_input_stats and math.prod(input.shape[2:]) == 1:
        raise ValueError(f"Expected more than 1 spatial element when training, got input size {input.shape}")
    batch, channels, _ = _by_channel(input)
    means, variances, gains, shifts = (
        None if each is None else each.repeat(batch) for each in (running_mean, running_var, weight, bias)
    )
    merged = input.contiguous().view(1, batch * channels, *input.shape[2:])
    result = batch_norm(merged, means, variances, gains, shifts, use_input_stats, momentum, eps)
    for running, tracked in (running_mean, means), (running_var, variances):
        if use_input_stats and running is not None and tracked is not None:
            running._data[...] = kernels.mean(tracked._data.reshape(batch, channels), 0)
    return result.view(input.shape)


@method
def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """x / √(mean(x²) + eps) · weight, with the mean over the last dimensions, `normalized_shape`."""
    if input.ndim < len(normalized_shape):
        raise ValueError(f"Input tensor must have at least {len(normalized_shape)} dimensions, but got {input.ndim}")
    dims = tuple(range(-_check_trailing(input, normalized_shape, weight=weight), 0))
    require_float(input._data, "rms_norm")
    wide = input.float() if input._data.dtype.char in kernels.NARROW else input
    eps = float(np.finfo(wide._data.dtype).eps) if eps is None else eps
    result = wide * ops.shift((wide**2).mean(dims, True), eps).rsqrt()
    result = result if weight is None else result * weight
    return result.contiguous(formats.suggested(input._data)).type_as(input)
