"""Places in a sorted sequence, and counts of what falls between them. None has a derivative."""

from __future__ import annotations

import bisect

from minigrad.ops.creation.arange_linspace import linspace
from minigrad.ops.toolkit import *


@op
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in sorted rows: before the entries equal to it or, with `right`, after them."""
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"searchsorted(): side can only be 'left' or 'right', and must agree with right={right}")
    sequence, values = sorted_sequence._data, getattr(input, "_data", None)
    if values is None or values.dtype is not sequence.dtype:
        sequence, values = promote_all(sorted_sequence, input)
    if not sequence.ndim or (sequence.ndim > 1 and (not values.ndim or sequence.shape[:-1] != values.shape[:-1])):
        raise RuntimeError(
            "searchsorted(): boundaries tensor should be 1 dimension or the first N-1 dimensions of boundaries tensor "
            f"and input value tensor must match, but got {list(sequence.shape)} and {list(values.shape)}"
        )
    if sorter is not None:
        if sorter._data.shape != sequence.shape or sorter.dtype is not dtypes.int64:
            raise RuntimeError("searchsorted(): sorter must be a tensor of long dtype, of the size of the boundaries")
        sequence = wrap(sequence).gather(-1, sorter)._data
    found = _bisect(sequence, values, right or side == "right")
    return wrap(np.asarray(found, np.int32 if out_int32 else np.int64, order="C"))


def _bisect(sequence: Array, values: Array, right: bool) -> Array:
    """NumPy's search meets other entries than PyTorch's, so it serves only if they are in order and hold no NaN."""
    if sequence.ndim == 1 and len(sequence) > 2**14 * values.size:  # too few values to read the whole sequence for
        found = [_place_of(values.item(index), sequence, right) for index in range(values.size)]
        return np.array(found, np.intp).reshape(values.shape)
    if sequence.ndim == 1 and np.count_nonzero(sequence[:-1] <= sequence[1:]) >= len(sequence) - 1:
        return sequence.searchsorted(values, "right" if right else "left")
    # NumPy searches one row only. This halves every range at once.
    size, shape = sequence.shape[-1], values.shape
    values = values.reshape(-1) if sequence.ndim == 1 else values
    low, high = np.zeros(values.shape, np.intp), np.full(values.shape, size, np.intp)
    for _ in range(size.bit_length()):
        middle = (low + high) // 2
        boundary = np.take_along_axis(sequence, np.minimum(middle, size - 1), -1)
        below = (boundary > values if right else boundary >= values) | (low == high)
        low, high = np.where(below, low, middle + 1), np.where(below, middle, high)
    return low.reshape(shape)


def _place_of(value: float, sequence: Array, right: bool) -> int:
    def is_beyond(place: int) -> bool:
        return sequence.item(place) > value if right else sequence.item(place) >= value

    return bisect.bisect_left(range(len(sequence)), True, key=is_beyond)


@op
def bucketize(input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """The bucket i of each value: boundaries[i - 1] < x ≤ boundaries[i]. With `right`, ≤ and < change places."""
    if boundaries._data.ndim != 1:
        raise RuntimeError(f"boundaries tensor must be 1 dimension, but got dim({boundaries.ndim})")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2... occurs in a vector of integers, or the sum of its `weights`."""
    data = input._data
    if data.dtype.kind not in "iu":
        raise wrong_dtype(data, "bincount_cpu")
    if data.ndim != 1 or np.count_nonzero(data < 0) or minlength < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs, and a minlength >= 0.")
    if weights is None or not data.size:
        return wrap(np.bincount(data.astype(np.intp), None, minlength).astype(np.int64))
    if weights._data.shape != data.shape:
        raise RuntimeError("weights should be 1-d and have the same length as input")
    totals = np.bincount(data.astype(np.intp), weights._data, minlength)
    return without_derivative(
        "bincount", totals.astype(np.float32) if weights.dtype is dtypes.float32 else totals, weights
    )


@op
def histc(input: Tensor, bins: int = 100, min: Number = 0, max: Number = 0) -> Tensor:
    """The counts in `bins` equal bins from `min` to `max`. If both are 0, the data's own range is used."""
    data = input._data.reshape(-1)
    low, high = _bin_range(data, bins, None if min == max else (min, max), margin=1)
    inside = kernels.wide(data[(data >= low) & (data <= high)])
    positions = ((inside - low) * bins / (high - low)).astype(np.intp)
    return wrap(np.bincount(np.minimum(positions, bins - 1), None, bins).astype(data.dtype))


def _bin_range(data: Array, bins: int, given: Sequence[Any] | None, margin: float) -> tuple[float, float]:
    """The outer edges: as given or else the data's own, moved apart by `margin` if they are equal."""
    require_float(data, "histogram_cpu")
    low, high = map(number, given or ((data.min(), data.max()) if data.size else (0, margin < 1)))
    if bins <= 0:
        raise RuntimeError(f"bins must be > 0, but got {bins}")
    if not -math.inf < low <= high < math.inf:
        raise RuntimeError(f"the range [{low}, {high}] of a histogram must be finite, and max must be larger than min")
    return (low - margin, high + margin) if low == high else (low, high)


@op
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> return_types.Fields:
    """The counts and the edges of the bins, given how many bins or their edges. With `density`, the area is 1."""
    data = input._data.reshape(-1)
    if not isinstance(bins, TensorBase):
        edges = linspace(*_bin_range(data, bins, range, margin=0.5), bins + 1, dtype=input.dtype)._data
    elif range is not None:
        raise TypeError("histogram() takes either a tensor of bin edges or a range")
    elif bins.ndim != 1 or not len(bins):
        raise RuntimeError("histogram(): bins tensor should have one dimension, and at least 1 element")
    else:
        edges = bins._data.copy()
    weights = np.ones_like(data) if weight is None else weight._data.reshape(-1)
    require_float(data, "histogram_cpu")
    same_dtype(data, edges, weights)
    if weights.size != data.size:
        raise RuntimeError("histogram(): if weight tensor is provided it should have the same shape as the input")
    # Each bin holds its left edge, and the last holds its right edge too.
    count, inside = len(edges) - 1, (data >= edges[0]) & (data <= edges[-1])
    positions = np.minimum(_bisect(edges, data[inside], right=True), count) - 1
    totals = np.bincount(positions, weights[inside], count).astype(data.dtype) if count else data[:0].copy()
    if density:
        totals = totals / totals.sum() / np.diff(edges)
    inputs = [each for each in (input, bins, weight) if isinstance(each, TensorBase)]
    return return_types.histogram(record_many(HistogramBackward, (totals, edges), inputs, "histogram"))


class HistogramBackward(MultiNode, NoDerivative, name="NotImplemented"):
    pass
