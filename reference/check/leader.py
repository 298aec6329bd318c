"""The engine's side. It only looks: the script runs on the engine just as it would alone."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from math import inf
from types import ModuleType
from typing import Any

from reference.check.files import View
from reference.check.graphs import nodes_behind
from reference.check.link import NO_SITE, Failure, Pulse, Sender
from reference.check.observer import GRAPH_NODES, Call, Observer
from reference.check.variables import Named, see, values_of
from reference.graph import read_graph


def _seen(named: Named) -> dict[str, Any]:
    return {name: see(tensor) for name, tensor in named.items()}


class Leader(Observer):
    def __init__(self, torch: ModuleType, pulse: Pulse, link: Sender, view: View) -> None:
        super().__init__(torch, pulse)
        self.link, self.view = link, view

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        graphs = {name: read_graph(each, nodes) for name, each in named.items() if nodes and hasattr(each, "grad_fn")}
        self.link.send(kind, site, (_seen(named), graphs))

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        self.link.hints[key] = _seen(named)

    def remember(self, named: Named) -> None:
        return None

    @contextlib.contextmanager
    def backward_pass(self, site: int, outputs: list[Any]) -> Iterator[Callable[[Named, Named], None]]:
        graph, nodes = nodes_behind(outputs)
        number = self.counters[Pulse.PASSES]

        def record(position: int, passed_on: Any, received: Any) -> None:
            self.link.hints[number, position] = [
                [None if grad is None else values_of(grad) for grad in grads] for grads in (received, passed_on)
            ]

        self.link.send("backward", site, graph if all(hasattr(output, "grad_fn") for output in outputs) else None)
        with contextlib.ExitStack() as hooks:
            for position, node in enumerate(nodes):
                if hasattr(node, "register_hook"):
                    hooks.callback(node.register_hook(partial(record, position)).remove)
            yield lambda gradients, owners: self.tensors("gradients", site, gradients, None, GRAPH_NODES)

    def search(self, site: int, optimizer: Any, closure: Callable[[], Any], parameters: Named) -> Any:
        def evaluate() -> Any:
            self.tensors("trial", site, parameters)
            return closure()

        loss = optimizer.step(evaluate)
        self.tensors("state", site, parameters)
        state = getattr(optimizer, "state", {}).get(next(iter(parameters.values()), None), {})
        self.shared(lambda: {key: count for key, count in state.items() if isinstance(count, int)})
        return loss

    def shared(self, read: Callable[[], Any]) -> Any:
        value = read()
        if self.active():
            self.link.send("shared", NO_SITE, value)
        return value

    def wait(self) -> None:
        self.link.send("wait", NO_SITE, None)
        self.link.answer()

    def once(self, act: Callable[[], Any]) -> Any:
        if not self.active():
            raise RuntimeError("under check, only the thread that started a program can talk to it")
        self.link.send("program", NO_SITE, None)
        result, error, temporary = self.link.answer()
        self.view.catch_up(temporary)
        if error is not None:
            raise error
        return result

    def route(self, path: str, writes: bool) -> str:
        return (self.view.own if writes else self.view.place)(self.view.resolve(path))

    def printed(self, text: str) -> None:
        self.counters[Pulse.BEATS] += 1
        self.link.send("text", NO_SITE, text)

    def handling(self, site: int, failure: Failure) -> None:
        self.link.send("caught", site, failure)

    def finish(self, failure: Failure | None) -> None:
        if failure is None:
            self.variables(NO_SITE, inf)
        self.link.send("failed" if failure else "end", NO_SITE, failure)
