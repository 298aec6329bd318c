"""The search for a failing program: each operation by itself first, then Hypothesis's random plans."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import hypothesis

from reference.core.engines import CannotCompare
from reference.core.verdict import ACCEPTED, FAULT, GAP, PASSED
from reference.fuzz.failures import is_rounding, is_valid, trimmed
from reference.fuzz.programs import Move, Operand, Plan, Writer, plans
from reference.grade.recorded import LEVELS, cases_at
from reference.probing import catalog
from reference.probing.answers import Answer, is_gradient
from reference.probing.conventions import ARRAYS, EITHER, FLOAT32
from reference.probing.judge import Judge, Verdict
from reference.probing.words import TWICE, words

# The ways to end a program, under the names that `grade` gives them.
ENDINGS = {
    "backward": "loss.backward()",
    "accumulating over two passes": "loss.backward()\n({leaf} * 4.0){total}.backward()",
    "two passes through a shared result": "(loss * 3.0).backward(retain_graph=True)\n"
    f"(loss * 4.0).backward(){EITHER}one-pass",
    "retain_graph": "loss.backward(retain_graph=True)\nloss.backward()",
    "create_graph": "slope = torch.autograd.grad(loss, [{leaf}], create_graph=True)[0]\n"
    "((slope * slope){total} + loss).backward()",
}
ONCE, SECOND_ORDER = ENDINGS["backward"], ENDINGS["create_graph"]
UNUSED, SHARING = "a branch that is never used", "a view shares memory"
COMMON = ("addition", "multiplication", "subtraction", "broadcasting", "sum")
VIEWS = ("reshape", "flatten", "transpose", "permute", "squeeze", "unsqueeze", "expand", "indexing", "detach", "clone")
ALSO_VIEWS = ("split", "triangles", "einsum", "repeat")
LEAF, CONSTANT, LATEST = Operand(0, 0, 0, False), Operand(0, 0, 0, True), Operand(1, 0, 0, False)
ROUNDING, EMPTY = "rounding", "empty"  # outcomes besides the verdicts; PyTorch may reject all that a plan gives
MOST_SHRINKS = 150  # plans tried after the first failure


class _Failed(Exception):
    """Tells Hypothesis to shrink the plan."""


class _Stop(BaseException):
    """Gets past Hypothesis, when shrinking any further would take too long."""


def _alone(form: str, ending: str = ONCE) -> Plan:
    return Plan([Move(form, (LEAF,) * 3)], ending)


class Search:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.arrays = ARRAYS not in judge.lacks
        self.forms = 0  # how many of the catalog's the engine has
        self.programs = self.shrinks = 0
        self.outcomes: Counter[str] = Counter()
        self.conventions: set[str] = set()
        self.fault: Verdict | None = None
        self.name = ""  # under which the fault can be accepted, if one operation shows it
        # An accepted crash is known by its line, whichever program reaches it.
        accepted = [case for level in LEVELS if judge.known for case in cases_at(level) if judge.accepts(case.name)]
        self.accepted_crashes = {judge.verdict(answer).crash for case in accepted for answer in case.answers} - {""}

    def run(self, programs: int, seed: int, length: int, advance: Callable[[], None]) -> None:
        with suppress(_Failed, _Stop, hypothesis.errors.Flaky):  # a failure that does not repeat is kept all the same
            groups, endings = self._survey()

            @hypothesis.seed(seed)
            @hypothesis.settings(
                max_examples=programs,
                database=None,
                deadline=None,
                phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
                suppress_health_check=list(hypothesis.HealthCheck),
                verbosity=hypothesis.Verbosity.quiet,
            )
            @hypothesis.given(plans(groups, endings, length))
            def agree(plan: Plan) -> None:
                if self.fault is None:
                    self.programs += 1
                    advance()
                else:
                    self.shrinks += 1
                if self.shrinks > MOST_SHRINKS:
                    raise _Stop
                self.outcomes[self._check(plan).status] += 1

            agree()
        if self.fault is None and not self.judge.accepts("default dtype"):  # last, so that the rest is searched
            self.fault, self.name = self._failure(*FLOAT32.probes), "default dtype"
        elif self.fault is not None and not self.fault.lost:
            self.fault = trimmed(self.fault, self._failure)

    def _attempt(self, program: str) -> Verdict:
        """The verdict, with another status where a difference proves nothing."""
        answer = Answer(program)
        verdict = self.judge.verdict(answer)
        self.conventions |= verdict.conventions
        if verdict.status != FAULT:
            return verdict
        if not is_valid(verdict.program):
            return Verdict(EMPTY)
        if verdict.crash in self.accepted_crashes or (self.judge.accepts(TWICE) and TWICE in words(verdict.program)):
            return Verdict(ACCEPTED)
        # Slopes chosen at several kinks in a row need not add up to a slope of the whole.
        if "subgradients" in self.conventions and is_gradient(verdict.lines[-1]) and answer.slopes:
            return Verdict(PASSED)
        return Verdict(ROUNDING) if is_rounding(verdict) else verdict

    def _failure(self, program: str) -> Verdict | None:
        verdict = self._attempt(program)
        return verdict if verdict.status == FAULT else None

    def _check(self, plan: Plan, name: str = "") -> Verdict:
        program = Writer(self.arrays).program(plan._replace(unused=0) if self.judge.accepts(UNUSED) else plan)
        verdict = self._attempt(program) if program else Verdict(EMPTY)
        if verdict.status == FAULT:
            self.fault, self.name = min(verdict, self.fault or verdict, key=lambda each: len(each.program)), name
            raise _Stop if verdict.lost else _Failed
        return verdict

    def _usable(self, name: str, plan: Plan) -> bool:
        """Whether the engine has this, and means by it what PyTorch does."""
        if self.judge.accepts(name):
            return False
        verdict = self._check(plan, name)
        return verdict.status not in (GAP, EMPTY) and not verdict.reread and "one-pass" not in verdict.conventions

    def _offered(self, table: dict[str, str]) -> list[tuple[str, str]]:
        forms = ((name, spelled) for name, form in catalog.forms(table) for spelled in catalog.spellings(form))
        return [(name, form) for name, form in forms if self._usable(name, _alone(form))]

    def _survey(self) -> tuple[list[list[str]], list[str]]:
        """Find what the engine has, and try what chance would be slow to reach. Returns the makings of plans."""
        tables = (catalog.SCALARS, catalog.TENSORS, catalog.FUNCTIONAL) if self.arrays else (catalog.SCALARS,)
        entries = [entry for table in tables for entry in self._offered(table)]
        if not entries:
            raise CannotCompare(
                f"{self.judge.runner.engine} can differentiate no operation; `grade` says what it lacks"
            )
        operations = [form for _, form in entries]
        common, views = ([form for name, form in entries if name in names] for names in (COMMON, VIEWS))
        written = self._offered(catalog.WRITES) if self.arrays else []
        writes = [form for _, form in written]
        self.forms = len(operations) + len(writes)
        endings = [ONCE, *(end for name, end in ENDINGS.items() if self._usable(name, _alone(operations[0], end)))]
        if "copies" in self.judge.rules.allowed or self.judge.accepts(SHARING):
            views = [form for form in views if not writes]  # what a write reaches is then the engine's own affair
            operations = [form for name, form in entries if not (writes and name in (*VIEWS, *ALSO_VIEWS))]
        for form in views if writes else ():
            moves = [Move(form, (CONSTANT,) * 3), Move(writes[0], (LATEST, CONSTANT._replace(shape=1)))]
            self._check(Plan(moves, ONCE), SHARING)
        for name, form in entries + written if SECOND_ORDER in endings else ():
            self._check(_alone(form, SECOND_ORDER), name)
        return [operations, operations[::-1], common, views, writes], endings
