"""Trade time for memory: keep only a function's inputs, and run it again when its gradient is needed."""

from __future__ import annotations

import contextlib
import functools
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from minigrad import autograd, random
from minigrad._tensor import Tensor
from minigrad.amp.autocast_mode import Settings, current_settings, restored
from minigrad.autograd.graph import saved_tensors_hooks
from minigrad.autograd.packing import state
from minigrad.compat.missing import lazy_names
from minigrad.core.base import alias
from minigrad.core.door import PASS
from minigrad.core.mode import mode, this_pass
from minigrad.core.saved import SavedTensor
from minigrad.overrides.watcher import Rank, Watcher, tensors_in

Contexts = tuple[AbstractContextManager[Any], AbstractContextManager[Any]]


class CheckpointError(RuntimeError):
    """A function did not save the same tensors when it ran again."""


def noop_context_fn() -> Contexts:
    """The default `context_fn`: nothing is set up around either run."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], Contexts] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call `function`, but drop what it saves for the backward pass, which calls it again.

    With ``use_reentrant=False`` the graph is the ordinary one. `context_fn` gives a context for each of the two runs,
    `determinism_check` compares the shapes and dtypes that they save, `debug` lists their ops if those differ, and
    with `early_stop` the second ends at the last saved tensor. With ``use_reentrant=True`` the call is a single node.
    """
    if _is_reentrant(use_reentrant):
        _refuse_keywords(kwargs)
        if context_fn is not noop_context_fn or debug:
            raise ValueError("Passing `context_fn` or `debug` is only supported when use_reentrant=False.")
        return CheckpointFunction.apply(function, preserve_rng_state, *args)
    if _overrides.get("debug", debug):
        if context_fn is not noop_context_fn:
            raise ValueError("debug=True is incompatible with non-default context_fn")
        context_fn = _op_logs
    if determinism_check not in ("default", "none"):
        raise ValueError(f"determinism_check should be one of ['default', 'none'], but got {determinism_check}")
    contexts = context_fn()
    if not mode.recording:
        return function(*args, **kwargs)
    stops, compares = _overrides.get("early_stop", early_stop), determinism_check == "default"
    call = _Call(functools.partial(function, **kwargs), args, contexts, preserve_rng_state, stops, compares)
    with saved_tensors_hooks(call.drop, call.recover), contexts[0]:
        result = function(*args, **kwargs)
        call.returned = True
    if not call.returned:
        raise RuntimeError("checkpoint: the forward context provided by context_fn suppressed an exception")
    return result


class _Slot:
    """What a node keeps in place of a tensor."""

    def __init__(self, position: int) -> None:
        self.position = position


class _Enough(Exception):
    """Ends the second run early."""


class _Call:
    """A non-reentrant checkpoint. The n-th tensor that the second run saves stands in for the n-th of the first."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        contexts: Contexts,
        same_draws: bool,
        stops_early: bool,
        compares: bool,
    ) -> None:
        self.function, self.contexts, self.stops_early, self.compares = function, contexts, stops_early, compares
        self.rng_state = random.get_rng_state() if same_draws else None
        self.autocast = current_settings()
        self.args = [SavedTensor(arg) if isinstance(arg, Tensor) else arg for arg in args]
        if state.packers:  # such as an outer checkpoint's
            self.args = [state.packers[-1].packed(arg) if isinstance(arg, SavedTensor) else arg for arg in self.args]
        self.slots: list[weakref.ref[_Slot]] = []
        self.layouts: list[dict[str, Any]] = []
        self.returned = False

    def drop(self, tensor: Tensor) -> _Slot:
        slot = _Slot(len(self.slots))
        self.slots.append(weakref.ref(slot))
        self.layouts.append(_layout(tensor))
        return slot

    def recover(self, slot: _Slot) -> Tensor:
        """Each backward pass runs the function once, and lets a tensor go as soon as it has been used."""
        _, _, notes = this_pass.get((None, None, {}))
        by_call = notes.setdefault(_Call, weakref.WeakKeyDictionary())
        if self not in by_call:
            by_call[self] = self._run_again()
        if slot.position not in by_call[self]:
            raise self._error(
                "Unpack is being triggered for a tensor that was already unpacked once. "
                "In a Function's backward, read ctx.saved_tensors only once."
            )
        return by_call[self].pop(slot.position)

    def _run_again(self) -> dict[int, Tensor]:
        found: dict[int, Tensor] = {}
        count, expected = 0, len(self.slots)

        def keep(tensor: Tensor) -> Tensor:
            nonlocal count
            tensor = alias(tensor)
            if count < expected and self.slots[count]() is not None:
                found[count] = tensor
            count += 1
            if count == expected and self.stops_early:
                raise _Enough
            return tensor

        args = [arg.with_history(None) if isinstance(arg, SavedTensor) else arg for arg in self.args]  # type: ignore[arg-type]
        with (
            contextlib.suppress(_Enough),
            saved_tensors_hooks(keep, lambda tensor: tensor),
            _replaying(self.rng_state, self.autocast),
            self.contexts[1],
        ):
            self.function(*args)
        # A function that takes gradients itself asks for tensors before its first run has saved them all.
        if count < expected or (count > expected and self.returned):
            more = "trying to save more tensors during recomputation than during the original forward pass.\n"
            raise self._error(
                f"{more * (count > expected)}A different number of tensors was saved during the original forward and "
                f"recomputation.\nNumber of tensors saved during forward: {expected}\n"
                f"Number of tensors saved during recomputation: {count}."
            )
        changed = [
            f"tensor at position {position}:\nsaved metadata: {self.layouts[position]}\n"
            f"recomputed metadata: {_layout(tensor)}"
            for position, tensor in found.items()
            if self.compares and _layout(tensor) != self.layouts[position]
        ]
        if changed:
            heading = (
                "Recomputed values for the following tensors have different metadata than during the forward pass."
            )
            raise self._error("\n".join([heading, *changed]))
        return found

    def _error(self, text: str) -> CheckpointError:
        first, second = self.contexts
        if isinstance(first, _OpLog):
            text += f"\n\nOperations executed during the original forward:\n{first}"
            text += f"\n\nOperations executed during recomputation:\n{second}"
        else:
            text += "\nPass debug=True to checkpoint() to list the ops of both runs."
        return CheckpointError(f"torch.utils.checkpoint: {text}")


def _layout(tensor: Tensor) -> dict[str, Any]:
    return {"shape": tensor.shape, "dtype": tensor.dtype, "device": tensor.device}


@contextlib.contextmanager
def _replaying(rng_state: Tensor | None, autocast: Settings) -> Iterator[None]:
    """Record, cast as the first run did, and draw the random numbers that followed `rng_state` once more."""
    with random.fork_rng(enabled=rng_state is not None), autograd.enable_grad(), restored(autocast):
        if rng_state is not None:
            random.set_rng_state(rng_state)
        yield


class _OpLog(Watcher):
    """The ops of one run, for ``debug=True``."""

    rank = Rank.MODE

    def __init__(self) -> None:
        self.lines: list[str] = []

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op.__name__ in ("backward", "grad") or isinstance(getattr(Tensor, op.__name__, None), property):
            return PASS
        with self.paused():
            operands = [f"{each._data.dtype}{list(each._data.shape)}" for each in tensors_in(args, kwargs)]
            self.lines.append(f"  {op.__name__}({', '.join(operands)})")
            return op(*args, **kwargs)

    def __enter__(self) -> Any:
        self.lines.clear()
        return super().__enter__()

    def __str__(self) -> str:
        return "\n".join(self.lines)


def _op_logs() -> Contexts:
    return _OpLog(), _OpLog()


_overrides: dict[str, bool] = {}  # of `checkpoint`'s arguments, for the whole process as in PyTorch


@contextlib.contextmanager
def _overriding(name: str, value: bool | None) -> Iterator[None]:
    before = dict(_overrides)
    _overrides.pop(name, None)
    _overrides.update({} if value is None else {name: value})
    try:
        yield
    finally:
        _overrides.clear()
        _overrides.update(before)


def set_checkpoint_early_stop(enable: bool) -> AbstractContextManager[None]:
    """Set `early_stop` for every checkpoint made in this block, whatever its own argument says."""
    return _overriding("early_stop", enable)


def set_checkpoint_debug_enabled(enabled: bool | None) -> AbstractContextManager[None]:
    """Set `debug` for every checkpoint made in this block. None leaves it to their own arguments."""
    return _overriding("debug", enabled)


class CheckpointFunction(autograd.Function):
    """The reentrant checkpoint: its backward runs the function again, and a backward pass of its own through it."""

    @staticmethod
    def forward(ctx: Any, function: Callable[..., Any], same_draws: bool, *args: Any) -> Any:
        """Run the function with no graph, and keep its arguments."""
        check_backward_validity(args)
        ctx.run, ctx.rng_state = function, random.get_rng_state() if same_draws else None
        ctx.autocast = current_settings()
        ctx.constants = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*[arg if isinstance(arg, Tensor) else None for arg in args])
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        """The inner pass adds to the ``.grad`` of every leaf, so it cannot serve one that asks for only some."""
        _, wanted, _ = this_pass.get((None, None, {}))
        if wanted is not None:
            raise RuntimeError(
                "When use_reentrant=True, torch.utils.checkpoint is incompatible with .grad() or passing an `inputs` "
                "parameter to .backward(). Set use_reentrant=False, or call .backward() without `inputs`."
            )
        saved = zip(detach_variable(ctx.saved_tensors), ctx.constants)
        args = [constant if tensor is None else tensor for tensor, constant in saved]
        with _replaying(ctx.rng_state, ctx.autocast):
            results = ctx.run(*args)
        pairs = zip([results] if isinstance(results, Tensor) else results, grads)
        tracked = [(result, grad) for result, grad in pairs if getattr(result, "requires_grad", False)]
        if not tracked:
            raise RuntimeError("none of output has requires_grad=True, this checkpoint() is not necessary")
        autograd.backward(*zip(*tracked))
        return None, None, *[arg.grad if isinstance(arg, Tensor) else None for arg in args]


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Each tensor as a new leaf that requires grad if the tensor does."""
    if not isinstance(inputs, tuple):
        raise RuntimeError(f"Only tuple of tensors is supported. Got Unsupported input type: {type(inputs).__name__}")
    return tuple(x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs)


def check_backward_validity(inputs: Iterable[Any]) -> None:
    """Warn if no input requires grad, since a reentrant checkpoint then gives its parameters no gradients."""
    if not any(each.requires_grad for each in inputs if isinstance(each, Tensor)):
        warnings.warn("None of the inputs have requires_grad=True. Gradients will be None", stacklevel=2)


def checkpoint_sequential(
    functions: Iterable[Any],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Run layers in turn, as `segments` checkpoints. The last is needed at once, so it runs in the ordinary way."""
    use_reentrant = _is_reentrant(use_reentrant)
    _refuse_keywords(kwargs)
    layers = list(functions)
    length = len(layers) // segments
    last = length * (segments - 1)
    for start in range(0, last, length):
        segment = functools.partial(_in_turn, layers[start : start + length])
        input = checkpoint(segment, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return _in_turn(layers[last:], input)


def _in_turn(layers: list[Any], input: Any) -> Any:
    for layer in layers:
        input = layer(input)
    return input


def _is_reentrant(use_reentrant: bool | None) -> bool:
    if use_reentrant is None:
        warnings.warn(
            "torch.utils.checkpoint: the use_reentrant parameter should be passed explicitly. "
            "It defaults to True, and False is the better choice.",
            stacklevel=3,
        )
    return use_reentrant is None or bool(use_reentrant)


def _refuse_keywords(kwargs: dict[str, Any]) -> None:
    if kwargs:
        raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")


__getattr__ = lazy_names(__name__)
