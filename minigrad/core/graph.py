"""The backward graph: one node for each op that ran, with an edge to the node behind each of its inputs."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core import dtypes
from minigrad.core.base import TensorBase, count_write, wrap
from minigrad.core.hooks import Hook, Hooks, RemovableHandle
from minigrad.core.memory import check_not_expanded

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

# The words in which derivatives are written.
Ops = Any  # the namespace `xp`: array kernels in an ordinary pass, recorded ops under create_graph=True
Value = Any  # likewise an array, or a Tensor
Needs = Sequence[Any]  # for each input: None if its gradient is not wanted, so `needs[0] and ...` skips the work
Grads = Sequence[Any]  # for each input: its gradient, or None

# Counts down, so that the newest node is the smallest. A node is always newer than the nodes that it has edges to.
next_order = itertools.count(0, -1).__next__


class Node:
    """One op in the graph. A subclass is named as PyTorch names it, and gives the derivative:

        def backward(self, xp, grad, needs, *saved) -> Grads

    It need not undo broadcasting or cast, and must not write to `grad` or to what was saved.
    """

    edges: Sequence[Node | None] = ()  # for each input: where its gradient goes, or None for a constant
    order: int  # from `next_order`
    shape: Any = None  # of the op's result, and so of the gradient that arrives here
    dtype: Any = None
    saved: Any = ()  # the extra arguments of `backward`, tensors as their arrays; None once freed
    # For each tensor in `saved`: its position, the tensor (for a result of this op, which result), its version
    # counter and the count at the time. None if the op saves no tensor, and so has nothing to free.
    sources: Any = None
    # Maps a position in `saved` to the one input whose gradient reads it. If that input needs none, it is not kept.
    read_by: dict[int, int] = {}
    hooks: Hooks | None = None
    forward_stack: list[str] | None = None  # under detect_anomaly

    def __init_subclass__(cls, name: str | None = None) -> None:
        cls.__module__ = "builtins"  # prints as <MulBackward0 object at ...>
        cls.__name__ = cls.__qualname__ = name or cls.__name__
        if "backward" in vars(cls):  # each parameter after (self, xp, grad, needs) can be read as `_saved_NAME`
            code = cls.backward.__code__
            for position, parameter in enumerate(code.co_varnames[4 : code.co_argcount]):
                setattr(cls, f"_saved_{'self' if parameter == 'input' else parameter}", _saved_attribute(position))

    def backward(self, *args: Any, **kwargs: Any) -> Grads:
        raise NotImplementedError

    def saved_arrays(self) -> Sequence[Any]:
        """The saved values, unless they have been freed or written to since."""
        if self.saved is None:
            raise RuntimeError(
                "Trying to backward through the graph a second time (or directly access saved tensors after they have "
                "already been freed). Saved intermediate values of the graph are freed when you call .backward() or "
                "autograd.grad(). Specify retain_graph=True if you need to backward through the graph a second time or "
                "if you need to access saved tensors after calling backward."
            )
        for position, source, writes, count in self.sources or ():
            if writes[0] != count:
                raise RuntimeError(self._describe_overwrite(self.saved[position], source, writes[0], count))
        return self.saved

    def saved_with_history(self) -> list[Any]:
        """The saved values with tensors as tensors, so that a derivative computed from them has a graph of its own."""
        values = list(self.saved_arrays())
        for position, source, writes, _ in self.sources or ():
            if type(source) is int:
                # A node cannot hold its own result, which holds the node. Put that tensor together again.
                node, source = self.output(source), wrap(values[position])
                source._node, source._requires_grad, source._writes = node, True, writes
            values[position] = source
        return values

    def output(self, index: int) -> Node:
        """The node at which the gradient for one of this op's results arrives."""
        return self

    def origin(self) -> tuple[Node, int]:
        """The inverse of `output`: the op, and which of its results."""
        return self, 0

    def _describe_overwrite(self, data: Any, source: Any, version: int, expected: int) -> str:
        maker = self.output(source) if type(source) is int else source._node
        made_by = f", which is output {maker.origin()[1]} of {maker.origin()[0].op_name()}," if maker else ""
        return (
            "one of the variables needed for gradient computation has been modified by an inplace operation: "
            f"[torch.{dtypes.legacy_name(data.dtype)}Tensor {list(data.shape)}]{made_by} is at version {version}; "
            f"expected version {expected} instead. Hint: enable anomaly detection to find the operation that failed "
            "to compute its gradient, with torch.autograd.set_detect_anomaly(True, check_nan=False)."
        )

    def op_name(self) -> str:
        return type(self).__name__.removesuffix("Backward0")

    # What users and graph viewers see of a grad_fn.

    @property
    def metadata(self) -> dict[str, Any]:
        return self.__dict__.setdefault("notes", {})

    def name(self) -> str:
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        return tuple((None, 0) if edge is None else edge.origin() for edge in self.edges)

    def own_hooks(self) -> Hooks:
        if self.hooks is None:
            self.hooks = Hooks()
        return self.hooks

    def register_prehook(self, hook: Hook) -> RemovableHandle:
        return RemovableHandle(self.own_hooks().before, hook)

    def register_hook(self, hook: Hook) -> RemovableHandle:
        return RemovableHandle(self.own_hooks().after, hook)

    def __call__(self, *grads: Tensor) -> Any:
        """Apply this node by hand, as lessons do."""
        return grads[0]._pass_through(self, grads)


def _saved_attribute(position: int) -> property:
    def read(node: Any) -> Any:
        # An op may leave out a trailing value that is the default of its `backward`.
        values, code = node.saved_with_history(), node.backward.__code__
        return (
            values[position] if position < len(values) else node.backward.__defaults__[position + 4 - code.co_argcount]
        )

    return property(read)


class AccumulateGrad(Node):
    """Where the graph ends: adds the gradient to a leaf's ``.grad``."""

    variable: Tensor

    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        if self.variable._requires_grad:
            add_to_grad(xp, self.variable, grad)
        return ()

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"


def add_to_grad(xp: Ops, tensor: Tensor, grad: Value) -> None:
    """The first gradient is copied, since other nodes, or the caller, may hold the same array."""
    held = tensor._grad
    if xp.records:
        tensor._grad = xp.copy_(xp.empty_like(tensor), grad) if held is None else held + grad
    elif held is None:
        data = tensor._data
        tensor._grad = wrap(
            np.array(grad, order="C") if data.flags.c_contiguous else xp.copy_(xp.empty_like(data), grad)
        )
    else:
        data = held._data
        if 0 in data.strides:
            check_not_expanded(data)
        data += grad
        count_write(held)


def accumulator(leaf: Any) -> AccumulateGrad:
    """A leaf's one AccumulateGrad, which lives as long as some graph has an edge to it."""
    node = leaf._accumulator and leaf._accumulator()
    if node is None:
        node = AccumulateGrad()
        node.variable, node.hooks, node.order = leaf, leaf._hooks, next_order()
        node.shape, node.dtype = leaf._data.shape, leaf._data.dtype
        leaf._accumulator = weakref.ref(node)
    return node


def edge_to(tensor: TensorBase) -> Node | None:
    """The node that receives a tensor's gradient."""
    if tensor._view is not None:
        tensor._view.refresh(tensor)
    return tensor._node or (accumulator(tensor) if tensor._requires_grad else None)


class OutputGrads(dict[int, Any]):
    """The gradients of an op with several results, by position. A result that was not used has none."""

    shape = dtype = None  # as on a MultiNode, so the backward pass finds nothing to conform

    def __add__(self, other: OutputGrads) -> OutputGrads:
        self.update(other)
        return self


class MultiNode(Node):
    """An op with several results, whose `grad` is an `OutputGrads`.

    Each result gets a hidden `Output` node in front, so the backward pass still sees one gradient for each node.
    """

    layouts: list[Any]  # the shape and dtype of each result
    outputs: dict[int, weakref.ref[Output]]

    def output(self, index: int) -> Node:
        node = self.outputs[index]() if index in self.outputs else None
        if node is None:
            node = Output(self, index)
            self.outputs[index] = weakref.ref(node)
        return node

    def filled(self, xp: Ops, grad: OutputGrads) -> list[Value]:
        """Every result's gradient, with zeros for those that were not used."""
        some = next(iter(grad.values()))
        return [grad[i] if i in grad else xp.new_zeros(some, shape) for i, (shape, _) in enumerate(self.layouts)]


class Output(Node):
    """Collects the gradient for one result of a `MultiNode`."""

    def __init__(self, node: MultiNode, index: int) -> None:
        self.edges: tuple[Node] = (node,)
        self.index = index
        self.shape, self.dtype = node.layouts[index]
        self.order = next_order()

    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (OutputGrads({self.index: grad}),)

    def origin(self) -> tuple[Node, int]:
        return self.edges[0], self.index
