"""Multi-head attention: project the inputs, split them into heads, attend, and join the heads again.

Sequences are (length, batch, features). The views are taken in PyTorch's order, so that the graph is PyTorch's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import minigrad
from minigrad._tensor import Tensor
from minigrad.nn.functional.activations import softmax
from minigrad.nn.functional.attention import scaled_dot_product_attention
from minigrad.nn.functional.dropouts import dropout
from minigrad.nn.functional.linear_layers import linear
from minigrad.nn.functional.padding import pad
from minigrad.ops.toolkit import watchable


@watchable
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes, on inputs of shape (length, batch, features).

    Queries, keys and values are projected and split into heads. Each head takes softmax(Q Kᵀ / √d + mask) V, and the
    heads are joined and projected again. A bool mask is True where a query may not look. Returns the output and, if
    `need_weights`, the attention weights.
    """
    _check_inputs(query, key, value, embed_dim_to_check, num_heads, key_padding_mask)
    if is_causal and attn_mask is None:
        raise RuntimeError("Need attn_mask if specifying the is_causal hint: see generate_square_subsequent_mask.")
    batched = query.ndim == 3
    if not batched:
        query, key, value = query.unsqueeze(1), key.unsqueeze(1), value.unsqueeze(1)
    length, batch, width = query.shape

    if use_separate_proj_weight or in_proj_weight is None:
        q, k, v = _project_each((query, key, value), (q_proj_weight, k_proj_weight, v_proj_weight), in_proj_bias)
    else:
        q, k, v = _project(query, key, value, in_proj_weight, in_proj_bias)
    if bias_k is not None and bias_v is not None:
        k, v = minigrad.cat([k, bias_k.repeat(1, batch, 1)]), minigrad.cat([v, bias_v.repeat(1, batch, 1)])
    q, k, v = (x.view(len(x), batch * num_heads, width // num_heads).transpose(0, 1) for x in (q, k, v))
    k, v = k if static_k is None else static_k, v if static_v is None else static_v
    if add_zero_attn:
        k, v = (minigrad.cat([x, x.new_zeros(len(x), 1, x.shape[2])], 1) for x in (k, v))

    is_causal = is_causal and key_padding_mask is None and not need_weights
    added_keys = (bias_k is not None) + add_zero_attn
    mask = (
        None if is_causal else _merge_masks(attn_mask, key_padding_mask, q, k.shape[1] - added_keys, batch, added_keys)
    )
    dropout_p = dropout_p if training else 0.0
    weights = None
    if need_weights:
        q, k = q * math.sqrt(1 / q.shape[2]), k.transpose(-2, -1)
        weights = softmax(q.bmm(k) if mask is None else mask.baddbmm(q, k), -1)
        weights = dropout(weights, dropout_p) if dropout_p else weights
        heads = weights.bmm(v).transpose(0, 1)
        weights = weights.view(batch, num_heads, *weights.shape[1:])
        weights = weights.mean(1) if average_attn_weights else weights
    else:
        if mask is not None:
            mask = mask.unsqueeze(0) if len(mask) == 1 else mask.view(batch, num_heads, *mask.shape[1:])
        q, k, v = (x.view(batch, num_heads, *x.shape[1:]) for x in (q, k, v))
        heads = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal).permute(2, 0, 1, 3)

    output = linear(heads.reshape(length * batch, width), out_proj_weight, out_proj_bias)
    output = output.view(length, batch, output.shape[1])
    if batched:
        return output, weights
    return output.squeeze(1), None if weights is None else weights.squeeze(0)


def _project(query: Tensor, key: Tensor, value: Tensor, weight: Tensor, bias: Tensor | None) -> Sequence[Tensor]:
    """`weight` stacks the three projections, so inputs that are the same tensor share one product."""
    if key is not value:
        return _project_each((query, key, value), weight.chunk(3), bias)
    if query is key:
        return _split_features(linear(query, weight, bias), 3)
    sizes = [len(weight) // 3, len(weight) // 3 * 2]
    weights, biases = weight.split(sizes), (None, None) if bias is None else bias.split(sizes)
    return linear(query, weights[0], biases[0]), *_split_features(linear(key, weights[1], biases[1]), 2)


def _project_each(inputs: Sequence[Tensor], weights: Sequence[Any], bias: Tensor | None) -> Sequence[Tensor]:
    return list(map(linear, inputs, weights, [None] * 3 if bias is None else bias.chunk(3)))


def _split_features(joined: Tensor, count: int) -> Sequence[Tensor]:
    parts = joined.unflatten(-1, (count, joined.shape[-1] // count))
    parts = parts.unsqueeze(0).transpose(0, -2).squeeze(-2).contiguous()
    return [parts[index] for index in range(count)]


def _merge_masks(
    attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, keys: int, batch: int, added_keys: int
) -> Tensor | None:
    """One mask to add to the scores, which broadcasts to (batch × heads, queries, keys + added_keys)."""
    rows, queries, _ = q.shape
    mask = None
    if attn_mask is not None:
        expected = (queries, keys) if attn_mask.ndim == 2 else (rows, queries, keys)
        if attn_mask.shape != expected:
            raise RuntimeError(
                f"The shape of the {attn_mask.ndim}D attn_mask is {attn_mask.shape}, but should be {expected}."
            )
        mask = _additive(attn_mask.unsqueeze(0) if attn_mask.ndim == 2 else attn_mask, q, added_keys)
    if padding is not None:
        if padding.shape not in ((batch, keys), (keys,)):
            raise AssertionError(f"Expected key_padding_mask of shape {(batch, keys)}, but got {tuple(padding.shape)}")
        padding = _additive(padding, q, added_keys).view(batch, 1, 1, -1)
        padding = padding.expand(-1, rows // batch, -1, -1).reshape(rows, 1, -1)
        mask = padding if mask is None else mask + padding
    return mask


def _additive(mask: Tensor, like: Tensor, added_keys: int) -> Tensor:
    """Here True hides a key, the opposite of what it means to `scaled_dot_product_attention`."""
    if mask.dtype is minigrad.bool:
        mask = like.new_zeros(mask.shape).masked_fill(mask, -math.inf)
    elif not mask.is_floating_point():
        raise AssertionError("only bool and floating types of attn_mask and key_padding_mask are supported")
    return pad(mask, (0, added_keys)) if added_keys else mask


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, width: int, heads: int, padding: Tensor | None) -> None:
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        raise AssertionError(
            "query, key and value should all be unbatched 2D or all batched 3D tensors, "
            f"but are {query.ndim}D, {key.ndim}D and {value.ndim}D"
        )
    if padding is not None and padding.ndim != query.ndim - 1:
        raise AssertionError(
            f"For a {query.ndim}D query, key_padding_mask must be {query.ndim - 1}D, not {padding.ndim}D"
        )
    if query.shape[-1] != width:
        raise AssertionError(f"was expecting embedding dimension of {width}, but got {query.shape[-1]}")
    if width % heads:
        raise AssertionError(f"embed_dim {width} not divisible by num_heads {heads}")
    if key.shape[:-1] != value.shape[:-1]:
        raise AssertionError(f"key shape {key.shape} does not match value shape {value.shape}")
