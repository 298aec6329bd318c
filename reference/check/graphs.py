"""Lays two backward graphs side by side, where they may be built differently."""

from __future__ import annotations

from array import array
from bisect import bisect
from collections.abc import Sequence
from typing import Any

from reference.core.graph import Graph, children, node_of


class Outputs:
    """A made-up node above the tensors from which a backward pass starts, so that the graph has one root."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.next_functions = [(node_of(tensor), 0) for tensor in tensors]


def positions_in(nodes: Sequence[Any], tensors: dict[str, Any]) -> dict[str, int]:
    """For those of PyTorch's tensors that are in its graph: the node at which their gradient arrives."""
    places = {
        id(node.variable if type(node).__name__ == "AccumulateGrad" else node): at for at, node in enumerate(nodes)
    }
    keys = {name: id(tensor.grad_fn or tensor) for name, tensor in tensors.items()}
    return {name: places[key] for name, key in keys.items() if key in places}


def pair_up(ours: Graph, theirs: Graph) -> dict[int, int]:
    """The positions that correspond, found from the roots down for as long as the graphs have the same build."""
    if ours == theirs:
        return {position: position for position in range(len(ours))}
    pairs: dict[int, int] = {}
    if ours and theirs:
        pair_from(ours, theirs, (0, 0), pairs, set())
    return pairs


def pair_from(ours: Graph, theirs: Graph, start: tuple[int, int], pairs: dict[int, int], taken: set[int]) -> None:
    """Add `start` and the pairs below it to `pairs`. `taken` holds the engine's nodes that have a partner."""
    queue = [start]
    pairs.update(queue)
    taken.add(start[1])
    for mine, other in queue:
        left, right = children(ours, mine), children(theirs, other)
        same_inputs = [ours[i].name for i in left] == [theirs[i].name for i in right]
        if same_inputs or (ours[mine].name == theirs[other].name and len(left) == len(right)):
            for i, j in zip(left, right):
                if i not in pairs and j not in taken:
                    pairs[i] = j
                    taken.add(j)
                    queue.append((i, j))


class Makers:
    """The site at which each of PyTorch's nodes was made. PyTorch numbers its nodes in order, which is all it takes."""

    KEPT = 1_000_000

    def __init__(self, torch: Any) -> None:
        self.next_number = torch._C._autograd._get_sequence_nr
        self.ends, self.sites = array("q", [self.next_number()]), array("q", [-1])

    def claim(self, site: int) -> bool:
        """Whether any nodes are new. Those are the site's."""
        if (end := self.next_number()) == self.ends[-1]:
            return False
        self.ends.append(end)
        self.sites.append(site)
        if len(self.ends) > self.KEPT:
            del self.ends[: self.KEPT // 2], self.sites[: self.KEPT // 2]
        return True

    def of(self, node: Any) -> int | None:
        index = bisect(self.ends, node._sequence_nr()) if hasattr(node, "_sequence_nr") else 0
        return self.sites[index] if 0 < index < len(self.sites) else None


def mismatches(ours: Graph, theirs: Graph) -> dict[int, int]:
    """The pairs of nodes that differ in name, or in which of their inputs have an edge; topmost first."""

    def build(graph: Graph, position: int) -> Any:
        return graph[position].name, [edge is None for edge in graph[position].edges]

    return {i: j for i, j in pair_up(ours, theirs).items() if build(ours, i) != build(theirs, j)}
