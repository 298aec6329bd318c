"""The backward pass: a loop that takes a node, applies its derivative and hands the results along its edges.

The newest node goes first, as in PyTorch. Every use of a result is newer than the node that made it, so by a node's
turn its gradient is complete. On a first reading, take `targets` and `hooks` to be None, and `turns` to be empty.
"""

from __future__ import annotations

import contextvars
from collections.abc import Collection, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter

from minigrad.core.conform import conform
from minigrad.core.graph import Needs, Node, Ops, Value
from minigrad.core.hooks import Hooks
from minigrad.core.mode import anomaly, caller, mode, silence, this_pass
from minigrad.core.running_hooks import run_tensor_hooks, run_watched


def run_backward(
    xp: Ops,
    seeds: Sequence[tuple[Node, Value]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Node] | None = None,
    accumulate: bool = True,
) -> dict[Node, Value]:
    """Propagate each (node, gradient) seed. With `targets`, do only the work that leads to them, and return theirs."""
    was_recording, mode.recording = mode.recording, create_graph
    context = silence()
    context.run(caller.set, contextvars.copy_context())
    try:
        return context.run(_walk, xp, seeds, retain_graph, targets, accumulate)
    finally:
        mode.recording = was_recording


def _walk(
    xp: Ops, seeds: Sequence[tuple[Node, Value]], retain_graph: bool, targets: Collection[Node] | None, accumulate: bool
) -> dict[Node, Value]:
    grads: dict[Node, Value] = {}  # the sum of the gradients that have reached each node so far
    for node, grad in seeds:
        grad = conform(xp, grad, node)
        grads[node] = grads[node] + grad if node in grads else grad
    reached: Collection[Node] = ()
    if targets is not None or Hooks.in_use:
        reached = _behind(grads, 0 if targets is None else max(target.order for target in targets))
    wanted = None if targets is None else _paths_to(targets, reached)
    turns = _turns_of_leaves(reached) if Hooks.in_use else {}
    this_pass.set((reached, wanted, {}))
    queue = [(turns.get(node, node.order), node) for node in grads if wanted is None or node in wanted]
    heapify(queue)
    found, checking, records = {}, anomaly.enabled, xp.records

    while queue:
        # 1. Take the next node. Its gradient is None if all that reached it were.
        node = heappop(queue)[1]
        grad, hooks = grads.pop(node), node.hooks
        if hooks is not None:
            grad = run_tensor_hooks(xp, hooks, grad)
        needs = node.edges if wanted is None else wanted[node]
        if targets is not None and node in targets:
            found[node] = grad
            if not (accumulate or any(needs)):
                continue

        # 2. Apply its derivative, and free the tensors that it saved.
        results = iter(run_watched(xp, node, grad, needs) if hooks or checking else node.apply(xp, grad, needs))
        if node.holds_tensors and not retain_graph:
            node.saved = None

        # 3. Add each result to what waits at its edge.
        for edge in needs:
            grad = next(results, None)
            if edge is None:
                continue
            if grad is not None:
                data = grad._data if records else grad
                if data.shape != edge.shape or data.dtype is not edge.dtype:
                    grad = conform(xp, grad, edge)
            if edge not in grads:
                grads[edge] = grad
                heappush(queue, (turns.get(edge, edge.order) if turns else edge.order, edge))
            elif grad is not None:
                held = grads[edge]
                grads[edge] = grad if held is None else held + grad
    return found


def _behind(roots: Collection[Node], oldest: float) -> set[Node]:
    """Every node behind the roots, as far back as the order `oldest`."""
    nodes, seen = list(roots), set(roots)
    for node in nodes:
        for edge in node.edges:
            if edge is not None and edge not in seen and edge.order <= oldest:
                seen.add(edge)
                nodes.append(edge)
    return seen


def _turns_of_leaves(nodes: Collection[Node]) -> dict[Node, float]:
    """A leaf may be far older than its uses, yet hooks see it get its gradient straight after the last of them."""
    return {
        edge: node.order + position / (4 * len(node.edges))
        for node in sorted(nodes, key=attrgetter("order"))
        for position, edge in enumerate(node.edges, 1)
        if edge is not None and not edge.edges
    }


def _paths_to(targets: Collection[Node], nodes: Collection[Node]) -> dict[Node, Needs]:
    """The nodes from which a target can be reached, each with those of its edges that lead on to one."""
    wanted: dict[Node, Needs] = {}
    leads_on: dict[Node | None, Node] = {}  # each of them, for itself
    for node in sorted(nodes, key=attrgetter("order"), reverse=True):  # a node is newer than all that it leads to
        needs = [*map(leads_on.get, node.edges)]
        if any(needs) or node in targets:
            wanted[node], leads_on[node] = needs, node
    return wanted
