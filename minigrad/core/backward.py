"""The backward pass: a loop that takes a node, applies its derivative and hands the results along its edges.

A node is ready once every use of its result has sent its gradient. Of those that are ready the newest goes first, as in
PyTorch. On a first reading, take `targets` and `hooks` to be None.
"""

from __future__ import annotations

import contextvars
import math
from collections.abc import Collection, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter

from minigrad.core.conform import conform
from minigrad.core.graph import Needs, Node, Ops, Value
from minigrad.core.mode import anomaly, caller, mode, silence, this_pass
from minigrad.core.running_hooks import run_tensor_hooks, run_watched

_FIRST = -math.inf  # a leaf goes ahead of every op, so that it gets its gradient as soon as that is complete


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
    awaited = _count_uses(grads, 0 if targets is None else max(target.order for target in targets))
    wanted = None if targets is None else _paths_to(targets, awaited)
    this_pass.set((awaited, wanted, {}))
    ready = [
        (node.order if node.edges else _FIRST, node)
        for node in grads
        if not awaited[node] and (wanted is None or node in wanted)
    ]
    heapify(ready)
    found = {}

    while ready:
        # 1. Take the next node. Its gradient is None if all that reached it were.
        _, node = heappop(ready)
        grad = grads.pop(node, None)
        if node.hooks is not None:
            grad = run_tensor_hooks(xp, node.hooks, grad)
        needs = node.edges if wanted is None else wanted[node]
        if targets is not None and node in targets:
            found[node] = grad
            if not (accumulate or any(needs)):
                continue

        # 2. Apply its derivative, and free the tensors that it saved.
        watched = node.hooks is not None or anomaly.enabled
        results = run_watched(xp, node, grad, needs) if watched else node.apply(xp, grad, needs)
        if node.holds_tensors and not retain_graph:
            node.saved = None

        # 3. Add each result to what waits at its edge.
        for edge, grad in zip(needs, results):
            if edge is None:
                continue
            if grad is not None:
                if grad.shape != edge.shape or grad.dtype is not edge.dtype:
                    grad = conform(xp, grad, edge)
                grads[edge] = grads[edge] + grad if edge in grads else grad
            awaited[edge] -= 1
            if not awaited[edge]:
                heappush(ready, (edge.order if edge.edges else _FIRST, edge))
    return found


def _count_uses(roots: Collection[Node], oldest: float) -> dict[Node, int]:
    """Every node behind the roots, as far back as the order `oldest`, with the number of edges that lead to it."""
    uses = dict.fromkeys(roots, 0)
    nodes = list(roots)
    for node in nodes:
        for edge in node.edges:
            if edge in uses:
                uses[edge] += 1
            elif edge is not None and edge.order <= oldest:
                uses[edge] = 1
                nodes.append(edge)
    return uses


def _paths_to(targets: Collection[Node], nodes: Collection[Node]) -> dict[Node, Needs]:
    """The nodes from which a target can be reached, each with those of its edges that lead on to one."""
    wanted: dict[Node, Needs] = {}
    for node in sorted(nodes, key=attrgetter("order"), reverse=True):  # a node is newer than all that it leads to
        needs = [edge if edge in wanted else None for edge in node.edges]
        if any(needs) or node in targets:
            wanted[node] = needs
    return wanted
