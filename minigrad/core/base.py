"""What a tensor is: an array, and its place in the graph. The methods that users call come from the ops."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.compat.public_paths import public
from minigrad.core.mode import inference_used, mode
from minigrad.kernels import Array

if TYPE_CHECKING:
    import weakref

    from minigrad._tensor import Tensor
    from minigrad.core.graph import AccumulateGrad, Node
    from minigrad.core.hooks import Hooks
    from minigrad.core.views import View

INFERENCE = -1  # the version of a tensor made in inference mode, whose writes are not counted


class TensorBase:
    """The fields of a tensor, which the core and the ops work with. `Tensor` adds the methods."""

    __slots__ = (
        *("_data", "_requires_grad", "_node", "_grad", "_writes", "_view", "_accumulator", "_hooks"),
        *("__dict__", "__weakref__"),
    )

    _data: Array  # always an ndarray, so that it can be written to
    _requires_grad: bool
    _node: Node | None  # the op that made this tensor; None for a leaf
    _grad: Tensor | None
    _writes: list[int]  # the version counter: one number, in a list so that views can share it
    _view: View | None
    _accumulator: weakref.ref[AccumulateGrad] | None  # weak, because that node holds the leaf
    _hooks: Hooks | None  # a leaf's; other tensors keep theirs on their node
    _is_destination = False  # whether an op may write into this tensor's memory: see `inplace.destination`

    def __init_subclass__(cls, made_by_ops: bool = False, **kwargs: Any) -> None:
        """The ops return Tensors, yet `Tensor` is built from the ops and so is defined after them. Note it here."""
        global _tensor_class
        super().__init_subclass__(**kwargs)
        if made_by_ops:
            _tensor_class = cls


_tensor_class: Any
_allocate = object.__new__
_ndarray = np.ndarray


def wrap(data: Array, kind: type | None = None) -> Tensor:
    """A new leaf around `data`, which is not copied. `kind` may name a subclass of Tensor."""
    tensor = _allocate(kind or _tensor_class)
    tensor._data = data if type(data) is _ndarray else np.asarray(data)
    tensor._requires_grad = False
    tensor._node = tensor._grad = tensor._view = tensor._accumulator = tensor._hooks = None
    tensor._writes = [INFERENCE if inference_used and mode.inference else 0]
    return tensor


def alias(tensor: TensorBase, kind: type | None = None) -> Tensor:
    """A new leaf that shares a tensor's memory and its version counter."""
    result = wrap(tensor._data, kind)
    result._writes = tensor._writes
    return result


def follows_base(tensor: TensorBase) -> bool:
    """A view requires grad whenever its base does, even if it was made before that or under no_grad."""
    return tensor._view is not None and tensor._view.base._requires_grad


def count_write(tensor: TensorBase) -> None:
    """Note that a tensor's memory was written to, so that a backward pass that needed the old values can refuse."""
    writes = tensor._writes
    if writes[0] != INFERENCE:
        writes[0] += 1


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of its sizes."""

    __module__ = "torch"
    __slots__ = ()

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: Any) -> Size:
        return Size(tuple.__mul__(self, count))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"torch.Size({[int(size) for size in self]})"

    def __reduce__(self) -> tuple[Any, ...]:
        return public("Size"), (tuple(self),)
