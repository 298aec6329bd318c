"""Follows a backward pass node by node, to name the first that gets the right gradient and passes on a wrong one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from reference.check import rounding
from reference.check.graphs import children, nodes_behind, pair_from, pair_up, parents
from reference.check.judge import Judge
from reference.check.report import Mismatch
from reference.check.variables import values_of
from reference.compare import ROUNDING
from reference.graph import Graph

Arrays = Sequence[np.ndarray | None]

CANDIDATES = 32  # tried as the partner of one node


class Fault(NamedTuple):
    position: int  # in PyTorch's graph
    explanation: str
    mismatch: Mismatch | None = None


class BackwardPass:
    def __init__(
        self, judge: Judge, outputs: Sequence[Any], theirs: Graph, recorded: Callable[[int], Sequence[Arrays] | None]
    ) -> None:
        """`recorded` gives what a node of the engine's received and passed on, if the engine lets that be seen."""
        self.judge, self.theirs, self.recorded = judge, theirs, recorded
        self.graph, self.nodes = nodes_behind(outputs)
        self.pairs, self.parents = pair_up(self.graph, theirs), parents(self.graph)
        self.by_build = set(self.pairs)  # paired from the root down; the others are likely guesses
        self.taken = set(self.pairs.values())
        self.spare: dict[str, list[int]] = {}  # the engine's nodes without a partner, by name
        for other, (name, _) in enumerate(theirs):
            if other not in self.taken:
                self.spare.setdefault(name, []).append(other)
        self.noise = [0.0] * len(self.graph)  # the rounding to expect in the gradient that reaches each node
        self.fed: set[int] = set()  # nodes that received the same gradient on both engines
        self.cleared = {0}  # nodes that passed on the same
        self.fault: Fault | None = None

    @contextlib.contextmanager
    def hooked(self) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for position, node in enumerate(self.nodes[1:], 1):
                if len(self.parents[position]) > 1 or self.graph[position].edges:
                    hooks.callback(node.register_prehook(partial(self.receive, position)).remove)
                hooks.callback(node.register_hook(partial(self.pass_on, position)).remove)
            yield

    def maker(self, position: int) -> int | None:
        """The site at which a node was made."""
        return self.nodes[position].metadata.get("site") if self.graph[position].edges and position else None

    def record(self, position: int) -> Sequence[Arrays] | None:
        return self.recorded(self.pairs[position]) if position in self.pairs else None

    def agree(self, grad: Any, actual: np.ndarray | None, noise: Callable[[np.ndarray], float]) -> bool | Mismatch:
        """True or a mismatch; False if there is no telling."""
        expected = None if grad is None else values_of(grad)
        if expected is None or actual is None or expected.shape != actual.shape:
            return grad is None and (actual is None or not actual.any())
        return self.judge.values(grad, expected, actual, noise) or True

    def rejoin(self, position: int, received: Sequence[Any]) -> None:
        """Below a part that the engine builds in its own way, know a node's partner by the gradient that it gets."""
        expected = values_of(received[0]) if received else None
        if expected is None or not expected.any():
            return
        spare = (other for other in self.spare.get(self.graph[position].name, ()) if other not in self.taken)
        for other in islice(spare, CANDIDATES):
            actual = next(iter((self.recorded(other) or [[]])[0]), None)
            if actual is None or actual.shape != expected.shape:
                continue
            if rounding.errors(expected, actual, self.noise[position]).max() <= 1:
                pair_from(self.graph, self.theirs, (position, other), self.pairs, self.taken)
                return

    def receive(self, position: int, received: Sequence[Any]) -> None:
        if position not in self.pairs:
            self.rejoin(position, received)
        record = self.record(position)
        if record is None or len(record[0]) != len(received):
            return
        verdicts = [self.agree(*pair, lambda _: self.noise[position]) for pair in zip(received, record[0])]
        if all(verdict is True for verdict in verdicts):
            self.fed.add(position)
            self.noise[position] = 0.0
        elif mismatch := next((verdict for verdict in verdicts if isinstance(verdict, Mismatch)), None):
            self.fault = self.fault or self.blame_arrival(position, mismatch)

    def blame_arrival(self, position: int, mismatch: Mismatch | None) -> Fault:
        if not self.cleared.issuperset(self.parents[position]):
            return self.suspect([position])
        senders = [self.graph[parent].name for parent in self.parents[position] if parent]
        if len(senders) > 1:
            return Fault(position, f"does not get the sum of the gradients from {', '.join(senders[:6])}", mismatch)
        return Fault(position, "has its gradient changed on the way in", mismatch)

    def pass_on(self, position: int, results: Sequence[Any], received: Sequence[Any]) -> None:
        if position not in self.fed:  # a custom Function's record comes only after its backward has run
            self.receive(position, received)
        edges, record = self.graph[position].edges, self.record(position)
        inputs = [index for index, edge in enumerate(edges) if edge is not None]
        estimates: list[float] = []

        def noise(index: int, expected: np.ndarray) -> float:
            if not estimates:
                arrays = [None if grad is None else values_of(grad) for grad in results]
                estimates.extend(rounding.cancellation_noise(self.judge.torch, self.nodes[position], received, arrays))
            arrived = [None if grad is None else values_of(grad) for grad in received]
            return rounding.gradient_noise(self.graph[position].name, arrived, expected) + estimates[index]

        verdicts: list[bool | Mismatch] = [False] * len(inputs)
        if record is not None and position in self.fed:
            theirs = [grad for grad, edge in zip(record[1], self.theirs[self.pairs[position]].edges) if edge]
            below = [self.pairs.get(child) for child in children(self.graph, position)]
            if len(theirs) == len(inputs) and below == children(self.theirs, self.pairs[position]):
                verdicts = [self.agree(results[i], grad, partial(noise, i)) for i, grad in zip(inputs, theirs)]
        if all(verdict is True for verdict in verdicts):
            self.cleared.add(position)
        for index, child, verdict in zip(inputs, children(self.graph, position), verdicts):
            if isinstance(verdict, Mismatch) and self.fault is None:
                self.fault = Fault(
                    position, f"gets the right gradient and gives a wrong one to its input {index}", verdict
                )
            if results[index] is None or (verdict is True and len(self.parents[child]) == 1):
                continue
            expected = values_of(results[index])
            if expected is not None:
                self.noise[child] += ROUNDING.operands * rounding.last_place(expected) * rounding.largest(expected)
                if verdict is not True:
                    self.noise[child] = max(self.noise[child], self.noise[position], noise(index, expected))

    def positions(self, tensors: dict[str, Any]) -> dict[str, int]:
        """For those of the tensors that are in the graph: the node at which their gradient arrives."""
        places = {
            id(node.variable if name == "AccumulateGrad" else node): position
            for position, (node, (name, _)) in enumerate(zip(self.nodes, self.graph))
        }
        keys = {name: id(tensor.grad_fn or tensor) for name, tensor in tensors.items()}
        return {name: places[key] for name, key in keys.items() if key in places}

    def suspect(self, wrong: Sequence[int]) -> Fault:
        """With no node caught in the act: those nearest the root that lead to a wrong gradient and are not cleared."""
        above, seen = list(wrong), set(wrong)
        for position in above:
            fresh = set() if position in self.fed else set(self.parents[position]) - seen - self.cleared
            above += fresh
            seen |= fresh
        suspects = sorted(seen - set(wrong), key=lambda position: (position not in self.fed, position))
        if not suspects:
            return Fault(wrong[0], "gets the right gradient, and .grad ends up wrong")
        names = list(dict.fromkeys(self.graph[position].name for position in suspects))
        if len(names) == 1:
            return Fault(suspects[0], "is the one node before the wrong gradient that is not known to be right")
        return Fault(
            suspects[0], f"is the first that could not be followed; the fault is in one of {', '.join(names[:12])}"
        )
