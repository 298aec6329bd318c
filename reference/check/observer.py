"""What the rewritten script calls. It decides what to compare and when, in the same way in both processes.

The methods at the end are where the processes differ: the `Leader` sends, and the `Follower` compares.
"""

from __future__ import annotations

import contextlib
import operator
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from threading import get_ident
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from reference.check import native, programs, repeatable
from reference.check.alone import OPS, Tape
from reference.check.instrument import Site
from reference.check.link import NO_SITE, Failure, Pulse
from reference.check.variables import (
    KINDS,
    Named,
    gradients_of,
    kind_of,
    live_tensors,
    parameters_of,
    size_of,
    state_of,
    tensors_in,
)

SMALL = 10_000  # elements: a write to part of a larger tensor compares that part alone
LARGE = 250_000  # elements: a larger variable is left out of searches for aliases, until the script ends
GRAPH_NODES = 200  # read behind one expression; a backward pass reads them all

# These call the script's function as often as they see fit, so only their results are compared.
OPAQUE = {"gradcheck", "gradgradcheck", "jacobian", "hessian", "vjp", "jvp", "hvp", "vhp"}
MODULE_WRITERS = {"load_state_dict", "reset_parameters", "zero_grad"}
# After these the engine waits for PyTorch, which makes the real directory: a C library may want to write there.
MAKING_DIRECTORIES = {"mkdir", "makedirs"}
# And before these, since only the real directory can tell the order of its entries.
LISTING_DIRECTORIES = {"listdir", "scandir", "walk", "glob", "iglob", "rglob", "iterdir"}


@dataclass(slots=True)
class Call:
    """The operation behind a result, from which the follower works out how much rounding to expect."""

    site: int
    function: Callable[..., Any] | None
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    before: dict[str, np.ndarray] | None = None  # for a write: the old values
    owners: Named | None = None  # where the results are gradients: whose


def packages_of(engine: ModuleType) -> set[str]:
    """The engine's own code: its module, and the packages that define its tensor."""
    kinds = [kind for name in ("Tensor", "Value") for kind in getattr(getattr(engine, name, None), "__mro__", ())]
    return {engine.__name__, *(kind.__module__.partition(".")[0] for kind in kinds)} - sys.stdlib_module_names


class Observer:
    def __init__(self, torch: ModuleType, pulse: Pulse, has_graphs: bool = True) -> None:
        self.torch, self.counters = torch, pulse.counters
        self.packages = packages_of(torch)
        self.tape: Tape | None = None if has_graphs else {}
        self.own_function = None  # the last that the script took from the engine's module
        self.strict = has_graphs
        self.unseen: Callable[[], Any] = contextlib.nullcontext  # within it, the script cannot tell that we look
        self.sites: list[Site] = []
        self.files: set[str] = set()
        self.thread: int | None = get_ident()  # the one that is observed; None while none is
        self.call: Call | None = None
        self.calling = NO_SITE  # where the script called the layer that is running
        self.old_values: dict[int, Any] = {}
        self.layers: list[tuple[Hashable, Counter[str], bool]] = [((), Counter(), True)]
        self.main: ModuleType | None = None  # the script
        self.forked = False
        os.register_at_fork(after_in_child=lambda: vars(self).update(thread=None, forked=True))

    def active(self) -> bool:
        return self.thread == get_ident()

    def hide_from_overrides(self) -> None:
        """The script has a ``__torch_function__``, which would otherwise be called for each look at a tensor."""
        switch = getattr(getattr(self.torch, "_C", None), "DisableTorchFunction", None)
        if switch is not None and self.unseen is not switch:
            self.unseen = switch
            for name in "value before after tensors hint remember variables is_small".split():
                setattr(self, name, partial(self._unseen, getattr(self, name)))

    def _unseen(self, function: Callable[..., Any], /, *args: Any) -> Any:
        with self.unseen():
            return function(*args)

    def is_small(self, value: Any) -> bool:
        return kind_of(value) == "tensor" and size_of(value) <= SMALL

    # Expressions.

    def value(self, site: int, value: Any) -> Any:
        kind = KINDS.get(type(value))
        if kind == "" or not (kind := kind or kind_of(value)):
            return value
        if kind == "tensor":
            self.counters[Pulse.BEATS] += 1
        if self.thread != get_ident():
            return value
        call, self.call = self.call, None
        if call is not None and call.site != site:
            call = None
        place = self.sites[site]
        if kind == "tensor":
            if place.called != "backward":  # some engines return the tensor itself
                self.result(site, {"": value}, call, place.writes)
        elif kind == "module" and place.called not in ("", "train", "eval"):
            self.tensors("state", site, state_of(value))
        elif (place.called or place.variable) and (named := tensors_in(value)):
            self.result(site, named, call, place.writes)
        return value

    def result(self, site: int, named: Named, call: Call | None, wrote: bool) -> None:
        place = self.sites[site]
        visits = place.visits = place.visits + 1
        # The first four visits get the costly checks, then ever fewer, but one in 256 at least.
        due = visits <= 4 or not visits & (visits - 1) or not visits % 256
        self.tensors("result", site, named, call, GRAPH_NODES if due else 0)
        self.layers[0][1].clear()
        if self.tape is not None and call and call.function and len(self.tape) < OPS:
            self.tape[site, visits] = call
        if wrote:
            if due:  # a write shows in every view of the tensor, and in no copy
                self.variables(site, LARGE)
            if place.called.startswith("clip_grad"):
                self.tensors("state", site, gradients_of(live_tensors(self.files)))

    def variables(self, site: int, largest: float) -> None:
        named = {name: tensor for name, tensor in live_tensors(self.files).items() if size_of(tensor) <= largest}
        self.tensors("variables", site, named | gradients_of(named))

    # Writes.

    def before(self, site: int, value: Any) -> None:
        if kind_of(value) == "tensor" and self.active():
            self.old_values[site] = self.remember({"": value})

    def after(self, site: int, value: Any) -> None:
        if kind_of(value) == "tensor" and self.active():
            self.counters[Pulse.BEATS] += 1
            self.result(site, {"": value}, Call(site, None, (), {}, self.old_values.pop(site, None)), wrote=True)

    def target(self, site: int, owner: Any) -> Any:
        return _Target(self, site, owner)

    # Calls. Most are handed back untouched, since a function such as super() looks at the frame that calls it.

    def operator(self, site: int, name: str) -> Callable[..., Any]:
        return partial(self._operation, site, None, getattr(operator, name))

    def method(self, site: int, owner: Any, name: str) -> Any:
        function, kind = getattr(owner, name), kind_of(owner)
        if self.tape is not None and isinstance(owner, ModuleType) and owner.__name__ in self.packages:
            self.own_function = function
        if not kind or self.thread != get_ident():
            return self.function(site, function)
        if kind == "tensor" and name == "backward":
            return partial(self._backward, site, lambda _, *args, **kwargs: function(*args, **kwargs), owner)
        if kind == "tensor" and name not in repeatable.ADAPTERS:
            return partial(self._operation, site, owner, function)
        if kind == "optimizer" and name == "step":
            return partial(self._step, site, owner)
        if (kind == "optimizer" and name == "zero_grad") or (kind == "module" and name in MODULE_WRITERS):
            return partial(self._change_state, site, owner, function)
        return self.function(site, function)

    def function(self, site: int, function: Any) -> Any:
        place = self.sites[site]
        if self.thread != get_ident():
            adapter = repeatable.ADAPTERS.get(place.called) if self.forked else None  # as in a loader's worker
            return partial(adapter, function) if adapter else function
        if function is place.function:
            return place.handler
        handler = self.handler(site, function)
        if _lasts(function) and place.called not in LISTING_DIRECTORIES:
            place.function, place.handler = function, handler
        return handler

    def handler(self, site: int, function: Any) -> Any:
        place = self.sites[site]
        if function is subprocess.Popen:
            return partial(programs.run_once, self.once, function)
        if place.called in native.OPENERS:
            return partial(native.routed, self.route, place.called, function)
        if function is os.kill:
            return self._signal
        if place.called in LISTING_DIRECTORIES:
            self.wait()
        if place.called in MAKING_DIRECTORIES:
            return partial(self._then_wait, function)
        if kind_of(function) == "module":
            return partial(self._module, site, function)
        if repeatable.is_outside_reading(function):
            return lambda *args, **kwargs: self.shared(partial(function, *args, **kwargs))
        if repeatable.is_measurement(function, place.called):
            return partial(self._measure, function)
        if place.called in repeatable.ADAPTERS:
            return partial(repeatable.ADAPTERS[place.called], function)
        if place.called in ("backward", "grad") and self._in_autograd(place.called) is function:
            return partial(self._backward, site, function)
        if place.called in OPAQUE:
            return partial(self.unobserved, function)
        if place.writes or function is self.own_function or self._is_op(function):
            return partial(self._operation, site, None, function)
        return function

    def _is_op(self, function: Any) -> bool:
        """Only PyTorch's side needs the operands, unless there is a tape."""
        package = str(getattr(function, "__module__", "")).partition(".")[0]
        return package == "torch" or (self.tape is not None and package in self.packages)

    def _signal(self, process: int, number: int) -> None:
        """The script's ``os.getpid()`` is the engine's in both runs."""
        os.kill(os.getpid() if process == self.shared(os.getpid) else process, number)

    def _then_wait(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self.wait()
        return result

    def _measure(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return self.shared(lambda: result)

    def _in_autograd(self, name: str) -> Any:
        return getattr(getattr(self.torch, "autograd", None), name, None)

    def unobserved(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        thread, self.thread = self.thread, None
        try:
            return function(*args, **kwargs)
        finally:
            self.thread = thread

    def _operation(self, site: int, owner: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        operands = args if owner is None else (owner, *args)
        place = self.sites[site]
        before = None
        if place.writes and kind_of(written := kwargs.get("out", operands[0] if operands else None)) == "tensor":
            before = self.remember({"": written})
        result = function(*args, **kwargs)
        if self.thread == get_ident():
            unbound = function if owner is None else getattr(type(owner), place.called, None)
            self.call = Call(site, None if place.writes else unbound, operands, kwargs, before)
        return result

    def _module(self, site: int, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        outer, self.calling = self.calling, site
        try:
            return module(*args, **kwargs)
        finally:
            self.calling = outer

    def _backward(self, site: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        outputs = args[0] if args else kwargs.get("outputs", kwargs.get("tensors"))
        self.counters[Pulse.PASSES] += 1
        with contextlib.ExitStack() as hooks:
            with self.unseen():
                conclude = hooks.enter_context(self.backward_pass(site, list(tensors_in(outputs).values())))
            result = function(*args, **kwargs)
        with self.unseen():
            if self.sites[site].called == "backward":
                tensors = live_tensors(self.files)
                conclude(gradients_of(tensors), {f"{name}.grad": tensor for name, tensor in tensors.items()})
            else:
                inputs = tensors_in(args[1] if len(args) > 1 else kwargs.get("inputs"))
                conclude(tensors_in(result), {"[0]": inputs[""]} if "" in inputs else inputs)
        if self.tape:
            self.tape.clear()
        return result

    def _change_state(self, site: int, owner: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        named = state_of(owner) if kind_of(owner) == "module" else parameters_of(owner)
        with self.unseen():
            changed = gradients_of(named) if self.sites[site].called == "zero_grad" else named
        self.tensors("state", site, changed, Call(site, None, (), {}, owners=named))
        return result

    def _step(self, site: int, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        named = parameters_of(optimizer)
        closure = kwargs.get("closure", args[0] if args else None)
        if closure is not None and type(optimizer).__name__ == "LBFGS":
            return self.search(site, optimizer, closure, named)
        before = self.remember(named)
        result = optimizer.step(*args, **kwargs)
        state = getattr(optimizer, "state", {})
        moments: Named = {}
        for name, parameter in named.items():
            moments |= tensors_in(state.get(parameter), name, depth=1)
        self.hint(("optimizer", site), moments)
        self.tensors("state", site, named, Call(site, None, (), {}, before, named))
        return result

    def layer(self, run: Callable[..., Any], module: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Stands for ``Module.__call__``, to see between the layers of a `Sequential` or a transformer.

        Otherwise a ReLU in there could find its input just above zero on one engine and just below on the other.
        """
        forward = getattr(getattr(module, "forward", None), "__code__", None)
        if not self.active() or (forward is not None and forward.co_filename in self.files):
            return run(module, *args, **kwargs)
        self.counters[Pulse.BEATS] += 1
        name = type(module).__name__
        parent, siblings, binding = self.layers[-1]
        siblings[name] += 1
        path = (parent, name, siblings[name])
        # How other layers use their parts is the engine's own affair: there a mismatch proves nothing.
        self.layers.append((path, Counter(), binding and name == "Sequential"))
        try:
            result = run(module, *args, **kwargs)
        finally:
            self.layers.pop()
        named = tensors_in(result, f"the output of {name}")
        if getattr(module, "track_running_stats", False):
            named |= {f"{name}.{key}": getattr(module, key) for key in ("running_mean", "running_var")}
        stateless = name in ("Linear", "LayerNorm", "GroupNorm") or name.startswith("Conv") or name.endswith("Loss")
        self.hint(path, named, Call(NO_SITE, module.forward if stateless else None, args, kwargs), binding)
        return result

    def importing(self, site: int) -> None:
        """Python imports the real files, and the script may just have written or downloaded this one."""
        if self.active():
            self.wait()

    def caught(self, site: int) -> None:
        if self.active() and (error := sys.exception()) is not None:
            self.handling(site, Failure.of(error, self.files, self.strict))

    # The two roles.

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        """Tensors that must agree, and the first `nodes` nodes of their graphs."""

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        """Tensors from inside the library, which the other side may not have. If it has, `binding` ones must agree."""

    def remember(self, named: Named) -> dict[str, np.ndarray] | None:
        """The values of tensors that are about to be written to."""
        return None

    def backward_pass(self, site: int, outputs: list[Any]) -> Any:
        """A context for one pass. It gives a function to call afterwards with the gradients, and whose they are."""

    def search(self, site: int, optimizer: Any, closure: Callable[[], Any], parameters: Named) -> Any:
        """One step of L-BFGS, which calls `closure` as often as its line search needs."""

    def shared(self, read: Callable[[], Any]) -> Any:
        """Something from outside, such as the time, which the engine reads for both."""
        raise NotImplementedError

    def wait(self) -> None:
        """Hold the engine until PyTorch has come this far."""

    def once(self, act: Callable[[], Any]) -> Any:
        """Something done to the outside, such as running a program, which PyTorch's run does for both."""

    def route(self, path: str, writes: bool) -> str:
        """The path to give a library that opens the file itself."""
        raise NotImplementedError

    def printed(self, text: str) -> None: ...

    def handling(self, site: int, failure: Failure) -> None: ...

    def finish(self, failure: Failure | None) -> None: ...


class Unobserved:
    """Stands for the observer in a fresh process that is sent rewritten functions, as joblib's workers are."""

    def value(self, site: int, value: Any = None) -> Any:
        return value

    function = target = before = after = importing = caught = value

    def method(self, site: int, owner: Any, name: str) -> Any:
        return getattr(owner, name)

    def operator(self, site: int, name: str) -> Callable[..., Any]:
        return getattr(operator, name)


class _Target:
    """Stands for `owner` on the left of ``owner[key] = ...`` or ``owner.name += ...``, and reports the write."""

    def __init__(self, observer: Observer, site: int, owner: Any) -> None:
        object.__setattr__(self, "parts", (observer, site, owner))

    def __getattribute__(self, name: str) -> Any:
        observer, site, owner = object.__getattribute__(self, "parts")
        value = getattr(owner, name)
        observer.before(site, value)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        observer, site, owner = object.__getattribute__(self, "parts")
        setattr(owner, name, value)
        observer.after(site, getattr(owner, name) if kind_of(owner) == "tensor" else value)

    def __getitem__(self, key: Any) -> Any:
        observer, site, owner = object.__getattribute__(self, "parts")
        value = owner[key]
        observer.before(site, owner if observer.is_small(owner) else value)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        observer, site, owner = object.__getattribute__(self, "parts")
        owner[key] = value
        if kind_of(owner) == "tensor":
            observer.after(site, owner if observer.is_small(owner) else owner[key])
        elif site in observer.old_values:
            observer.after(site, value)


def _lasts(function: Any) -> bool:
    """Whether holding on to it keeps nothing of the script's alive."""
    if type(function) is BuiltinFunctionType:
        return isinstance(function.__self__, ModuleType | type | None)
    return isinstance(function, type) or (type(function) is FunctionType and "<" not in function.__qualname__)
