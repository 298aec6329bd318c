"""A convolution's gradients, computed directly from the gradient of its output, with no forward pass or graph."""

from __future__ import annotations

from minigrad.kernels.convolution import Plan, plan_for
from minigrad.kernels.windows import Sizes, sliding, stops_of
from minigrad.nn.functional.convolution import _check, _image_of, _weight_of
from minigrad.ops.toolkit import *


def _plan(rank: int, input: Tensor, weight: Tensor, grad_output: Tensor, groups: int, *steps: Any) -> Plan:
    _check(f"conv{rank}d", rank, input, weight, None, groups, transposed=False)
    same_dtype(input._data, grad_output._data)
    windows = sliding(input.shape[2:], weight.shape[2:], *steps)
    if grad_output.shape != (shape := (len(input), len(weight), *stops_of(windows))):
        raise RuntimeError(f"Expected grad_output of size {list(shape)}, but got {list(grad_output.shape)}")
    return plan_for(len(input), weight._data.shape, groups, windows)


def _gradients(rank: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    def for_input(
        input_size: Sequence[int],
        weight: Tensor,
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """A convolution's gradient for its input: the transposed convolution of `grad_output` with the weight."""
        input = weight.new_empty(()).expand(input_size)
        return _image_of(
            grad_output, weight, _plan(rank, input, weight, grad_output, groups, stride, padding, dilation)
        )

    def for_weight(
        input: Tensor,
        weight_size: Sequence[int],
        grad_output: Tensor,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """A convolution's gradient for its weight: the sum of the input's windows, each times its `grad_output`."""
        weight = input.new_empty(()).expand(weight_size)
        return _weight_of(
            grad_output, input, _plan(rank, input, weight, grad_output, groups, stride, padding, dilation)
        )

    for_input.__name__ = for_input.__qualname__ = f"conv{rank}d_input"
    for_weight.__name__ = for_weight.__qualname__ = f"conv{rank}d_weight"
    return method(for_input), method(for_weight)


(conv1d_input, conv1d_weight), (conv2d_input, conv2d_weight), (conv3d_input, conv3d_weight) = map(_gradients, (1, 2, 3))
