"""The backward pass: a loop that takes the newest node, applies its derivative and hands the results along its edges.

Newest first is a safe order, since a node is newer than everything that it has edges to: by the time it is taken,
every use of its result has sent its gradient. On a first reading, take `plan` and `hooks` to be None.
"""

from __future__ import annotations

import contextvars
from collections.abc import Collection, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any

from minigrad.backward.conforming import conform
from minigrad.backward.namespaces import ARRAYS, TENSORS
from minigrad.backward.watching import run_tensor_hooks, run_watched
from minigrad.core.graph import AccumulateGrad, Needs, Node, Ops, OutputGrads, Value
from minigrad.core.mode import anomaly, caller, mode, silence


def run_backward(
    seeds: Sequence[tuple[Node, Value]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Node] | None = None,
    accumulate: bool = True,
) -> dict[Node, Value]:
    """Propagate each (node, gradient) seed. With `targets`, do only the work that leads to them, and return theirs."""
    was_recording, mode.recording = mode.recording, create_graph
    try:
        xp = TENSORS if create_graph else ARRAYS
        return silence().run(_walk, contextvars.copy_context(), xp, seeds, retain_graph, targets, accumulate)
    finally:
        mode.recording = was_recording


def _walk(
    context: contextvars.Context,
    xp: Ops,
    seeds: Sequence[tuple[Node, Value]],
    retain_graph: bool,
    targets: Collection[Node] | None,
    accumulate: bool,
) -> dict[Node, Value]:
    caller.set(context)
    pending: dict[Node, Value] = {}  # the sum of the gradients that have reached each node so far
    for node, grad in seeds:
        grad = conform(xp, grad, node)
        pending[node] = pending[node] + grad if node in pending else grad
    plan = None if targets is None else _plan(pending, targets)
    heap = [(node.order, node) for node in pending if plan is None or node in plan]
    heapify(heap)
    captured = {}  # the gradients of the targets
    records, check_nan = xp.records, anomaly.enabled
    unpack = Node.saved_with_history if records else Node.saved_arrays

    while heap:
        # 1. Take the newest node, and see which of its inputs need a gradient.
        node = heappop(heap)[1]
        grad = pending.pop(node)
        hooks = node.hooks
        if hooks is not None:
            grad = run_tensor_hooks(xp, hooks, grad)
        if plan is None:
            needs: Needs = node.edges
        else:
            needs = plan[node]
            if node in targets:  # type: ignore[operator]
                captured[node] = grad
                if not (any(needs) or (accumulate and type(node) is AccumulateGrad)):
                    continue

        # 2. Apply its derivative, and free the tensors that it saved.
        if hooks is not None or check_nan:
            grads = run_watched(xp, node, grad, needs)
            if node.sources is not None and not retain_graph:
                node.saved, node.sources = None, ()
        elif node.sources is None:
            saved = node.saved  # Python makes a call without a star much faster
            grads = node.backward(xp, grad, needs, *saved) if saved else node.backward(xp, grad, needs)
        else:
            saved = unpack(node)
            if len(saved) == 2:
                grads = node.backward(xp, grad, needs, saved[0], saved[1])
            else:
                grads = node.backward(xp, grad, needs, *saved)
            if not retain_graph:
                node.saved, node.sources = None, ()

        # 3. Add each result to what waits at its edge.
        position = -1  # counted by hand, which is quicker than `enumerate` or `zip`
        for edge in needs:
            position += 1
            if edge is None or (grad := grads[position]) is None:
                continue
            data = grad._data if records and type(grad) is not OutputGrads else grad
            if data.shape != edge.shape or data.dtype is not edge.dtype:
                grad = conform(xp, grad, edge)
            if edge in pending:
                pending[edge] = pending[edge] + grad
            else:
                pending[edge] = grad
                heappush(heap, (edge.order, edge))
    return captured


def _plan(roots: Collection[Node], targets: Collection[Node]) -> dict[Node, Needs]:
    """The nodes from which a target can be reached, each with those of its edges that lead on to one."""
    oldest = max((target.order for target in targets), default=0)
    found = list(roots)
    seen = set(found)
    for node in found:
        for edge in node.edges:
            if edge is not None and edge not in seen and edge.order <= oldest:
                seen.add(edge)
                found.append(edge)
    found.sort(key=attrgetter("order"), reverse=True)
    plan: dict[Any, Needs] = {}
    leads_on: dict[Any, Node] = {}
    for node in found:
        needs = [*map(leads_on.get, node.edges)]
        if any(needs) or node in targets:
            plan[node], leads_on[node] = needs, node
    return plan
