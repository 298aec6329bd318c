"""The graph for `add_graph`: the ops of one forward pass, each inside the modules that called it."""

from __future__ import annotations

import collections
import contextlib
import re
from typing import Any

from minigrad.autograd.grad_mode import no_grad
from minigrad.nn.modules.module import Module
from minigrad.overrides.watcher import Rank, Watcher, tensors_in


class _Tracer(Watcher):
    rank = Rank.RECORDING

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []  # each has the fields of TensorBoard's message NodeDef
        self.sources: dict[int, tuple[str, Any]] = {}  # by a tensor's id: its name, and itself, to keep the id its own
        self.scopes: list[str] = []
        self.uses: collections.Counter[str] = collections.Counter()

    def add(self, name: str, op: str, inputs: list[Any], outputs: list[Any]) -> None:
        """Add a node. A tensor that came from nowhere gets one too, as a constant."""
        for tensor in inputs:
            if id(tensor) not in self.sources:
                self.add("/".join([*self.scopes, "constant"]), "Constant", [], [tensor])
        name = re.sub(r"[:^]", "_", name)  # these mean something in the name of an input
        self.uses[name] += 1
        name += f"#{self.uses[name]}" * (self.uses[name] > 1)
        shapes = [{"dim": [{"size": size} for size in tensor._data.shape]} for tensor in outputs]
        node = {"name": name, "op": op, "input": [self.sources[id(tensor)][0] for tensor in inputs]}
        self.nodes.append(node | {"attr": {"_output_shapes": {"list": {"shape": shapes}}}})
        self.sources |= {id(each): (f"{name}:{i}" if i else name, each) for i, each in enumerate(outputs)}

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self.paused():
            result = op(*args, **kwargs)
        name = op.__name__.strip("_")
        if outputs := tensors_in(args[0] if name == "setitem" else result):
            self.add("/".join([*self.scopes, name]), f"aten::{name}", tensors_in(args, kwargs), outputs)
        return result

    def follow(self, module: Module, scope: str, undo: contextlib.ExitStack) -> None:
        """Note when `module` runs, and put it in eval mode until `undo` closes."""
        outer: list[list[str]] = []

        def enter(module: Module, args: Any) -> None:
            outer.append(self.scopes)
            self.scopes = [scope]

        def leave(module: Module, args: Any, result: Any) -> None:
            self.scopes = outer.pop()

        undo.callback(module.register_forward_pre_hook(enter).remove)
        undo.callback(module.register_forward_hook(leave).remove)
        undo.callback(setattr, module, "training", module.training)
        module.training = False


def graph(model: Module, inputs: Any) -> dict[str, Any]:
    """The fields of TensorBoard's message GraphDef. The model runs once, in eval mode."""
    tracer, args = _Tracer(), inputs if isinstance(inputs, tuple | list) else (inputs,)
    scopes: dict[str, str] = {}
    with contextlib.ExitStack() as undo, no_grad():
        for path, module in model.named_modules():
            parent, _, name = path.rpartition(".")
            scopes[path] = f"{scopes[parent]}/{module._get_name()}[{name}]" if path else module._get_name()
            tracer.follow(module, scopes[path], undo)
        for path, tensor in (*model.named_parameters(), *model.named_buffers()):
            parent, _, name = path.rpartition(".")
            tracer.add(f"{scopes[parent]}/{name}", "Parameter", [], [tensor])
        for tensor in tensors_in(args):
            tracer.add("input/input", "IO Node", [], [tensor])
        with tracer:
            result = model(*args)
    for tensor in tensors_in(result):
        tracer.add("output/output", "IO Node", [tensor], [])
    return {"node": tracer.nodes, "versions": {"producer": 22}}
