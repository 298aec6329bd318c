"""The multi-head attention layer. Its maths is in `functional.multihead`."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.nn import init
from minigrad.nn.functional.multihead import multi_head_attention_forward
from minigrad.nn.modules.linear import NonDynamicallyQuantizableLinear
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Device, DType, new_parameter
from minigrad.nn.parameter import Parameter


class MultiheadAttention(Module):
    """softmax(Q Kᵀ / √d) V in each of `num_heads` heads, between learned projections of the inputs and the result."""

    in_proj_weight: Parameter  # the next three stacked, if they have one shape; what is not in use is None
    q_proj_weight: Parameter
    k_proj_weight: Parameter
    v_proj_weight: Parameter
    in_proj_bias: Parameter
    bias_k: Parameter
    bias_v: Parameter
    __module__ = "minigrad.nn.modules.activation"  # where pickles look for it

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(f"embed_dim and num_heads must be greater than 0, got {embed_dim} and {num_heads}")
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.batch_first, self.add_zero_attn = dropout, batch_first, add_zero_attn
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == embed_dim
        self.register_parameter("in_proj_weight", new_parameter((3 * embed_dim, embed_dim), device, dtype, packed))
        for name, width in zip("qkv", (embed_dim, self.kdim, self.vdim)):
            self.register_parameter(f"{name}_proj_weight", new_parameter((embed_dim, width), device, dtype, not packed))
        self.register_parameter("in_proj_bias", new_parameter((3 * embed_dim,), device, dtype, bias))
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k, self.bias_v = (new_parameter((1, 1, embed_dim), device, dtype, add_bias_kv) for _ in "kv")
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, parameters in (
            (init.xavier_uniform_, (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output and, if `need_weights`, the attention weights. True in a mask forbids; a float mask is added."""
        swap = self.batch_first and query.ndim == 3
        if swap:
            # Inputs that are one tensor stay one tensor, which is then projected by one product.
            swapped_key = key.transpose(1, 0)
            query = swapped_key if query is key is value else query.transpose(1, 0)
            key, value = swapped_key, swapped_key if value is key else value.transpose(1, 0)
        output, weights = multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            not self._qkv_same_embed_dim,
            self.q_proj_weight,
            self.k_proj_weight,
            self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
        )
        if swap:
            output = output.transpose(1, 0)
            if not (self.training or output.requires_grad):  # as from PyTorch's kernel for inference
                output = output.contiguous()
        return output, weights

    def merge_masks(
        self, attn_mask: Tensor | None, key_padding_mask: Tensor | None, query: Tensor
    ) -> tuple[Tensor | None, int | None]:
        """One mask and its kind: 1 for the padding mask alone, or 2 for their sum as (batch, heads, length, length)."""
        if attn_mask is None:
            return (None, None) if key_padding_mask is None else (key_padding_mask, 1)
        # Give each mask the four dims of the scores, and let them broadcast.
        batch, length = query.shape[:2]
        scores = batch, self.num_heads, length, length
        merged = attn_mask.unflatten(0, (batch, -1)) if attn_mask.ndim == 3 else attn_mask.expand(scores)
        if key_padding_mask is not None:
            merged = merged + key_padding_mask[:, None, None].expand(scores)
        return merged, 2
