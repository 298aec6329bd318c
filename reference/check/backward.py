"""Follows a backward pass node by node, to name the first that gets the right gradient and passes on a wrong one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from reference.check import rounding
from reference.check.graphs import pair_from, pair_up
from reference.check.judge import Judge
from reference.check.link import Receiver
from reference.check.report import Mismatch
from reference.core.compare import ROUNDING
from reference.core.graph import Graph, children, parents
from reference.core.observe import Packed, pack, unpack, values_of

Record = Sequence[Sequence[Packed | None]]  # the gradients that a node received, and those that it passed on

CANDIDATES = 32  # tried as the partner of one node


class Fault(NamedTuple):
    position: int  # in PyTorch's graph
    explanation: str
    mismatch: Mismatch | None = None


@lru_cache(16)  # a training loop builds the same few graphs again and again
def _layout(ours: Graph, theirs: Graph) -> tuple[dict[int, int], list[list[int]], list[list[tuple[int, int]]]]:
    """The pairs; each node's parents; and its edges to the nodes that have several, as (input, position)."""
    above = parents(ours)
    joins = [
        [(index, edge[0]) for index, edge in enumerate(edges) if edge and len(above[edge[0]]) > 1] for _, edges in ours
    ]
    return pair_up(ours, theirs), above, joins


class BackwardPass:
    def __init__(self, judge: Judge, link: Receiver, number: int, walked: tuple[Graph, list[Any]], theirs: Graph):
        """The engine's records of its nodes, if it lets them be seen, come over `link` under the pass's `number`."""
        self.judge, self.link, self.number = judge, link, number
        (self.graph, self.nodes), self.theirs = walked, theirs
        self.alike = self.graph == theirs
        self.by_build, self.parents, self.joins = _layout(self.graph, theirs)  # paired from the root down
        self.pairs = dict(self.by_build)  # those that are added are likely guesses
        self.taken = set(self.pairs.values())
        self.spare: dict[str, list[int]] = {}  # the engine's nodes without a partner, by name
        for other, (name, _) in enumerate(() if self.alike else theirs):
            if other not in self.taken:
                self.spare.setdefault(name, []).append(other)
        self.records: dict[int | None, Record] = {}
        self.noise = [0.0] * len(self.graph)  # the rounding to expect in the gradient that reaches each node
        self.terms: dict[int, list[Packed | None]] = {}  # of the sum that reaches a node; each adds to its noise
        self.fed: set[int] = set()  # nodes that received the same gradient on both engines
        self.cleared = {0}  # nodes that passed on the same
        self.fault: Fault | None = None

    def hook(self) -> list[Any]:
        """Returns the handles. A gradient that comes from one node's partner has been taken over there."""
        nodes = list(enumerate(self.nodes))[1:]
        return [node.register_hook(partial(self.pass_on, position)) for position, node in nodes] + [
            node.register_prehook(partial(self.receive, position))
            for position, node in nodes
            if len(self.parents[position]) > 1 or (not self.alike and self.graph[position].edges)
        ]

    def recorded(self, other: int | None) -> Record | None:
        """The script's own hooks can split a pass over several events."""
        self.records.update(self.link.hints.pop(self.number, ()))
        return self.records.get(other)

    def noise_at(self, position: int) -> float:
        for term in map(unpack, self.terms.pop(position, ())):
            if term is not None:
                self.noise[position] += ROUNDING.operands * rounding.last_place(term) * rounding.largest(term)
        return self.noise[position]

    def rejoin(self, position: int, received: Sequence[Any]) -> None:
        """Below a part that the engine builds in its own way, know a node's partner by the gradient that it gets."""
        expected = values_of(received[0]) if received else None
        if expected is None or not expected.any():
            return
        spare = (other for other in self.spare.get(self.graph[position].name, ()) if other not in self.taken)
        for other in islice(spare, CANDIDATES):
            actual = unpack(next(iter((self.recorded(other) or [[]])[0]), None))
            if actual is None or actual.shape != expected.shape:
                continue
            if rounding.errors(expected, actual, self.noise_at(position)).max() <= 1:
                pair_from(self.graph, self.theirs, (position, other), self.pairs, self.taken)
                return

    def receive(self, position: int, received: Sequence[Any]) -> None:
        if position not in self.pairs:
            self.rejoin(position, received)
        record = self.recorded(self.pairs.get(position))
        if record is None or len(record[0]) != len(received):
            return
        verdicts = [self.judge.gradient(*pair, lambda _: self.noise_at(position)) for pair in zip(received, record[0])]
        if verdicts.count(True) == len(verdicts):
            self.fed.add(position)
            self.noise[position] = 0.0
            self.terms.pop(position, None)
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
        record = self.alike and (self.records.get(position) or self.recorded(position))
        arrived = record and (results or position in self.fed or [*map(pack, received)] == record[0])
        if record and arrived and [*map(pack, results)] == record[1]:  # as nearly always
            self.fed.add(position)
            self.cleared.add(position)
            self.judge.report.drift.count += 1
            for index, child in self.joins[position]:
                self.terms.setdefault(child, []).append(record[1][index])
        else:
            self.compare(position, results, received)

    def compare(self, position: int, results: Sequence[Any], received: Sequence[Any]) -> None:
        if position not in self.fed:  # a custom Function's record comes only after its backward has run
            self.receive(position, received)
        edges, record = self.graph[position].edges, self.recorded(self.pairs.get(position))
        inputs = [index for index, edge in enumerate(edges) if edge is not None]
        below = children(self.graph, position)
        estimates: list[float] = []

        def noise(index: int, expected: np.ndarray) -> float:
            if not estimates:
                arrays = [*map(values_of, results)]
                estimates.extend(rounding.cancellation_noise(self.judge.torch, self.nodes[position], received, arrays))
            arrived = [*map(values_of, received)]
            return rounding.gradient_noise(self.graph[position].name, arrived, expected) + estimates[index]

        verdicts: list[bool | Mismatch] = [False] * len(inputs)
        if record is not None and position in self.fed:
            theirs = [grad for grad, edge in zip(record[1], self.theirs[self.pairs[position]].edges) if edge]
            if len(theirs) == len(inputs) and (
                self.alike or list(map(self.pairs.get, below)) == children(self.theirs, self.pairs[position])
            ):
                verdicts = [self.judge.gradient(results[i], grad, partial(noise, i)) for i, grad in zip(inputs, theirs)]
        if all(verdict is True for verdict in verdicts):
            self.cleared.add(position)
        for index, child, verdict in zip(inputs, below, verdicts):
            if isinstance(verdict, Mismatch) and self.fault is None:
                self.fault = Fault(
                    position, f"gets the right gradient and gives a wrong one to its input {index}", verdict
                )
            if results[index] is None or (verdict is True and len(self.parents[child]) == 1):
                continue
            self.terms.setdefault(child, []).append(term := pack(results[index]))
            if verdict is not True and (expected := unpack(term)) is not None:
                self.noise[child] = max(self.noise_at(child), self.noise_at(position), noise(index, expected))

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
