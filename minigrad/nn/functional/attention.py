"""Scaled dot-product attention: softmax(Q Kᵀ / √d + mask) V."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from minigrad import ops
from minigrad.amp.autocast_mode import autocast
from minigrad.core.mode import mode
from minigrad.kernels.blocks import part_of, pieces
from minigrad.kernels.threads import share
from minigrad.nn.functional.dropouts import dropout
from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.randint_multinomial import coin_flips
from minigrad.ops.pointwise.arithmetic import AddBackward0
from minigrad.ops.reductions.softmax_logsumexp import safe_softmax, softmax_backward, softmax_or_zeros
from minigrad.ops.shapes.view_reshape import unsafe_view
from minigrad.ops.toolkit import *


@method
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """softmax(Q Kᵀ · scale + mask) V, where `scale` is by default 1 / √(the queries' last size).

    A bool mask is True where a query may look, and a float mask is added to the scores. With `is_causal`, query i sees
    the keys up to i. Dropout applies whenever `dropout_p` is above 0. With `enable_gqa`, groups of query heads share a
    head of keys and values. Long sequences are taken a block of queries at a time, so memory is linear in length.
    """
    _check(query, key, value, attn_mask)
    given, kind = query._data, query._data.dtype
    # Where PyTorch uses its fused kernel.
    flash = given.ndim == 4 and dropout_p == 0 and all(each.stride(-1) == 1 for each in (query, key, value))
    if kind.char in kernels.NARROW:
        query, key, value = query.float(), key.float(), value.float()
    if enable_gqa:
        key, value = _repeat_heads(key, query), _repeat_heads(value, query)
    if scale is None:
        scale = (query.shape[-1] or 1) ** -0.5
    root = math.sqrt(abs(scale))  # each side takes half of the scaling
    query, key = ops.scale(query, math.copysign(root, scale)), ops.scale(key.transpose(-2, -1), root)
    if is_causal and attn_mask is not None and not flash:
        raise RuntimeError("_scaled_dot_product_attention: Explicit attn_mask should not be set when is_causal=True")
    attend: Any = _attend_in_blocks if _is_long(query, key, value, attn_mask, dropout_p) else _attend
    result = ops.cast(attend(query, key, value, attn_mask, _Settings(max(dropout_p, 0), is_causal, flash)), kind)
    if flash and not given.flags.c_contiguous and result.shape == given.shape:
        # That kernel lays its result out like the query, and programs count on it: `.transpose(1, 2).view(...)`.
        laid_out = np.empty_like(given)
        laid_out[...] = result._data
        return record(CloneBackward0, laid_out, (result,))
    return result


class _Settings(NamedTuple):
    dropout_p: float
    is_causal: bool
    flash: bool


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, how: _Settings) -> Tensor:
    return dropout(_weights(query, key, mask, how), how.dropout_p) @ value


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, how: _Settings) -> Tensor:
    """The queries and the keys come scaled, and the keys transposed."""
    scores = query @ key
    if how.is_causal:
        past = wrap(np.tri(scores.shape[-2], scores.shape[-1], dtype=bool))
        scores = scores.masked_fill(~past, -math.inf) if how.flash else _masked(scores, past)  # it skips even a NaN
    return safe_softmax(scores if mask is None else _masked(scores, mask), -1)


@method
def _masked(scores: Tensor, mask: Tensor) -> Tensor:
    """Add a mask to scores that nobody else holds. In a boolean mask, True means attend."""
    _add_mask(scores._data, mask._data)
    return record(AddBackward0, scores._data, (scores, mask), 1)


def _add_mask(scores: Array, mask: Array) -> None:
    scores += np.where(mask, scores.dtype.type(0), scores.dtype.type(-np.inf)) if mask.dtype.kind == "b" else mask


# Long sequences: the same steps on a block of queries at a time. No weights are kept; backward works them out again.

_MOST_SCORES = 2**21  # that are held at once
_BLOCK, _FEWEST_ROWS = 2**18, 128


def _is_long(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout_p: float) -> bool:
    """Whether the scores far outweigh the operands. Shapes that do not fit are left to `_attend`, for its errors."""
    (*batch, queries, width), (*_, keys) = query.shape, key.shape
    if math.prod(batch) * queries * keys <= _MOST_SCORES or queries * keys <= 2 * (queries + keys) * width:
        return False
    if dropout_p and not (dropout_p < 1 and 2 * queries * keys > _MOST_SCORES):  # drawing twice is dear
        return False
    fitted = [
        (key.shape[:-2], batch),
        (value.shape[:-2], batch),
        (() if mask is None else mask.shape, (*batch, queries, keys)),
    ]
    return (key.shape[-2], value.shape[-2]) == (width, keys) and all(
        len(shape) <= len(whole) and all(size in (1, full) for size, full in zip(shape[::-1], whole[::-1]))
        for shape, whole in fitted
    )


def _in_blocks(
    work: Callable[..., Any], operands: Sequence[Array], how: _Settings, stream: Generator | None, *others: Array
) -> Iterator[tuple[list[Any], Any]]:
    """Each block's piece of the queries, keys, values and scores, and ``work(block, operands, weights, noise)``."""
    query, key, value, _ = operands
    keys, every = key.shape[-1], slice(None)
    # Keys that a whole block cannot see are left out, unless they cost random numbers or 0 * inf would be NaN.
    skips = (
        how.is_causal and not how.dropout_p and all(np.isfinite(each).all() for each in (query, key, value, *others))
    )

    def job(piece: tuple[slice, ...]) -> tuple[list[Any], Array]:
        *batch, rows = piece
        seen = slice(rows.stop) if skips else every
        block = [(*batch, *last) for last in ((rows, every), (every, seen), (seen, every), (rows, seen))]
        return block, _noise((*query[piece].shape[:-1], keys), query.dtype, how, stream)

    def run(block: list[Any], noise: Array) -> tuple[list[Any], Any]:
        parts = _parts(operands, block)
        return block, work(block, parts, _block_weights(parts[0], parts[1], parts[3], how, block[0][-2].start), noise)

    jobs = map(job, pieces(query.shape[:-1], max(_BLOCK // keys, _FEWEST_ROWS)))  # in dropout's order
    while some := list(itertools.islice(jobs, 2 if how.dropout_p else 8)):  # noise waits in memory for its turn
        yield from share(run, some)


def _block_weights(query: Array, key: Array, mask: Array, how: _Settings, first: int) -> Array:
    """`_weights` on arrays, for the queries from position `first` on."""
    scores = np.matmul(kernels.for_blas(query), kernels.for_blas(key), order="C")
    if how.is_causal:
        later = scores[..., first:]
        past = np.tri(later.shape[-2], later.shape[-1], dtype=np.bool_)
        if how.flash:
            np.copyto(later, -np.inf, where=~past)
        else:
            _add_mask(later, past)
    if mask is not None:
        _add_mask(scores, mask)
    return softmax_or_zeros(scores, scores.ndim - 1, None)


def _noise(shape: Shape, kind: np.dtype, how: _Settings, stream: Generator | None) -> Array:
    """What dropout multiplies by, or None."""
    chance = 1 - float(how.dropout_p)
    return (
        None
        if stream is None
        else coin_flips(math.prod(shape), chance, stream).reshape(shape) * (kind.type(1) / chance)
    )


def _parts(arrays: Sequence[Array], block: Sequence[Any]) -> list[Array]:
    return [None if array is None else part_of(array, piece) for array, piece in zip(arrays, block)]


@method
def _attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, how: _Settings) -> Tensor:
    arrays = query._data, key._data, value._data, None if mask is None else mask._data
    data = np.empty((*query.shape[:-1], value.shape[-1]), query._data.dtype)
    generator = chosen_generator(None) if how.dropout_p else None
    stream = generator and generator.clone_state()  # for the backward pass to draw the same numbers

    def attend(block: list[Any], parts: list[Array], weights: Array, noise: Array) -> Array:
        return (weights if noise is None else weights * noise) @ kernels.for_blas(parts[2])

    for block, found in _in_blocks(attend, arrays, how, generator):
        data[block[0]] = found
    operands = query, key, value, mask
    if mask is not None and mode.recording and any(each is not None and each.requires_grad for each in operands):
        mask = _private(mask)
    result = record(AttentionBackward, data, (query, key, value, mask), query, key, value, mask, how, stream)
    # End as the product with the values does, so that a result prints the same at any length.
    return unsafe_view(result, data.shape) if data.ndim > 2 else record(_MatrixResult, data, (result,))


class _MatrixResult(CloneBackward0, name="MmBackward0"):
    pass


def _private(mask: Tensor) -> Tensor:
    """A copy, since the caller may write to the mask before the backward pass. What was expanded stays small."""
    return mask.clone() if mask.requires_grad else wrap(kernels.unexpanded(mask._data).copy())


class AttentionBackward(Node, name="ScaledDotProductFlashAttentionForCpuBackward0"):
    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        with autocast("cpu", enabled=False):  # the weights must come out as they did in the forward pass
            return super().apply(xp, grad, needs)

    def backward(self, xp: Ops, grad: Value, needs: Needs, *saved: Any) -> Grads:
        *operands, how, stream = saved
        stream = stream and stream.clone_state()
        if xp.records:  # a second derivative needs all the weights
            weights = _weights(operands[0], operands[1], operands[3], how)
            noise = _noise(weights.shape, weights._data.dtype, how, stream)
            return _gradients(xp, grad, needs, operands, weights, None if noise is None else wrap(noise), how, 0)

        def differentiate(block: list[Any], parts: list[Array], weights: Array, noise: Array) -> Grads:
            return _gradients(xp, grad[block[0]], needs, parts, weights, noise, how, block[0][-2].start)

        totals = [need and np.zeros(each.shape, grad.dtype) for each, need in zip(operands, needs)]
        for block, found in _in_blocks(differentiate, operands, how, stream, grad):
            for total, term in zip(_parts(totals, block), found):
                if total is not None:
                    shape = (1,) * (term.ndim - total.ndim) + total.shape
                    spread = [dim for dim, size in enumerate(shape) if size != term.shape[dim]]
                    total += (kernels.sum(term, spread) if spread else term).reshape(total.shape)
        return totals


def _gradients(
    xp: Ops,
    grad: Value,
    needs: Needs,
    operands: Sequence[Value],
    weights: Value,
    noise: Value,
    how: _Settings,
    first: int,
) -> Grads:
    query, key, value, _ = operands
    kept, grad_weights = weights, grad @ value.mT
    if noise is not None:
        kept, grad_weights = weights * noise, grad_weights * noise
    grad_scores = grad_mask = softmax_backward(grad_weights, weights, weights.ndim - 1)
    if how.is_causal and how.flash and (xp.records or np.isnan(grad_scores[..., -1]).any()):
        future = ~np.tri(weights.shape[-2], weights.shape[-1], first, dtype=bool)
        grad_scores = xp.masked_fill(grad_scores, xp.from_tensor(wrap(future)), 0)
    return (
        needs[0] and grad_scores @ key.mT,
        needs[1] and query.mT @ grad_scores,
        needs[2] and kept.mT @ grad,
        needs[3] and grad_mask,
    )


def _repeat_heads(shared: Tensor, query: Tensor) -> Tensor:
    heads, wanted = shared.size(-3), query.size(-3)
    if heads == wanted:
        return shared
    if wanted % heads:
        raise RuntimeError("Number of heads in key and value must divide the number of heads in query")
    return shared.repeat_interleave(wanted // heads, -3)


def _check(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> None:
    if not query._data.dtype == key._data.dtype == value._data.dtype:
        raise RuntimeError(
            f"Expected query, key, and value to have the same dtype, but got {query.dtype}, {key.dtype} "
            f"and {value.dtype}"
        )
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise RuntimeError("Expected query, key, and value to all be at least 2 dimensional")
    if mask is not None and mask.dtype not in (dtypes.bool, dtypes.float32, query.dtype):
        raise RuntimeError(
            f"Expected attn_mask dtype to be bool or float or to match query dtype, but got {mask.dtype}"
        )
    require_float(query._data, "scaled_dot_product_attention")
