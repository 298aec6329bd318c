"""A classifier's last layer and its loss, as one call."""

from __future__ import annotations

from minigrad.nn.functional.class_losses import cross_entropy
from minigrad.nn.functional.linear_layers import linear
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
    scores = _scores(input, linear_weight, linear_bias)
    settings: dict[str, Any] = {"reduction": reduction, "label_smoothing": label_smoothing}
    if ignore_index is not None:
        if target.shape == scores.shape:
            raise RuntimeError("ignore_index cannot be specified when target contains probabilities")
        settings["ignore_index"] = ignore_index
    return cross_entropy(scores, target, weight, **settings)


def _scores(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A linear layer whose outputs have any shape: one score for each class and, in a batch, for each position."""
    match input.shape, weight.shape:
        case ([features], [_, width]) | ([_, features], [_, *_, width]) if features == width:
            layer = weight.shape[:-1]
        case _:
            raise RuntimeError(
                "expected an input of (N, features) with a linear_weight of (C, ..., features), or one of (features,) "
                f"with (C, features), but got {tuple(input.shape)} and {tuple(weight.shape)}"
            )
    if bias is not None and bias.shape != layer:
        raise RuntimeError(f"expected linear_bias shape {tuple(layer)}, got {tuple(bias.shape)}")
    rows: list[Any] = [each if each is None else each.flatten(0, len(layer) - 1) for each in (weight, bias)]
    return linear(input, *rows).reshape(input.shape[:-1] + layer)
