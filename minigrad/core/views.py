"""Views: tensors that share memory with a base, and whose history must follow writes to that memory.

base = x * 1            MulBackward0
row = base[0]           SelectBackward0 -> MulBackward0
row.mul_(k)             base: CopySlices -> (MulBackward0, k)    with the write's own node inside
row.grad_fn             AsStridedBackward0 -> CopySlices         rebuilt on demand, as for any older view
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core.base import TensorBase, wrap
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, Value, edge_to, next_order
from minigrad.core.mode import mode
from minigrad.core.record import record, record_many
from minigrad.kernels import Array
from minigrad.kernels.memory import positions_in

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

# Why a view's history cannot be rebuilt after a write.
MADE_WITHOUT_GRAD = "was created in no_grad mode"
ONE_OF_MANY = "is the output of a function that returns multiple views"
FROM_FUNCTION = "was created inside a custom Function"


class View:
    """What a tensor keeps in `_view` if it looks into the memory of another."""

    __slots__ = ("base", "version", "restriction")

    base: Tensor  # the owner of the memory, never itself a view
    version: int  # the count of writes for which the view's node is right
    restriction: str | None  # one of the reasons above

    def refresh(self, tensor: TensorBase) -> None:
        """Bring a view's node up to date with its base."""
        base = self.base
        if self.version != tensor._writes[0] and (base._requires_grad or tensor._node is not None):
            if self.is_orphan(tensor):
                tensor._view = None
                return
            self.check_unrestricted("its base or another view of its base has been modified inplace")
            self.version = tensor._writes[0]
            node = AsStridedBackward0()
            node.saved = (positions_in(base._data, tensor._data), base._data.shape)
            attach(tensor, node, [edge_to(base)])

    def is_orphan(self, tensor: TensorBase) -> bool:
        """Whether ``base.data = ...`` has moved the base to other memory, where the view sees no writes."""
        return tensor._data.size > 0 and not np.may_share_memory(self.base._data, tensor._data)

    def check_unrestricted(self, event: str) -> None:
        if self.restriction is not None:
            raise RuntimeError(
                f"A view {self.restriction} and {event}. Its gradient would be ambiguous: "
                "clone the view first, or replace the inplace operation by an out-of-place one."
            )


def mark_view(result: Tensor, source: Any, restriction: str | None = None) -> Tensor:
    result._view = view = View()
    parent = source._view
    view.base = source if parent is None else parent.base
    view.restriction = (restriction or (parent and parent.restriction)) if mode.recording else MADE_WITHOUT_GRAD
    result._writes = writes = source._writes
    view.version = writes[0]
    return result


def record_view(kind: type[Node], data: Array, input: Tensor, *saved: Any) -> Tensor:
    """`record` for an op whose result shares the memory of its input."""
    return mark_view(record(kind, data, (input,), *saved) if saved else record(kind, data, (input,)), input)


def record_views(kind: type[MultiNode], arrays: Sequence[Array], input: Tensor, *saved: Any) -> tuple[Tensor, ...]:
    return tuple([mark_view(result, input, ONE_OF_MANY) for result in record_many(kind, arrays, (input,), *saved)])


def attach(tensor: TensorBase, node: Node, edges: Sequence[Node | None]) -> None:
    """Make a fresh `node` the newest step in a tensor's history."""
    node.edges, node.order = edges, next_order()
    node.shape, node.dtype = tensor._data.shape, tensor._data.dtype
    replace_node(tensor, node)


def replace_node(tensor: TensorBase, node: Node) -> None:
    """A retain_grad moves along to the new node; other hooks stay behind."""
    hooks = tensor._node and tensor._node.hooks
    if hooks and hooks.retained is not None:
        node.own_hooks().retained, hooks.retained = hooks.retained, None
    tensor._node, tensor._requires_grad = node, True


def rebase(tensor: TensorBase, node: Node) -> None:
    """Enter a write into the graph. `node` describes it, and has its first edge to the values that were replaced."""
    if tensor._view is None or tensor._view.is_orphan(tensor):
        replace_node(tensor, node)
        return
    base = tensor._view.base
    copy = CopySlices()
    copy.write, copy.positions = node, positions_in(base._data, tensor._data)
    copy.saved, copy.holds_tensors, copy.forward_stack = node.saved, node.holds_tensors, node.forward_stack
    attach(base, copy, [edge_to(base), *node.edges[1:]])
    node.saved, node.holds_tensors = (), False


class AsStridedBackward0(Node):
    """Any view at all, described by the positions in its base that it reads."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, positions: Array, shape: tuple[int, ...]) -> Grads:
        flat = xp.new_zeros(grad, (int(np.prod(shape)),))
        return (xp.index_put(flat, (wrap(positions.reshape(-1)),), grad.reshape(-1), True).reshape(shape),)


class CopySlices(Node):
    """A write through a view, seen from the base: inside the view the write's derivative applies, outside nothing."""

    write: Node
    positions: Array

    def backward(self, xp: Ops, grad: Value, needs: Needs, *saved: Any) -> Grads:
        whole = grad.reshape(-1)
        inside, *others = self.write.backward(xp, whole[self.positions], needs, *saved)
        flat = xp.clone(whole)  # a single position indexes as a view, which the write below must not reach
        flat[self.positions] = 0 if inside is None else xp.type_as(inside, flat)
        return flat.reshape(grad.shape), *others

    def output(self, index: int) -> Node:
        # A result that the write saved is the view, not the whole base.
        node = AsStridedBackward0()
        node.saved = (self.positions, self.shape)
        node.edges, node.order, node.shape, node.dtype = [self], next_order(), self.positions.shape, self.dtype
        return node

    def name(self) -> str:
        return "torch::autograd::CopySlices"


class CopyBackwards(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return needs[0] and xp.zeros_like(grad), grad

    def name(self) -> str:
        return "torch::autograd::CopyBackwards"
