"""The backward graph: one node for each op that ran, with an edge to the node behind each of its inputs."""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from minigrad.compat.deep_graphs import free_in_a_loop
from minigrad.core.base import TensorBase, count_write, wrap
from minigrad.core.hooks import Hook, Hooks, RemovableHandle
from minigrad.core.namespace import Ops as Ops
from minigrad.core.saved import SavedTensor
from minigrad.kernels import NARROW, WIDE
from minigrad.kernels.formats import copy_laid_like
from minigrad.kernels.memory import check_not_expanded

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

# The words in which derivatives are written.
Value = Any  # an array in an ordinary pass, and a Tensor under create_graph=True
Needs = Sequence[Any]  # for each input: None if its gradient is not wanted, so `needs[0] and ...` skips the work
Grads = Sequence[Any]  # for each input: its gradient, or None

# Counts down, so that the newest node is the smallest. A node is always newer than the nodes that it has edges to.
next_order = itertools.count(0, -1).__next__


class _PrintsItsName(type):
    def __repr__(cls) -> str:
        return f"<class '{getattr(cls, 'printed_home', '')}{cls.__name__}'>"


class Node(metaclass=_PrintsItsName):
    """One op in the graph. A subclass is named as PyTorch names it, and gives the derivative:

        def backward(self, xp, grad, needs, *saved) -> Grads

    It need not undo broadcasting or cast, and must not write to `grad` or to what was saved.
    """

    edges: Sequence[Node | None] = ()  # for each input: where its gradient goes, or None for a constant
    order: float  # from `next_order`
    shape: Any = None  # of the op's result, and so of the gradient that arrives here
    dtype: Any = None
    saved: Any = ()  # the extra arguments of `backward`, each tensor as a SavedTensor; None once freed
    saved_names: Sequence[str] = ()  # as `backward` calls them
    holds_tensors = False  # if not, there is nothing to free
    read_by: dict[str, int] = {}  # a saved tensor that the gradient of one input alone reads is kept only for that
    readers: dict[int, int] = {}  # the same, by position in `saved`
    hooks: Hooks | None = None
    forward_stack: list[str] | None = None  # under detect_anomaly

    if sys.platform == "emscripten":
        __del__ = free_in_a_loop

    def __init_subclass__(cls, name: str | None = None) -> None:
        cls.__name__ = name or cls.__name__
        if "backward" in vars(cls):
            _self, _xp, _grad, _needs, *cls.saved_names = inspect.getargs(inspect.unwrap(cls.backward).__code__).args
            for position, saved in enumerate(cls.saved_names):
                public = "self" if saved == "input" else saved
                setattr(cls, f"_saved_{public}", property(functools.partial(_read_saved, position)))
                setattr(cls, f"_raw_saved_{public}", property(functools.partial(raw_saved, position)))
        cls.readers = {place: cls.read_by[name] for place, name in enumerate(cls.saved_names) if name in cls.read_by}

    def backward(self, *args: Any, **kwargs: Any) -> Grads:
        """The gradient for each input, given the gradient of the result."""
        raise NotImplementedError

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        """The derivative at the saved values. No gradient in gives none out."""
        saved = self.unpack(xp.records) if self.holds_tensors else self.saved
        if grad is None:
            return [None] * len(needs)
        if self.dtype is not WIDE and self.dtype.char in NARROW:
            grad, *saved = map(xp.widen, (grad, *saved))
        return self.backward(xp, grad, needs, *saved) if saved else self.backward(xp, grad, needs)

    def unpack(self, with_history: bool) -> Sequence[Any]:
        """The saved values, with each tensor as an array or, `with_history`, as a tensor."""
        if self.saved is None:
            raise RuntimeError(
                "Trying to backward through the graph a second time (or directly access saved tensors after they have "
                "already been freed). Saved intermediate values of the graph are freed when you call .backward() or "
                "autograd.grad(). Specify retain_graph=True if you need to backward through the graph a second time or "
                "if you need to access saved tensors after calling backward."
            )
        values = []
        for value in self.saved:
            if isinstance(value, SavedTensor):
                value = value.with_history(self) if with_history else value.array(self)
            values.append(value)
        return values

    def __lt__(self, other: Node) -> bool:
        return False  # leaves tie in the backward pass's heap

    def output(self, index: int) -> Node:
        """The node at which the gradient for one of this op's results arrives."""
        return self

    def origin(self) -> tuple[Node, int]:
        """The inverse of `output`: the op, and which of its results."""
        return self, 0

    def op_name(self) -> str:
        """The op's name, for error messages."""
        return type(self).__name__.removesuffix("Backward0")

    # What users and graph viewers see of a grad_fn.

    def __repr__(self) -> str:
        return f"<{getattr(self, 'printed_home', '')}{type(self).__name__} object at {id(self):#x}>"

    @property
    def metadata(self) -> dict[str, Any]:
        """A dict for the user's own notes on this node."""
        return self.__dict__.setdefault("notes", {})

    def name(self) -> str:
        """The node's name, such as ``MulBackward0``."""
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Any, int], ...]:
        """For each input: the node that gets its gradient (or None), and which of that node's results it was."""
        return tuple((None, 0) if edge is None else edge.origin() for edge in self.edges)

    def own_hooks(self) -> Hooks:
        """This node's hooks, made on first use."""
        if self.hooks is None:
            self.hooks = Hooks()
        return self.hooks

    def register_prehook(self, hook: Hook) -> RemovableHandle:
        """Call ``hook(grad_outputs)`` before this node runs. It may return others to use instead."""
        return RemovableHandle(self.own_hooks().before, hook)

    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call ``hook(grad_inputs, grad_outputs)`` after this node has run. It may return new grad_inputs."""
        return RemovableHandle(self.own_hooks().after, hook)

    def __call__(self, *grads: Tensor) -> Any:
        """Apply this node by hand, as lessons do."""
        return grads[0]._pass_through(self, grads)


def _read_saved(position: int, node: Any) -> Any:
    values = node.unpack(with_history=True) if node.saved is None else node.saved
    if position >= len(values):  # an op may leave out a trailing value that is the default of its `backward`
        return inspect.signature(node.backward).parameters[node.saved_names[position]].default
    return values[position].with_history(node) if isinstance(values[position], SavedTensor) else values[position]


def raw_saved(position: int, node: Node) -> Any:
    """A saved tensor as something to register hooks on. Those live outside the core, and load on first use."""
    return importlib.import_module("minigrad.autograd.packing").RawSavedTensor(node, position)


_leaves = threading.RLock()  # threads may share a leaf


class AccumulateGrad(Node):
    """Where the graph ends: adds the gradient to a leaf's ``.grad``."""

    variable: Tensor

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        if grad is not None and self.variable._requires_grad:
            add_to_grad(xp, self.variable, grad)
        return ()

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"


def add_to_grad(xp: Ops, tensor: Tensor, grad: Value) -> None:
    """The first gradient is copied, since other nodes, or the caller, may hold the same array."""
    with _leaves:
        held, data = tensor._grad, tensor._data
        if xp.records:
            tensor._grad = xp.copy_(xp.empty_like(tensor), grad) if held is None else held + grad
        elif held is None:
            tensor._grad = wrap(copy_laid_like(data, grad))
        else:
            check_not_expanded(held._data)
            held._data += grad
            count_write(held)


def accumulator(leaf: Any) -> AccumulateGrad:
    """A leaf's one AccumulateGrad, which lives as long as some graph has an edge to it."""
    node = leaf._accumulator and leaf._accumulator()
    if node is None:
        node, data = AccumulateGrad(), leaf._data
        node.variable, node.hooks, node.order = leaf, leaf._hooks, next_order()
        node.shape, node.dtype = data.shape, data.dtype
        with _leaves:
            node = (leaf._accumulator and leaf._accumulator()) or node  # another thread may have been first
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
    _data = property(lambda self: self)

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
        return (self.outputs[index]() if index in self.outputs else None) or Output(self, index)

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        saved = self.unpack(xp.records)
        if grad is None:
            return [None] * len(needs)
        if self.layouts[0][1].char in NARROW:
            grad, saved = OutputGrads(zip(grad, map(xp.widen, grad.values()))), [*map(xp.widen, saved)]
        return self.backward(xp, grad, needs, *saved)

    def filled(self, xp: Ops, grad: OutputGrads) -> list[Value]:
        """Every result's gradient, with zeros for those that were not used."""
        some = next(iter(grad.values()))
        return [grad[i] if i in grad else xp.new_zeros(some, self.layouts[i][0]) for i in range(len(self.layouts))]


class Output(Node):
    """Collects the gradient for one result of a `MultiNode`."""

    def __init__(self, node: MultiNode, index: int) -> None:
        self.edges: tuple[Node] = (node,)
        self.index = index
        self.shape, self.dtype = node.layouts[index]
        self.order = node.order - 1 / (index + 2)  # just ahead of the op, in the order of its results
        node.outputs[index] = weakref.ref(self)

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        return (None if grad is None else OutputGrads({self.index: grad}),)

    def origin(self) -> tuple[Node, int]:
        return self.edges[0], self.index
