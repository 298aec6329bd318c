"""Attention as a graph of ordinary ops: two matrix products with a softmax between them."""

from __future__ import annotations

from typing import NamedTuple

from minigrad import ops
from minigrad.nn.functional.dropouts import dropout
from minigrad.ops.pointwise.arithmetic import AddBackward0
from minigrad.ops.reductions.softmax_logsumexp import safe_softmax
from minigrad.ops.toolkit import *


class Settings(NamedTuple):
    scale: float
    dropout_p: float
    is_causal: bool
    flash: bool  # whether PyTorch would use its fused kernel


def attend_by_steps(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, how: Settings) -> Tensor:
    return dropout(weights_by_steps(query, key, mask, how), how.dropout_p) @ value


def weights_by_steps(query: Tensor, key: Tensor, mask: Tensor | None, how: Settings) -> Tensor:
    root = math.sqrt(abs(how.scale))  # each side takes half of the scaling
    scores = ops.scale(query, math.copysign(root, how.scale)) @ ops.scale(key.transpose(-2, -1), root)
    if how.is_causal:
        past = wrap(np.tri(scores.shape[-2], scores.shape[-1], dtype=bool))
        scores = scores.masked_fill(~past, -math.inf) if how.flash else _masked(scores, past)  # it skips even a NaN
    return safe_softmax(scores if mask is None else _masked(scores, mask), -1)


@method
def _masked(scores: Tensor, mask: Tensor) -> Tensor:
    """Add a mask to scores that nobody else holds. In a boolean mask, True means attend."""
    add_mask(scores._data, mask._data)
    return record(AddBackward0, scores._data, (scores, mask), 1)


def add_mask(scores: Array, mask: Array) -> None:
    scores += additive(mask, scores.dtype)


def additive(mask: Array, kind: np.dtype) -> Array:
    return np.where(mask, kind.type(0), kind.type(-np.inf)) if mask.dtype.kind == "b" else mask


def repeat_heads(shared: Tensor, query: Tensor) -> Tensor:
    heads, wanted = shared.size(-3), query.size(-3)
    if heads == wanted:
        return shared
    if wanted % heads:
        raise RuntimeError("Number of heads in key and value must divide the number of heads in query")
    return shared.repeat_interleave(wanted // heads, -3)
