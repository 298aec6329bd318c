"""PyTorch's side: it compares each tensor, graph and gradient with the engine's, up to the first that differs."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from reference.check import alone, line_search, rounding, ties
from reference.check.backward import BackwardPass, Fault
from reference.check.graphs import Makers, Outputs, mismatches, pair_up, positions_in
from reference.check.host import OPAQUE
from reference.check.judge import Judge
from reference.check.link import Pulse, unpack_graph
from reference.check.lockstep import Lockstep
from reference.check.observer import GRAPH_NODES, Call, Conclusion
from reference.check.report import Graphs, Mismatch, Report
from reference.check.transforms import Transforms
from reference.check.variables import Named, gradients_of, live_tensors
from reference.core.graph import Graph, GraphNode, node_of, outline, unmatched_node, walk
from reference.core.known import excuses_node, excusing
from reference.core.observe import Packed, pack, unpack, values_of

MATCHED_NODES = 400  # from the top of a graph with a known difference, where matching takes quadratic time
DERIVED = GraphNode("(made by a backward pass)", ())  # stands for any part of the engine's graph
_RIGHT_ALONE = (
    "Each op that could be tried by itself has the right gradient. "
    "Look at how the pass orders and adds up gradients, at writes in place, and inside layers."
)


class Follower(Lockstep):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.keeps_calls = True
        self.informal_judge = Judge(self.torch, Report("", ""), bool)  # for what need not agree: it is off the record
        self.makers, self.transforms = Makers(self.torch), Transforms(self.torch)
        self.excused: set[int] = set()  # sites whose nodes are known to differ
        self.differentiating: set[int] = set()  # sites whose nodes a backward pass made, under create_graph
        self.transformed: set[int] = set()  # sites whose nodes vmap, func.grad or forward mode made
        # A training loop builds the same few graphs again and again.
        self.unmatched = lru_cache(64)(partial(unmatched_node, excused=cache(self.is_free)))

    # Tensors.

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        link = self.link
        blind = self.transforms.have_run and self.transforms.catch_up()
        if kind == "result" and self.makers.claim(site):
            if blind:
                self.transformed.add(site)
            elif self.sites[site].called in OPAQUE:
                self.differentiating.add(site)
        if not nodes and "" in named and link.event == (kind, site, {"": pack(named[""])}):  # as nearly always
            self.report.drift.count += 1
            self.last_site = site
            link.advance()
        elif (theirs := self.meet(kind, site)) is not None:
            if not self.transforms.running():
                self.compare(kind, site, named, theirs, call, nodes, blind or kind == "variables")
            self.advance()

    def compare(
        self, kind: str, site: int, named: Named, theirs: Named, call: Call | None, nodes: int, blind: bool
    ) -> None:
        """`blind` says that the operands are not known to have been the same to the bit."""
        if kind != "variables" and named.keys() != theirs.keys():
            self.diverge(site, Mismatch("structure", f"tensors {list(named)}", f"tensors {list(theirs)}"))
            return
        graphs = self.link.hints.get("graphs", {})
        for position, (name, tensor) in enumerate(named.items()):
            if name not in theirs:  # engines may differ in which of two names for one tensor is found first
                continue
            noise = rounding.plain_noise if blind else self.noise_of(call, position)
            before = call.before.get(name) if call and call.before else None
            mismatch = self.judge.tensor(tensor, theirs[name], noise, before)
            if not mismatch:
                continue
            if mismatch.aspect == "values":
                tied = position == len(named) - 1 and self.excuse_tie(call, tensor, theirs[name])  # indices come last
                copied = kind == "variables" and _shares_memory(tensor, named) and self.allows("copies", site)
                if (tied or copied or self.accepts(site)) and self.judge.adopt(tensor, unpack(theirs[name])):
                    continue
            pictures = self.pictures(*walk(node_of(tensor), nodes), graphs[name]) if graphs.get(name) else None
            accept_as = self.name_of(site) if mismatch.aspect == "values" and not self.rules.strict else ""
            name = self.full_name(name, call.owners if call else None)
            self.diverge(site, mismatch, name, graphs=pictures, accept_as=accept_as)
            return
        for name, graph in graphs.items():
            if named.get(name) is not None:
                self.compare_graphs(site, name, *walk(node_of(named[name]), nodes), graph)

    def excuse_tie(self, call: Call | None, indices: Any, theirs: Packed) -> bool:
        """Whether they are another order among equal values, which the engine lists as known."""
        if call is None or call.function is None:
            return False
        site = self.sites[call.site]
        listed = (replace(entry, when="") for entry in self.known)  # `ties` takes the place of that condition
        known = excusing(listed, f"ops:{site.called}", "values", size=0)
        if not known or not ties.pick_equal_values(call, site.called, values_of(indices), unpack(theirs)):
            return False
        self.report.know(known, site)
        return True

    def noise_of(self, call: Call | None, position: int) -> Callable[[np.ndarray], float]:
        return lambda expected: self.unobserved(rounding.operation_noise, self.torch, call, expected, position)

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        theirs = {} if self.transforms.running() else self.link.hints.get(key, {})
        for position, (name, tensor) in enumerate(named.items()):
            if name in theirs:
                judge = self.judge if binding else self.informal_judge
                mismatch = judge.tensor(tensor, theirs[name], self.noise_of(call, position))
                if mismatch and binding:
                    variable = self.place(self.calling).variable
                    self.diverge(self.calling, mismatch, f"{variable}, from {name}" if variable else name)

    def remember(self, named: Named) -> Named:
        return {name: pack(tensor) for name, tensor in named.items()}

    def search(self, site: int, optimizer: Any, closure: Callable[[], Any], parameters: Named) -> Any:
        return line_search.follow(self, site, optimizer, closure, parameters)

    # Graphs.

    def pictures(self, ours: Graph, nodes: list[Any], theirs: Graph, fault: Any = None) -> Graphs:
        leaves = {name: tensor for name, tensor in live_tensors(self.files).items() if tensor.is_leaf}
        names = {position: name for name, position in positions_in(nodes, leaves).items()}
        return Graphs.of(ours, theirs, names, fault)

    def compare_graphs(self, site: int, name: str, ours: Graph, nodes: list[Any], theirs: Graph) -> None:
        """`nodes` are those of `ours`. A known difference covers its own node, and not what lies above or below."""
        if ours == theirs or self.report.divergences:
            return
        if self.transformed and not self.transformed.isdisjoint(map(self.makers.of, nodes)):
            self.excused |= self.transformed
            self.report.note("Graphs that vmap, torch.func or forward mode helped to build were not compared.")
            return
        known = [entry for entry in self.known if entry.covers_nodes(node.name for node in ours)]
        of_gradients = [entry for entry in self.known if "gradient graph" in entry.aspects]
        derived = [bool(of_gradients) and self.makers.of(node) in self.differentiating for node in nodes]
        if any(derived):
            known += of_gradients
        limit = MATCHED_NODES if known else None
        expected = tuple(DERIVED if cut else node for node, cut in zip(ours, derived))
        position = self.unmatched(expected[:limit], theirs[:limit])
        if position is None:
            for entry in known:
                self.report.know(entry, self.place(site))
            free = (node for node, (kind, _), cut in zip(nodes, ours, derived) if cut or self.is_free(kind))
            self.excused.update(site for site in map(self.makers.of, free) if site is not None)
            return
        if self.allows("graphs", site):
            return
        top, other = next(iter(mismatches(ours, theirs).items()), (0, 0))
        if known:  # the topmost difference may be the known one
            top, other = position, pair_up(ours, theirs).get(position, 0)
        maker = self.makers.of(nodes[top]) if not name and top < len(nodes) and ours[top].edges else None
        mismatch = Mismatch("graph", outline(ours, top, 3), outline(theirs, other, 3), convention="graphs")
        place = self.place(site if maker is None or self.sites[site].called not in ("backward", "grad") else maker)
        # The run goes on, to see whether any number suffers.
        self.find(place, mismatch, name, graphs=self.pictures(ours, nodes, theirs))

    def is_free(self, name: str) -> bool:
        return name == DERIVED.name or excuses_node(self.known)(name)

    # Gradients.

    def begin_pass(self, site: int, outputs: list[Any]) -> tuple[list[Any], Conclusion]:
        theirs = self.meet("backward", site)
        if self.alone:
            return [], lambda *_: None
        self.advance()
        theirs, last = unpack_graph(theirs) if theirs else (), self.report.graphs
        followed = BackwardPass(self.judge, self.link, self.counters[Pulse.PASSES], walk(Outputs(outputs)), theirs)
        if not theirs:
            self.report.note("The engine's tensors have no grad_fn, so graphs were not compared.")
        elif not self.transforms.running():
            if last is None or (last.ours, last.theirs) != (followed.graph, theirs):
                self.report.graphs = self.pictures(followed.graph, followed.nodes, theirs)
            if not followed.alike:
                self.compare_graphs(site, "", followed.graph, followed.nodes, theirs)
        fresh = "fresh-gradients" in self.rules.allowed
        before = self.remember(gradients_of(live_tensors(self.files))) if fresh else {}
        return followed.hook(), partial(self.conclude, site, followed, before)

    def started_anew(self, site: int, grad: Any, before: Packed | None, theirs: Packed | None) -> bool:
        """Whether the engine's gradient is this pass's share alone, and it may be. Then PyTorch goes on with that."""
        if grad is None or (old := unpack(before)) is None:
            return False
        if self.informal_judge.tensor(grad - self.torch.tensor(old), theirs, rounding.plain_noise):
            return False
        return self.allows("fresh-gradients", site) and self.judge.adopt(grad, unpack(theirs))

    def conclude(self, site: int, followed: BackwardPass, before: Named, gradients: Named, owners: Named) -> None:
        if self.makers.claim(site):
            self.differentiating.add(site)
        if (theirs := self.meet("gradients", site)) is None:
            return
        graphs, wrong = self.link.hints.get("graphs", {}), {}
        self.advance()
        if self.transforms.running():
            return

        def noise(name: str, expected: np.ndarray) -> float:
            position = positions_in(followed.nodes, owners).get(name)
            return 0.0 if position is None else followed.noise_at(position)

        for name, grad in gradients.items():
            mismatch = name in theirs and self.judge.tensor(grad, theirs[name], partial(noise, name))
            if mismatch and not self.started_anew(site, grad, before.get(name), theirs[name]):
                wrong[name] = mismatch
        culprits = [at for name, at in positions_in(followed.nodes, owners).items() if name in wrong] if wrong else []
        fault = followed.fault or (followed.suspect(culprits) if culprits else None)
        excused = False
        if self.tape is not None:
            fault, excused = self.try_alone(followed, fault if wrong else None)
        maker = self.makers.of(followed.nodes[fault.position]) if fault else None
        excused = excused or (maker is not None and self.accepts(maker))
        if excused or (wrong and self.accepts(site)):
            wrong = {name: wrong[name] for name in wrong if not self.judge.adopt(gradients[name], unpack(theirs[name]))}
        # A wrong term can be too small to show in the sum, unless the nodes were paired by mistake.
        certain = fault and fault.position in followed.by_build and maker not in self.excused
        if wrong:
            self.blame(site, followed, fault, *next(iter(wrong.items())))
        elif fault and fault.mismatch and certain and not excused and not self.report.divergences:
            self.blame(site, followed, fault, "a gradient inside the backward pass", fault.mismatch)
        for name, graph in graphs.items():
            if gradients.get(name) is not None and (graph or gradients[name].requires_grad):
                self.compare_graphs(site, name, *walk(gradients[name].grad_fn, GRAPH_NODES), graph)

    def try_alone(self, followed: BackwardPass, suspect: Fault | None) -> tuple[Fault | None, bool]:
        """Without graphs: the op that is wrong by itself, and whether all that differs is allowed."""

        def ask(probe: alone.Probe | None) -> Any:
            if self.link.event[0] == "probed":
                self.answer(probe)
            return self.link.event[2] if self.link.event[0] == "probed" else None

        def search() -> tuple[Fault | None, bool]:
            made = {self.makers.of(node): position for position, node in enumerate(followed.nodes)}
            excused = False
            for site, explanation in alone.findings(self.torch, self.tape or {}, made, ask):
                if not (self.accepts(site) if explanation else self.allows("subgradients", site)):
                    return Fault(made[site], explanation or "takes another slope at a kink than PyTorch does"), False
                excused = True
            if not excused:
                self.report.note(_RIGHT_ALONE)
            return None, excused

        found = self.unobserved(search) if suspect else (None, False)
        ask(None)
        return found

    def blame(self, site: int, followed: BackwardPass, fault: Fault | None, name: str, mismatch: Mismatch) -> None:
        mismatch = mismatch._replace(
            aspect="gradient" if mismatch.aspect == "values" else f"gradient {mismatch.aspect}"
        )
        if fault is None:
            self.diverge(site, mismatch, name)
            return
        position, other = fault.position, followed.pairs.get(fault.position)
        node, explanation = followed.graph[position].name, fault.explanation
        if other is not None and followed.theirs[other].name != node:
            explanation = f"({followed.theirs[other].name} in the engine) {explanation}"
        if fault.mismatch and fault.mismatch.detail not in ("", mismatch.detail):
            explanation += f"; there the error is {fault.mismatch.detail}"
        maker = self.makers.of(followed.nodes[position])
        self.diverge(
            site,
            mismatch,
            name,
            node=node,
            explanation=explanation,
            maker=None if maker is None else self.sites[maker],
            graphs=self.pictures(followed.graph, followed.nodes, followed.theirs, (position, other)),
            accept_as="" if maker is None or self.rules.strict else self.name_of(maker),
        )


def _shares_memory(tensor: Any, named: Named) -> bool:
    owners = [other if other._base is None else other._base for other in named.values() if other is not None]
    return tensor is not None and (tensor._base is not None or sum(owner is tensor for owner in owners) > 1)
