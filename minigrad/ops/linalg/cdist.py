"""Distances between all pairs of points."""

from __future__ import annotations

from minigrad.kernels.blocks import in_blocks, rows_per_block
from minigrad.kernels.threads import share
from minigrad.ops.creation.clone_to import contiguous
from minigrad.ops.reductions.norm import p_norm
from minigrad.ops.shapes.expand_broadcast import expand
from minigrad.ops.shapes.view_reshape import view
from minigrad.ops.toolkit import *

# For each compute_mode, the number of points above which Euclidean distances come from a matrix product.
_PRODUCT_ABOVE = {"use_mm_for_euclid_dist_if_necessary": 25, "use_mm_for_euclid_dist": 0}


_PRODUCT_ABOVE["donot_use_mm_for_euclid_dist"] = 2**63


@op
@widened
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The distance between every pair of rows: result[i, j] = ‖x1[i] - x2[j]‖ in the p-norm."""
    a, b = x1._data, x2._data
    if compute_mode not in _PRODUCT_ABOVE:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    if min(a.ndim, b.ndim) < 2 or a.dtype.kind not in FLOATING or p < 0:
        raise RuntimeError(
            "cdist only supports at least 2D tensors of floating-point dtypes, and non-negative p values"
        )
    if a.shape[-1] != b.shape[-1]:
        raise RuntimeError(f"X1 and X2 must have the same number of columns. X1: {a.shape[-1]} X2: {b.shape[-1]}")
    same_dtype(a, b)
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-2])
    if p == 2 and max(shape[-2:]) > _PRODUCT_ABOVE[compute_mode] and a.size and b.size:
        if math.prod(batch) != 1:
            x1, x2 = (view(contiguous(expand(x, batch + x.shape[-2:])), (-1, *x.shape[-2:])) for x in (x1, x2))
        return view(_euclidean(x1, x2), shape)
    result, (measure, blocks) = np.empty(shape, a.dtype), _measuring(a, b, p, shape)
    share(lambda rows: kernels.copy_(result[..., rows, :], measure(rows, 0)), zip(blocks))
    return record(CdistBackward0, result, (x1, x2), x1, x2, p, result)


def distances_among(points: Array, p: float) -> Array:
    """From each row to every later one. A block of rows is measured against the rows from its own first on."""
    count = len(points)
    measure, blocks = _measuring(points, points, p, (count, count))

    def later(rows: slice) -> Array:
        block = measure(rows, rows.start)
        return block[np.less.outer(*[np.arange(size, dtype=np.int32) for size in block.shape])]

    return np.concatenate(share(later, zip(blocks)))


def _measuring(a: Array, b: Array, p: float, shape: Shape) -> tuple[Callable[[slice, int], Array], list[slice]]:
    """A function for the distances from some rows of `a` to those of `b` from a first on, and the rows to give it."""
    if p == 2 and _suits_products(a, b):
        return _measuring_by_products(a, b), _row_blocks(shape, 4)

    def measure(rows: slice, first: int) -> Array:
        differences = a[..., rows, None, :] - b[..., None, first:, :]
        if p == 0:  # unlike the norm, this count lets a NaN through
            return kernels.sum(np.sign(np.abs(differences)), -1)
        return p_norm(differences, p if a.shape[-1] else 1, (len(shape),), False)

    return measure, _row_blocks(shape, a.shape[-1])


def _row_blocks(shape: Shape, features: int) -> list[slice]:
    """Ranges of the rows of a result, few enough at a time that all their differences fit in the cache."""
    rows = shape[-2] or 1
    step = 1 + 2**18 * rows // (math.prod(shape) * features or 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _suits_products(a: Array, b: Array) -> bool:
    """Whether products in float64 can stand in for differences: many float32 points, with no square out of range."""
    if not (a.dtype.char == "f" and a.ndim == b.ndim == 2 and min(len(a), len(b)) > 32 and a.size):
        return False
    return (a.size + 16 * len(a)) * len(b) > 2**17 and all(1e-12 < np.abs(each).max() < 1e12 for each in (a, b))


def _centered(a: Array, b: Array) -> tuple[Array, Array]:
    center = a.mean(0, np.float64)
    return a - center, b - center


def _measuring_by_products(a: Array, b: Array) -> Callable[[slice, int], Array]:
    """|a - b|² = |a|² - 2 a·b + |b|². Pairs for which that cancels more digits than float64 has to spare are redone."""
    left, right = _centered(a, b)
    left_squares, right_squares = np.vecdot(left, left)[:, None], np.vecdot(right, right)[:, None]
    left = np.hstack([-2 * left, left_squares, np.ones_like(left_squares)])
    right = np.hstack([right, np.ones_like(right_squares), right_squares])

    def measure(rows: slice, first: int) -> Array:
        squares = left[rows] @ right[first:].T
        close = np.flatnonzero(squares <= 1e-6 * left_squares[rows])
        block = squares.astype(a.dtype)
        np.sqrt(block, block)
        for (pairs,) in in_blocks(close, step=rows_per_block(a.shape[1])):
            i, j = np.divmod(pairs, block.shape[1])
            block[i, j] = p_norm(a[rows][i] - b[first:][j], 2, (1,), False)
        return block

    return measure


def _gradients_by_products(grad: Array, a: Array, b: Array, result: Array) -> Grads | None:
    """As `EuclideanDistBackward0`, in float64. None if two points are too close even for that."""
    a, b = _centered(a, b)
    closest = 1e-7 * max(np.abs(a).max(), np.abs(b).max())
    first, second = np.empty_like(a), np.zeros_like(b)
    for rows in _row_blocks(result.shape, 1):
        apart = result[rows] != 0
        if (apart & (result[rows] < closest)).any():
            return None
        ratio = kernels.keep(grad[rows] / result[rows], apart).astype(np.float64)
        first[rows] = a[rows] * kernels.sum(ratio, 1, True) - ratio @ b
        second += b * kernels.sum(ratio, 0)[:, None] - ratio.T @ a[rows]
    return first, second


class CdistBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, x1: Value, x2: Value, p: float, result: Value) -> Grads:
        return distance_gradients(xp, grad, x1, x2, p, result)


def distance_gradients(xp: Ops, grad: Value, x1: Value, x2: Value, p: float, result: Value) -> Grads:
    if not xp.records:
        x1, x2 = np.ascontiguousarray(x1), np.ascontiguousarray(x2)
        if p == 2 and _suits_products(x1, x2) and (found := _gradients_by_products(grad, x1, x2, result)):
            return found

    def pulls(rows: slice) -> tuple[Value, Value]:
        difference, distance = x1[..., rows, None, :] - x2[..., None, :, :], result[..., rows, :, None]
        pull = grad[..., rows, :, None] * _slopes(xp, difference, distance, p)
        return xp.sum(pull, -2), xp.sum(pull, -3)

    firsts, second, blocks = [], 0, _row_blocks(result.shape, x1.shape[-1])
    for at in range(0, len(blocks), 8):  # each block's term for `second` is as large as it is
        some = blocks[at : at + 8]
        for first, term in map(pulls, some) if xp.records else share(pulls, zip(some)):
            firsts.append(first)
            second = second - term
    return xp.cat(firsts, -2), second


def _slopes(xp: Ops, difference: Value, distance: Value, p: float) -> Value:
    """Of the p-norm: sign(d) (|d| / norm)^(p - 1), taken to be 0 where d is."""
    if p == 1:
        return xp.sign(difference)
    if p in (0, math.inf):
        return xp.sign(difference) * (xp.abs(difference) == distance) * (p != 0)
    distance = xp.masked_fill(distance, distance == 0, 1)  # or 0 / 0 would reach a second derivative
    if p == 2:
        return difference / distance
    return xp.sign(difference) * xp.masked_fill(xp.abs(difference) / distance, difference == 0, 1) ** (p - 1)


def _euclidean(x1: Tensor, x2: Tensor) -> Tensor:
    """|a - b|² = |a|² - 2 a·b + |b|², which is fast but loses digits for points that are close together."""
    a, b = x1._data, x2._data
    result = (-2 * a) @ b.mT
    result += kernels.sum(a * a, -1, True)
    result += kernels.sum(b * b, -1, True).mT
    np.sqrt(np.maximum(result, 0, out=result), out=result)
    return record(EuclideanDistBackward0, result, (x1, x2), x1, x2, result)


class EuclideanDistBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, x1: Value, x2: Value, result: Value) -> Grads:
        ratio = xp.masked_fill(grad / result, result == 0, 0)
        return (
            needs[0] and x1 * xp.sum(ratio, -1, True) - ratio @ x2,
            needs[1] and x2 * xp.sum(ratio, -2, True).mT - ratio.mT @ x1,
        )
