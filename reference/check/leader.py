"""The engine's side. It only looks: the script runs on the engine just as it would alone."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from math import inf
from types import ModuleType
from typing import Any

from reference.check import alone
from reference.check.files import View
from reference.check.graphs import Outputs
from reference.check.link import NO_SITE, Failure, Pulse, Sender, Terms, pack_graph
from reference.check.observer import GRAPH_NODES, Call, Conclusion, Observer
from reference.check.variables import Named, pack_all
from reference.core.graph import read_graph, walk
from reference.core.observe import pack


class Leader(Observer):
    def __init__(self, torch: ModuleType, pulse: Pulse, terms: Terms, link: Sender, view: View) -> None:
        super().__init__(torch, pulse, terms)
        self.link, self.view = link, view

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        if nodes and self.tape is None:
            self.link.hints["graphs"] = {name: read_graph(tensor, nodes) for name, tensor in named.items()}
        self.link.send(kind, site, pack_all(named), kind == "variables" or (nodes > 0 and kind == "result"))

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        if named:
            self.link.hints[key] = pack_all(named)

    def begin_pass(self, site: int, outputs: list[Any]) -> tuple[list[Any], Conclusion]:
        graph, nodes = walk(Outputs(outputs)) if self.tape is None else (None, [])
        number, link = self.counters[Pulse.PASSES], self.link

        def record(position: int, passed_on: Any, received: Any) -> None:
            link.hints.setdefault(number, {})[position] = [*map(pack, received)], [*map(pack, passed_on)]

        link.send("backward", site, graph and pack_graph(graph), number <= 4)
        hookable = (pair for pair in enumerate(nodes) if hasattr(pair[1], "register_hook"))
        return [node.register_hook(partial(record, at)) for at, node in hookable], partial(self.conclude, site)

    def conclude(self, site: int, gradients: Named, owners: Named) -> None:
        self.tensors("gradients", site, gradients, None, GRAPH_NODES)
        answer = None
        while self.tape is not None:  # PyTorch may have questions about single ops
            self.link.send("probed", NO_SITE, answer)
            if (probe := self.link.answer()) is None:
                break
            self.counters[Pulse.BEATS] += 1
            answer = self.unobserved(alone.attempt, self.tape, probe, self.torch)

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
        return self.view.route(path, writes)

    def printed(self, text: str) -> None:
        self.counters[Pulse.BEATS] += 1
        self.link.send("text", NO_SITE, text)

    def handling(self, site: int, failure: Failure) -> None:
        self.link.send("caught", site, failure)

    def finish(self, failure: Failure | None) -> None:
        if failure is None:
            self.variables(NO_SITE, inf)
        self.link.send("failed" if failure else "end", NO_SITE, failure)
