"""The forms in ``torch`` itself of functions whose arguments `nn.functional` takes in another order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minigrad.nn import functional as F
from minigrad.ops.toolkit import watchable

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@watchable
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """``torch.dropout``: `nn.functional.dropout` without defaults."""
    return F.dropout(input, p, train)


@watchable
def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    """``torch.embedding``: `nn.functional.embedding` with the table first."""
    padding = None if padding_idx < 0 else padding_idx
    return F.embedding(indices, weight, padding, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse)


@watchable
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """``torch.batch_norm``: `nn.functional.batch_norm` with the weight and bias before the statistics."""
    return F.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
