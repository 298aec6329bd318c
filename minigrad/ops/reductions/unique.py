"""Distinct values."""

from __future__ import annotations

from minigrad.kernels.sorting import sorted_order
from minigrad.ops.toolkit import *


@op
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The result is always sorted."""
    kind = Unique2Backward0 if dim is None else UniqueDimBackward0
    return _runs(kind, input, dim, return_inverse, return_counts, sort_first=True)


@op
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """One entry for each run of equal neighbours and, if asked, each entry's run and the runs' lengths."""
    return _runs(UniqueConsecutiveBackward0, input, dim, return_inverse, return_counts, sort_first=False)


def _runs(
    kind: type[Node], input: Tensor, dim: int | None, with_inverse: bool, with_counts: bool, sort_first: bool
) -> Any:
    """One of each run of equal entries, or of equal slices along `dim`."""
    data, along = (input._data.reshape(-1), 0) if dim is None else (input._data, dim)
    count = len(data) if dim is None else input.size(dim)
    if count and not data.size:
        raise RuntimeError("There are 0 sized dimensions, and they aren't selected, so unique cannot be applied")
    rows = data if data.ndim == 1 else np.moveaxis(data, along, 0).reshape(count, data.size // (count or 1))
    if sort_first and count:
        order = sorted_order(rows, 0) if rows.ndim == 1 else np.lexsort(rows.T[::-1])
    else:
        order = np.arange(count)
    rows, starts = rows[order], np.empty(count + 1, bool)  # of runs, and one more at the end
    differs = rows[1:] != rows[:-1]
    starts[0], starts[1:-1], starts[-1] = True, differs if rows.ndim == 1 else differs.any(1), True
    bounds = starts.nonzero()[0]
    results = [without_derivative("unique", data.take(order[bounds[:-1]], along), input, kind=kind)]
    if with_inverse:
        inverse = np.empty(count, np.int64)
        inverse[order] = starts[:-1].cumsum() - 1
        results.append(wrap(inverse.reshape(input._data.shape) if dim is None else inverse))
    if with_counts:
        results.append(wrap((bounds[1:] - bounds[:-1]).astype(np.int64, copy=False)))
    return tuple(results) if with_inverse or with_counts else results[0]


class Unique2Backward0(NoDerivative):
    def backward(self, xp: Ops, grad: Value, needs: Needs, name: str) -> Grads:
        raise NotImplementedError(f"the derivative for '{name}' is not implemented.")


class UniqueDimBackward0(Unique2Backward0):
    pass


class UniqueConsecutiveBackward0(Unique2Backward0):
    pass
