"""Reductions of truth values."""

from __future__ import annotations

from minigrad.ops.reductions.sum_mean import sum
from minigrad.ops.toolkit import *


def _logical_reduction(name: str, combine: np.ufunc) -> Callable[..., Tensor]:
    def function(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        data = input._data
        dims = () if dim in ((), []) else wrap_dims(dim, data.ndim)  # here alone, no dims means none
        kind = np.uint8 if data.dtype.char == "B" else bool
        return wrap(np.asarray(combine.reduce(data, dims, bool, keepdims=keepdim), kind, order="C"))

    function.__name__ = function.__qualname__ = name
    return op(function)


any = _logical_reduction("any", np.logical_or)


all = _logical_reduction("all", np.logical_and)


@op
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many entries are not 0, in all or along `dim`."""
    return sum(input != 0, dim)
