"""``w -= step`` and ``w.grad.zero_()`` with no graph to record: a loop's commonest writes, which need no temporary."""

from __future__ import annotations

from minigrad.core.base import INFERENCE, count_write, follows_base
from minigrad.core.door import Op, watchers
from minigrad.core.mode import mode
from minigrad.ops.toolkit import *


def updating(public: Op, update: Callable[[Array, Any], Any], kinds: str = "fdilq", scales: bool = False) -> Op:
    """An in-place op that is just ``update(data, operand)`` where NumPy's rules are PyTorch's.

    `kinds` are the types for which they are, by `dtype.char`. `scales` says that the op takes an `alpha`.
    """
    general = bare(public)

    @functools.wraps(general)
    def write(input: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or not _is_plain(input, kinds) or (value := _plain_operand(input, args[0])) is None:
            return general(input, *args, **kwargs)
        if kwargs:
            alpha = kwargs.get("alpha") if scales and len(kwargs) == 1 else None
            if not (isinstance(value, np.ndarray) and _is_plain_number(alpha, value)):
                return general(input, *args, **kwargs)
            value = value * alpha
        data = input._data
        if data.ndim or update is kernels.copy_:
            update(data, value)
        else:  # a NumPy scalar is ten times quicker than a 0-d array
            data[()] = update(data[()], value)
        count_write(input)
        return input

    return method(write)  # type: ignore[return-value]


def clearing(public: Op) -> Op:
    """The same for `zero_`, which has no operand."""
    general = bare(public)

    @functools.wraps(general)
    def write(input: Any) -> Any:
        if not _is_plain(input, "fdilq"):
            return general(input)
        input._data.fill(0)
        count_write(input)
        return input

    return method(write)  # type: ignore[return-value]


def _is_plain(target: Any, kinds: str) -> bool:
    """Whether a write to `target` has nothing to record or refuse."""
    if watchers or not isinstance(target, TensorBase) or is_tracked(target):
        return False
    data = target._data
    return data.dtype.char in kinds and 0 not in data.strides and target._writes[0] != INFERENCE


def is_tracked(tensor: TensorBase) -> bool:
    """Whether an op on `tensor` would now be recorded."""
    return (tensor._requires_grad or follows_base(tensor)) and mode.recording


def _plain_operand(target: TensorBase, other: Any) -> Any:
    """`other` for NumPy. None if there is anything to record, promote or refuse."""
    data = target._data
    if not isinstance(other, TensorBase):
        return other if _is_plain_number(other, data) else None
    value = other._data
    if value.dtype is not data.dtype or other._writes is target._writes or is_tracked(other):
        return None
    return value if value.shape == data.shape or value.shape == data.shape[data.ndim - value.ndim :] else None


def _is_plain_number(value: Any, data: Array) -> bool:
    return (type(value) is int or type(value) is float and data.dtype.kind == "f") and -(2**31) <= value < 2**31
