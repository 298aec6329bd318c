"""Losses that compare an input with a target of the same shape, element by element."""

from __future__ import annotations

from minigrad import ops
from minigrad.nn.functional.activations import log_sigmoid, logsigmoid
from minigrad.nn.functional.common import floored, refuse_gradient
from minigrad.nn.functional.reductions import chosen_reduction, record_loss, reduced
from minigrad.ops.toolkit import *


@elementwise
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """(input - target)², averaged unless `reduction` is "sum" or "none"."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if input._data.shape != target._data.shape:
        input, target = _broadcast_with_warning(input, target)
    if weight is not None:
        return _weighted_average((input - target) ** 2, weight, reduction)
    return _squared_error(input, target, reduction)


@widened
def _squared_error(input: Tensor, target: Tensor, reduction: str) -> Tensor:
    errors = _errors(input, target, "mse_cpu")
    errors *= errors
    return record_loss(MseLossBackward0, errors, reduction, (input, target), input, target)


class MseLossBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, count: int, input: Value, target: Value) -> Grads:
        slope = (input - target) * (grad * (2 / (count or 1)))
        return slope, needs[1] and -slope


def _errors(input: Tensor, target: Tensor, kernel_name: str) -> Array:
    first, second = promote(input, target)
    require_float(first, kernel_name)
    return first - second


def _broadcast_with_warning(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if input.shape == target.shape:
        return input, target
    warnings.warn(
        f"Using a target size ({target.shape}) that is different to the input size ({input.shape}). "
        "They are broadcast against each other, which is rarely what was meant.",
        stacklevel=4,
    )
    input, target = ops.broadcast_tensors(input, target)
    return input, target


def _times_weight(losses: Tensor, weight: Tensor) -> Tensor:
    if weight.shape != losses.shape:
        raise ValueError(f"Weights and input must have the same size, but got {weight.shape} and {losses.shape}.")
    return losses * weight


def _weighted_average(losses: Tensor, weight: Tensor, reduction: str) -> Tensor:
    losses = _times_weight(losses, weight)
    return losses.sum() / weight.sum() if reduction == "mean" else reduced(losses, reduction)


@method
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """|input - target|, averaged unless `reduction` is "sum" or "none"."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    losses = ops.sub(*_broadcast_with_warning(input, target)).abs()
    return reduced(losses, reduction) if weight is None else _weighted_average(losses, weight, reduction)


@method
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """For d = |input - target|: d² / 2 below `delta`, and delta · (d - delta / 2) beyond, so outliers pull less."""
    reduction = chosen_reduction(None, None, reduction)
    if delta <= 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    input, target = _broadcast_with_warning(input, target)
    if weight is None:
        return _huber(input, target, HuberLossBackward0, reduction, delta, 1)
    return reduced(_times_weight(_huber(input, target, HuberLossBackward0, "none", delta, 1), weight), reduction)


@elementwise
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """For d = |input - target|: d² / (2 beta) below `beta`, and d - beta / 2 beyond."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if beta < 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    input, target = _broadcast_with_warning(input, target)
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return _huber(input, target, SmoothL1LossBackward0, reduction, beta, beta)


@widened
def _huber(input: Tensor, target: Tensor, kind: type[Node], reduction: str, delta: float, divisor: float) -> Tensor:
    """A parabola within `delta` of zero, continued by straight lines."""
    delta, divisor = number(delta), number(divisor)
    losses = _huber_curve(_errors(input, target, "huber_cpu"), delta, divisor)
    if kind is HuberLossBackward0 and reduction == "none":
        losses = kernels.laid_out(np.asarray(losses), (input._data,))
    return record_loss(kind, losses, reduction, (input, target), input, target, delta, divisor)


@cheap_blockwise
def _huber_curve(errors: Array, delta: float, divisor: float) -> Array:
    distance = np.abs(errors)
    inner = kernels.at_most(distance, delta)
    return inner * (distance - 0.5 * inner) / divisor


class HuberLossBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, count: int, input: Value, target: Value, delta: float, divisor: float
    ) -> Grads:
        error = (input - target).clip(-delta, delta)
        if xp.records:  # where the two pieces meet, the second derivative is that of the straight one
            error = xp.where(abs(error) < delta, error, error.detach())
        slope = error * (grad / (count * divisor))
        return slope, needs[1] and -slope


class SmoothL1LossBackward0(HuberLossBackward0):
    pass


@method
@widened
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-(y log x + (1 - y) log(1 - x)) for probabilities x and targets y. Each log is at least -100."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    p, y = input._data, target._data
    if p.shape != y.shape:
        raise ValueError(
            f"Using a target size ({target.shape}) that is different to the input size ({input.shape}) is deprecated. "
            "Please ensure they have the same size."
        )
    if p.dtype != y.dtype:
        raise RuntimeError(f"Found dtype {target.dtype.legacy_name} but expected {input.dtype.legacy_name}")
    require_float(p, "binary_cross_entropy")
    for name, values in ("input", p), ("target", y):
        if values.size and not 0 <= values.item(values.argmin()) <= values.item(values.argmax()) <= 1:
            raise RuntimeError(f"all elements of {name} should be between 0 and 1")
    losses = (y - 1) * kernels.at_least(elementary.log1p(-p), -100) - y * kernels.at_least(elementary.log(p), -100)
    if weight is not None:
        refuse_gradient("binary_cross_entropy", weight=weight)
        losses *= weight._data
    return record_loss(BinaryCrossEntropyBackward0, losses, reduction, (input, target), input, target, weight)


class BinaryCrossEntropyBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, count: int, input: Value, target: Value, weight: Value
    ) -> Grads:
        grad = grad / count if weight is None else grad / count * weight
        return (
            needs[0] and grad * (input - target) / ((1 - input) * input).clip(1e-12),
            needs[1] and grad * -xp.log(input / (1 - input)),
        )


@method
@widened
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), accurate also for large scores.

    `pos_weight` multiplies the term for positive targets, y log sigmoid(x).
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    x, y = input._data, target._data
    if x.shape != y.shape:
        raise ValueError(f"Target size ({target.shape}) must be the same as input size ({input.shape})")
    require_float(x, "log_sigmoid_cpu")
    if y.dtype.kind not in FLOATING:
        raise RuntimeError(f"result type Float can't be cast to the desired output type {target.dtype.legacy_name}")
    refuse_gradient("binary_cross_entropy_with_logits", weight=weight, pos_weight=pos_weight)
    log_p = log_sigmoid(x)  # and log(1 - p) is log p - x
    if pos_weight is not None:
        log_p *= (pos_weight._data - 1) * y + 1
    losses = ((1 - y) * x - log_p).astype(y.dtype, copy=False)
    if weight is not None:
        losses *= weight._data
    if reduction == "none":
        losses = kernels.laid_out(np.asarray(losses), (y,))
    saved = input, target, weight, pos_weight
    return record_loss(BinaryCrossEntropyWithLogitsBackward0, losses, reduction, (input, target), *saved)


class BinaryCrossEntropyWithLogitsBackward0(Node):
    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        count: int,
        input: Value,
        target: Value,
        weight: Value,
        pos_weight: Value,
    ) -> Grads:
        grad = grad / count if weight is None else grad / count * weight
        if pos_weight is None:
            return needs[0] and (xp.sigmoid(input) - target) * grad, needs[1] and -input * grad
        positive = pos_weight * target
        return (
            needs[0] and ((positive + 1 - target) * xp.sigmoid(input) - positive) * grad,
            needs[1] and (xp.call(logsigmoid, -input) - pos_weight * xp.call(logsigmoid, input)) * grad,
        )


@method
@widened
def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """log(1 + exp(-y · x)), for targets y of 1 or -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    require_float(input._data, "soft_margin_loss")
    refuse_gradient("soft_margin_loss", target=target)
    margins = -input._data
    margins *= target._data
    return record_loss(
        SoftMarginLossBackward0, elementary.log1p(elementary.exp(margins)), reduction, (input,), input, target
    )


class SoftMarginLossBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, count: int, input: Value, target: Value) -> Grads:
        return (-target * xp.sigmoid(-target * input) * (grad / count),)


# The rest are composed of other ops, as in PyTorch.


@method
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-(y log sigmoid(x) + (1 - y) log sigmoid(-x)), averaged over the classes of each sample."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    present, absent = target * logsigmoid(input), (1 - target) * logsigmoid(-input)
    each = -(present + absent) if weight is None else -(present + absent) * weight
    return reduced(each.sum(-1) / input.size(-1), reduction)


@method
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """target · (log target - input), where the input holds log-probabilities.

    ``reduction="batchmean"`` gives the Kullback-Leibler divergence per sample, while "mean" divides by the number of
    entries. With `log_target`, the target holds logs too.
    """
    if reduction == "mean" and size_average is reduce is None:
        warnings.warn(
            "reduction: 'mean' divides the total loss by both the batch size and the support size. "
            "The KL divergence itself is reduction='batchmean'.",
            stacklevel=3,
        )
    if not (input.is_floating_point() and target.is_floating_point()):
        raise RuntimeError("kl_div: Integral inputs not supported.")
    terms = target.exp() * (target - input) if log_target else ops.xlogy(target, target) - target * input
    total = reduced(terms, chosen_reduction(size_average, reduce, "sum" if reduction == "batchmean" else reduction))
    return total / len(input) if reduction == "batchmean" and input.ndim else total


@method
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """rate - target · log(rate), where the input is log(rate) or, without `log_input`, the rate.

    `full` adds Stirling's approximation of log(target!).
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    losses = input.exp() - target * input if log_input else input - target * ops.shift(input, eps).log()
    if full:  # Stirling's approximation of log(target!)
        log_factorial = target * target.log() - target + ops.scale(ops.scale(target, 2 * math.pi).log(), 0.5)
        losses += log_factorial.masked_fill(target <= 1, 0)
    return reduced(losses, reduction)


@method
def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """(log var + (input - target)² / var) / 2, with `var` at least `eps`. `full` adds log(2π) / 2."""
    variance = var if isinstance(var, TensorBase) else ops.full_like(input, var)
    if (variance._data < 0).any():
        raise ValueError("var has negative entry/entries")
    if variance.shape != input.shape:
        if variance.shape == input.shape[:-1]:
            variance = variance.unsqueeze(-1)
        elif variance.ndim != input.ndim or [a for a, b in zip(variance.shape, input.shape) if a != b] != [1]:
            raise ValueError("var is of incorrect size")
    reduction = chosen_reduction(None, None, reduction)
    variance = floored(variance, eps)
    losses = (variance.log() + (input - target) ** 2 / variance) * 0.5
    return reduced(losses + math.log(2 * math.pi) / 2 if full else losses, reduction)
