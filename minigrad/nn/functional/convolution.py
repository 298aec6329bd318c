"""Convolution and its transpose: the arguments and the derivatives. The arithmetic is in `kernels.convolution`."""

from __future__ import annotations

from minigrad import ops
from minigrad.kernels.blocks import HUGE, in_place
from minigrad.kernels.convolution import Plan, plan_for, products, stack_image
from minigrad.kernels.windows import Sizes, per_dim, sliding, stops_of
from minigrad.nn.functional.common import Kept, in_format
from minigrad.ops.toolkit import *
from minigrad.ops.updates import is_tracked


def _convolution(rank: int) -> Callable[..., Tensor]:
    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        if input._data.ndim == rank + 1:
            return convolve(input.unsqueeze(0), weight, bias, stride, padding, dilation, groups).squeeze(0)
        _check(convolve.__name__, rank, input, weight, bias, groups, transposed=False)
        if isinstance(padding, str):
            input, padding = _named_padding(padding, input, weight, per_dim(stride, rank, "stride"), dilation)
        image, kernel = input._data, weight._data
        windows = sliding(image.shape[2:], kernel.shape[2:], stride, padding, dilation)
        if min(stops_of(windows)) < 1:
            padded, spans = zip(*[(str(each.size + 2 * each.padding), str(each.span)) for each in windows])
            raise RuntimeError(
                f"Calculated padded input size per channel: ({' x '.join(padded)}). "
                f"Kernel size: ({' x '.join(spans)}). Kernel size can't be greater than actual input size"
            )
        plan = plan_for(len(image), kernel.shape, groups, windows)
        format, keeps = _format(image, kernel, plan), plan.size < HUGE and is_tracked(weight)
        kept = Kept(stack_image(image, plan), image.tobytes()) if keeps else None  # for the weight's gradient
        result = products(plan, (False, True, False), image, None, kernel, kept and kept.value)[1]
        result = formats.arranged(_add_bias(result, bias), format)
        return record(ConvolutionBackward0, result, (input, weight, bias), input, weight, plan, False, format, kept)

    doc = f"""Slide {rank}-D filters over an (N, C, ...) input. The weight is (out_channels, C / groups, ...).

    result[n, o, i] = bias[o] + Σ weight[o, c, k] · padded[n, c, i · stride + k · dilation], summed over the filter's
    positions k and the channels c in the group of o. The filter is not flipped.
    """
    return method(widened(named(convolve, f"conv{rank}d", doc)))


def _format(image: Array, weight: Array, plan: Plan) -> formats.memory_format:
    """The channels go last if they do in either operand, and the kernel that PyTorch picks can keep them there."""
    if image.ndim == 3:  # as images of one row, of which the input is first made contiguous
        rows = (weight, image) if image.flags.c_contiguous else (weight,)
        rows_last = [
            each.strides[1] <= each.strides[2]
            and formats.suggested(formats.unsqueezed(each, 2)) is formats.channels_last
            for each in rows
        ]
        return formats.channels_last_1d if any(rows_last) else formats.contiguous_format
    format = formats.suggested(image)
    if format is formats.contiguous_format:
        format = formats.suggested(weight)
    if format is formats.channels_last_3d:  # only oneDNN can, which is for float32 and not for the smallest jobs
        large = plan.groups > 1 or len(image) > 1 or image.size > 20480 or min(weight.shape[-2:]) > 3
        return format if large and image.dtype == np.float32 else formats.contiguous_format
    return format


def _transposed_convolution(rank: int) -> Callable[..., Tensor]:
    def spread(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> Tensor:
        if input._data.ndim == rank + 1:
            return spread(input.unsqueeze(0), weight, bias, stride, padding, output_padding, groups, dilation).squeeze(
                0
            )
        _check(spread.__name__, rank, input, weight, bias, groups, transposed=True)
        data, kernel, windows = input._data, weight._data, []
        # The input stands where an ordinary convolution has its output, so each entry is a stop of the window.
        given = sliding(data.shape[2:], kernel.shape[2:], stride, padding, dilation)
        for window, extra in zip(given, per_dim(output_padding, rank, "output_padding")):
            if not 0 <= extra < max(window.stride, window.dilation):
                raise RuntimeError(f"output padding must be smaller than either stride or dilation, but got {extra}")
            size = (window.size - 1) * window.stride - 2 * window.padding + window.span + extra
            if size < 1:
                raise RuntimeError(f"Given input size per channel: {list(data.shape[2:])}. Output size is too small")
            windows.append(window._replace(size=size, stops=window.size))
        plan = plan_for(len(data), kernel.shape, groups, tuple(windows))
        format = _format(data, kernel, plan)
        result = formats.arranged(_add_bias(_image_of(data, kernel, plan), bias), format)
        return record(ConvolutionBackward0, result, (input, weight, bias), input, weight, plan, True, format, None)

    doc = f"""The transpose of `conv{rank}d`: each entry adds a scaled copy of the filter to the result, `stride` apart.

    The weight is (in_channels, out_channels / groups, ...). A size n becomes
    (n - 1) · stride - 2 · padding + dilation · (kernel_size - 1) + output_padding + 1.
    """
    return method(widened(named(spread, f"conv_transpose{rank}d", doc)))


def _add_bias(result: Array, bias: Tensor | None) -> Array:
    if bias is not None and result.size:
        samples = result.reshape(len(result), -1)  # one long row each is quicker than a short one per channel
        in_place(_add, samples, bias._data.repeat(math.prod(result.shape[2:])))
    return result


def _add(target: Array, term: Array) -> None:
    target += term


def _named_padding(name: str, input: Tensor, weight: Tensor, strides: Shape, dilation: Sizes) -> tuple[Tensor, Sizes]:
    if name == "valid":
        return input, 0
    if name != "same":
        raise RuntimeError(f"Invalid padding string: '{name}'")
    if set(strides) != {1}:
        raise RuntimeError("padding='same' is not supported for strided convolutions")
    totals = [window.span - 1 for window in sliding(input._data.shape[2:], weight._data.shape[2:], 1, 0, dilation)]
    if any(total % 2 for total in totals):  # the odd entry goes at the end
        input = ops.constant_pad_nd(input, [amount for total in reversed(totals) for amount in (0, total % 2)])
    return input, [total // 2 for total in totals]


def _check(
    name: str, rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool
) -> None:
    data, shape = input._data, weight._data.shape
    if data.ndim != rank + 2:
        raise RuntimeError(
            f"Expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input to {name}, "
            f"but got input of size: {list(data.shape)}"
        )
    if len(shape) != data.ndim:
        raise RuntimeError(f"{name}: weight should have {data.ndim} dimensions, but has size {list(shape)}")
    if groups <= 0:
        raise RuntimeError("non-positive groups is not supported")
    channels, outputs = (shape[0], shape[1] * groups) if transposed else (shape[1] * groups, shape[0])
    if shape[0] < groups or shape[0] % groups:
        raise RuntimeError(
            f"Given groups={groups}, expected weight of size {list(shape)} to be divisible at dimension 0"
        )
    if data.shape[1] != channels:
        raise RuntimeError(
            f"Given {'transposed=1' if transposed else f'groups={groups}'}, weight of size {list(shape)}, expected "
            f"input{list(data.shape)} to have {channels} channels, but got {data.shape[1]} channels instead"
        )
    if bias is not None and bias._data.shape != (outputs,):
        raise RuntimeError(
            f"Given weight of size {list(shape)}, expected bias to be 1-dimensional with {outputs} elements, "
            f"but got bias of size {list(bias.shape)} instead"
        )
    if 0 in data.shape[2:] and 0 not in data.shape[:2]:
        raise RuntimeError(f"Only zero batch or zero channel inputs are supported, but got input shape: {data.shape}")
    for role, other in ("bias", bias), ("weight", weight):
        if other is not None and other._data.dtype != data.dtype:
            raise RuntimeError(f"Input type ({input.type()}) and {role} type ({other.type()}) should be the same")
    if data.dtype.kind == "b":
        require_float(data, name)


class ConvolutionBackward0(Node):
    def for_hooks(self, input: Any, weight: Any, **_: Any) -> dict[str, Any]:
        return {"input": input, "weight": weight, "kept": None}  # the stack can be made again

    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        input: Value,
        weight: Value,
        plan: Plan,
        transposed: bool,
        format: formats.memory_format,
        kept: Kept | None,
    ) -> Grads:
        if xp.records:
            image, output = (grad, input) if transposed else (input, grad)
            for_input = needs[0] and (_output_of if transposed else _image_of)(grad, weight, plan)
            grads = for_input, needs[1] and _weight_of(output, image, plan)
        elif transposed:  # both at once, since they use the same stack of the gradient
            grads = products(plan, (False, needs[0], needs[1]), grad, input, weight)[1:]
        else:
            stack = needs[1] and kept and kept.made_from(input)
            grads = products(plan, (needs[0], False, needs[1]), input, grad, weight, stack)[::2]
        grad_input, grad_weight = (need and in_format(each, format) for need, each in zip(needs, grads))
        return grad_input, grad_weight, needs[2] and xp.sum(grad, (0, *range(2, grad.ndim)))


# sum(output * convolve(image, weight)) is linear in each of its three arguments. Its gradient for one is a function of
# the other two, so these three functions are each other's derivatives.


class OutputOfBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, image: Value, weight: Value, plan: Plan) -> Grads:
        return needs[0] and _image_of(grad, weight, plan), needs[1] and _weight_of(grad, image, plan)


@fused(OutputOfBackward0)
def _output_of(image: Array, weight: Array, plan: Plan) -> Array:
    return products(plan, (False, True, False), image, None, weight)[1]


class ImageOfBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, output: Value, weight: Value, plan: Plan) -> Grads:
        return needs[0] and _output_of(grad, weight, plan), needs[1] and _weight_of(output, grad, plan)


@fused(ImageOfBackward0)
def _image_of(output: Array, weight: Array, plan: Plan) -> Array:
    return products(plan, (True, False, False), None, output, weight)[0]


class WeightOfBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, output: Value, image: Value, plan: Plan) -> Grads:
        return needs[0] and _output_of(image, grad, plan), needs[1] and _image_of(output, grad, plan)


@fused(WeightOfBackward0)
def _weight_of(output: Array, image: Array, plan: Plan) -> Array:
    return products(plan, (False, False, True), image, output, None)[2]


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed_convolution, (1, 2, 3))
