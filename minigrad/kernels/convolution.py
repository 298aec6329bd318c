"""The array kernels of convolution, in any number of dims.

A convolution is a matrix product with the image's patches. Copying out every patch (im2col) would take kh * kw times
the image, so only the taps within a row are copied out, into a "stack" of shape

    (groups, image rows, channels * taps within a row, batch * stops within a row)

The patches for one row of output are then kh adjacent rows of the stack: a matrix already, with no further copy
(Cho and Brand's "memory-efficient convolution"). The two gradients are products with such stacks too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigrad.kernels import SMALL, Array, Shape
from minigrad.kernels.blocks import copy_rows
from minigrad.kernels.windows import Window, Windows, gather_taps, scatter_taps, stops_of, tap_count


class Plan(NamedTuple):
    image: Shape
    weight: Shape
    output: Shape
    groups: int
    rows: Window  # the dim whose taps are not copied out
    within: Windows  # the others
    batch: int  # how many samples lie side by side in a row: all, or 1 if the rows are the samples themselves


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
        return Plan(image, weight, output, groups, rows, within, batch)
    # Rows are short, the kernel's are not adjacent, or the patches are smaller than the output: copy every tap. If each
    # sample is then large enough to be a row of its own, the products land where the output wants them.
    count = batch if batch and math.prod(output[2:]) >= 256 else 1
    return Plan(image, weight, output, groups, Window(count, 1, 1, 0, 1, count), windows, batch // count)


def stack_image(image: Array, plan: Plan) -> Array:
    rows = plan.rows
    stack = np.zeros(_stack_shape(plan, rows.size + 2 * rows.padding), image.dtype)
    inside = stack[:, rows.padding : rows.padding + rows.size]
    gather_taps(_by_group(image, plan), _as_columns(inside, plan), plan.within)
    return stack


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


def to_output(stack: Array, weight: Array, plan: Plan) -> Array:
    if not (stack.size and weight.size):
        return np.zeros(plan.output, weight.dtype)
    result, rows = np.empty(plan.output, weight.dtype), plan.rows
    matrix = _split_weight(weight, plan).swapaxes(2, 3).reshape(plan.groups, 1, len(weight) // plan.groups, -1)
    patches, target = _patches(stack, 0, rows.kernel, rows.stride, rows.stops), _in_stack_order(result, plan)
    if plan.batch == 1:
        np.matmul(matrix, patches, target[:, :, :, 0])
    else:
        copy_rows(target, (matrix @ patches).reshape(target.shape))
    return result


def stack_output(output: Array, plan: Plan) -> Array:
    """The output, or its gradient, as a stack with zero rows wherever a patch of `to_image` overhangs."""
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


def to_weight(output_stack: Array, image_stack: Array, plan: Plan) -> Array:
    if not (output_stack.size and image_stack.size):
        return np.zeros(plan.weight, output_stack.dtype)
    rows = plan.rows
    patches = _patches(image_stack, 0, rows.kernel, rows.stride, rows.stops)
    outputs = output_stack[:, _margin(plan) :].mT
    total = _sum_of_row_products(patches, outputs)
    split = total.reshape(plan.groups, rows.kernel, plan.weight[1], tap_count(plan.within), -1)
    return split.transpose(0, 4, 2, 1, 3).reshape(plan.weight)


def _sum_of_row_products(patches: Array, outputs: Array) -> Array:
    """In halves, so that no running total is long."""
    count = patches.shape[1]
    if count > 32:
        half = count // 2
        return _sum_of_row_products(patches[:, :half], outputs) + _sum_of_row_products(
            patches[:, half:], outputs[:, half:]
        )
    total = patches[:, 0] @ outputs[:, 0]
    for row in range(1, count):
        total += patches[:, row] @ outputs[:, row]
    return total


def to_image(output_stack: Array, weight: Array, plan: Plan) -> Array:
    result, rows = np.zeros(plan.image, weight.dtype), plan.rows
    if not (output_stack.size and result.size):
        return result
    stack = np.empty(_stack_shape(plan, rows.size), weight.dtype)
    # An image row is read by every stride-th row of the kernel, at adjacent stops in reverse order.
    for row in range(min(rows.stride, rows.size)):
        stop, phase = divmod(row + rows.padding, rows.stride)
        taps = _split_weight(weight, plan)[:, :, :, phase :: rows.stride][:, :, :, ::-1]
        height, target = taps.shape[3], stack[:, row :: rows.stride]
        matrix = taps.transpose(0, 2, 4, 3, 1).reshape(plan.groups, 1, stack.shape[2], height * taps.shape[1])
        first = _margin(plan) + stop - max(height - 1, 0)
        np.matmul(matrix, _patches(output_stack, first, height, 1, target.shape[1]), target)
    scatter_taps(_by_group(result, plan), _as_columns(stack, plan), plan.within)
    return result
