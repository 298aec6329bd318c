"""``w -= step`` and ``total += x`` with no graph to record: a loop's commonest writes, which need no temporary."""

from __future__ import annotations

from minigrad.core.base import INFERENCE, count_write, follows_base
from minigrad.core.door import watchers
from minigrad.core.mode import mode, silence
from minigrad.ops.toolkit import *


def updating(public: Callable[..., Tensor], ufunc: np.ufunc) -> Callable[[Any, Any], Tensor]:
    """An in-place op as an operator, which goes straight to `ufunc` where NumPy's rules are PyTorch's."""
    general = operator(public)

    @functools.wraps(general)
    def call(self: Any, other: Any) -> Tensor:
        if watchers or (value := _plain_operand(self, other)) is None:
            return general(self, other)
        silence().run(ufunc, self._data, value, self._data)
        count_write(self)
        return self

    return call


def _plain_operand(target: TensorBase, other: Any) -> Any:
    """`other` for NumPy. None if there is anything to record, promote, broadcast or refuse."""
    data = target._data
    if data.dtype.char not in "fdilq" or 0 in data.strides or target._writes[0] == INFERENCE:
        return None
    if isinstance(other, TensorBase):
        value, tensors = other._data, (target, other)
        if value.dtype is not data.dtype or value.shape != data.shape or other._writes is target._writes:
            return None
    elif type(other) is int and -(2**31) <= other < 2**31 or type(other) is float and data.dtype.kind in FLOATING:
        value, tensors = other, (target,)  # type: ignore[assignment]
    else:
        return None
    for tensor in tensors if mode.recording else ():
        if tensor._requires_grad or follows_base(tensor):
            return None
    return value
