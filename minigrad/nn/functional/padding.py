"""Padding with a constant, or with values from the input itself."""

from __future__ import annotations

from minigrad import ops
from minigrad.kernels.windows import check_spatial
from minigrad.nn.functional.resampling import Mixing, resample
from minigrad.ops.shapes.select_narrow import slice_along
from minigrad.ops.toolkit import *


@method
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add entries at the edges. `pad` lists (before, after) for the last dimension, then the one before, and so on.

    They are `value` ("constant"), a mirror image ("reflect"), the edge again ("replicate") or the other end
    ("circular").
    """
    if mode == "constant":
        return ops.constant_pad_nd(input, pad, 0.0 if value is None else float(number(value)))
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(f"Unrecognised padding mode {mode}")
    amounts, shape = integers((pad,)), input._data.shape
    rank = len(amounts) // 2
    if len(amounts) % 2 or rank > len(shape):
        raise RuntimeError(f"Padding length must be even and at most twice the input's {len(shape)} dimensions")
    if value:
        raise RuntimeError(f'Padding mode "{mode}" doesn\'t take in value argument')
    if rank not in (1, 2, 3) or len(shape) - rank not in (1, 2):
        raise NotImplementedError(
            f"Padding size {len(amounts)} is not supported for {len(shape)}D input tensor. Non-constant padding "
            "applies to the last 1, 2 or 3 dims, which must follow one or two others."
        )
    pairs = [*zip(amounts[::2], amounts[1::2])][::-1]
    if mode == "circular":
        return _wrapped_around(input, pairs)
    if input._data.dtype.kind == "b":
        require_float(input._data, f"{mode} padding")
    mixings = [_from_edges(size, *pair, mode) for size, pair in zip(check_spatial("pad", shape, rank), pairs)]
    return resample(f"{'Reflection' if mode == 'reflect' else 'Replication'}Pad{rank}D", input, mixings)


@functools.lru_cache(maxsize=64)
def _from_edges(size: int, before: int, after: int, mode: str) -> Mixing:
    if mode == "reflect" and max(before, after) >= size:
        raise RuntimeError(
            "Padding size should be less than the corresponding input dimension, "
            f"but got: padding ({before}, {after}) for a dimension of size {size}"
        )
    if size + before + after < 1:
        raise RuntimeError(f"input of size {size} is too small for the padding ({before}, {after})")
    entries, last = np.arange(-before, size + after), size - 1
    sources = last - np.abs(last - np.abs(entries)) if mode == "reflect" else entries.clip(0, last)
    return Mixing.of_taps(sources[:, None], 1, size)


def _wrapped_around(input: Tensor, pairs: Sequence[tuple[int, int]]) -> Tensor:
    """Write the input into the middle of the result, then copy each margin from the far side."""
    first, shape, core = input.ndim - len(pairs), list(input.shape), input
    for dim, (before, after) in enumerate(pairs, first):
        if max(before, after) > shape[dim]:
            raise RuntimeError("Padding value causes wrapping around more than once.")
        shape[dim] += before + after
        if shape[dim] < 0:
            raise RuntimeError("Negative padding value is resulting in an empty dimension")
    result = middle = input.new_empty(shape)
    for dim, (before, after) in enumerate(pairs, first):
        middle = slice_along(middle, dim, slice(max(before, 0), shape[dim] - max(after, 0)))
        core = slice_along(core, dim, slice(max(-before, 0), input.shape[dim] - max(-after, 0)))
    middle.copy_(core)
    for dim, (before, after) in enumerate(pairs, first):
        start, end = max(before, 0), shape[dim] - max(after, 0)
        for margin, source, length in (0, end - start, before), (end, start, after):
            if length > 0:
                result.narrow(dim, margin, length).copy_(result.narrow(dim, source, length))
    return result
