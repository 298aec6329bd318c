"""Losses on a score for each class, where the target names the right one."""

from __future__ import annotations

from minigrad import ops
from minigrad.nn.functional.common import place, refuse_gradient
from minigrad.nn.functional.reductions import chosen_reduction, record_loss
from minigrad.ops.pointwise.activations import keep
from minigrad.ops.toolkit import *


@method
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-weight[y] · input[y] for each sample of class y, where the input holds log-probabilities.

    The classes lie along dimension 1. Samples of class `ignore_index` do not count, and the mean divides by the weights
    of those that do.
    """
    return _nll_loss(input, target, weight, ignore_index, chosen_reduction(size_average, reduce, reduction))


def _nll_loss(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str) -> Tensor:
    shape, labels = input._data.shape, target._data
    if len(shape) != 2 or labels.shape != shape[:1] or labels.dtype is not dtypes.INT64:
        _check_target(shape, labels)
    if len(shape) <= 2:
        return _picked_loss(input, target, NllLossBackward0, weight, ignore_index, reduction)
    if len(shape) == 4:
        return _picked_loss(input, target, NllLoss2DBackward0, weight, ignore_index, reduction)
    image = input.contiguous().view(*shape[:2], 1, math.prod(shape[2:]))
    result = _nll_loss(image, target.reshape(shape[0], *image.shape[2:]), weight, ignore_index, reduction)
    return result.view(labels.shape) if reduction == "none" else result


def _check_target(shape: Shape, labels: Array) -> None:
    if not shape:
        raise ValueError("Expected 1 or more dimensions (got 0)")
    batch = len(labels) if labels.ndim else 0
    if len(shape) > 1 and shape[0] != batch:
        raise ValueError(f"Expected input batch_size ({shape[0]}) to match target batch_size ({batch}).")
    if len(shape) <= 2 and labels.ndim > 1:
        raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
    if len(shape) == 1 and labels.size != 1:
        raise ValueError(f"For 1D input, 1D target must have size 1, but got target size: {batch}")
    if len(shape) > 2 and labels.shape != (shape[0], *shape[2:]):
        raise RuntimeError(f"Expected target size {[shape[0], *shape[2:]]}, got {list(labels.shape)}")
    if labels.dtype not in (np.int64, np.uint8):
        raise RuntimeError(f"expected target dtype to be Long or Byte, but got {dtypes.legacy_name(labels.dtype)}")


@widened
def _picked_loss(
    input: Tensor, target: Tensor, kind: type[Node], weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor:
    data = input._data
    require_float(data, "nll_loss_out_frame")
    labels, positions, counted = _picks(data.shape, target._data, ignore_index)
    scores = data.take(positions) if data.size else np.zeros(len(labels), data.dtype)
    count: float = len(labels) if counted is None else kernels.sum(counted.astype(data.dtype))
    if weight is not None:
        _check_class_weight(data, weight, data.shape[data.ndim > 1])
        refuse_gradient("nll_loss_forward", weight=weight)
        weights = _only(counted, weight._data.ravel()[labels]) if data.size else scores
        scores, count = scores * weights, kernels.sum(weights)
    divisor = count if reduction == "mean" else 1
    if reduction == "none":
        result = _only(counted, -scores).reshape(target._data.shape if data.ndim > 1 else ())
    else:  # a perfect score is 0, where negating would give -0
        result = (0 - kernels.sum(_only(counted, scores))) / divisor
    return record(kind, result, (input,), input, target, weight, ignore_index, divisor)


def _picks(shape: Shape, target: Array, ignore_index: int) -> tuple[Array, Array, Array]:
    """The labels, where their scores lie in the flattened input, and the mask of those that count, unless all do.

    An ignored label stands at class 0 and is masked later. So shapes do not depend on the data, and a replay fits it.
    """
    labels, classes, pixels = target.ravel(), shape[len(shape) > 1], math.prod(shape[2:])
    positions, counted = _first_class_positions(len(labels), classes, pixels), None
    if 0 <= ignore_index < classes or _stray_label(labels, classes) is not None:
        counted = labels != ignore_index
        labels = labels * counted
        if (stray := _stray_label(labels if classes else target.ravel()[counted], classes)) is not None:
            raise IndexError(f"Target {stray} is out of bounds.")
    return labels, positions + (labels if pixels == 1 else labels.astype(np.int64) * pixels), counted


def _only(counted: Array, values: Value) -> Value:
    if counted is None:
        return values
    return keep(values, wrap(counted) if isinstance(values, TensorBase) else counted)


@functools.lru_cache(maxsize=16)
def _first_class_positions(count: int, classes: int, pixels: int) -> Array:
    """For each target, where the score of class 0 lies in the flattened input."""
    sample, pixel = np.divmod(np.arange(count), pixels or 1)
    return sample * (classes * pixels) + pixel


def _stray_label(labels: Array, classes: int) -> int | None:
    if not len(labels):
        return None
    lowest, highest = labels.item(labels.argmin()), labels.item(labels.argmax())
    return lowest if lowest < 0 else highest if highest >= classes else None


def _check_class_weight(data: Array, weight: Tensor, classes: int) -> None:
    if weight._data.ndim > 1 or weight._data.size != classes:
        raise RuntimeError(
            f"weight tensor should be defined either for all {classes} classes or no classes but got weight tensor "
            f"of shape: {list(weight.shape)}"
        )
    same_dtype(data, weight._data)


class NllLossBackward0(Node):
    def for_hooks(self, input: Any, target: Any, weight: Any, total_weight: float, **_: Any) -> dict[str, Any]:
        total = kernels.wide(np.ones((), self.dtype)) * total_weight
        return {"input": input, "target": target, "weight": weight, "total_weight": np.asarray(total)}

    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        input: Value,
        target: Value,
        weight: Value,
        ignore_index: int,
        total_weight: float,
    ) -> Grads:
        if 0 in input.shape:
            return (xp.zeros_like(input) * xp.sum(grad),)
        labels, positions, counted = _picks(input.shape, target._data if xp.records else target, ignore_index)
        share = (grad.reshape(-1) if grad.ndim else grad) / (total_weight * -1.0)
        if weight is not None:
            share = share * _only(counted, weight.reshape(-1)[labels.astype(np.int64)])
        return (place(_only(counted, share), positions, input.shape, False),)


class NllLoss2DBackward0(NllLossBackward0):
    pass


@method
@widened
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-log softmax(input)[y] for each sample of class y: the loss of a classifier, from its raw scores.

    The classes lie along dimension 1. A float target holds probabilities p, for a loss of -Σ p log softmax(input).
    `label_smoothing` spreads that share of the target evenly over all classes.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    if label_smoothing > 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    dim = 0 if input._data.ndim == 1 else 1
    log_probs = ops.log_softmax(input, dim)
    if input._data.shape == target._data.shape:
        if target._data.dtype.kind not in FLOATING:
            raise RuntimeError(
                f"Expected floating point type for target with class probabilities, got {target.dtype.legacy_name}"
            )
        if ignore_index >= 0:
            raise RuntimeError("ignore_index is not supported for floating point target")
        return _soft_cross_entropy(log_probs, target, weight, dim, reduction, label_smoothing)
    loss = _nll_loss(log_probs, target, weight, ignore_index, reduction)
    if label_smoothing <= 0:
        return loss

    # Smoothing mixes in the loss against a target that is spread evenly over the classes.
    counted = target != ignore_index
    even = (-_weighted(log_probs, weight, dim).sum(dim)).masked_fill_(~counted, 0.0)
    if reduction != "none":
        even = even.sum()
    if reduction == "mean":
        even = even / (counted if weight is None else weight[target[counted].long()]).sum()
    return ops.scale(loss, 1 - label_smoothing) + ops.scale(even, label_smoothing / input.shape[dim])


def _soft_cross_entropy(
    log_probs: Tensor, target: Tensor, weight: Tensor | None, dim: int, reduction: str, smoothing: float
) -> Tensor:
    classes = log_probs.shape[dim]
    if weight is not None and weight.shape != (classes,):
        _check_class_weight(weight._data, weight, classes)
    if smoothing > 0:
        target = ops.shift(ops.scale(target, 1 - smoothing), smoothing / (classes or 1))
    terms = _weighted(log_probs * target, weight, dim)
    if reduction == "none":
        return -terms.sum(dim)
    if reduction == "sum":
        return -terms.sum()
    return ops.shrink(-terms.sum(), terms.numel() // classes) if terms.numel() else -terms.sum().fill_(math.nan)


def _weighted(scores: Tensor, weight: Tensor | None, dim: int) -> Tensor:
    if weight is None:
        return scores
    return scores * (weight.view(1, -1, *[1] * (scores.ndim - 2)) if dim else weight)


@method
@widened
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Σᵢ max(0, margin - x[y] + x[i])^p / C for each sample of class y, over the other classes i of all C."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if p not in (1, 2):
        raise ValueError("only p == 1 and p == 2 supported")
    if weight is not None and weight.ndim != 1:
        raise ValueError("weight must be one-dimensional")
    scores, labels = _score_rows(input, target), target._data.reshape(-1, 1)
    count, classes = scores.shape
    if target.ndim > 1 or len(labels) != count:
        raise RuntimeError(f"inconsistent target size, expected {count} but got {list(target.shape)}")
    if _stray_label(labels, classes) is not None:
        raise RuntimeError("target out of range")
    right = labels == np.arange(classes)
    excess = np.maximum(margin - scores[right][:, None] + scores, 0) * ~right
    factors = (excess > 0).astype(scores.dtype) / classes
    if weight is not None:
        _check_class_weight(scores, weight, classes)
        refuse_gradient("multi_margin_loss", weight=weight)
        factors *= weight._data[labels]
    losses = kernels.sum(excess**p * factors, 1).reshape(target.shape if input.ndim < 2 else count)
    saved = input, wrap(right.astype(scores.dtype)), wrap(factors), p, margin
    return record_loss(MultiMarginLossBackward0, losses, reduction, (input,), *saved)


def _score_rows(input: Tensor, target: Tensor) -> Array:
    if input.ndim > 2 or input.shape[-1:] == (0,):
        raise RuntimeError(
            f"Expected non-empty vector or matrix with optional 0-dim batch size, but got: {list(input.shape)}"
        )
    require_float(input._data, "multi_margin_loss_cpu_kernel")
    if target._data.dtype != np.int64:
        raise RuntimeError(f"expected scalar type Long but found {target.dtype.legacy_name}")
    return np.atleast_2d(input._data)


class MultiMarginLossBackward0(Node):
    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        count: int,
        input: Value,
        right: Value,
        factors: Value,
        p: int,
        margin: float,
    ) -> Grads:
        each, scores = grad.reshape(-1, 1) / count * factors, input.reshape(right.shape)
        if p == 2:
            each = each * 2 * (margin - xp.sum(scores * right, 1, True) + scores)
        return ((each - right * xp.sum(each, 1, True)).reshape(input.shape),)


@method
@widened
def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """Σ max(0, 1 - x[y] + x[i]) / C, over each right class y and each wrong class i of all C.

    A row of `target` lists the right classes, and ends at its first -1.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    scores, labels = _score_rows(input, target), np.atleast_2d(target._data)
    classes = scores.shape[1]
    if labels.shape != scores.shape or (input.ndim == 2) != (target.ndim == 2):
        raise RuntimeError(f"inconsistent target size: {list(target.shape)} for input of size: {list(input.shape)}")
    if _stray_label(labels.ravel() + 1, classes + 1) is not None:
        raise RuntimeError("argument #2 'target' is out of range")
    listed = np.logical_and.accumulate(labels >= 0, 1)  # a row's list of right classes ends at its first -1
    others = np.ones(scores.shape, bool)
    others[listed.nonzero()[0], labels[listed]] = False
    losses, slopes, rows = np.zeros(len(scores), scores.dtype), np.zeros_like(scores), np.arange(len(scores))
    for right, present in zip(labels.T, listed.T[listed.any(0)]):
        excess = np.maximum(1 - scores[rows, right][:, None] + scores, 0) * (others & present[:, None])
        losses += kernels.sum(excess, 1)
        slopes += excess > 0
        slopes[rows, right] -= (excess > 0).sum(1)
    losses, slopes = losses.reshape(input.shape[:-1]) / classes, slopes.reshape(input.shape) / classes
    return record_loss(MultilabelMarginLossBackward0, losses, reduction, (input,), wrap(slopes))


class MultilabelMarginLossBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, count: int, slopes: Value) -> Grads:
        return ((grad[:, None] if grad.ndim else grad) / count * slopes,)
