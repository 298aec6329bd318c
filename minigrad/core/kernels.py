"""Plain array versions of the ops that derivatives use most.

A derivative is written against a namespace `xp`. In an ordinary backward pass ``xp.sum`` is the function below; under
``create_graph=True`` it is the recorded op of the same name. So a name that an op also has takes that op's arguments.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

Array = Any  # an ndarray, or the NumPy scalar that arithmetic on 0-d arrays returns
Shape = tuple[int, ...]

abs, cos, exp, log, sin, sqrt, tanh = np.abs, np.cos, np.exp, np.log, np.sin, np.sqrt, np.tanh
cat, stack, where = np.concatenate, np.stack, np.where
empty_like, zeros_like = np.empty_like, np.zeros_like
scale, shift = operator.mul, operator.add  # by a plain number
t = operator.attrgetter("T")
_add_up: Any = np.add.reduce

# Below this many elements the cost of a NumPy call outweighs the cost of its loop.
SMALL = 2048

# Converting a Python number costs NumPy as much as a small op does. So here are two ready-made, by `dtype.char`:
# "e" is float16, "f" float32 and "d" float64.
ZERO, ONE = ({kind: np.array(value, kind) for kind in "efd"} for value in (0, 1))


def sign(input: Array) -> Array:
    if input.dtype.kind == "b":
        return input.copy()
    return (input > 0).astype(input.dtype) - (input < 0)  # NumPy's sign keeps NaN; PyTorch's makes it 0


def at_least(input: Array, lowest: Array) -> Array:
    """`maximum` starts faster; against a single number, `clip` has the faster loop."""
    return (
        np.maximum(input, lowest) if input.size < 8 * SMALL or input.dtype.kind != "f" else input.clip(lowest, np.inf)
    )


def sigmoid(input: Array) -> Array:
    result = exp(-input)
    result += 1
    return 1 / result


def repeats_memory(input: Array) -> bool:
    """Whether several elements are one place in memory, as after `expand`."""
    return 0 in input.strides and any(size > 1 and step == 0 for size, step in zip(input.shape, input.strides))


def copy_order(input: Array) -> Any:
    """A copy keeps the order of its source's dims in memory. NumPy would make an expanded dim the innermost."""
    return "C" if 0 in input.strides and repeats_memory(input) else "K"


def cast(input: Array, dtype: np.dtype) -> Array:
    return input.astype(dtype, copy=False)


def type_as(input: Array, other: Array) -> Array:
    return input.astype(other.dtype, copy=False)


def clone(input: Array) -> Array:
    return np.array(input, order=copy_order(input))


def copy_(input: Array, src: Array) -> Array:
    input[...] = src
    return input


def new_zeros(input: Array, size: Shape) -> Array:
    return np.zeros(size, input.dtype)


def permute(input: Array, dims: Sequence[int]) -> Array:
    return input.transpose(dims)


def transpose(input: Array, dim0: int, dim1: int) -> Array:
    return input.swapaxes(dim0, dim1) if input.ndim else input


def unsqueeze(input: Array, dim: int) -> Array:
    return input[(slice(None),) * (dim % (input.ndim + 1)) + (None,)]


def expand(input: Array, size: Shape) -> Array:
    if math.prod(size) < SMALL:
        return copy_(np.empty(size, input.dtype), input)
    return np.broadcast_to(input, size)


def mm(input: Array, mat2: Array) -> Array:
    # `dot` starts faster; `matmul` does not clear its result first.
    return input.dot(mat2) if input.size < SMALL else input @ mat2


def bmm(input: Array, mat2: Array) -> Array:
    return np.matmul(input, mat2, order="C")


def keep(input: Array, mask: Array) -> Array:
    """``where(mask, input, 0)``. Multiplying bit patterns has no branch to mispredict, and clears NaN too."""
    bits = _SAME_SIZE_INTEGER[input.itemsize]
    return (input.view(bits) * (mask.astype(bits) if mask.size < SMALL else mask)).view(input.dtype)


_SAME_SIZE_INTEGER = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def masked_fill(input: Array, mask: Array, value: float) -> Array:
    fill = np.array(value, input.dtype)
    if input.size < SMALL:
        return np.asarray(where(mask, fill, input), order="C")
    # As in `keep`, work on the bit patterns: clear the masked elements, then set the bits of the value there.
    bits = _SAME_SIZE_INTEGER[input.itemsize]
    result = np.bitwise_and(input.view(bits), np.subtract(mask, 1, dtype=bits), order="C")
    if fill.view(bits):
        result |= mask * fill.view(bits)
    return result.view(input.dtype)


@functools.lru_cache(256)
def _ones(shape: int | Shape, kind: str) -> Array:
    return np.ones(shape, kind)


def sum(input: Array, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Array:
    kind = input.dtype.char
    # A product with ones starts three times faster than a reduction. But on a few numbers,
    # the reduction rounds just as PyTorch does.
    if kind in "fd" and 16 <= input.size < SMALL:
        if dim is None and not keepdim:
            return input.ravel().dot(_ones(input.size, kind))
        if input.ndim == 2 and (dim == 0 or dim == (0,)):
            return _ones((1, len(input)) if keepdim else len(input), kind).dot(input)
        if input.ndim == 2 and dim == 1:
            return input.dot(_ones((input.shape[1], 1) if keepdim else input.shape[1], kind))
    if kind == "e":  # float16 adds up in float32
        return sum(input.astype(np.float32), dim, keepdim).astype(np.float16)
    if dim is None or not input.ndim:
        return _add_up(input, None, input.dtype, None, keepdim)
    dims = (dim,) if isinstance(dim, int) else tuple(dim)
    if input.size < SMALL or input.dtype.kind != "f" or not input.flags.c_contiguous:
        return _add_up(input, dims, input.dtype, None, keepdim)
    dims = tuple(sorted(d % input.ndim for d in dims))
    result = _sum_by_products(input, dims)
    return result if keepdim else result.squeeze(dims)


def _sum_by_products(input: Array, dims: tuple[int, ...]) -> Array:
    """Sum each run of adjacent dims as a product with ones: NumPy's own loop is slow unless it runs along long rows."""
    while dims:
        first = last = dims[-1]
        while first - 1 in dims:
            first -= 1
        shape = input.shape
        block = input.reshape(math.prod(shape[:first]), -1, math.prod(shape[last + 1 :]))
        input = _sum_middle(block).reshape(shape[:first] + (1,) * (last + 1 - first) + shape[last + 1 :])
        dims = dims[: dims.index(first)]
    return input


def _sum_middle(block: Array) -> Array:
    before, count, after = block.shape
    if count == 1:
        return block[:, 0].copy()
    if after == 1:
        rows = block.reshape(before, count)
        return _add_up(rows, 1) if count > 4096 else rows @ _ones(count, block.dtype.char)
    if count <= 1024:
        return _ones(count, block.dtype.char) @ block
    # A long running sum loses digits, so add up in groups and then add the groups.
    whole = count - count % 256
    groups = _ones(256, block.dtype.char) @ block[:, :whole].reshape(before, -1, 256, after)
    return _sum_middle(groups) + _sum_middle(block[:, whole:])


def mean(input: Array, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Array:
    if input.dtype.char == "e":
        return mean(input.astype(np.float32), dim, keepdim).astype(np.float16)
    total = sum(input, dim, keepdim)
    return total / (input.size // (total.size or 1))
