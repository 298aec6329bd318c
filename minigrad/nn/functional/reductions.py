"""The last step of every loss: its mean, its sum, or nothing."""

from __future__ import annotations

from minigrad.ops.toolkit import *


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction asked for, whether by name or by the two flags of old."""
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce not in (None, True) else "mean" if size_average in (None, True) else "sum"
        message = f"size_average and reduce args will be deprecated, please use reduction='{reduction}' instead."
        warnings.warn(message, stacklevel=4)
    elif reduction == "elementwise_mean":
        warnings.warn("reduction='elementwise_mean' is deprecated. Please use reduction='mean' instead.", stacklevel=4)
        return "mean"
    elif reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return reduction


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """For a loss that is composed of other ops."""
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def record_loss(kind: type[Node], losses: Array, reduction: str, inputs: Sequence[Any], *saved: Any) -> Tensor:
    """For a loss that is one node. Its derivative gets `count`, by which the losses were divided, ahead of `saved`."""
    count = losses.size if reduction == "mean" else 1
    return record(kind, losses if reduction == "none" else kernels.sum(losses) / count, inputs, count, *saved)
