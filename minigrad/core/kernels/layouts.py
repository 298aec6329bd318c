"""The order in memory of an elementwise result. It decides whether `reshape` copies, and what a seeded mask drops."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from minigrad.core.kernels.basic import Array, Shape


def agreeing(*operands: Array) -> Sequence[Array]:
    """The operands of an elementwise op, copied where need be so that NumPy lays the result out as PyTorch does.

    Where operands disagree on the order of two dims, PyTorch follows the first that has both; NumPy takes row order.
    """
    if all(map(_in_row_order, operands)):
        return operands
    shape = np.broadcast(*operands).shape
    steps = [_steps(np.broadcast_to(operand, shape)) for operand in operands]
    order = _memory_order(shape, steps)
    results = list(operands)
    for position, own in enumerate(steps):
        # One operand must span the whole result, or NumPy would be left to choose.
        if not _descending([own[dim] for dim in order]) or (not position and not any(_spans(s, shape) for s in steps)):
            copy = np.empty([shape[dim] for dim in order], operands[position].dtype).transpose(np.argsort(order))
            copy[...] = operands[position]
            results[position] = copy
    return results


def _steps(array: Array) -> list[int]:
    """The strides, with 0 for a dim that says nothing about order."""
    return [step if size > 1 else 0 for size, step in zip(array.shape, array.strides)]


def _spans(steps: Sequence[int], shape: Shape) -> bool:
    return all(step or size <= 1 for step, size in zip(steps, shape))


def _descending(steps: Sequence[int]) -> bool:
    steps = [step for step in steps if step]
    return steps == sorted(steps, reverse=True)


def _in_row_order(array: Array) -> bool:
    return array.flags.c_contiguous or _descending(_steps(array))


def _memory_order(shape: Shape, steps: Sequence[Sequence[int]]) -> list[int]:
    """The dims from outermost to innermost: an insertion sort from row order, which skips pairs that nobody ranks."""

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
    return inward[::-1]
