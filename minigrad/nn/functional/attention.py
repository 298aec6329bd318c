"""Scaled dot-product attention: softmax(Q Kᵀ / √d + mask) V."""

from __future__ import annotations

from minigrad import ops
from minigrad.nn.functional.attention_blocks import attend_in_blocks, is_long, is_worth_drawing_twice
from minigrad.nn.functional.attention_steps import Settings, attend_by_steps, repeat_heads
from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.shapes.view_reshape import unsafe_view
from minigrad.ops.toolkit import *


class Kernels:
    """What `nn.attention.sdpa_kernel` allows. One for the whole process, as in PyTorch."""

    flash = True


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
    for name, flag in ("is_causal", is_causal), ("enable_gqa", enable_gqa):
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(
                f"scaled_dot_product_attention(): argument '{name}' must be bool, not {type(flag).__name__}"
            )
    if dropout_p > 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {dropout_p}")
    if scale is None:
        scale = (query.shape[-1] or 1) ** -0.5
    flash = Kernels.flash and dropout_p == 0 and _suits_flash(query, key, value, attn_mask, enable_gqa)
    how = Settings(number(scale), max(dropout_p, 0), is_causal, flash)
    if flash:
        return attend_in_blocks(query, key, value, attn_mask, how)

    kind = query._data.dtype
    if kind.char in kernels.NARROW:
        query, key, value = query.float(), key.float(), value.float()
    if enable_gqa:
        key, value = repeat_heads(key, query), repeat_heads(value, query)
    if is_causal and attn_mask is not None:
        raise RuntimeError("_scaled_dot_product_attention: Explicit attn_mask should not be set when is_causal=True")
    if not _needs_blocks(query.shape, key.shape, value.shape, () if attn_mask is None else attn_mask.shape, dropout_p):
        return ops.cast(attend_by_steps(query, key, value, attn_mask, how), kind)
    # End as the product with the values does, so that a result prints the same at any length.
    result = attend_in_blocks(query, key, value, attn_mask, how)
    result = unsafe_view(result, result.shape) if result.ndim > 2 else record(_MatrixResult, result._data, (result,))
    return ops.cast(result, kind)


class _MatrixResult(CloneBackward0, name="MmBackward0"):
    pass


def _suits_flash(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, enable_gqa: bool) -> bool:
    """Where PyTorch uses its fused kernel, which is one node of the graph."""
    arrays = query._data, key._data, value._data
    if not (arrays[0].ndim == arrays[1].ndim == 4 and arrays[1].shape == arrays[2].shape):
        return False
    (batch, heads, queries, width), (key_batch, key_heads, keys, key_width) = arrays[0].shape, arrays[1].shape
    if (batch, width) != (key_batch, key_width) or not (arrays[0].size and arrays[1].size):
        return False
    if heads % key_heads if enable_gqa else heads != key_heads:
        return False
    if mask is not None and (
        mask.requires_grad or mask.ndim not in (2, 4) or not _broadcasts(mask.shape, (batch, heads, queries, keys))
    ):
        return False
    return all(each.strides[-1] == each.itemsize for each in arrays)


def _needs_blocks(query: Shape, key: Shape, value: Shape, mask: Shape, dropout_p: float) -> bool:
    """Shapes that do not fit one another are left to the ordinary ops, for their errors."""
    if not is_long(query, key) or (dropout_p and not (dropout_p < 1 and is_worth_drawing_twice(query, key))):
        return False
    fits = _broadcasts(key[:-2], query[:-2]) and _broadcasts(value[:-2], query[:-2])
    return fits and (key[-1], value[-2]) == (query[-1], key[-2]) and _broadcasts(mask, (*query[:-1], key[-2]))


def _broadcasts(shape: Shape, whole: Shape) -> bool:
    return len(shape) <= len(whole) and all(size in (1, full) for size, full in zip(shape[::-1], whole[::-1]))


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
