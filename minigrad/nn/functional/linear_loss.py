"""A classifier's last layer and its loss, as one call."""

from __future__ import annotations

from minigrad.nn.functional.class_losses import cross_entropy
from minigrad.nn.functional.linear_layers import linear
from minigrad.ops.creation.rand_normal import insist
from minigrad.ops.toolkit import *


@watchable
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: None = None,
) -> Tensor:
    """`cross_entropy` of the scores ``linear(input, linear_weight, linear_bias)``. `options` must be None."""
    if options is not None:
        raise NotImplementedError("minigrad does not support linear_cross_entropy in chunks. Pass options=None.")
    fits = 1 <= input.ndim <= 2 <= linear_weight.ndim and input.shape[-1] == linear_weight.shape[-1]
    insist(
        fits and (input.ndim == 2 or linear_weight.ndim == 2),
        "expected an input of (N, features) with a linear_weight of (C, ..., features), or one of (features,) with "
        f"(C, features), but got {tuple(input.shape)} and {tuple(linear_weight.shape)}",
    )
    outputs = tuple(linear_weight.shape[:-1])
    if linear_bias is not None and linear_bias.shape != outputs:
        raise RuntimeError(f"expected linear_bias shape {outputs}, got {tuple(linear_bias.shape)}")
    if len(outputs) > 1:
        linear_weight = linear_weight.reshape(math.prod(outputs), input.shape[-1])
        linear_bias = None if linear_bias is None else linear_bias.reshape(-1)
    scores = linear(input, linear_weight, linear_bias).reshape(*input.shape[:-1], *outputs)
    if ignore_index is None:
        ignore_index = -100
    elif target.shape == scores.shape:
        raise RuntimeError("ignore_index cannot be specified when target contains probabilities")
    return cross_entropy(
        scores, target, weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing
    )
