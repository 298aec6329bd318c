"""Saved-tensor hooks: a node keeps whatever a user's `pack` makes of a tensor, and `unpack` brings the tensor back.

A watcher lets each op finish, since an in-place or float16 op still changes what its node saved. Then it swaps the
saved tensors of the new nodes for `Packed` ones, which hold no values.

A node that keeps more than PyTorch's does, or keeps it in another order or shape, says what hooks should see:

    def for_hooks(self, **saved) -> dict     by name, in order; the values replace those that were saved
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.autograd.grad_mode import no_grad
from minigrad.core.base import INFERENCE, TensorBase, alias, wrap
from minigrad.core.door import PASS
from minigrad.core.graph import AccumulateGrad, Node, edge_to, next_order
from minigrad.core.mode import call_user, caller, mode
from minigrad.core.saved import SavedResult, SavedTensor
from minigrad.core.views import AsStridedBackward0
from minigrad.kernels import Array
from minigrad.overrides.watcher import Rank, Watcher, nodes_since, tensors_in

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

Pack = Callable[["Tensor"], Any]
Unpack = Callable[[Any], "Tensor"]


class Packed(SavedTensor):
    """What `pack` returned, and the tensor's place in the graph. As in PyTorch, later writes go unnoticed."""

    __slots__ = ("packed", "unpack", "edge", "index")

    def __init__(self, saved: SavedTensor, node: Any, pack: Pack, unpack: Unpack) -> None:
        tensor = saved.with_history(node)
        self.index = saved.index if isinstance(saved, SavedResult) else None
        self.edge = edge_to(tensor) if self.index is None else None  # a result's edge would be a cycle
        with no_grad():
            self.packed, self.unpack = pack(tensor), unpack
        if tensor._writes[0] != saved.version:
            raise RuntimeError(
                "A saved tensor pack hook is modifying its input in place. The tensor is still in use: change a copy."
            )

    def _unpacked(self) -> TensorBase:
        tensor = call_user(self.unpack, self.packed) if caller.get(None) is not None else self.unpack(self.packed)
        if not isinstance(tensor, TensorBase):
            raise TypeError(
                "Output of saved tensor unpack_hook expected to be a Tensor "
                f"but got result of type {type(tensor).__name__}"
            )
        return tensor

    def array(self, node: Node) -> Array:
        return self._unpacked()._data

    def with_history(self, node: Node) -> Tensor:
        tensor, edge = alias(self._unpacked()), self.edge if self.index is None else node.output(self.index)
        if tensor._writes[0] == INFERENCE:
            tensor._writes = [0]
        if isinstance(edge, AccumulateGrad):
            tensor._accumulator, tensor._hooks = weakref.ref(edge), edge.hooks
        else:
            tensor._node = edge
        tensor._requires_grad = edge is not None
        return tensor


class PackedArray(Packed):
    """A bare array, such as a norm's statistics. Hooks see it as a tensor, and its node as the array that it was."""

    __slots__ = ("shape",)

    def __init__(self, shown: Array, kept: Array, pack: Pack, unpack: Unpack) -> None:
        super().__init__(SavedTensor(wrap(shown)), None, pack, unpack)
        self.shape = np.shape(kept) if np.size(kept) == shown.size else shown.shape

    def array(self, node: Node) -> Array:
        return super().array(node).reshape(self.shape)

    with_history = array


class Packer(Watcher):
    """One ``with saved_tensors_hooks(...)`` block. Only the innermost packs."""

    rank = Rank.SAVING

    def __init__(self, pack: Pack, unpack: Unpack) -> None:
        self.pack, self.unpack = pack, unpack

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # The ops of a backward pass come here one by one.
        if state.packers[-1] is not self or op.__name__ in ("backward", "grad"):
            return PASS
        if not (mode.recording or mode.transformed):  # forward mode records for itself, which is none of our business
            return PASS
        with self.paused():
            overwritten = _copies_of_overwritten(args, kwargs) if hasattr(op, "ordinary") else {}
            since = next_order()
            result = op(*args, **kwargs)
            for node in nodes_since(since, tensors_in(result, args[:1])):
                self._pack_node(node, overwritten)
        return result

    def _pack_node(self, node: Any, overwritten: dict[int, SavedTensor]) -> None:
        if not node.saved or isinstance(node, AsStridedBackward0):
            return
        owner = getattr(node, "write", node) if type(node).__name__ == "CopySlices" else node
        node.saved = values = list(node.saved)
        positions = dict(zip([*owner.saved_names, *range(len(values))], range(len(values))))
        named = {name: values[position] for name, position in positions.items()}
        shown = owner.for_hooks(**named) if hasattr(owner, "for_hooks") else _in_pytorchs_order(named)
        order = []
        for name, value in shown.items():
            position = positions[name]
            if type(value) in (SavedTensor, SavedResult):
                value = self.packed(overwritten.get(id(value.tensor), value), node)
            elif isinstance(value, np.ndarray):
                value = PackedArray(value, values[position], self.pack, self.unpack)
            values[position] = value
            if isinstance(value, Packed):
                node.holds_tensors = True
                order.append(position)
        if order != sorted(order):
            node.unpack = functools.partial(_unpack_in_order, weakref.ref(node), order)

    def packed(self, saved: SavedTensor, node: Node | None = None) -> SavedTensor:
        """A tensor that its op has already overwritten stays as it is, to be refused in the backward pass."""
        return Packed(saved, node, self.pack, self.unpack) if saved.tensor._writes[0] == saved.version else saved


class _State(threading.local):
    packers: tuple[Packer, ...] = ()
    refusal: str | None = None  # from `disable_saved_tensors_hooks`


state = _State()


def _copies_of_overwritten(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, SavedTensor]:
    """In ``x.mul_(x)`` hooks must see the operand as it was before the write."""
    target, *operands = tensors_in(args, kwargs) or [None]
    copies = {}
    for operand in operands:
        if operand._writes is target._writes and not isinstance(edge := edge_to(operand), AccumulateGrad):
            copy = wrap(np.array(operand._data))
            copy._node, copy._requires_grad, copy._writes = edge, edge is not None, [0]
            copies[id(operand)] = SavedTensor(copy)
    return copies


def _in_pytorchs_order(saved: dict[Any, Any]) -> dict[Any, Any]:
    """Inputs go by the alphabet, where `input` is "self", and results come last. Values with no name stay in line."""

    def key(name: str | int) -> tuple[int, Any]:
        if isinstance(name, int):
            return 0, name
        return (1, "self" if name == "input" else name) if type(saved[name]) is SavedTensor else (2, name)

    return {name: saved[name] for name in sorted(saved, key=key)}


def _unpack_in_order(reference: Callable[[], Any], order: Sequence[int], with_history: bool) -> Sequence[Any]:
    """`Node.unpack`, for a node whose tensors were not packed in the order in which it keeps them."""
    node = reference()
    if not node.saved:
        return Node.unpack(node, with_history)
    values = list(node.saved)
    for position in dict.fromkeys([*order, *range(len(values))]):
        if isinstance(value := values[position], SavedTensor):
            values[position] = value.with_history(node) if with_history else value.array(node)
    return values


class RawSavedTensor:
    """A node's ``_raw_saved_*`` attribute: one saved tensor, which can be given hooks of its own."""

    def __init__(self, node: Node, position: int) -> None:
        self._node, self._position = node, position

    def register_hooks(self, pack_hook: Pack, unpack_hook: Unpack) -> None:
        """Pack the tensor now, and unpack it whenever it is read."""
        if not (callable(pack_hook) and callable(unpack_hook)):
            raise TypeError("register_hooks(): incompatible function arguments: both hooks must be callable")
        values = self._node.saved
        if values is None:
            raise RuntimeError("Calling register_hooks on a saved tensor after it has been freed is forbidden.")
        saved = values[self._position] if self._position < len(values) else None
        if isinstance(saved, Packed):
            raise RuntimeError("Calling register_hooks on a saved tensor whose hooks have already been set.")
        if isinstance(saved, np.ndarray):
            values[self._position], self._node.holds_tensors = PackedArray(saved, saved, pack_hook, unpack_hook), True
        elif isinstance(saved, SavedTensor):
            values[self._position] = Packed(saved, self._node, pack_hook, unpack_hook)
        else:
            raise RuntimeError("Calling register_hooks on a saved tensor with value None is forbidden")
