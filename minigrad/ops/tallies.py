"""``total += x`` on one number with no graph, as in a loop that counts, where bookkeeping is nearly all the cost."""

from __future__ import annotations

from minigrad.core.base import count_write, follows_base
from minigrad.core.door import watchers
from minigrad.core.mode import silence
from minigrad.core.writing import check_writable
from minigrad.ops.toolkit import *


def tallying(public: Callable[..., Tensor], ufunc: np.ufunc) -> Callable[[Any, Any], Tensor]:
    """An in-place op as an operator, which goes straight to `ufunc` where NumPy's rules are PyTorch's."""
    general = operator(public)

    @functools.wraps(general)
    def call(self: Any, other: Any) -> Tensor:
        if watchers or (data := self._data).ndim or data.dtype.char not in "fdilq" or _is_tracked(self):
            return general(self, other)
        if type(other) is int and -(2**31) <= other < 2**31 or type(other) is float and data.dtype.kind in FLOATING:
            value = other
        elif not (
            isinstance(other, TensorBase)
            and (value := other._data).dtype is data.dtype
            and not (value.ndim or _is_tracked(other))
        ):
            return general(self, other)
        check_writable(self, ())
        silence().run(ufunc, data, value, data)
        count_write(self)
        return self

    return call


def _is_tracked(tensor: TensorBase) -> bool:
    return tensor._requires_grad or follows_base(tensor)
