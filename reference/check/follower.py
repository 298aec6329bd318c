"""PyTorch's side: it meets each of the engine's events with its own, and stops at the first that differs."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from math import inf
from types import ModuleType
from typing import Any

import numpy as np

from reference.check import rounding, text, ties
from reference.check.backward import BackwardPass, Fault
from reference.check.graphs import mismatches, nodes_of, pair_up
from reference.check.instrument import Site
from reference.check.journal import Journal
from reference.check.judge import Judge
from reference.check.link import NO_SITE, Failure, Pulse, Receiver
from reference.check.observer import GRAPH_NODES, OPAQUE, Call, Observer
from reference.check.report import Divergence, Graphs, Mismatch, Place, Report
from reference.check.variables import Named, Seen, live_tensors, script_frames, values_of
from reference.compare import ROUNDING
from reference.engines import KnownDifference, excuses_node
from reference.graph import Graph, GraphNode, outline, read_graph, unmatched_node

TRIALS = 5  # points of an L-BFGS run that PyTorch works out for itself; after that rounding decides where they lie
MATCHED_NODES = 400  # from the top of a graph with a known difference, where matching takes quadratic time
DERIVED = GraphNode("(made by a backward pass)", ())  # stands for any part of the engine's graph
_ACTIONS = {"text": "prints", "shared": "reads the clock or input", "end": "ends", "backward": "runs backward"}
_ACTIONS |= {"wait": "imports, or uses a directory", "program": "runs a program"}
_REFUSED = re.compile("permission ?(denied|error)|operation not permitted", re.I)  # what `confine` makes a write say


class _SearchOver(Exception):
    """Ends PyTorch's own line search."""


class Follower(Observer):
    def __init__(
        self,
        torch: ModuleType,
        pulse: Pulse,
        link: Receiver,
        report: Report,
        known: list[KnownDifference],
        journal: Journal,
        leave: Callable[[], None],
    ) -> None:
        super().__init__(torch, pulse)
        self.link, self.report, self.known, self.journal, self.leave = link, report, known, journal, leave
        self.judge = Judge(torch, report)
        self.informal_judge = Judge(torch, Report("", ""))  # for what need not agree, and so is off the record
        self.alone = False  # the engine has failed; it remains to see whether PyTorch does too
        self.excused: set[int] = set()  # sites whose nodes are known to differ
        self.differentiating: set[int] = set()  # sites whose nodes a backward pass made, under create_graph
        self.messages = ("", "")  # of the last exception that the script caught, on each side
        self.last_site = NO_SITE
        # A training loop builds the same few graphs again and again.
        self.unmatched = lru_cache(64)(partial(unmatched_node, excused=cache(self.is_free)))

    def active(self) -> bool:
        return not self.alone and super().active()

    def stop(self) -> None:
        """End the comparison. `leave` returns only if the script has to go on, for the sake of its files."""
        self.alone = True
        self.leave()

    # Keeping in step.

    def place(self, site: int) -> Site:
        if site != NO_SITE and site < len(self.sites):
            return self.sites[site]
        frame = next(script_frames(self.files), None)
        if frame is not None:
            return Site(frame.f_code.co_filename, frame.f_lineno)
        return (
            Site(self.report.script, 1) if self.last_site == NO_SITE else replace(self.place(self.last_site), span=None)
        )

    def diverge(self, site: int, mismatch: Mismatch, name: str = "", **facts: Any) -> None:
        self.report.add(Divergence.at(self.place(site), mismatch, name, **facts))
        self.stop()

    @contextlib.contextmanager
    def meeting(self, kind: str, site: int) -> Iterator[Any]:
        """The content of the engine's next event, which must be this one. None if the engine is gone."""
        event = self.link.event
        if self.alone or (event.kind, event.site) != (kind, site):
            self.out_of_step(kind, site)
            yield None
            return
        yield event.content
        self.last_site = self.last_site if site == NO_SITE else site
        self.counters[Pulse.TENSORS] = self.report.drift.count
        if not self.alone:
            self.link.advance()

    def out_of_step(self, kind: str, site: int) -> None:
        theirs, other_site, content = self.link.event
        if self.alone:
            return
        if theirs in ("failed", "caught"):
            place = Site(content.file, content.line) if content.file else self.place(site)
            if _REFUSED.search(str(content)):
                self.journal.make_final()  # here the library has written, or is about to, and that is on no record
                self.report.halt(
                    Place.of(place), f"a library writes a file without Python's file functions ({content})"
                )
            else:
                self.report.add(Divergence.at(place, Mismatch("error", "runs this line", f"raises {content}")))
        elif theirs == "lost":
            self.report.add(Divergence.at(self.place(site), Mismatch("crash", "runs this line", "is gone")))
        else:
            if (theirs, other_site) == ("variables", NO_SITE):
                theirs = "end"
            ours = _ACTIONS.get("end" if (kind, site) == ("variables", NO_SITE) else kind, "computes a tensor")
            actual = _ACTIONS.get(theirs, "computes a tensor") + (f" {content!r}" if theirs == "text" else "")
            if 0 <= other_site < len(self.sites):
                actual += f" at line {self.sites[other_site].line}: {self.sites[other_site].expression()}"
            self.diverge(site if ours != "ends" else other_site, Mismatch("control flow", f"{ours} here", actual))
        if theirs == "caught":
            self.stop()
        self.alone = True

    # Tensors.

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        with self.meeting(kind, site) as content:
            if content is None:
                return
            theirs, graphs = content
            if kind != "variables" and named.keys() != theirs.keys():
                self.diverge(site, Mismatch("structure", f"tensors {list(named)}", f"tensors {list(theirs)}"))
                return
            if kind == "result" and self.label_nodes(site, named) and self.sites[site].called in OPAQUE:
                self.differentiating.add(site)
            for position, (name, tensor) in enumerate(named.items()):
                if name not in theirs:  # engines may differ in which of two names for one tensor is found first
                    continue
                noise = rounding.plain_noise if kind == "variables" else self.noise_of(call, position)
                before = call.before.get(name) if call and call.before else None
                mismatch = self.judge.tensor(tensor, theirs[name], noise, before)
                in_indices = mismatch and mismatch.aspect == "values" and position == len(named) - 1  # they come last
                if mismatch and not (in_indices and self.excuse_tie(call, tensor, theirs[name])):
                    pictures = Graphs.of(read_graph(tensor, nodes), graphs[name]) if graphs.get(name) else None
                    self.diverge(site, mismatch, self.full_name(name, call.owners if call else None), graphs=pictures)
                    return
            for name, graph in graphs.items():
                self.compare_behind(site, name, named[name], graph, nodes)

    def excuse_tie(self, call: Call | None, indices: Any, theirs: Seen) -> bool:
        """If the engine lists its order among equal values as known, go on with its indices."""
        if call is None or call.function is None or theirs.values is None:
            return False
        site = self.sites[call.site]
        known = [
            entry for entry in self.known if "values" in entry.aspects and entry.covers_entry(f"ops:{site.called}")
        ]
        if not known or not ties.pick_equal_values(call, site.called, values_of(indices), theirs.values):
            return False
        self.report.know(known[0], site)
        self.judge.adopt(indices, theirs.values)
        return True

    def noise_of(self, call: Call | None, position: int) -> Callable[[np.ndarray], float]:
        return lambda expected: self.unobserved(rounding.operation_noise, self.torch, call, expected, position)

    def full_name(self, name: str, owners: Named | None) -> str:
        """An optimizer knows a parameter by its position, and the script by a better name."""
        key = name.removesuffix(".grad")
        owner = (owners or {}).get(key)
        known_as = (variable for variable, tensor in live_tensors(self.files).items() if tensor is owner)
        return next(known_as, key) + name.removeprefix(key)

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        theirs = self.link.hints.get(key, {})
        for position, (name, tensor) in enumerate(named.items()):
            if name in theirs:
                judge = self.judge if binding else self.informal_judge
                mismatch = judge.tensor(tensor, theirs[name], self.noise_of(call, position))
                if mismatch and binding:
                    variable = self.place(self.calling).variable
                    self.diverge(self.calling, mismatch, f"{variable}, from {name}" if variable else name)

    def remember(self, named: Named) -> dict[str, np.ndarray]:
        return {name: values for name, tensor in named.items() if (values := values_of(tensor)) is not None}

    # Graphs.

    def label_nodes(self, site: int, named: Named) -> list[str]:
        """Mark the nodes that are new with the site that made them, and return their names."""
        queue, names = [tensor.grad_fn for tensor in named.values()], []
        for node in queue:
            if node is not None and "site" not in node.metadata:
                node.metadata["site"] = site
                names.append(type(node).__name__)
                queue += [child for child, _ in node.next_functions]
        return names

    def compare_graphs(self, site: int, name: str, ours: Graph, nodes: list[Any], theirs: Graph) -> None:
        """`nodes` are those of `ours`. A known difference covers its own node, and not what lies above or below."""
        if ours == theirs or self.report.divergences:
            return
        known = [entry for entry in self.known if entry.covers_nodes(node.name for node in ours)]
        of_gradients = [entry for entry in self.known if "gradient graph" in entry.aspects]
        derived = [bool(of_gradients) and self.maker(node) in self.differentiating for node in nodes]
        if any(derived):
            known += of_gradients
        limit = MATCHED_NODES if known else None
        expected = tuple(DERIVED if cut else node for node, cut in zip(ours, derived))
        position = self.unmatched(expected[:limit], theirs[:limit])
        if position is None:
            for entry in known:
                self.report.know(entry, self.place(site))
            free = (node for node, (kind, _), cut in zip(nodes, ours, derived) if cut or self.is_free(kind))
            self.excused.update(site for site in map(self.maker, free) if site is not None)
            return
        top, other = next(iter(mismatches(ours, theirs).items()), (0, 0))
        if known:  # the topmost difference may be the known one
            top, other = position, pair_up(ours, theirs).get(position, 0)
        maker = self.maker(nodes[top]) if not name and top < len(nodes) and ours[top].edges else None
        mismatch = Mismatch("graph", outline(ours, top, 3), outline(theirs, other, 3))
        place = self.place(site if maker is None or self.sites[site].called not in ("backward", "grad") else maker)
        # The run goes on, to see whether any number suffers.
        self.report.add(Divergence.at(place, mismatch, name, graphs=Graphs.of(ours, theirs)))

    def compare_behind(self, site: int, name: str, tensor: Any, theirs: Graph, limit: int) -> None:
        ours = read_graph(tensor, limit)
        if ours != theirs:
            self.compare_graphs(site, name, ours, nodes_of(ours, tensor.grad_fn), theirs)

    def is_free(self, name: str) -> bool:
        return name == DERIVED.name or excuses_node(self.known)(name)

    @staticmethod
    def maker(node: Any) -> int | None:
        return getattr(node, "metadata", {}).get("site")

    # Gradients.

    @contextlib.contextmanager
    def backward_pass(self, site: int, outputs: list[Any]) -> Iterator[Callable[[Named, Named], None]]:
        number = self.counters[Pulse.PASSES]
        with self.meeting("backward", site) as theirs:
            pass
        records: dict[Hashable, Any] = {}

        def recorded(position: int) -> Any:
            if self.link.hints:  # the script's own hooks can split a pass over several events
                records.update({key: self.link.hints.pop(key) for key in list(self.link.hints) if key[0] == number})
            return records.get((number, position))

        followed = BackwardPass(self.judge, outputs, theirs or (), recorded)
        if theirs is None:
            self.report.note("The engine's tensors have no grad_fn, so graphs were not compared.")
        else:
            self.report.graphs = Graphs(followed.graph, theirs)
            self.compare_graphs(site, "", followed.graph, followed.nodes, theirs)
        with followed.hooked():
            yield partial(self.conclude, site, followed)

    def conclude(self, site: int, followed: BackwardPass, gradients: Named, owners: Named) -> None:
        with self.meeting("gradients", site) as content:
            if content is None:
                return
            theirs, positions = content[0], followed.positions(owners)
            wrong = {}
            for name in [name for name in gradients if name in theirs]:
                noise = followed.noise[positions[name]] if name in positions else 0.0
                if mismatch := self.judge.tensor(gradients[name], theirs[name], partial(_given, noise)):
                    wrong[name] = mismatch
            fault = followed.fault
            if wrong:
                name = next(iter(wrong))
                culprits = [positions[name] for name in wrong if name in positions]
                fault = fault or (followed.suspect(culprits) if culprits else None)
                self.blame(site, followed, fault, name, wrong[name])
            # A wrong term can be too small to show in the sum, unless the nodes were paired by mistake.
            certain = (
                fault and fault.position in followed.by_build and followed.maker(fault.position) not in self.excused
            )
            if fault and fault.mismatch and certain and not self.report.divergences:
                self.blame(site, followed, fault, "a gradient inside the backward pass", fault.mismatch)
            if self.label_nodes(site, {name: grad for name, grad in gradients.items() if grad is not None}):
                self.differentiating.add(site)
            for name, graph in content[1].items():
                if gradients.get(name) is not None:
                    self.compare_behind(site, name, gradients[name], graph, GRAPH_NODES)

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
        maker = followed.maker(position)
        self.diverge(
            site,
            mismatch,
            name,
            node=node,
            explanation=explanation,
            maker=None if maker is None else self.sites[maker],
            graphs=Graphs.of(followed.graph, followed.theirs, (position, other)),
        )

    def search(self, site: int, optimizer: Any, closure: Callable[[], Any], parameters: Named) -> Any:
        """Whether a line search takes a step or tries again turns on the last bit, so the engine's search decides."""
        start = self.remember(parameters)
        losses: list[Any] = []
        state = optimizer.state[next(iter(parameters.values()))]
        own_search = not state

        def move(kind: str, compare: bool) -> None:
            with self.meeting(kind, site) as content:
                now = self.remember(parameters)
                noise = ROUNDING.line_search * max(rounding.largest(now[name] - start[name]) for name in now)
                for name, seen in content[0].items() if content else ():
                    if not compare:
                        self.judge.adopt(parameters[name], seen.values)
                    elif mismatch := self.judge.tensor(parameters[name], seen, partial(_given, noise)):
                        self.diverge(site, mismatch, self.full_name(name, parameters))

        def evaluate(compare: bool = True) -> Any:
            if compare and not self.alone and (len(losses) == TRIALS or self.link.event.kind == "state"):
                raise _SearchOver
            move("trial", compare)
            with self.torch.enable_grad():
                losses.append(closure())
            return losses[-1]

        if own_search:
            with contextlib.suppress(_SearchOver):
                optimizer.step(evaluate)
        while not self.alone and self.link.event[:2] == ("trial", site):
            evaluate(compare=False)
        move("state", compare=own_search and len(losses) < TRIALS)
        self.report.note(f"After its first {TRIALS} trial points, L-BFGS was followed along the engine's path.")
        if self.alone:  # PyTorch's search was cut short, and cannot be taken up again
            self.stop()
            return losses[0] if losses else optimizer.step(closure)
        state.update(self.shared(dict))
        return losses[0] if losses else None

    # Text, input and exceptions.

    def shared(self, read: Callable[[], Any]) -> Any:
        if self.active():
            with self.meeting("shared", NO_SITE) as value:
                if not self.alone:
                    return value
        return read()

    def wait(self) -> None:
        with self.meeting("wait", NO_SITE):
            if not self.alone:
                self.link.answer(None)

    def once(self, act: Callable[[], Any]) -> Any:
        if not self.active():
            return act()
        result = error = None
        with self.meeting("program", NO_SITE):
            self.journal.make_final()
            self.report.note("The programs that the script starts ran once, for both runs, and were not compared.")
            try:
                result = self.unobserved(act)
            except Exception as raised:
                error = raised
            if not self.alone:
                self.link.answer((result, error, tempfile.gettempdir()))
        if error is not None:
            raise error
        return result

    def route(self, path: str, writes: bool) -> str:
        return self.journal.keep_file(path) if writes else path

    def printed(self, ours: str) -> None:
        with self.meeting("text", NO_SITE) as theirs:
            self.report.lines += ours.count("\n")
            if theirs is not None and ours != theirs and not self.excuse_text(ours, theirs):
                self.diverge(NO_SITE, Mismatch("printed text", *text.first_difference(ours, theirs)))

    def excuse_text(self, ours: str, theirs: str) -> bool:
        temporary = re.escape(os.path.dirname(os.path.dirname(tempfile.gettempdir()))) + r"\S*"
        ours, theirs = (re.sub(temporary, "…", each) for each in (ours, theirs))
        if text.same_text(ours, theirs):
            return True
        used = []
        for entry in self.known:
            if (entry.mask(ours), entry.mask(theirs)) != (ours, theirs):
                ours, theirs = entry.mask(ours), entry.mask(theirs)
                used.append(entry)
        if text.same_text(ours, theirs):
            for entry in used:
                self.report.know(entry, self.place(NO_SITE))
            return True
        if text.same_text(*(each.replace(self.report.engine, "torch") for each in (ours, theirs))):
            self.report.note("The engine's own name is printed where PyTorch prints torch.")
            return True
        # As everywhere in the suite, exceptions are the same if their types are.
        left, right = (each.partition(message[:20] or "\0") for each, message in zip((ours, theirs), self.messages))
        if left[1] and right[1] and text.same_text(left[0], right[0]):
            self.report.note("The script prints an exception's message, which the engine words differently.")
            return True
        return False

    def handling(self, site: int, failure: Failure) -> None:
        kind, other_site, theirs = self.link.event
        same = (kind, other_site) == ("caught", site) and theirs[1:] == failure[1:]
        if kind not in ("failed", "lost") and not (same and theirs.raised.kind == failure.raised.kind):
            actual = (
                f"raises {theirs}" + ("" if same else f" at line {theirs.line}") if kind == "caught" else "does not"
            )
            place = Site(failure.file, failure.line) if failure.file else self.place(site)
            self.report.add(Divergence.at(place, Mismatch("error", f"raises {failure}", actual)))
            self.stop()
        with self.meeting("caught", site):
            self.messages = (failure.raised.message, theirs.raised.message if same else "")

    def finish(self, failure: Failure | None) -> None:
        if failure is None:
            self.variables(NO_SITE, inf)
            with self.meeting("end", NO_SITE):
                pass
        else:
            where = f" at {Place.of(Site(failure.file, failure.line))}" if failure.file else ""
            self.report.obstacle = f"the script fails under PyTorch{where}: {failure}"


def _given(noise: float, expected: np.ndarray) -> float:
    return noise
