"""What a graph forgets, noted as it happens: values, constants, the names of ops, and the gradient on each edge."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import re
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from minigrad._tensor import Tensor
from minigrad.core.door import PASS, watchers
from minigrad.core.graph import MultiNode, Node, Output, edge_to, next_order
from minigrad.core.hooks import RemovableHandle
from minigrad.core.mode import mode, this_pass
from minigrad.core.record import onlookers
from minigrad.core.saved import SavedResult, SavedTensor
from minigrad.kernels import Array
from minigrad.overrides.watcher import Rank, Watcher, nodes_since, tensors_in


class Operand(NamedTuple):
    """One input of an op, as it was when the op ran."""

    edge: int | None  # its position among the node's edges, or None for a constant
    value: str | None
    shape: tuple[int, ...] = ()
    tensor: weakref.ref[Tensor] | None = None  # by which a constant finds its name


class Flow(NamedTuple):
    """A node's turn in one backward pass."""

    of_pass: object
    turn: int
    arriving: list[Array | None]  # for each result
    sent: list[Array | None]  # along each edge


@dataclass
class Notes:
    """All that is known of one node."""

    value: str | None = None
    op: str | None = None
    operands: list[Operand] = field(default_factory=list)
    flow: Flow | None = None


recorded: weakref.WeakKeyDictionary[Node, Notes] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def recording() -> Iterator[None]:
    """Note every op of this block with its constants and its value, and the gradients that later pass through it."""
    is_nested = any(isinstance(each, _Recorder) and each.thread == threading.get_ident() for each in watchers)
    with contextlib.nullcontext() if is_nested else _Recorder():
        yield


class _Recorder(Watcher):
    """It never pauses, so that it also sees the ops of which another op is made."""

    rank = Rank.RECORDING
    is_own_call = False

    def install(self) -> None:
        super().install()
        onlookers.append(self._note)

    def remove(self) -> None:
        super().remove()
        onlookers.remove(self._note)

    def _note(self, result: Tensor) -> None:
        """Some steps of an op, such as the views of `einsum`, pass no door."""
        node = result._node
        if self.thread == threading.get_ident() and node is not None and not isinstance(node, MultiNode):
            listen(node, recorded.setdefault(node, Notes(numbers(result._data))))

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.is_own_call or not mode.recording or isinstance(getattr(Tensor, op.__name__, None), property):
            self.is_own_call = False
            return PASS
        # Before the call, which may overwrite them.
        inputs = {id(each): (edge_to(each), numbers(each._data)) for each in tensors_in(args, kwargs)}
        since, self.is_own_call = next_order(), True
        try:
            result = op(*args, **kwargs)
        finally:
            self.is_own_call = False
        results = tensors_in(result, args[:1])
        nodes = nodes_since(since, results)
        values: dict[Any, str] = {node: value for node, value in inputs.values() if node in recorded}
        for tensor in results + [each._view.base for each in results if each._view is not None]:
            if tensor._node in nodes:
                values[tensor._node] = numbers(tensor._data)
        for node in nodes:
            if node not in recorded:
                listen(node, recorded.setdefault(node, Notes()))
            recorded[node].operands = recorded[node].operands or operands_in_graph(node)
        for maker, value in values.items():
            recorded[maker].value = recorded[maker].value or value
        made = [node for node in nodes if not isinstance(node, Output)]
        if len(made) == 1 and not (op.__name__.startswith("_") and recorded[made[0]].op):
            _describe(made[0], op, args, kwargs, inputs)
        return result


def _describe(node: Node, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], inputs: dict[int, Any]) -> None:
    """Note the call that made `node`. Its tensors and the numbers of arithmetic are operands, the rest options."""
    is_function = isinstance(args[0], type) if args else False
    ordinary = getattr(op, "ordinary", op)
    parameters = _signature(ordinary).parameters
    names = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    operands, options, free = [], [], dict(enumerate(node.edges))
    for name, value in [*itertools.zip_longest(names[: len(args)], args), *kwargs.items()][is_function:]:
        is_default = name in parameters and isinstance(value, _PLAIN) and value == parameters[name].default
        is_operand = name in _OPERANDS or (hasattr(ordinary, "is_elementwise") and name in names and not is_default)
        if tensors := tensors_in(value):
            for tensor in tensors:
                edge, text = inputs[id(tensor)]
                position = next((each for each in free if edge is not None and free[each] is edge), None)
                free.pop(position, None)  # type: ignore[arg-type]
                if position is not None or edge is None:
                    operands.append(Operand(position, text, tensor._data.shape, weakref.ref(tensor)))
        elif is_operand and isinstance(value, int | float | np.number):
            operands.append(Operand(None, numbers(value)))
        elif value is not None and not is_default and (text := _option(value)):
            options.append(f"{name}={text}" if name in kwargs or name in ("dim", "p", "alpha", "keepdim") else text)
    title = args[0].__name__ if is_function else op.__name__.lstrip("_").removesuffix("__").removesuffix("_method")
    listed = ", ".join(options)
    recorded[node].op = f"{title}({listed if len(listed) <= 24 else '…'})" if options else title
    recorded[node].operands = operands


_OPERANDS = "input", "other", "exponent", "value"
_PLAIN = int, float, str
_signature = functools.lru_cache(inspect.signature)


def _option(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_option, value))}]"
    if isinstance(value, slice):
        bounds = [value.start, value.stop] + [value.step] * (value.step is not None)
        return ":".join("" if bound is None else _option(bound) for bound in bounds)
    if isinstance(value, float):
        return numbers(value)
    return "..." if value is ... else str(value) if value is None or isinstance(value, (*_PLAIN, np.number)) else ""


_turns = itertools.count()


def listen(node: Node, notes: Notes) -> RemovableHandle:
    """Have each backward pass through `node` leave its `Flow` in `notes`."""

    def hook(sent: Any, arriving: Any) -> None:
        _, _, of_pass = this_pass.get()
        notes.flow = Flow(of_pass.setdefault(Flow, object()), next(_turns), _copies(arriving), _copies(sent))

    # The hidden node in front of each of several results has nothing of its own to tell.
    return RemovableHandle({} if isinstance(node, Output) else node.own_hooks().after, hook)


def _copies(grads: Any) -> list[Array | None]:
    return [None if grad is None else np.array(grad._data) for grad in grads]


def operands_in_graph(node: Node) -> list[Operand]:
    """Where the call was not seen, the constants are those that the derivative saved."""
    saved = dict(zip(node.saved_names, node.saved or ()))
    constants = []
    for name, value in saved.items():
        if type(value) is SavedTensor and edge_to(tensor := value.tensor) is None:
            text = numbers(tensor._data) if tensor._writes[0] == value.version else None
            constants.append(Operand(None, text, tensor._data.shape, weakref.ref(tensor)))
        elif name in ("input", "other", "exponent") and isinstance(value, int | float | np.number):
            constants.append(Operand(None, numbers(value)))
    operands = []
    for position, edge in enumerate(node.edges):
        if edge is not None:
            operands.append(Operand(position, None))
        elif constants or re.match(r"(Add|Sub|Mul|Div)Backward", node.name()):
            operands.append(constants.pop(0) if constants else Operand(None, None))
    return operands + constants


def saved_values(node: Node) -> Iterator[tuple[Node | None, Array]]:
    """The intact tensors that a node keeps for its derivative, each with the node that made it."""
    for saved in node.saved or ():
        if type(saved) in (SavedTensor, SavedResult) and saved.tensor._writes[0] == saved.version:
            yield edge_to(saved.with_history(node)), saved.tensor._data


def numbers(data: Any) -> str:
    """A few numbers in full; of more, the range and the mean."""
    data = np.asarray(data)
    if data.ndim == 0:
        return _number(data)
    if data.size == 0:
        return "[]"
    if data.size > 12 or max(data.shape, default=0) > 6:
        with np.errstate(all="ignore"):
            return f"{_number(data.min())} to {_number(data.max())}\nmean {_number(data.mean(dtype=np.float64))}"
    width = max(len(_number(number)) for number in data.flat) if data.ndim > 1 else 0
    formatter: Any = {"all": lambda number: _number(number).rjust(width)}
    return np.array2string(data, 200, separator=" ", threshold=12, formatter=formatter).replace("\n\n", "\n")


def _number(number: Any) -> str:
    if number.dtype.kind in "biu":
        return str(number)
    value = float(number) + 0  # which turns -0 into 0
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"
