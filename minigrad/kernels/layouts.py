"""The order in memory of an elementwise result. It decides whether `reshape` copies, and what a seeded mask drops."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from minigrad.kernels.basic import Array, Shape


def laid_out(result: Array, operands: Sequence[Array]) -> Array:
    """An elementwise result, copied if need be so that it lies as PyTorch's does.

    Where operands disagree on the order of two dims, PyTorch follows the first that has both; NumPy takes row order.
    """
    layouts = []
    for operand in operands:
        if operand.dtype != result.dtype and operand.dtype.kind != "b" != result.dtype.kind:
            operand = _empty(operand, memory_order(operand.shape, (operand.shape, operand.strides)))  # converted first
        layouts.append((operand.shape, operand.strides))
    return in_order_of(result, layouts)


def in_order_of(result: Array, layouts: Sequence[tuple[Shape, Shape]]) -> Array:
    """The same, given each operand's shape and strides."""
    order = memory_order(result.shape, *layouts)
    ordered = result.transpose(order)
    if ordered.flags.c_contiguous:  # a dim of size 1 needs its stride too, as that can decide an image's format
        restride = 1 in result.shape and any(shape != result.shape for shape, _ in layouts)
        return ordered.ravel().reshape(ordered.shape).transpose(np.argsort(order)) if restride else result
    copy = _empty(result, order)
    copy[...] = result
    return copy


def _empty(like: Array, order: Sequence[int]) -> Array:
    return np.empty([like.shape[dim] for dim in order], like.dtype).transpose(np.argsort(order))


@functools.lru_cache(1024)
def memory_order(shape: Shape, *layouts: tuple[Shape, Shape]) -> Shape:
    """A result's dims from outermost to innermost, given each operand's shape and strides.

    It is an insertion sort from row order, which passes over the pairs of dims that no operand ranks.
    """
    steps = [
        [0] * (len(shape) - len(sizes)) + [step * (size == full) for size, step, full in zip(sizes, strides, tail)]
        for sizes, strides in layouts
        for tail in [shape[len(shape) - len(sizes) :]]
    ]

    def lies_outside(dim: int, other: int) -> bool | None:
        for own in steps:
            if own[dim] and own[other] and (own[dim] != own[other] or shape[dim] > shape[other]):
                return own[dim] >= own[other]
        return None

    inward = list(reversed(range(len(shape))))
    for start in range(1, len(shape)):
        place = start
        for earlier in reversed(range(start)):
            outside = lies_outside(inward[earlier], inward[place])
            if outside:
                inward[earlier], inward[place], place = inward[place], inward[earlier], earlier
            elif outside is not None:
                break
    return tuple(reversed(inward))
