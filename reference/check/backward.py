"""Follows a backward pass node by node, to name the first that gets the right gradient and passes on a wrong one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from reference.check import rounding
from reference.check.graphs import Makers, as_graph, children, pair_from, pair_up, parents
from reference.check.judge import Judge
from reference.check.report import Mismatch
from reference.check.seen import Seen, see, values_in, values_of
from reference.core.compare import ROUNDING
from reference.core.graph import Graph

Record = Sequence[Sequence[Seen | None]]  # the gradients that a node received, and those that it passed on

CANDIDATES = 32  # tried as the partner of one node


class Fault(NamedTuple):
    position: int  # in PyTorch's graph
    explanation: str
    mismatch: Mismatch | None = None


@lru_cache(16)
def _layout(ours: Graph, theirs: Graph) -> tuple[dict[int, int], list[list[int]], list[list[tuple[int, int]]]]:
    """The pairs; each node's parents; and its edges to the nodes that have several, as (input, position)."""
    above = parents(as_graph(ours))
    joins = [
        [(index, edge[0]) for index, edge in enumerate(edges) if edge and len(above[edge[0]]) > 1] for _, edges in ours
    ]
    return pair_up(as_graph(ours), as_graph(theirs)), above, joins


class BackwardPass:
    def __init__(
        self,
        judge: Judge,
        walked: tuple[Graph, list[Any]],
        theirs: Graph,
        recorded: Callable[[int], Record | None],
        makers: Makers,
    ) -> None:
        """`recorded` gives the record of a node of the engine's, if the engine lets that be seen."""
        self.judge, self.recorded, self.makers = judge, recorded, makers
        self.graph, self.nodes, self.theirs = as_graph(walked[0]), walked[1], as_graph(theirs)
        self.alike = self.graph is self.theirs
        pairs, self.parents, self.joins = _layout(walked[0], theirs)
        self.pairs = dict(pairs)
        self.by_build = set(self.pairs)  # paired from the root down; the others are likely guesses
        self.taken = set(self.pairs.values())
        self.spare: dict[str, list[int]] = {}  # the engine's nodes without a partner, by name
        for other, (name, _) in enumerate(() if self.alike else theirs):
            if other not in self.taken:
                self.spare.setdefault(name, []).append(other)
        self.noise = [0.0] * len(self.graph)  # the rounding to expect in the gradient that reaches each node
        self.terms: dict[int, list[Seen | None]] = {}  # of the sum that reaches a node; each adds to its noise
        self.fed: set[int] = set()  # nodes that received the same gradient on both engines
        self.cleared = {0}  # nodes that passed on the same
        self.fault: Fault | None = None

    @contextlib.contextmanager
    def hooked(self) -> Iterator[None]:
        handles = []
        try:
            for position, node in enumerate(self.nodes[1:], 1):
                # A gradient that comes from one node's partner has been taken over there.
                if len(self.parents[position]) > 1 or (not self.alike and self.graph[position].edges):
                    handles.append(node.register_prehook(partial(self.receive, position)))
                handles.append(node.register_hook(partial(self.pass_on, position)))
            yield
        finally:
            for handle in handles:
                handle.remove()

    def maker(self, position: int) -> int | None:
        """The site at which a node was made."""
        return self.makers.of(self.nodes[position])

    def noise_at(self, position: int) -> float:
        for term in map(values_in, self.terms.pop(position, ())):
            if term is not None:
                self.noise[position] += ROUNDING.operands * rounding.last_place(term) * rounding.largest(term)
        return self.noise[position]

    def record(self, position: int) -> Record | None:
        return self.recorded(self.pairs[position]) if position in self.pairs else None

    def agree(self, grad: Any, theirs: Seen | None, noise: Callable[[np.ndarray], float]) -> bool | Mismatch:
        """True or a mismatch; False if there is no telling."""
        ours = see(grad)
        if ours and theirs and ours[0] is not None and ours[:3] == theirs[:3]:
            self.judge.report.drift.count += 1
            return True
        expected, actual = values_in(ours), values_in(theirs)
        if expected is None or actual is None or expected.shape != actual.shape:
            return grad is None and (actual is None or not actual.any())
        noise = rounding.bfloat16_noise if grad.dtype is self.judge.torch.bfloat16 else noise
        return self.judge.values(grad, expected, actual, noise) or True

    def rejoin(self, position: int, received: Sequence[Any]) -> None:
        """Below a part that the engine builds in its own way, know a node's partner by the gradient that it gets."""
        expected = values_of(received[0]) if received else None
        if expected is None or not expected.any():
            return
        spare = (other for other in self.spare.get(self.graph[position].name, ()) if other not in self.taken)
        for other in islice(spare, CANDIDATES):
            actual = values_in(next(iter((self.recorded(other) or [[]])[0]), None))
            if actual is None or actual.shape != expected.shape:
                continue
            if rounding.errors(expected, actual, self.noise_at(position)).max() <= 1:
                pair_from(self.graph, self.theirs, (position, other), self.pairs, self.taken)
                return

    def receive(self, position: int, received: Sequence[Any]) -> None:
        if position not in self.pairs:
            self.rejoin(position, received)
        record = self.record(position)
        if record is None or len(record[0]) != len(received):
            return
        verdicts = [self.agree(*pair, lambda _: self.noise_at(position)) for pair in zip(received, record[0])]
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
        if self.alike and (record := self.recorded(position)):
            arrived = results or position in self.fed or list(map(see, received)) == record[0]
            if arrived and list(map(see, results)) == record[1]:  # as nearly always
                self.fed.add(position)
                self.cleared.add(position)
                self.judge.report.drift.count += 1
                for index, child in self.joins[position]:
                    self.terms.setdefault(child, []).append(record[1][index])
                return
        self.compare(position, results, received)

    def compare(self, position: int, results: Sequence[Any], received: Sequence[Any]) -> None:
        if position not in self.fed:  # a custom Function's record comes only after its backward has run
            self.receive(position, received)
        edges, record = self.graph[position].edges, self.record(position)
        inputs = [index for index, edge in enumerate(edges) if edge is not None]
        below = children(self.graph, position)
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
            if len(theirs) == len(inputs) and (
                self.alike or list(map(self.pairs.get, below)) == children(self.theirs, self.pairs[position])
            ):
                verdicts = [self.agree(results[i], grad, partial(noise, i)) for i, grad in zip(inputs, theirs)]
        if all(verdict is True for verdict in verdicts):
            self.cleared.add(position)
        for index, child, verdict in zip(inputs, below, verdicts):
            if isinstance(verdict, Mismatch) and self.fault is None:
                self.fault = Fault(
                    position, f"gets the right gradient and gives a wrong one to its input {index}", verdict
                )
            if results[index] is None or (verdict is True and len(self.parents[child]) == 1):
                continue
            self.terms.setdefault(child, []).append(seen := see(results[index]))
            if verdict is not True and (expected := values_in(seen)) is not None:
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
