"""Keeps PyTorch's run in step with the engine's: it meets each event with its own, and reports where they part."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from math import inf
from types import ModuleType
from typing import Any

from reference.check import text
from reference.check.instrument import Site
from reference.check.journal import Journal
from reference.check.judge import Judge
from reference.check.link import NO_SITE, Failure, Pulse, Receiver, Terms
from reference.check.observer import Observer
from reference.check.report import Divergence, Mismatch, Place, Report
from reference.check.variables import Named, live_tensors, script_frames
from reference.core.known import excusing

_ACTIONS = {"text": "prints", "shared": "reads the clock or input", "end": "ends", "backward": "runs backward"}
_ACTIONS |= {"wait": "imports, or uses a directory", "program": "runs a program"}
_OPERATORS = {"add": "addition", "sub": "subtraction", "mul": "multiplication", "truediv": "division"}
_OPERATORS |= {"pow": "power", "neg": "negation", "matmul": "matmul", "getitem": "indexing"}
_REFUSED = re.compile("permission ?(denied|error)|operation not permitted", re.I)  # what `confine` makes a write say


class Lockstep(Observer):
    def __init__(
        self,
        torch: ModuleType,
        pulse: Pulse,
        terms: Terms,
        link: Receiver,
        report: Report,
        journal: Journal,
        leave: Callable[[], None],
        transcribe: Callable[[str, Any], None],
    ) -> None:
        super().__init__(torch, pulse, terms)
        self.link, self.report, self.journal, self.leave, self.transcribe = link, report, journal, leave, transcribe
        self.judge = Judge(torch, report, self.allows)
        self.alone = False  # the engine has failed; it remains to see whether PyTorch does too
        self.messages = ("", "")  # of the last exception that the script caught, on each side
        self.last_site = NO_SITE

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

    def full_name(self, name: str, owners: Named | None) -> str:
        """An optimizer knows a parameter by its position, and the script by a better name."""
        key = name.removesuffix(".grad")
        owner = (owners or {}).get(key)
        known_as = (variable for variable, tensor in live_tensors(self.files).items() if tensor is owner)
        return next(known_as, key) + name.removeprefix(key)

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

    def meet(self, kind: str, site: int) -> Any:
        """The content of the engine's next event, which must be this one, or else None. Once it is used, `advance`."""
        theirs, other_site, content = self.link.event
        if theirs != kind or other_site != site or self.alone:
            self.out_of_step(kind, site)
            return None
        self.last_site = self.last_site if site == NO_SITE else site
        return content

    def advance(self) -> None:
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

    # Text, input and exceptions.

    def shared(self, read: Callable[[], Any]) -> Any:
        value = self.from_engine(read)
        if self.active():
            self.transcribe("shared", value)
        return value

    def from_engine(self, read: Callable[[], Any]) -> Any:
        value = self.meet("shared", NO_SITE) if self.active() else None
        if not self.active():
            return read()
        self.advance()
        return value

    def wait(self) -> None:
        self.meet("wait", NO_SITE)
        self.answer(None)

    def answer(self, content: Any) -> None:
        if not self.alone:
            self.link.answer(content)
            self.advance()

    def once(self, act: Callable[[], Any]) -> Any:
        if not self.active():
            return act()
        self.meet("program", NO_SITE)
        self.journal.make_final()
        self.report.note("The programs that the script starts ran once, for both runs, and were not compared.")
        try:
            result = self.unobserved(act)
        except Exception as error:
            self.answer((None, error, tempfile.gettempdir()))
            raise
        self.answer((result, None, tempfile.gettempdir()))
        return result

    def route(self, path: str, writes: bool) -> str:
        return self.journal.keep_file(path) if writes else path

    def printed(self, ours: str) -> None:
        theirs = self.meet("text", NO_SITE)
        self.report.lines += ours.count("\n")
        self.transcribe("text", (ours, Place.of(self.place(NO_SITE))))
        if theirs is not None and ours != theirs and not self.excuse_text(ours, theirs):
            self.diverge(NO_SITE, Mismatch("printed text", *text.first_difference(ours, theirs)))
        self.advance()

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
        self.meet("caught", site)
        self.messages = (failure.raised.message, theirs.raised.message if same else "")
        self.advance()

    def finish(self, failure: Failure | None) -> None:
        if failure is None:
            self.variables(NO_SITE, inf)
            self.meet("end", NO_SITE)
        else:
            where = f" at {Place.of(Site(failure.file, failure.line))}" if failure.file else ""
            self.report.obstacle = f"the script fails under PyTorch{where}: {failure}"
