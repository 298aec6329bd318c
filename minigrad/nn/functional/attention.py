"""Scaled dot-product attention: softmax(Q Kᵀ / √d + mask) V."""

from __future__ import annotations

from minigrad import ops
from minigrad.nn.functional.dropouts import dropout
from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.pointwise.arithmetic import AddBackward0
from minigrad.ops.reductions.softmax_logsumexp import safe_softmax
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
    head of keys and values.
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
    scores = ops.scale(query, math.copysign(root, scale)) @ ops.scale(key.transpose(-2, -1), root)
    if is_causal:
        if attn_mask is not None and not flash:
            raise RuntimeError(
                "_scaled_dot_product_attention: Explicit attn_mask should not be set when is_causal=True"
            )
        past = wrap(np.tri(*scores.shape[-2:], dtype=bool))
        scores = scores.masked_fill(~past, -math.inf) if flash else _masked(scores, past)  # it skips even a NaN
    if attn_mask is not None:
        scores = _masked(scores, attn_mask)
    result = ops.cast(dropout(safe_softmax(scores, -1), max(dropout_p, 0)) @ value, kind)
    if flash and not given.flags.c_contiguous and result.shape == given.shape:
        # That kernel lays its result out like the query, and programs count on it: `.transpose(1, 2).view(...)`.
        laid_out = np.empty_like(given)
        laid_out[...] = result._data
        return record(CloneBackward0, laid_out, (result,))
    return result


@method
def _masked(scores: Tensor, mask: Tensor) -> Tensor:
    """Add a mask to scores that nobody else holds. In a boolean mask, True means attend."""
    data = scores._data
    if mask._data.dtype.kind == "b":
        mask = wrap(np.where(mask._data, data.dtype.type(0), data.dtype.type(-np.inf)))
    data += mask._data
    return record(AddBackward0, data, (scores, mask), 1)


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
