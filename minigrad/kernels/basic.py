"""Plain array versions of the ops that derivatives use most."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.kernels import blocks, threads

Array = Any  # an ndarray, or the NumPy scalar that arithmetic on 0-d arrays returns
Shape = tuple[int, ...]

abs, cos, exp, log, sin, sqrt, tanh = np.abs, np.cos, np.exp, np.log, np.sin, np.sqrt, np.tanh
cat, stack, where = np.concatenate, np.stack, np.where
empty_like, zeros_like = np.empty_like, np.zeros_like
scale, shift = operator.mul, operator.add  # by a plain number

# Below this many elements the cost of a NumPy call outweighs the cost of its loop.
SMALL = 2048

# Converting a Python number costs NumPy as much as a small op does. So here are two ready-made, by `dtype.char`:
# "e" is float16, "f" float32 and "d" float64. (bfloat16 is "E".)
ZERO, ONE = ({kind: np.array(value, kind) for kind in "efd"} for value in (0, 1))

NARROW, WIDE = "eE", np.dtype(np.float32)  # the floats that only store numbers, and the one that they compute in
FLOATING = "fV"  # the values of `dtype.kind` that mean a float: bfloat16 is not NumPy's own, so its kind is "V"


def wide(input: Array) -> Array:
    return input.astype(WIDE) if input.dtype.char in NARROW else input


def every(input: Array) -> bool:
    """``input.all()``, which takes three times as long to start."""
    return np.count_nonzero(input) == input.size


def sign(input: Array) -> Array:
    if input.dtype.kind == "b":
        return input.copy()
    if input.size >= SMALL:
        return ((input > 0).view(np.int8) - (input < 0).view(np.int8)).astype(input.dtype)
    return (input > 0).astype(input.dtype) - (input < 0)  # NumPy's sign keeps NaN; PyTorch's makes it 0


def at_least(input: Array, lowest: Array, out: Array = None) -> Array:
    """`maximum` starts faster; against a single number, `clip` has the faster loop."""
    if input.size < 8 * SMALL or input.dtype.char not in "efd":
        return np.maximum(input, lowest, out=out)
    result = np.empty_like(input, order=copy_order(input)) if out is None else out
    blocks.in_place(lambda result, input: input.clip(lowest, np.inf, out=result), result, input)
    return result


def at_most(input: Array, highest: Array) -> Array:
    return np.minimum(input, highest) if input.size < 8 * SMALL else input.clip(-np.inf, highest)


def sigmoid(input: Array) -> Array:
    if input.size > blocks.LARGE:
        return blocks.on_blocks(sigmoid, input)
    result, one = exp(-input), ONE.get(input.dtype.char, 1) if input.ndim else 1
    result += one
    return one / result


def repeats_memory(input: Array) -> bool:
    """Whether several elements are one place in memory, as after `expand`."""
    return 0 in input.strides and any(size > 1 and step == 0 for size, step in zip(input.shape, input.strides))


def unexpanded(input: Array) -> Array:
    """The view that has size 1 in each dim that was expanded."""
    return input[(*[slice(None if step else 1) for step in input.strides], ...)]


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


def t(input: Array) -> Array:
    return input.T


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
    return input.dot(mat2) if input.size < 4 * SMALL and mat2.size < 16 * SMALL else for_blas(input) @ for_blas(mat2)


def for_blas(input: Array) -> Array:
    """On an array that has gaps within its rows, `matmul` falls back on a slow loop with a running total."""
    return (
        input
        if input.flags.forc or (input.itemsize in input.strides[-2:] and 0 not in input.strides[-2:])
        else input.copy()
    )


def mv(input: Array, vec: Array) -> Array:
    return for_blas(input) @ for_blas(vec)


def bmm(input: Array, mat2: Array) -> Array:
    if input.size + mat2.size < SMALL:
        return np.matmul(for_blas(input), for_blas(mat2), order="C")
    result = np.empty((*input.shape[:-1], mat2.shape[-1]), input.dtype)
    matmul_into(result, for_blas(input), for_blas(mat2))
    return result


def matmul_into(result: Array, input: Array, other: Array) -> None:
    """Stacks of products, of one rank. BLAS makes poor use of threads on a small one, so ours take whole products."""
    *batch, rows, columns = result.shape
    work = rows * columns * (input.shape[-1] + 32) // 32  # in elements of a pointwise kernel
    count = math.prod(batch)
    if count * work < 2 * blocks.LARGE or (count < 8 and count % 2) or not threads.has_help():
        np.matmul(input, other, result)
        return
    cuts = blocks.pieces(tuple(batch), -(-count // blocks.block_count(count * work)))
    parts = [(*cut, slice(None), slice(None)) for cut in cuts]
    threads.share(np.matmul, [[blocks.part_of(each, part) for each in (input, other, result)] for part in parts])


def keep(input: Array, mask: Array) -> Array:
    """``where(mask, input, 0)``. Multiplying bit patterns has no branch to mispredict, and clears NaN too."""
    bits = _SAME_SIZE_INTEGER[input.itemsize]
    if mask.size < SMALL:
        return (input.view(bits) * mask.astype(bits)).view(input.dtype)
    return _multiply(input.view(bits), mask).view(input.dtype)


_multiply = blocks.cheap_blockwise(np.multiply)


_SAME_SIZE_INTEGER = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def masked_fill(input: Array, mask: Array, value: float) -> Array:
    fill = np.array(value, input.dtype)
    if input.size < SMALL:
        return np.asarray(where(mask, fill, input), order="C")
    # As in `keep`, work on the bit patterns: clear the masked elements, then set the bits of the value there.
    bits = _SAME_SIZE_INTEGER[input.itemsize]

    def write(result: Array, input: Array, mask: Array) -> Array:
        result = np.bitwise_and(input, np.subtract(mask, 1, dtype=bits), result, order="C")
        if fill.view(bits):
            result |= mask * fill.view(bits)
        return result

    if input.size < blocks.HUGE:
        return write(None, input.view(bits), mask).view(input.dtype)
    result = np.empty(np.broadcast_shapes(input.shape, mask.shape), bits)
    blocks.in_place(write, result, input.view(bits), mask)
    return result.view(input.dtype)
