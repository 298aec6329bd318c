"""Traces the wrong cases back to a few faults: one wrong derivative of ``*`` spoils hundreds.

A use of an operation is suspect if more wrong answers rest on it than right ones. The case with the fewest suspect
operations heads a fault, and another is filed under it only if its own wrong answer rests on a use at fault.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from reference.core.verdict import BACKWARD, FAULT, PASSED
from reference.grade.scoring import Result
from reference.probing.answers import is_gradient
from reference.probing.execution import statements
from reference.probing.judge import Judge
from reference.probing.uses import CHAIN, Use
from reference.probing.words import words

CLEARED_BY = 4  # right answers under different names


@dataclass
class Fault:
    first: Result
    echoes: list[Result] = field(default_factory=list)  # the other cases that it spoils
    wrong: set[Use] = field(default_factory=set)  # the uses of the operation at fault that are put down to it
    reproduction: str = ""


@dataclass
class _Evidence:
    result: Result
    used: set[Use]  # by the wrong answer, or else by all of them
    proved: set[Use]
    suspects: set[Use] = field(default_factory=set)

    @property
    def wrong(self) -> bool:
        return self.result.verdict.status == FAULT

    @property
    def accused(self) -> set[Use]:
        """A wrong gradient may come of a wrong value, but is no evidence of one."""
        return {use for use in self.used if self.wrong and not (self.result.backward and use.role.startswith("value"))}


def _written(result: Result, backward: bool) -> set[Use]:
    """A forward pass that works proves no gradient, and a case at one level nothing at another."""
    return {Use(word.partition(" with ")[0], word, (result.level, backward)) for word in words(result.program)}


def _evidence(judge: Judge, result: Result) -> _Evidence:
    steps = [] if result.verdict.lost else judge.runner.trace("\n".join(result.verdict.spelled))
    used = _written(result, result.backward)
    if result.verdict.status == FAULT:
        # Two gradients may share a use that is wrong for one of them alone.
        used |= steps[-1][0] if steps else set()
        return _Evidence(result, used, set().union(*(proved for _, proved in steps[:-1])) - used)
    proved = used.union(*(proved for _, proved in steps))
    if any(line.startswith("print(") and not is_gradient(line) for line in statements(result.program)):
        proved |= _written(result, False)
    return _Evidence(result, proved, proved)


def _votes(evidence: list[_Evidence], key: Callable[[Use], Hashable]) -> Counter[Hashable]:
    """Wrong answers less right ones. One right answer may be luck, as where a wrong slope is multiplied by zero.

    Cases that are known to be one fault, such as crashes on one line, have one vote between them.
    """
    accusers = {(key(use), _mark(each.result) or id(each)) for each in evidence for use in each.accused}
    votes = Counter(accused for accused, _ in accusers)
    for each in evidence:
        votes.subtract(set(map(key, each.proved)))
    return votes


def _mark(result: Result) -> str:
    """What two cases have in common only if they are one fault: a convention, a crash's line, or harm by reading."""
    verdict = result.verdict
    assert verdict.difference is not None
    if convention := verdict.difference.convention:
        return convention + f" {verdict.difference.actual}" * (convention == "dtypes")
    if verdict.by_reading:
        return "reading"
    # A gradient of the wrong shape fails where it is added up, whichever operation made it.
    return "" if verdict.crash.startswith("ValueError") and BACKWARD.search(verdict.lines[-1]) else verdict.crash


def _kind(result: Result) -> str:
    """No wrong number leads to a forbidden convention, a hang or too deep a recursion, nor the reverse."""
    verdict = result.verdict
    if verdict.right:
        return "convention"
    return verdict.reason if verdict.lost else "recursion" * verdict.crash.startswith("RecursionError")


def _explaining(found: list[Fault], later: Result, suspects: set[Use]) -> Iterator[Fault]:
    """The faults that would explain a case, by the best evidence first."""
    alike = [fault for fault in found if _kind(fault.first) == _kind(later)]
    yield from (fault for fault in alike if _mark(later) and _mark(fault.first) == _mark(later))
    if _kind(later) != "convention":
        for fault in alike:
            spreads = fault.first.level <= 2 or fault.first.level == later.level
            if spreads and fault.wrong & suspects:
                yield fault
    yield from (fault for fault in alike if fault.first.name == later.name)


def _fault(head: _Evidence, evidence: list[_Evidence], by_role: Counter[Hashable]) -> Fault:
    """Of the operations in a wrong answer, the one with the least to show for itself is at fault."""
    # A role that other cases have given a bad name is not at fault here if this manner of it works.
    likely = [use for use in head.accused if use in head.suspects or by_role[use.operation, use.role] <= 0]
    roles = sorted({(use.operation, use.role) for use in likely})
    blamed, _ = max(roles, key=by_role.__getitem__, default=("", ""))
    suspects = [(each.result.name, use) for each in evidence for use in each.suspects if use.operation == blamed]
    namesakes = {use for name, use in suspects if name == head.result.name}
    own_roles = {use.role for use in head.suspects if use.operation == blamed}
    broken_roles = {use.role for use in namesakes if by_role[blamed, use.role] > 0}  # wrong in most manners
    wrong = {use for use in namesakes if use.role in own_roles}
    return Fault(head.result, [], wrong | {use for _, use in suspects if use.role in broken_roles})


def faults(judge: Judge, results: list[Result]) -> list[Fault]:
    """The wrong results in groups, in the order in which their faults first showed."""
    wrong = [result for result in results if result.verdict.status == FAULT]
    if len({result.name for result in wrong}) < 2:
        return [Fault(wrong[0], wrong[1:])] if wrong else []
    evidence = [_evidence(judge, result) for result in results if result.verdict.status in (PASSED, FAULT)]
    named = {CHAIN} | {
        word for each in evidence for word in words(each.result.program)
    }  # the rest are the engine's helpers
    by_use, by_role = _votes(evidence, lambda use: use), _votes(evidence, lambda use: (use.operation, use.role))
    # Nearly every case ends in a sum, so several faults together would outvote it. It is cleared if it serves others.
    passes = [each.result for each in evidence if not each.wrong]
    served = Counter(use for use, _ in {(use, one.name) for one in passes for use in _written(one, one.backward)})
    for each in evidence:
        each.used = {use for use in each.used if use.operation in named and served[use] < CLEARED_BY}
        untried = {use for use in each.used if by_use[use] == 0 and by_role[use.operation, use.role] > 0}
        each.suspects = untried | {use for use in each.used if by_use[use] > 0} if each.wrong else set()

    def vagueness(each: _Evidence) -> tuple[int, bool, int]:
        return max(each.result.level, 2), not each.suspects, len({use.operation for use in each.suspects})

    found: list[Fault] = []
    for each in sorted((each for each in evidence if each.wrong), key=vagueness):
        if fault := next(_explaining(found, each.result, each.suspects), None):
            fault.echoes.append(each.result)
        else:
            found.append(_fault(each, evidence, by_role))
    order = {id(result): position for position, result in enumerate(wrong)}
    for fault in found:  # the earliest case of that name is the simplest
        fault.echoes = sorted([fault.first, *fault.echoes], key=lambda result: order[id(result)])
        fault.first = fault.echoes.pop([result.name for result in fault.echoes].index(fault.first.name))
    return sorted(found, key=lambda fault: order[id(fault.first)])
