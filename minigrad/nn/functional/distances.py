"""Distances and similarities between vectors, and the losses that rank by them."""

from __future__ import annotations

from minigrad import ops
from minigrad.nn.functional.common import floored, minus, place
from minigrad.nn.functional.reductions import chosen_reduction, reduced
from minigrad.ops.linalg.cdist import distance_gradients, distances_among
from minigrad.ops.reductions.norm import LinalgVectorNormBackward0, vector_norm
from minigrad.ops.toolkit import *


@method
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """x / max(‖x‖, eps), with the p-norm along `dim`: vectors of length 1."""
    return input / input.norm(p, dim, True).clamp_min(eps).expand_as(input)


@method
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """x1 · x2 / (‖x1‖ ‖x2‖) along `dim`, the cosine of their angle. Each norm is at least `eps`."""
    kind, shape = dtypes.of_operands(x1._data, x2._data), broadcast_shape(x1.shape, x2.shape)
    if kind.kind not in FLOATING:
        raise RuntimeError(
            f"expected common dtype to be floating point, yet common dtype is {dtypes.legacy_name(kind)}"
        )
    if eps < 0:
        raise RuntimeError(f"eps must be non-negative, got: {eps}")
    first, second = ops.cast(x1, kind), ops.cast(x2, kind)
    if first.shape != second.shape:
        first, second = first.expand(shape), second.expand(shape)
    first, second = (each / floored(vector_norm(each, 2, dim, True), eps) for each in (first, second))
    return (first * second).sum(dim)


@method
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """‖x1 - x2 + eps‖, with the p-norm along the last dimension."""
    distance = vector_norm(ops.shift(x1 - x2, eps), p, -1, keepdim)
    if distance._node is not None:  # the same derivative, under the name of PyTorch's older norm
        distance._node.__class__ = NormBackward1
    return distance


@method
@widened
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The p-norm distance between rows i and j for every i < j, as one vector."""
    if input.ndim != 2:
        raise RuntimeError(f"pdist only supports 2D tensors, got: {input.ndim}D")
    if input._data.dtype.kind not in FLOATING or p < 0:
        raise RuntimeError("pdist only supports floating-point dtypes, and non-negative p values")
    result = distances_among(input._data, p)
    return record(PdistBackward0, result, (input,), input, p, result)


class PdistBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, p: float, result: Value) -> Grads:
        shape = input.shape[:1] * 2
        above = np.flatnonzero(~np.tri(shape[0], dtype=bool))
        grads, distances = (place(each, above, shape, False) for each in (grad, result))
        first, second = distance_gradients(xp, grads, input, input, p, distances + distances.mT)
        return (first + second,)


class NormBackward1(LinalgVectorNormBackward0):
    pass


@method
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin - y · (input1 - input2)), where the target y is 1 if input1 should be larger, or else -1."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if not input1.ndim == input2.ndim == target.ndim:
        raise RuntimeError(
            "margin_ranking_loss : All input tensors should have same dimension but got sizes: "
            f"input1: {input1.shape}, input2: {input2.shape}, target: {target.shape}"
        )
    return reduced(ops.shift(-target * (input1 - input2), float(margin)).clamp_min(0), reduction)


@method
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """x where the target is 1, and max(0, margin - x) where it is -1. Usually x is a distance."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    shortfall = ops.sub(float(margin), input).clamp_min(0)
    return reduced(_only(shortfall, target != 1) + _only(input, target != -1), reduction)


def _only(losses: Tensor, applies: Tensor) -> Tensor:
    return ops.where(applies, losses, ops.zeros_like(losses))


@method
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """1 - cos where the target is 1, and max(0, cos - margin) where it is -1, for each pair of vectors."""
    reduction = chosen_reduction(size_average, reduce, reduction)
    if target.ndim > 1:
        raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
    if not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            f"{target.ndim}D target tensor expects {target.ndim + 1}D input tensors, "
            f"but found inputs with sizes {list(input1.shape)} and {list(input2.shape)}."
        )
    first, second = (ops.shift((each * each).sum(-1), 1e-12) for each in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    alike, unlike = ops.sub(1, cosine), minus(cosine, margin).clamp_min(0)
    return reduced(_only(alike, target == 1) + _only(unlike, target == -1), reduction)


@method
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, d(anchor, positive) - d(anchor, negative) + margin), where d is `pairwise_distance`.

    With `swap`, the negative's distance is to the nearer of the anchor and the positive.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    distance = functools.partial(pairwise_distance, p=p, eps=eps)
    near, far = _triplet_distances(anchor, positive, negative, distance, margin, swap)
    return reduced((ops.shift(near, margin) - far).clamp_min(0), reduction)


@method
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_loss` with a distance function of your own."""
    reduction = chosen_reduction(None, None, reduction)
    near, far = _triplet_distances(anchor, positive, negative, distance_function or pairwise_distance, margin, swap)
    return reduced((near + margin - far).clamp_min(0), reduction)


def _triplet_distances(
    anchor: Tensor, positive: Tensor, negative: Tensor, distance: Callable[..., Tensor], margin: float, swap: bool
) -> tuple[Tensor, Tensor]:
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError(
            "The anchor, positive, and negative tensors are expected to have the same number of dimensions, "
            f"but got: anchor {anchor.ndim}D, positive {positive.ndim}D, and negative {negative.ndim}D inputs"
        )
    near, far = distance(anchor, positive), distance(anchor, negative)
    return near, ops.minimum(far, distance(positive, negative)) if swap else far
