"""The array kernels of convolution, in any number of dims.

A convolution is a matrix product with the image's patches. Copying out every patch (im2col) would take kh * kw times
the image, so only the taps within a row are copied out, into a "stack" of shape

    (groups, image rows, channels * taps within a row, batch * stops within a row)

The patches for one row of output are then kh adjacent rows of the stack: a matrix already, with no further copy
(Cho and Brand's "memory-efficient convolution"). The two gradients are products with such stacks too.
A large job is cut into blocks of samples and groups, whose stacks stay in the cache of the thread that makes them.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.kernels import SMALL, Array, Shape, matmul_into, sum
from minigrad.kernels.blocks import HUGE, block_count, ranges
from minigrad.kernels.formats import arranged, contiguous_format
from minigrad.kernels.threads import share
from minigrad.kernels.windows import Window, Windows, copy_rows, gather_taps, scatter_taps, stops_of, tap_count


class Plan(NamedTuple):
    windows: Windows
    image: Shape
    weight: Shape
    output: Shape
    groups: int
    rows: Window  # the dim whose taps are not copied out
    within: Windows  # the others
    batch: int  # how many samples lie side by side in a row: all, or 1 if the rows are the samples themselves

    @property
    def size(self) -> int:
        """The elements of the image's stack and of the output."""
        return math.prod(_stack_shape(self, self.rows.size)) + math.prod(self.output)


@functools.lru_cache(maxsize=256)
def plan_for(batch: int, weight: Shape, groups: int, windows: Windows) -> Plan:
    image = batch, weight[1] * groups, *[window.size for window in windows]
    output = batch, weight[0], *stops_of(windows)
    rows, within = windows[0], windows[1:]
    outputs = weight[0] // groups
    # BLAS packs the weight anew for each row of output, which for a large weight and short rows outweighs the product.
    short_rows = math.prod(weight) >= 4 * SMALL and 2 * batch * math.prod(output[3:]) <= outputs * rows.stride**2
    if (
        within
        and rows.dilation == 1
        and (rows.kernel - 1) * tap_count(within) * weight[1] >= outputs
        and not short_rows
    ):
        return Plan(windows, image, weight, output, groups, rows, within, batch)
    # Rows are short, the kernel's are not adjacent, or the patches are smaller than the output: copy every tap. If each
    # sample is then large enough to be a row of its own, the products land where the output wants them.
    count = batch if batch and math.prod(output[2:]) >= 256 else 1
    return Plan(windows, image, weight, output, groups, Window(count, 1, 1, 0, 1, count), windows, batch // count)


def products(plan: Plan, wanted: Sequence[Any], image: Array, output: Array, weight: Array, stack: Array = None) -> Any:
    """For each `wanted` one of the three arrays, the gradient of sum(output * convolve(image, weight)).

    That for the output is the convolution itself. An array that none of them reads may be None. Below a `size` of
    `HUGE` there is one block, and the image's `stack` may be given.
    """
    image, output, weight = (
        None if each is None else arranged(each, contiguous_format) for each in (image, output, weight)
    )
    dtype = (output if image is None else image).dtype
    new_image = np.empty(plan.image, dtype) if wanted[0] else None
    new_output = np.empty(plan.output, dtype) if wanted[1] else None

    def run(plan: Plan, image: Array, output: Array, weight: Array, new_image: Array, new_output: Array) -> Array:
        output_stack = _stack_output(output, plan) if wanted[0] or wanted[2] else None
        if wanted[0]:
            _to_image(output_stack, weight, plan, new_image)
        image_stack = stack_image(image, plan) if stack is None and (wanted[1] or wanted[2]) else stack
        if wanted[1]:
            _to_output(image_stack, weight, plan, new_output)
        return _to_weight(output_stack, image_stack, plan) if wanted[2] else None

    by_group, by_sample = _blocks_of(plan)
    if len(by_group) == len(by_sample) == 1:
        return new_image, new_output, run(plan, image, output, weight, new_image, new_output)

    def run_block(groups: slice, samples: slice) -> Array:
        count, sizes = groups.stop - groups.start, (plan.weight[1], plan.weight[0] // plan.groups)
        ins, outs = [(samples, slice(groups.start * size, groups.stop * size)) for size in sizes]
        own = plan_for(samples.stop - samples.start, (count * sizes[1], *plan.weight[1:]), count, plan.windows)
        keys = (image, ins), (output, outs), (weight, outs[1]), (new_image, ins), (new_output, outs)
        return run(own, *[None if array is None else array[key] for array, key in keys])

    terms = share(run_block, itertools.product(by_group, by_sample))
    if not wanted[2]:
        return new_image, new_output, None
    step = len(by_sample)
    totals = [_added(terms[at : at + step]) for at in range(0, len(terms), step)]
    return new_image, new_output, np.concatenate(totals) if totals[1:] else totals[0]


def _added(terms: list[Array]) -> Array:
    half = len(terms) // 2
    return _added(terms[:half]) + _added(terms[half:]) if half else terms[0]


@functools.lru_cache(maxsize=256)
def _blocks_of(plan: Plan) -> tuple[list[slice], list[slice]]:
    """Ranges of the groups, and of the samples."""
    batch, columns, depth = plan.image[0], plan.image[0] * math.prod(plan.output[2:]), math.prod(plan.weight[1:])
    count = block_count(plan.size, HUGE)
    by_group = ranges(plan.groups, count)
    # Each block of samples reads the whole weight, and has a term for its gradient.
    count = min(count // len(by_group), batch, columns // max(256, depth // 2))
    return by_group, ranges(batch, 1 if batch < 8 and batch % 2 else count - count % 2)


def stack_image(image: Array, plan: Plan) -> Array:
    rows, source = plan.rows, _by_group(image, plan)
    shape = _stack_shape(plan, rows.size + 2 * rows.padding)
    if plan.batch == 1 and all(each.kernel == each.stride == 1 and not each.padding for each in plan.windows):
        return np.ascontiguousarray(source[0].swapaxes(1, 2)).reshape(shape)  # each pixel is its own patch
    stack = np.empty(shape, image.dtype)
    stack[:, : rows.padding] = stack[:, rows.padding + rows.size :] = 0
    gather_taps(source, _as_columns(stack[:, rows.padding : rows.padding + rows.size], plan), plan.within)
    return stack


@functools.lru_cache(maxsize=256)
def _stack_shape(plan: Plan, rows: int) -> Shape:
    return plan.groups, rows, plan.weight[1] * tap_count(plan.within), plan.batch * math.prod(stops_of(plan.within))


def _by_group(image: Array, plan: Plan) -> Array:
    return _with_rows(image, plan.weight[1], plan.rows.size, [window.size for window in plan.within], plan)


def _with_rows(data: Array, channels: int, rows: int, sizes: Sequence[int], plan: Plan) -> Array:
    """An image or an output as (batch, groups, channels, rows, *sizes)."""
    if plan.batch == len(data):
        return data.reshape(plan.batch, plan.groups, channels, rows, *sizes)
    return data.reshape(rows, plan.groups, channels, 1, *sizes).swapaxes(0, 3)


def _as_columns(stack: Array, plan: Plan) -> Array:
    """A stack with its dims in the image's order: (batch, groups, channels, rows, taps, *stops)."""
    split = stack.reshape(*stack.shape[:2], plan.weight[1], tap_count(plan.within), plan.batch, *stops_of(plan.within))
    return split.transpose(4, 0, 2, 1, 3, *range(5, split.ndim))


def _patches(stack: Array, first: int, height: int, stride: int, count: int) -> Array:
    """`count` overlapping matrices, each `height` rows of the stack."""
    (groups, _, depth, width), (group_step, row_step, *_) = stack.shape, stack.strides
    strides = group_step, row_step * stride, width * stack.itemsize, stack.itemsize
    return np.ndarray((groups, count, height * depth, width), stack.dtype, stack, first * row_step, strides)


def _split_weight(weight: Array, plan: Plan) -> Array:
    """(groups, outputs, channels, kernel rows, taps within a row)"""
    return weight.reshape(plan.groups, -1, plan.weight[1], plan.rows.kernel, tap_count(plan.within))


def _in_stack_order(output: Array, plan: Plan) -> Array:
    """(groups, rows, outputs, batch, stops within a row)"""
    return _with_rows(output, plan.weight[0] // plan.groups, plan.rows.stops, [-1], plan).transpose(1, 3, 2, 0, 4)


def _to_output(stack: Array, weight: Array, plan: Plan, result: Array) -> None:
    if not (stack.size and weight.size):
        result[...] = 0
        return
    matrix = _split_weight(weight, plan).swapaxes(2, 3).reshape(plan.groups, 1, len(weight) // plan.groups, -1)
    patches, target = (
        _patches(stack, 0, plan.rows.kernel, plan.rows.stride, plan.rows.stops),
        _in_stack_order(result, plan),
    )
    if plan.batch == 1:
        matmul_into(target[:, :, :, 0], matrix, patches)
    else:
        copy_rows(target, _product(matrix, patches).reshape(target.shape))


def _product(left: Array, right: Array) -> Array:
    result = np.empty((*right.shape[:2], left.shape[2], right.shape[3]), left.dtype)
    matmul_into(result, left, right)
    return result


def _stack_output(output: Array, plan: Plan) -> Array:
    """The output, or its gradient, as a stack with zero rows wherever a patch of `_to_image` overhangs."""
    rows, margin = plan.rows, _margin(plan)
    height = margin + max(rows.stops, (rows.padding + rows.size - 1) // rows.stride + 1)
    if plan.batch == rows.kernel == rows.stride == 1 and output.size:
        return np.ascontiguousarray(_in_stack_order(output, plan)[:, :, :, 0])  # usually with no copy
    stack = np.empty((plan.groups, height, plan.weight[0] // plan.groups, _stack_shape(plan, 0)[3]), output.dtype)
    stack[:, :margin] = stack[:, margin + rows.stops :] = 0
    if output.size:
        source = _in_stack_order(output, plan)
        copy_rows(stack[:, margin : margin + rows.stops].reshape(source.shape), source)
    return stack


def _margin(plan: Plan) -> int:
    return (plan.rows.kernel - 1) // plan.rows.stride


def _to_weight(output_stack: Array, image_stack: Array, plan: Plan) -> Array:
    if not (output_stack.size and image_stack.size):
        return np.zeros(plan.weight, output_stack.dtype)
    rows = plan.rows
    patches = _patches(image_stack, 0, rows.kernel, rows.stride, rows.stops)
    outputs = output_stack[:, _margin(plan) :][:, : rows.stops]
    if outputs.shape[2] < 128:  # BLAS is quicker with the longer side first, unless turning the result costs more
        total = _sum_of_row_products(patches, outputs.mT).mT
    else:
        total = _sum_of_row_products(outputs, patches.mT)
    split = total.reshape(plan.groups, -1, rows.kernel, plan.weight[1], tap_count(plan.within))
    return split.swapaxes(2, 3).reshape(plan.weight)


def _sum_of_row_products(left: Array, right: Array) -> Array:
    """In halves, until the products take little memory."""
    groups, count, _, width = right.shape
    if count == 1:
        return _product(left, right)
    if groups * count * left.shape[2] * width <= HUGE:
        return sum(_product(left, right), 1, True)
    first, second = (_sum_of_row_products(left[:, half], right[:, half]) for half in ranges(count, 2))
    first += second
    return first


def _to_image(output_stack: Array, weight: Array, plan: Plan, result: Array) -> None:
    result[...], rows = 0, plan.rows
    if not (output_stack.size and result.size):
        return
    stack = np.empty(_stack_shape(plan, rows.size), weight.dtype)
    # An image row is read by every stride-th row of the kernel, at adjacent stops in reverse order.
    for row in range(min(rows.stride, rows.size)):
        stop, phase = divmod(row + rows.padding, rows.stride)
        taps = _split_weight(weight, plan)[:, :, :, phase :: rows.stride][:, :, :, ::-1]
        height, target = taps.shape[3], stack[:, row :: rows.stride]
        matrix = taps.transpose(0, 2, 4, 3, 1).reshape(plan.groups, 1, stack.shape[2], height * taps.shape[1])
        first = _margin(plan) + stop - max(height - 1, 0)
        matmul_into(target, matrix, _patches(output_stack, first, height, 1, target.shape[1]))
    scatter_taps(_by_group(result, plan), _as_columns(stack, plan), plan.within)
