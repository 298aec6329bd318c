"""Attention as one node, which takes a block of queries at a time through all the steps. Threads share the blocks.

The weights are kept for the backward pass only while they are few. Otherwise it works them out again, so that memory is
linear in the length of a sequence.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.amp.autocast_mode import autocast
from minigrad.core.mode import mode
from minigrad.kernels import for_blas
from minigrad.kernels.blocks import SHARED_BLOCK, block_count, part_of, pieces
from minigrad.kernels.threads import share
from minigrad.nn.functional.attention_steps import Settings, add_mask, additive, repeat_heads, weights_by_steps
from minigrad.ops.creation.generator import Generator, chosen_generator
from minigrad.ops.creation.randint_multinomial import coin_flips
from minigrad.ops.namespaces import ARRAYS
from minigrad.ops.reductions.softmax_logsumexp import softmax_backward, softmax_or_zeros
from minigrad.ops.toolkit import *

_MOST_SCORES = 2**21  # that are held at once
_FEWEST_SCORES = SHARED_BLOCK  # that are cut into blocks
_BLOCK, _FEWEST_ROWS = 2**18, 128


def is_long(query: Shape, key: Shape) -> bool:
    """Whether the scores far outweigh the operands of these shapes."""
    (*batch, queries, width), keys = query, key[-2]
    return math.prod(batch) * queries * keys > _MOST_SCORES and queries * keys > 2 * (queries + keys) * width


def is_worth_drawing_twice(query: Shape, key: Shape) -> bool:
    """Dropout's numbers are dear, and the backward pass would need them again."""
    return 2 * query[-2] * key[-2] > _MOST_SCORES


@method
def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, how: Settings) -> Tensor:
    given, shape = query._data, (*query._data.shape[:-1], value._data.shape[-1])
    arrays = [None if each is None else kernels.wide(each._data) for each in (query, key, value, mask)]
    arrays = _spread(ARRAYS, arrays, how)
    # The fused kernel lays its result out like the query, and programs count on it: `.transpose(1, 2).view(...)`.
    data = np.empty_like(given, order=kernels.copy_order(given)) if how.flash else np.empty(shape, given.dtype)
    tracked = mode.recording and any(each is not None and each.requires_grad for each in (query, key, value, mask))
    keeps = tracked and not is_long(given.shape, arrays[1].shape)
    kept = np.empty((*shape[:-1], arrays[1].shape[-2]), arrays[0].dtype) if keeps else None
    generator = chosen_generator(None) if how.dropout_p else None
    stream = generator and generator.clone_state()  # for the backward pass to draw the same numbers

    def attend(block: _Block, noise: Array) -> None:
        parts = block.parts(arrays)
        weights = _weights(parts[0], parts[1], parts[3], how, block.first, None if kept is None else kept[block.scores])
        np.matmul(weights if noise is None else weights * noise, for_blas(parts[2]), data[block.queries])

    list(_run(attend, _blocks(arrays, how, may_skip=not keeps), arrays, how, generator))
    if tracked and mask is not None and not (how.flash and mask.is_floating_point()):
        mask = _private(mask, arrays[0].dtype)
    inputs, output = ([query, key, value], data) if how.flash else ([query, key, value, mask], None)
    return record(AttentionBackward, data, inputs, query, key, value, mask, how, stream, kept, output)


def _spread(xp: Ops, operands: list[Value], how: Settings) -> list[Value]:
    """Repeat each head of keys and values for the group of query heads that it serves."""
    query, key, value, mask = operands
    if not how.flash or key.shape[1] == query.shape[1]:
        return operands
    return [query, xp.call(repeat_heads, key, query), xp.call(repeat_heads, value, query), mask]


def _private(mask: Tensor, kind: np.dtype) -> Tensor:
    """A copy, since the caller may write to the mask before the backward pass. What was expanded stays small.

    It is of floats, as in PyTorch, since a hook on saved tensors may give back booleans as ones and zeros.
    """
    if mask.requires_grad:
        return mask.clone()
    data = kernels.unexpanded(mask._data)
    return wrap(data.copy() if mask.is_floating_point() else additive(data, kind))


class _Block(NamedTuple):
    """Where some queries lie, and the keys that they see, and their scores. By default, all of them."""

    queries: Any = ...
    keys: Any = ...
    scores: Any = ...
    first: int = 0  # the position of the first query in its sequence

    def parts(self, operands: Sequence[Array]) -> Sequence[Array]:
        """Of the queries, keys, values and mask, or of their gradients."""
        if self.queries is ...:
            return operands
        keys = self.queries, self.keys, self.keys, self.scores
        return [None if array is None else part_of(array, key) for array, key in zip(operands, keys)]


def _blocks(operands: Sequence[Array], how: Settings, *others: Array, may_skip: bool) -> list[_Block]:
    """In dropout's order."""
    rows, keys, every = operands[0].shape[:-1], operands[1].shape[-2], slice(None)
    size = math.prod(rows) * keys
    if size < _FEWEST_SCORES:
        return [_Block()]
    step = max(min(_BLOCK, -(-size // block_count(size, SHARED_BLOCK))) // keys, _FEWEST_ROWS)
    # Keys that a whole block cannot see are left out, unless they cost random numbers or 0 * inf would be NaN.
    skips = may_skip and how.is_causal and not how.dropout_p and step < rows[-1]
    skips = skips and all(np.isfinite(each).all() for each in (*operands[:3], *others))
    return [
        _Block((*batch, part, every), (*batch, seen, every), (*batch, part, seen), part.start)
        for *batch, part in pieces(rows, step)
        for seen in [slice(part.stop) if skips else every]
    ]


def _run(
    work: Callable[..., Any], blocks: list[_Block], operands: Sequence[Array], how: Settings, stream: Generator | None
) -> Iterator[Any]:
    """``work(block, noise)`` for each block. Only a few at a time, since noise and results wait in memory."""
    query, keys = operands[0], operands[1].shape[-2]
    jobs = ((block, _noise((*query[block.queries].shape[:-1], keys), query.dtype, how, stream)) for block in blocks)
    while some := list(itertools.islice(jobs, 2 if how.dropout_p else 8)):
        yield from share(work, some)


def _weights(query: Array, key: Array, mask: Array, how: Settings, first: int, out: Array = None) -> Array:
    """`weights_by_steps` on arrays, for the queries from position `first` on."""
    scores = np.matmul(for_blas(query * how.scale), for_blas(key).mT, order="C")
    if how.is_causal:
        later = scores[..., first:]
        past = np.tri(later.shape[-2], later.shape[-1], dtype=np.bool_)
        if how.flash:  # `fmin` passes over a NaN on either side, and is far quicker than a masked copy
            np.fmin(later, np.where(past, scores.dtype.type(np.nan), scores.dtype.type(-np.inf)), later)
        else:
            add_mask(later, past)
    if mask is not None:
        add_mask(scores, mask)
    return softmax_or_zeros(scores, scores.ndim - 1, out)


def _noise(shape: Shape, kind: np.dtype, how: Settings, stream: Generator | None) -> Array:
    """What dropout multiplies by, or None."""
    if stream is None:
        return None
    chance = 1 - float(how.dropout_p)
    return coin_flips(math.prod(shape), chance, stream).reshape(shape) * (kind.type(1) / chance)


class AttentionBackward(Node, name="ScaledDotProductFlashAttentionForCpuBackward0"):
    def for_hooks(self, attn_mask: Any, key: Any, query: Any, value: Any, output: Any, **_: Any) -> dict[str, Any]:
        return {"attn_mask": attn_mask, "key": key, "query": query, "value": value, "output": output, "kept": None}

    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        query: Value,
        key: Value,
        value: Value,
        attn_mask: Value,
        how: Settings,
        stream: Generator | None,
        kept: Array,
        output: Value,  # unused, but PyTorch watches it for writes
    ) -> Grads:
        operands, wanted = _spread(xp, [query, key, value, attn_mask], how), (*needs, None)[:4]
        stream = stream and stream.clone_state()
        if xp.records:  # a second derivative needs all the weights, with their graph
            with autocast("cpu", enabled=False):
                weights = weights_by_steps(query, operands[1], attn_mask, how)
                noise = None if stream is None else wrap(_noise(weights.shape, weights._data.dtype, how, stream))
                grads = _gradients(xp, grad, wanted, operands, weights, noise, how, 0)
        else:
            grads = _gradients_in_blocks(xp, grad, wanted, operands, how, stream, kept)
        if operands[1] is not key:
            groups = (*key.shape[:2], -1, *key.shape[2:])
            grads[1:3] = [need and xp.sum(each.reshape(groups), 2) for need, each in zip(needs[1:], grads[1:])]
        if how.flash and not xp.records:
            grads = [need and _by_position(each, np.asarray) for need, each in zip(needs, grads)]
        return grads[: len(needs)]


def _by_position(like: Array, make: Callable[..., Array]) -> Array:
    """The fused kernel's gradients lie in memory as (batch, position, head, features)."""
    return make(like.swapaxes(1, 2), order="C").swapaxes(1, 2)


def _gradients_in_blocks(
    xp: Ops, grad: Array, needs: Needs, operands: Sequence[Array], how: Settings, stream: Generator | None, kept: Array
) -> list[Array]:
    def differentiate(block: _Block, noise: Array) -> list[Array]:
        query, key, _, mask = parts = block.parts(operands)
        weights = _weights(query, key, mask, how, block.first) if kept is None else kept[block.scores]
        return _gradients(xp, for_blas(grad[block.queries]), needs, parts, weights, noise, how, block.first)

    blocks = _blocks(operands, how, grad, may_skip=kept is None)
    if len(blocks) == 1 and how.flash:
        return differentiate(_Block(), None)
    if how.flash and not any(block.first for block in blocks):  # no two blocks have a key in common
        totals = [need and _by_position(each, np.empty_like) for each, need in zip(operands, needs)]

        def write(block: _Block) -> None:
            for total, term in zip(block.parts(totals), differentiate(block, None)):
                if total is not None:
                    total[...] = term

        share(write, zip(blocks))
        return totals
    totals = [need and np.zeros(each.shape, grad.dtype) for each, need in zip(operands, needs)]
    for block, terms in zip(blocks, _run(differentiate, blocks, operands, how, stream)):
        for total, term in zip(block.parts(totals), terms):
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
    how: Settings,
    first: int,
) -> list[Value]:
    query, key, value, _ = operands
    dropped, grad_weights = weights, grad @ value.mT
    if noise is not None:
        dropped, grad_weights = weights * noise, grad_weights * noise
    grad_scores = grad_mask = softmax_backward(grad_weights, weights, weights.ndim - 1)
    if how.is_causal and how.flash and (xp.records or np.isnan(grad_scores[..., -1]).any()):
        future = ~np.tri(weights.shape[-2], weights.shape[-1], first, dtype=bool)
        grad_scores = xp.masked_fill(grad_scores, xp.from_tensor(wrap(future)), 0)
    return [
        needs[0] and grad_scores @ key * how.scale,
        needs[1] and grad_scores.mT @ (query * how.scale),
        needs[2] and dropped.mT @ grad,
        needs[3] and grad_mask,
    ]
