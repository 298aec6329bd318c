"""The search for a failing program: each operation by itself first, then Hypothesis's random plans."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import hypothesis

from reference.core.engines import CannotCompare
from reference.fuzz.failures import is_rounding, is_valid, trimmed
from reference.fuzz.programs import Move, Operand, Plan, Writer, plans
from reference.probing import catalog
from reference.probing.judge import ARRAYS, FLOAT32, MISSING, WRONG, Judge, Verdict
from reference.probing.sandbox import CRASH, HANG

ENDINGS = (
    "loss.backward()",
    "loss.backward(retain_graph=True)\nloss.backward()",
    "slope = torch.autograd.grad(loss, [{leaf}], create_graph=True)[0]\n((slope * slope){total} + loss).backward()",
)
COMMON = ("addition", "multiplication", "subtraction", "broadcasting", "sum")
VIEWS = ("reshape", "flatten", "transpose", "permute", "squeeze", "unsqueeze", "expand", "indexing", "detach", "clone")
LEAF, CONSTANT, LATEST = Operand(0, 0, 0, False), Operand(0, 0, 0, True), Operand(1, 0, 0, False)
ROUNDING, EMPTY = "rounding", "empty"  # outcomes besides the verdicts; PyTorch may reject all that a plan gives
MOST_SHRINKS = 150  # plans tried after the first failure


class _Failed(Exception):
    """Tells Hypothesis to shrink the plan."""


class _Stop(BaseException):
    """Gets past Hypothesis, when shrinking any further would take too long."""


def _alone(form: str, ending: str = ENDINGS[0]) -> Plan:
    return Plan([Move(form, (LEAF,) * 3)], ending)


class Search:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.arrays = ARRAYS not in judge.lacks
        self.forms = 0  # how many of the catalog's the engine has
        self.programs = self.shrinks = 0
        self.outcomes: Counter[str] = Counter()
        self.fault: Verdict | None = None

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
                self.outcomes[self._check(plan)] += 1

            agree()
        if self.fault is None:  # Last, so that a float64 engine still has the rest searched.
            self.fault = self._attempt(FLOAT32.probes[0])[1]
        elif self.fault.reason not in (HANG, CRASH):
            self.fault = trimmed(self.fault, lambda program: self._attempt(program)[1])

    def _attempt(self, program: str) -> tuple[str, Verdict | None]:
        verdict = self.judge.verdict(program)
        if verdict.status != WRONG:
            return verdict.status, None
        if not is_valid(verdict.program):
            return EMPTY, None
        return (ROUNDING, None) if is_rounding(verdict) else (WRONG, verdict)

    def _check(self, plan: Plan) -> str:
        program = Writer(self.arrays).program(plan)
        status, fault = self._attempt(program) if program else (EMPTY, None)
        if fault:
            self.fault = min(fault, self.fault or fault, key=lambda verdict: len(verdict.program))
            raise _Stop if fault.reason in (HANG, CRASH) else _Failed
        return status

    def _offered(self, table: dict[str, str]) -> list[tuple[str, str]]:
        forms = ((name, spelled) for name, form in catalog.forms(table) for spelled in catalog.spellings(form))
        return [(name, form) for name, form in forms if self._check(_alone(form)) not in (MISSING, EMPTY)]

    def _survey(self) -> tuple[list[list[str]], list[str]]:
        """Find what the engine has, and try what chance would be slow to reach. Returns the makings of plans."""
        tables = (catalog.SCALARS, catalog.TENSORS, catalog.FUNCTIONAL) if self.arrays else (catalog.SCALARS,)
        entries = [entry for table in tables for entry in self._offered(table)]
        if not entries:
            raise CannotCompare(f"{self.judge.engine} can differentiate no operation; `grade` says what it lacks")
        operations = [form for _, form in entries]
        common, views = ([form for name, form in entries if name in names] for names in (COMMON, VIEWS))
        writes = [form for _, form in self._offered(catalog.WRITES)] if self.arrays else []
        self.forms = len(operations) + len(writes)
        endings = [ending for ending in ENDINGS if self._check(_alone(operations[0], ending)) != MISSING]
        for form in operations + writes if ENDINGS[-1] in endings else ():
            self._check(_alone(form, ENDINGS[-1]))
        for form in views if writes else ():
            self._check(
                Plan([Move(form, (CONSTANT,) * 3), Move(writes[0], (LATEST, CONSTANT._replace(shape=1)))], ENDINGS[0])
            )
        return [operations, operations[::-1], common, views, writes], endings
