"""A trace is a rehearsal: the function runs once on copies of its tensors, and then all that it changed is put back."""

from __future__ import annotations

import dataclasses
import inspect
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compiler.following import Follower
from minigrad.compiler.patching import new_tape, patched
from minigrad.compiler.state import Input, State
from minigrad.compiler.tape import NotWorthwhile, Step, Traced, Untraceable
from minigrad.core import dtypes
from minigrad.core.backward import run_backward
from minigrad.core.base import INFERENCE, Size
from minigrad.core.graph import AccumulateGrad, Node, edge_to
from minigrad.core.mode import mode
from minigrad.core.saved import SavedTensor
from minigrad.core.views import View
from minigrad.nn import Module
from minigrad.nn.functional.attention import Kernels
from minigrad.ops.namespaces import ARRAYS
from minigrad.utils._pytree import tree_flatten

_CONSTANTS = int, float, str, Size, np.number, dtypes.dtype, type(None)


@dataclasses.dataclass(eq=False)
class Made:
    """A tensor that the call made, and that outlives it."""

    array: Traced
    requires_grad: bool
    spent: str | None  # the name of its node, if a backward pass inside the call has freed its graph


@dataclasses.dataclass
class Backward:
    """For a result that still has its graph: the pass that leads from it to the inputs, and to older results."""

    output: Made
    seed: Traced
    steps: list[Step]
    grads: dict[Input | Made, Traced]
    saved: list[Input | Made]  # what must not be written to until then
    frees: bool  # whether the graph saved any tensor at all, and so refuses a second pass
    view: View | None  # if the result is one


@dataclasses.dataclass
class Trace:
    state: State
    steps: list[Step] = dataclasses.field(default_factory=list)
    leaves: list[Any] = dataclasses.field(
        default_factory=list
    )  # of the result: an Input, a Made, a Traced or a constant
    structure: Any = None
    grads: dict[Input, Any] = dataclasses.field(default_factory=dict)  # each `.grad` that was replaced
    writes: dict[Input, int] = dataclasses.field(default_factory=dict)
    flagged: list[Input] = dataclasses.field(default_factory=list)  # those on which it calls `requires_grad_()`
    made: dict[int, Made] = dataclasses.field(default_factory=dict)
    backwards: list[Backward] = dataclasses.field(default_factory=list)  # oldest result first
    ran_backward: bool = False
    generators: dict[Any, Any] = dataclasses.field(default_factory=dict)


def trace_call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Trace:
    """Raises Untraceable if a replay could not be trusted. Either way, the call has had no effect."""
    tape = new_tape()
    state = State(tape)
    trace, follower = Trace(state), Follower(state)
    switches = mode.recording, mode.inference, dtypes.default_float, Kernels.flash
    try:
        with patched(tape, state.settings, trace.generators), _warnings_as_errors():
            _enter(state, function, args, kwargs)
            with follower.following():
                result = function(*args, **kwargs)
            if switches != (mode.recording, mode.inference, dtypes.default_float, Kernels.flash):
                raise Untraceable("it changes the grad mode, the default dtype or the choice of kernels for good")
            trace.ran_backward = follower.ran_backward
            _note_effects(trace, result)
            if "param_groups" in follower.user_names:
                state.pin_settings()
            if "getattr" in follower.user_names:
                for each in state.inputs.values():
                    state.require(f"len({each.variable}.__dict__) == {len(vars(each.tensor))}")
    except Untraceable as error:
        error.where = error.where or follower.where
        raise
    except Exception as error:  # the eager call will show whether that is the function's own
        raise NotWorthwhile(f"its trace raised {type(error).__name__}: {error}", follower.where) from error
    finally:
        tape.thread = None
        mode.recording, mode.inference, dtypes.default_float, Kernels.flash = switches
        changed = state.restore()
        for generator, before in trace.generators.items():
            generator.set_state(before)
    if changed:
        _refuse_changes(changed, follower, state)
    return trace


def _warnings_as_errors() -> Any:
    """Filters hold for the whole process, so this one's category takes in only what the traced thread raises."""
    thread = threading.get_ident()
    matcher = type("Matcher", (type,), {"__subclasscheck__": lambda *_: threading.get_ident() == thread})
    return warnings.catch_warnings(action="error", category=matcher("InTracedThread", (Warning,), {}))


def foretold(trace: Trace, result: Any) -> bool:
    """Whether the eager call that followed a trace came out as the trace did. If not, a kernel took another way."""
    leaves = tree_flatten(result, lambda value: type(value) is Size)[0]
    pairs = [*zip(trace.leaves, leaves), *[(grad, each.tensor._grad) for each, grad in trace.grads.items()]]
    pairs += [(each.traced, each.tensor) for each in trace.state.inputs.values()]
    return len(leaves) == len(trace.leaves) and all(_agree(*pair) for pair in pairs)


def _agree(traced: Any, real: Any) -> bool:
    traced = traced.array if type(traced) is Made else traced
    if type(traced) is not Traced:
        return True
    ours, theirs = (np.asarray(each, np.float64) for each in (traced.value, getattr(real, "_data", real)))
    return np.array_equal(ours, theirs, equal_nan=True)


def _enter(state: State, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    state.visit_constant(function, getattr(function, "__name__", "model"))
    is_module = function is Module.__call__  # which is how a compiled module calls its original
    code = getattr(
        inspect.unwrap(args[0].forward if is_module else getattr(function, "forward", function)), "__code__", None
    )
    names = (
        ["model"] * is_module + [name for name in code.co_varnames[: code.co_argcount] if name != "self"]
        if code
        else []
    )
    state.require(f"len(args) == {len(args)}")
    for index, arg in enumerate(args):
        state.visit(arg, f"args[{index}]", names[index] if len(args) <= len(names) else f"arg{index}")
    state.visit(kwargs, "kwargs", "kwargs")
    for leaf in tree_flatten((args, kwargs))[0]:
        if id(leaf) in state.inputs:
            state.inputs[id(leaf)].is_argument = True


def _refuse_changes(changed: list[tuple[Any, str]], follower: Follower, state: State) -> None:
    for thing, label in changed:
        if id(thing) not in state.optimizer_tables:
            words = [word for word in reversed(re.split(r"\W", label)) if word in follower.places]
            raise Untraceable(f"it changes `{label}`", follower.places[words[0]] if words else follower.where)
    raise NotWorthwhile("its optimizer has yet to make its state")


def _note_effects(trace: Trace, result: Any) -> None:
    state = trace.state
    given = {id(thing) for thing, _, _ in state.copies}
    leaves, trace.structure = tree_flatten(result, lambda value: id(value) in given or type(value) is Size)
    tensors: dict[int, Tensor] = {}

    def describe(value: Any) -> Any:
        if not isinstance(value, Tensor):
            if type(value) is not Traced and not isinstance(value, _CONSTANTS):
                raise Untraceable(f"it returns a {type(value).__name__}")
            return value
        if id(value) in state.inputs:
            return state.inputs[id(value)]
        if type(value) is not Tensor or type(value._data) is not Traced or vars(value) or value._grad is not None:
            raise Untraceable("it returns a tensor that holds more than its values")
        if (value._writes[0] == INFERENCE) != mode.inference:
            raise Untraceable("it switches inference mode for a tensor that it returns")
        tensors[id(value)] = value
        return trace.made.setdefault(id(value), Made(value._data, value.requires_grad, None))

    trace.leaves = [describe(leaf) for leaf in leaves]
    for each in state.inputs.values():
        tensor, label = each.tensor, each.traced.name
        if (
            tensor._data is not each.traced
            or tensor._requires_grad < each.requires_grad
            or tensor._node
            or tensor._hooks
        ):
            raise Untraceable(f"it changes more of `{label}` than its values")
        if (
            trace.ran_backward
            and each.requires_grad
            and (each.fields["_node"] or each.fields["_view"] or each.fields["_hooks"])
        ):
            raise Untraceable(f"its backward pass would go on through the history or the hooks of `{label}`")
        if tensor._requires_grad > each.requires_grad:
            trace.flagged.append(each)
        if tensor._grad is not each.fields["_grad"]:
            trace.grads[each] = describe(tensor._grad)
        if tensor._writes[0] > 0:
            trace.writes[each] = tensor._writes[0]
    roots = [id(made.array.root) for made in trace.made.values()] + [id(each.traced) for each in state.inputs.values()]
    if len(set(roots)) < len(roots):
        raise Untraceable("it returns a view of an input, or two of one tensor")
    trace.steps, state.tape.steps = state.tape.steps, []
    _note_graphs(trace, tensors)


def _note_graphs(trace: Trace, tensors: dict[int, Tensor]) -> None:
    live = []
    for key, tensor in tensors.items():
        if tensor.grad_fn is not None and any(node.saved is None for node in _behind([tensor])):
            trace.made[key].spent = type(tensor.grad_fn).__name__
        elif tensor.grad_fn is not None:
            live.append(tensor)
    if live and trace.ran_backward:
        raise Untraceable("it runs a backward pass, and also returns a tensor whose graph is still there")
    if any(trace.made[id(tensor)] in trace.grads.values() for tensor in live):
        raise Untraceable("it sets a `grad` to a tensor that has a graph")
    if live and trace.flagged:
        raise Untraceable("it makes an input require grad, and returns a graph. Compile the whole step instead")
    owners: dict[int, Any] = {id(each.tensor._writes): each for each in trace.state.inputs.values()}
    owners |= {id(tensor._writes): trace.made[key] for key, tensor in tensors.items()}
    results: dict[Node, Made] = {}
    taken: set[Node] = set()
    for tensor in sorted(live, key=lambda tensor: -tensor._node.order):  # type: ignore[union-attr]
        inner = [node for node in _behind([tensor]) if node.edges]
        if not taken.isdisjoint(inner):  # a node for each would run their common part twice, and free it too soon
            raise Untraceable("it returns tensors that share a part of their graphs. Compile the whole step instead")
        taken.update(inner)
        trace.backwards.append(_trace_backward(trace, tensor, results, owners))
        node: Any = tensor._node
        results[node], node.edges = trace.made[id(tensor)], ()  # so the passes from later results end here


def _behind(tensors: list[Tensor]) -> Iterator[Node]:
    waiting, seen = [edge_to(tensor) for tensor in tensors], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += node.edges
            yield node


def _trace_backward(trace: Trace, tensor: Tensor, results: dict[Node, Made], owners: dict[int, Any]) -> Backward:
    """`results` has the older ones by their nodes, and `owners` every lasting tensor by its count of writes."""
    state, tape, nodes = trace.state, trace.state.tape, list(_behind([tensor]))
    if any(node.hooks is not None or hasattr(type(node), "function") for node in nodes):
        raise Untraceable("its backward pass has hooks or a custom Function")
    ends: Any = {node: state.inputs.get(id(node.variable)) for node in nodes if isinstance(node, AccumulateGrad)}
    if None in ends.values():
        raise Untraceable("it makes a tensor that requires grad")
    ends |= {node: results[node] for node in nodes if node in results}
    inner = [node for node in nodes if node not in ends]
    counters = [id(each.tensor._writes) for node in inner for each in node.saved if isinstance(each, SavedTensor)]
    seed, views = tape.array(np.ones(tensor.shape, tensor._data.dtype)), dict(tape.views)
    starts: Any = [(edge_to(tensor), seed)]
    found = run_backward(ARRAYS, starts, False, False, set(ends), accumulate=False)
    grads = {each: found[node] for node, each in ends.items() if found.get(node) is not None}
    if not grads or not all(type(grad) is Traced for grad in grads.values()):
        raise Untraceable("it has no gradient, or one whose origin is not known")
    steps, tape.steps, tape.views = tape.steps, [], views  # another pass may run without this one
    for step in steps:
        step.phase = len(trace.backwards) + 1
    saved = [owners[counter] for counter in dict.fromkeys(counters) if counter in owners]
    frees = any(node.holds_tensors for node in inner)
    return Backward(trace.made[id(tensor)], seed, steps, grads, saved, frees, tensor._view)
