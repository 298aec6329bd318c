"""Decides which of a script's tensors to compare, and when, in the same way in both processes.

The methods at the end are where the processes differ: the `Leader` sends, and the `Follower` compares.
"""

from __future__ import annotations

import operator
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from threading import get_ident
from types import ModuleType
from typing import Any

from reference.check import repeatable
from reference.check.alone import OPS, Tape
from reference.check.host import Host
from reference.check.link import NO_SITE, Failure, Pulse, Terms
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
MODULE_WRITERS = {"load_state_dict", "reset_parameters", "zero_grad"}

Conclusion = Callable[[Named, Named], None]  # is given the gradients of a pass, and the tensors whose they are


@dataclass(slots=True)
class Call:
    """The operation behind a result, from which the follower works out how much rounding to expect."""

    site: int
    function: Callable[..., Any] | None
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    before: Named | None = None  # for a write: the old values, packed
    owners: Named | None = None  # where the results are gradients: whose


class Observer(Host):
    def __init__(self, torch: ModuleType, pulse: Pulse, terms: Terms) -> None:
        super().__init__(torch)
        self.counters, self.rules, self.known = pulse.counters, terms.rules, terms.known
        self.tape: Tape | None = None if terms.has_graphs else {}
        self.calls_operators = not terms.has_graphs
        self.keeps_calls = not terms.has_graphs  # only PyTorch's side needs the operands, unless there is a tape
        self.own_function = None  # the last that the script took from the engine's module
        self.call: Call | None = None
        self.calling = NO_SITE  # where the script called the layer that is running
        self.passing: list[int] = []  # the sites of the backward passes that are running
        self.old_values: dict[int, Any] = {}
        self.layers: list[tuple[Hashable, Counter[str], bool]] = [((), Counter(), True)]
        base: Any = getattr(getattr(torch, "nn", None), "Module", None)
        if base is not None:
            run = base.__call__
            base.__call__ = lambda module, /, *args, **kwargs: self.layer(run, module, *args, **kwargs)

    def hide_from_overrides(self) -> None:
        switch = getattr(getattr(self.torch, "_C", None), "DisableTorchFunction", None)

        def unseen(function: Callable[..., Any], /, *args: Any) -> Any:
            with switch():  # type: ignore[misc]
                return function(*args)

        if switch is not None and "value" not in vars(self):
            for name in "value before after tensors hint remember variables is_small begin_pass end_pass state".split():
                setattr(self, name, partial(unseen, getattr(self, name)))

    def is_small(self, value: Any) -> bool:
        return kind_of(value) == "tensor" and size_of(value) <= SMALL

    # Expressions.

    def value(self, site: int, value: Any) -> Any:
        kind = KINDS.get(type(value))
        if kind == "tensor":
            self.counters[Pulse.BEATS] += 1
        elif kind == "" or not (kind := kind_of(value)):
            return value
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

    def state(self, site: int, owner: Any) -> None:
        """After a method has changed a module's or an optimizer's tensors."""
        named = state_of(owner) if kind_of(owner) == "module" else parameters_of(owner)
        changed = gradients_of(named) if self.sites[site].called == "zero_grad" else named
        self.tensors("state", site, changed, Call(site, None, (), {}, owners=named))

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

    # Calls.

    def operator(self, site: int, name: str) -> Callable[..., Any]:
        function = getattr(operator, name)
        return partial(self._operation, site, None, function) if self.keeps_calls else function

    def method(self, site: int, owner: Any, name: str) -> Any:
        function, kind = getattr(owner, name), kind_of(owner)
        if not kind or self.thread != get_ident():
            if self.tape is not None and isinstance(owner, ModuleType) and owner.__name__ in self.packages:
                self.own_function = function
        elif kind == "tensor" and name == "backward":
            return partial(self._backward, site, lambda _, *args, **kwargs: function(*args, **kwargs), owner)
        elif kind == "tensor" and name not in repeatable.ADAPTERS:
            return partial(self._operation, site, owner, function) if self.keeps_calls else function
        elif kind == "optimizer" and name == "step":
            return partial(self._step, site, owner)
        elif (kind == "optimizer" and name == "zero_grad") or (kind == "module" and name in MODULE_WRITERS):
            return partial(self._change_state, site, owner, function)
        return self.function(site, function)

    def watched(self, site: int, function: Any) -> Any:
        place = self.sites[site]
        if kind_of(function) == "module":
            return partial(self._module, site, function)
        autograd = getattr(self.torch, "autograd", None) if place.called in ("backward", "grad") else None
        if autograd and function == getattr(autograd, place.called, None):
            return partial(self._backward, site, function)
        package = str(getattr(function, "__module__", "")).partition(".")[0]
        if self.keeps_calls and (place.writes or function is self.own_function or package in self.packages):
            return partial(self._operation, site, None, function)
        return function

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
        hooks, conclude = self.begin_pass(site, list(tensors_in(outputs).values()))
        self.passing.append(site)
        try:
            result = function(*args, **kwargs)
        finally:
            self.passing.pop()
            for hook in hooks:
                hook.remove()
        self.end_pass(site, conclude, result, args[1] if len(args) > 1 else kwargs.get("inputs"))
        return result

    def end_pass(self, site: int, conclude: Conclusion, result: Any, inputs: Any) -> None:
        if self.sites[site].called == "backward":
            tensors = live_tensors(self.files)
            conclude(gradients_of(tensors), {f"{name}.grad": tensor for name, tensor in tensors.items()})
        else:
            conclude(tensors_in(result), tensors_in([inputs] if kind_of(inputs) == "tensor" else inputs))
        if self.tape:
            self.tape.clear()

    def _change_state(self, site: int, owner: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self.state(site, owner)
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

    def failure(self, error: BaseException) -> Failure:
        return Failure.of(error, self.files, self.rules.strict)

    def caught(self, site: int) -> None:
        if self.active() and (error := sys.exception()) is not None:
            self.handling(site, self.failure(error))

    # The two roles.

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        """Tensors that must agree, and the first `nodes` nodes of their graphs."""

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        """Tensors from inside the library, which the other side may not have. If it has, `binding` ones must agree."""

    def remember(self, named: Named) -> Named | None:
        """The values of tensors that are about to be written to."""
        return None

    def begin_pass(self, site: int, outputs: list[Any]) -> tuple[list[Any], Conclusion]:
        """Before a backward pass. Returns the hooks to remove after it, and what to call then."""
        raise NotImplementedError

    def search(self, site: int, optimizer: Any, closure: Callable[[], Any], parameters: Named) -> Any:
        """One step of L-BFGS, which calls `closure` as often as its line search needs."""

    def handling(self, site: int, failure: Failure) -> None:
        """The script has caught an exception."""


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
