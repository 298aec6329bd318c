"""PyTorch's side: it meets each of the engine's events with its own, and stops at the first that differs."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from math import inf
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from reference.check import alone, rounding, text, ties
from reference.check.backward import BackwardPass, Fault
from reference.check.graphs import Makers, Outputs, as_graph, mismatches, pair_up, positions_in, walk
from reference.check.instrument import Site
from reference.check.journal import Journal
from reference.check.judge import Judge
from reference.check.link import NO_SITE, Failure, Pulse, Receiver
from reference.check.observer import GRAPH_NODES, OPAQUE, Call, Observer
from reference.check.report import Divergence, Graphs, Mismatch, Place, Report
from reference.check.seen import Seen, see, values_in, values_of
from reference.check.transforms import Transforms
from reference.check.variables import Named, gradients_of, live_tensors, script_frames
from reference.core.compare import ROUNDING
from reference.core.graph import Graph, GraphNode, outline, unmatched_node
from reference.core.known import KnownDifference, excuses_node, excusing
from reference.core.verdict import Rules

TRIALS = 5  # points of an L-BFGS run that PyTorch works out for itself; after that rounding decides where they lie
MATCHED_NODES = 400  # from the top of a graph with a known difference, where matching takes quadratic time
DERIVED = GraphNode("(made by a backward pass)", ())  # stands for any part of the engine's graph
_ACTIONS = {"text": "prints", "shared": "reads the clock or input", "end": "ends", "backward": "runs backward"}
_ACTIONS |= {"wait": "imports, or uses a directory", "program": "runs a program"}
_OPERATORS = {"add": "addition", "sub": "subtraction", "mul": "multiplication", "truediv": "division"}
_OPERATORS |= {"pow": "power", "neg": "negation", "matmul": "matmul", "getitem": "indexing"}
_RIGHT_ALONE = (
    "Each op that could be tried by itself has the right gradient. "
    "Look at how the pass orders and adds up gradients, at writes in place, and inside layers."
)
_REFUSED = re.compile("permission ?(denied|error)|operation not permitted", re.I)  # what `confine` makes a write say


class _SearchOver(Exception):
    """Ends PyTorch's own line search."""


class Terms(NamedTuple):
    """What the engine is held to."""

    has_graphs: bool
    rules: Rules
    known: list[KnownDifference]


class Follower(Observer):
    def __init__(
        self,
        torch: ModuleType,
        pulse: Pulse,
        link: Receiver,
        report: Report,
        terms: Terms,
        journal: Journal,
        leave: Callable[[], None],
        transcribe: Callable[[str, Any], None],
    ) -> None:
        super().__init__(torch, pulse, terms.has_graphs)
        self.link, self.report, self.journal, self.leave, self.transcribe = link, report, journal, leave, transcribe
        self.rules, self.known = terms.rules, terms.known
        self.judge = Judge(torch, report, self.allows)
        self.informal_judge = Judge(torch, Report("", ""), bool)  # for what need not agree, and so is off the record
        self.alone = False  # the engine has failed; it remains to see whether PyTorch does too
        self.makers = Makers(torch)
        self.excused: set[int] = set()  # sites whose nodes are known to differ
        self.differentiating: set[int] = set()  # sites whose nodes a backward pass made, under create_graph
        self.passing: list[int] = []  # the sites of the backward passes that are running
        self.transformed: set[int] = set()  # sites whose nodes vmap, func.grad or forward mode made
        self.transforms = Transforms(torch)
        self.messages = ("", "")  # of the last exception that the script caught, on each side
        self.last_site = NO_SITE
        # A training loop builds the same few graphs again and again.
        self.unmatched = lru_cache(64)(partial(unmatched_node, excused=cache(self.is_free)))

    def go_alone(self) -> None:
        self.alone, self.thread = True, None

    def active(self) -> bool:
        return not self.alone and super().active()

    def stop(self) -> None:
        """End the comparison. `leave` returns only if the script has to go on, for the sake of its files."""
        self.go_alone()
        self.leave()

    # Conventions, and findings that are accepted.

    def allows(self, convention: str, site: int = NO_SITE) -> bool:
        if convention in self.rules.allowed and convention not in self.report.conventions:
            self.report.conventions[convention] = Place.of(self.place(site))
        return convention in self.rules.allowed

    def name_of(self, site: int) -> str:
        """As `grade` and `fuzz` call the op, or else the line."""
        place = self.place(site)
        op = _OPERATORS.get(place.operator) or (place.called if place.called not in ("backward", "grad") else "")
        return op or str(Place.of(place))

    def accepts(self, site: int) -> bool:
        names = self.name_of(site), str(Place.of(self.place(site)))
        name = next((name for name in names if excusing(self.known, f"grade:{name}")), None)
        if name:
            self.report.accepted.setdefault(name, Place.of(self.place(site)))
        return bool(name)

    def take_over(self, tensor: Any, theirs: Seen | None) -> bool:
        values = values_in(theirs)
        if tensor is None or values is None or values.size != tensor.numel():
            return False
        self.judge.adopt(tensor, values)
        return True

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

    def find(self, site: Site, mismatch: Mismatch, name: str = "", **facts: Any) -> None:
        during = Place.of(self.sites[self.passing[-1]]) if self.passing else None
        self.report.add(Divergence.at(site, mismatch, name, during=during, **facts))

    def diverge(self, site: int, mismatch: Mismatch, name: str = "", **facts: Any) -> None:
        self.find(self.place(site), mismatch, name, **facts)
        self.stop()

    @contextlib.contextmanager
    def meeting(self, kind: str, site: int) -> Iterator[Any]:
        """The content of the engine's next event, which must be this one. None if the engine is gone."""
        event = self.link.event
        if self.alone or event[:2] != (kind, site):
            self.out_of_step(kind, site)
            yield None
            return
        yield event[2]
        self.last_site = self.last_site if site == NO_SITE else site
        self.counters[Pulse.TENSORS] = self.report.drift.count
        if not self.alone:
            self.link.advance()

    def out_of_step(self, kind: str, site: int) -> None:
        theirs, other_site, content = self.link.event
        if self.alone:
            return
        if theirs == "spent":
            self.report.until = Place.of(self.place(self.last_site))
            self.stop()
        elif theirs in ("failed", "caught"):
            place = Site(content.file, content.line) if content.file else self.place(site)
            if _REFUSED.search(str(content)):
                self.journal.make_final()  # here the library has written, or is about to, and that is on no record
                self.report.halt(
                    Place.of(place), f"a library writes a file without Python's file functions ({content})"
                )
            else:
                detail = content.lack or (content.raised.place and f"at {content.raised.place}")
                self.find(
                    place, Mismatch("gap" if content.lack else "error", "runs this line", f"raises {content}", detail)
                )
        elif theirs == "lost":
            self.find(self.place(site), Mismatch("crash", "runs this line", "is gone"))
        elif kind in ("result", "variables") and site != NO_SITE and self.allows("plain-numbers", site):
            return  # the engine has no tensor here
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
        self.go_alone()

    # Tensors.

    def tensors(self, kind: str, site: int, named: Named, call: Call | None = None, nodes: int = 0) -> None:
        link = self.link
        blind = self.transforms.have_run and self.transforms.catch_up()
        if kind == "result" and self.makers.claim(site):
            if blind:
                self.transformed.add(site)
            elif self.sites[site].called in OPAQUE:
                self.differentiating.add(site)
        single = not nodes and len(named) == 1 and "" in named and not self.alone
        if single and link.event == (kind, site, ({"": see(named[""])}, None)):  # as nearly always
            self.report.drift.count += 1
            self.last_site = site
            link.advance()
            return
        with self.meeting(kind, site) as content:
            if content is not None and not self.transforms.running():
                self.compare(kind, site, named, call, nodes, blind or kind == "variables", *content)

    def compare(
        self, kind: str, site: int, named: Named, call: Call | None, nodes: int, blind: bool, theirs: Any, graphs: Any
    ) -> None:
        """`blind` says that the operands are not known to have been the same to the bit."""
        if kind != "variables" and named.keys() != theirs.keys():
            self.diverge(site, Mismatch("structure", f"tensors {list(named)}", f"tensors {list(theirs)}"))
            return
        for position, (name, tensor) in enumerate(named.items()):
            if name not in theirs:  # engines may differ in which of two names for one tensor is found first
                continue
            noise = rounding.plain_noise if blind else self.noise_of(call, position)
            before = call.before.get(name) if call and call.before else None
            mismatch = self.judge.tensor(tensor, theirs[name], noise, before)
            if not mismatch:
                continue
            if mismatch.aspect == "values":
                if position == len(named) - 1 and self.excuse_tie(call, tensor, theirs[name]):  # indices come last
                    continue
                copied = kind == "variables" and _shares_memory(tensor, named) and self.allows("copies", site)
                if (copied or self.accepts(site)) and self.take_over(tensor, theirs[name]):
                    continue
            pictures = (
                self.pictures(*walk(tensor.grad_fn, nodes), graphs[name]) if graphs and graphs.get(name) else None
            )
            accept_as = self.name_of(site) if mismatch.aspect == "values" and not self.rules.strict else ""
            name = self.full_name(name, call.owners if call else None)
            self.diverge(site, mismatch, name, graphs=pictures, accept_as=accept_as)
            return
        for name, graph in (graphs or {}).items():
            if named.get(name) is not None:
                self.compare_graphs(site, name, *walk(named[name].grad_fn, nodes), graph)

    def excuse_tie(self, call: Call | None, indices: Any, theirs: Seen) -> bool:
        """If the engine lists its order among equal values as known, go on with its indices."""
        if call is None or call.function is None:
            return False
        site = self.sites[call.site]
        listed = (replace(entry, when="") for entry in self.known)  # `ties` takes the place of that condition
        known = excusing(listed, f"ops:{site.called}", "values", size=0)
        if not known or not ties.pick_equal_values(call, site.called, values_of(indices), values_in(theirs)):
            return False
        self.report.know(known, site)
        return self.take_over(indices, theirs)

    def noise_of(self, call: Call | None, position: int) -> Callable[[np.ndarray], float]:
        return lambda expected: self.unobserved(rounding.operation_noise, self.torch, call, expected, position)

    def full_name(self, name: str, owners: Named | None) -> str:
        """An optimizer knows a parameter by its position, and the script by a better name."""
        key = name.removesuffix(".grad")
        owner = (owners or {}).get(key)
        known_as = (variable for variable, tensor in live_tensors(self.files).items() if tensor is owner)
        return next(known_as, key) + name.removeprefix(key)

    def hint(self, key: Hashable, named: Named, call: Call | None = None, binding: bool = False) -> None:
        theirs = {} if self.transforms.running() else self.link.hints.get(key, {})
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

    def pictures(self, ours: Graph, nodes: list[Any], theirs: Graph, fault: Any = None) -> Graphs:
        leaves = {name: tensor for name, tensor in live_tensors(self.files).items() if tensor.is_leaf}
        names = {position: name for name, position in positions_in(nodes, leaves).items()}
        return Graphs.of(as_graph(ours), as_graph(theirs), names, fault)

    def compare_graphs(self, site: int, name: str, ours: Graph, nodes: list[Any], theirs: Graph) -> None:
        """`nodes` are those of `ours`. A known difference covers its own node, and not what lies above or below."""
        if ours == theirs or self.report.divergences:
            return
        if self.transformed and not self.transformed.isdisjoint(map(self.makers.of, nodes)):
            self.excused |= self.transformed
            self.report.note("Graphs that vmap, torch.func or forward mode helped to build were not compared.")
            return
        ours, theirs = as_graph(ours), as_graph(theirs)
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

        followed = BackwardPass(self.judge, walk(Outputs(outputs)), theirs or (), recorded, self.makers)
        last = self.report.graphs
        if theirs is None:
            self.report.note("The engine's tensors have no grad_fn, so graphs were not compared.")
        elif not self.transforms.running():
            if last is None or (last.ours, last.theirs) != (followed.graph, followed.theirs):
                self.report.graphs = self.pictures(followed.graph, followed.nodes, theirs)
            if not followed.alike:
                self.compare_graphs(site, "", followed.graph, followed.nodes, theirs)
        fresh = "fresh-gradients" in self.rules.allowed
        before = self.remember(gradients_of(live_tensors(self.files))) if fresh else {}
        self.passing.append(site)
        try:
            with followed.hooked():
                yield partial(self.conclude, site, followed, before)
        finally:
            self.passing.pop()

    def conclude(self, site: int, followed: BackwardPass, before: Named, gradients: Named, owners: Named) -> None:
        if self.makers.claim(site):
            self.differentiating.add(site)
        wrong = {}
        with self.meeting("gradients", site) as content:
            if content is None or self.transforms.running():
                return
            theirs, graphs = content
            positions = cache(partial(positions_in, followed.nodes, owners))

            def noise(name: str, expected: np.ndarray) -> float:
                return followed.noise_at(positions()[name]) if name in positions() else 0.0

            for name in [name for name in gradients if name in theirs]:
                grad = gradients[name]
                if mismatch := self.judge.tensor(grad, theirs[name], partial(noise, name)):
                    share = None if grad is None or name not in before else grad - self.torch.tensor(before[name])
                    anew = share is not None and not self.informal_judge.tensor(
                        share, theirs[name], rounding.plain_noise
                    )
                    if not (anew and self.allows("fresh-gradients", site) and self.take_over(grad, theirs[name])):
                        wrong[name] = mismatch
        if self.alone:
            return
        culprits = [positions()[name] for name in wrong if name in positions()]
        fault = followed.fault or (followed.suspect(culprits) if culprits else None)
        excused = False
        if self.tape is not None:
            fault, excused = self.try_alone(followed, fault if wrong else None)
        if fault and (maker := followed.maker(fault.position)) is not None:
            excused = excused or self.accepts(maker)
        if excused or (wrong and self.accepts(site)):
            wrong = {name: each for name, each in wrong.items() if not self.take_over(gradients[name], theirs[name])}
        # A wrong term can be too small to show in the sum, unless the nodes were paired by mistake.
        certain = fault and fault.position in followed.by_build and followed.maker(fault.position) not in self.excused
        if wrong:
            self.blame(site, followed, fault, *next(iter(wrong.items())))
        elif fault and fault.mismatch and certain and not excused and not self.report.divergences:
            self.blame(site, followed, fault, "a gradient inside the backward pass", fault.mismatch)
        for name, graph in (graphs or {}).items():
            if gradients.get(name) is not None and (graph or gradients[name].requires_grad):
                self.compare_graphs(site, name, *walk(gradients[name].grad_fn, GRAPH_NODES), graph)

    def try_alone(self, followed: BackwardPass, suspect: Fault | None) -> tuple[Fault | None, bool]:
        """Without graphs: the op that is wrong by itself, and whether all that differs is allowed."""

        def ask(probe: alone.Probe | None) -> Any:
            if self.link.event[0] == "probed":
                self.link.answer(probe)
                self.link.advance()
            return self.link.event[2] if self.link.event[0] == "probed" else None

        def search() -> tuple[Fault | None, bool]:
            made = {followed.maker(position): position for position in range(len(followed.nodes))}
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
        maker = followed.maker(position)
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
                        self.take_over(parameters[name], seen)
                    elif mismatch := self.judge.tensor(parameters[name], seen, partial(_given, noise)):
                        self.diverge(site, mismatch, self.full_name(name, parameters))

        def evaluate(compare: bool = True) -> Any:
            if compare and not self.alone and (len(losses) == TRIALS or self.link.event[0] == "state"):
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
        state.update(self.from_engine(dict))
        return losses[0] if losses else None

    # Text, input and exceptions.

    def shared(self, read: Callable[[], Any]) -> Any:
        value = self.from_engine(read)
        if self.active():
            self.transcribe("shared", value)
        return value

    def from_engine(self, read: Callable[[], Any]) -> Any:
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
            self.transcribe("text", (ours, Place.of(self.place(NO_SITE))))
            if theirs is not None and ours != theirs and not self.excuse_text(ours, theirs):
                self.diverge(NO_SITE, Mismatch("printed text", *text.first_difference(ours, theirs)))

    def excuse_text(self, ours: str, theirs: str) -> bool:
        ours, theirs = map(text.without_temporary, (ours, theirs))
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
        same = (kind, other_site) == ("caught", site) and theirs[1:3] == failure[1:3]
        alike = same and (theirs.raised.kind == failure.raised.kind or self.allows("errors", site))
        if kind not in ("failed", "lost", "spent") and not alike:
            actual = (
                f"raises {theirs}" + ("" if same else f" at line {theirs.line}") if kind == "caught" else "does not"
            )
            place = Site(failure.file, failure.line) if failure.file else self.place(site)
            self.find(place, Mismatch("error", f"raises {failure}", actual, convention="errors" * same))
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


def _shares_memory(tensor: Any, named: Named) -> bool:
    owners = [other if other._base is None else other._base for other in named.values() if other is not None]
    return tensor is not None and (tensor._base is not None or sum(owner is tensor for owner in owners) > 1)


def _given(noise: float, expected: np.ndarray) -> float:
    return noise
