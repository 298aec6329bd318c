"""What a replay can leave out: calls whose results are constant or unused, copies that nobody needs, and allocation."""

from __future__ import annotations

import dataclasses
import operator
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.compiler.tape import Step, Traced


@dataclasses.dataclass
class Tidy:
    steps: list[Step]
    aliases: dict[int, Traced]  # by id: values that are another value
    fixed: set[int]  # by id: values that are the very object that the trace left


def tidy(steps: list[Step], inputs: Iterable[Traced], outputs: Iterable[Traced]) -> Tidy:
    """`outputs` outlive the replay, so each replay makes them afresh."""
    given, escaping = {id(each) for each in inputs}, {id(each.root) for each in outputs}
    steps = _without_dead_steps(_without_boxing(steps), given | escaping, {id(each) for each in outputs})
    fixed = _constants(steps, given | escaping)
    steps = [step for step in steps if not _is_settled(step, fixed)]
    aliases: dict[int, Traced] = {}
    steps = _without_copies(steps, given | fixed, escaping, aliases)
    return Tidy(_without_repeated_guards(steps), aliases, fixed)


def _without_boxing(steps: list[Step]) -> list[Step]:
    """A 0-d tensor keeps its number in an array, and arithmetic takes it out again. Use the number throughout.

    A number that is computed twice, as when two kernels check the same labels, is also used from the first time.
    """
    written = {id(each.root) for step in steps for each in step.written}
    numbers: dict[int, Traced] = {}  # by the id of an array that holds one, or of the same number under another name
    known: dict[Any, Traced] = {}
    result = []
    for step in steps:
        first: Any = numbers.get(id(step.args[0]), step.args[0]) if step.args else None
        is_number = type(first) is Traced and isinstance(first.value, np.generic)
        unboxes = step.form == "{}[{}]" and type(step.args[1]) is tuple and not step.args[1]
        if is_number and (step.target in (np.array, np.asarray) or unboxes) and id(step.result) not in written:
            if step.result.value.dtype == first.value.dtype and not step.result.value.ndim:
                numbers[id(step.result)] = first
            args = (first, *step.args[1:])
        elif step.form in ("call", "method", "attribute", "guard", "{}[{}]"):
            args = tuple(numbers.get(id(arg), arg) if not getattr(arg, "is_array", True) else arg for arg in step.args)
        else:
            args = tuple(numbers.get(id(arg), arg) for arg in step.args)
        step = dataclasses.replace(step, args=args)
        if _gives_a_number(step) and not any(id(each.root) in written for each in step.reads()):
            key = step.form, step.target, *[id(arg) if type(arg) is Traced else repr(arg) for arg in args]
            numbers[id(step.result)] = known.setdefault(key, numbers.get(id(step.result), step.result))
        result.append(step)
    return result


def _gives_a_number(step: Step) -> bool:
    plain = step.is_pure and not step.kwargs and all(type(arg) in (Traced, int, float) for arg in step.args)
    return plain and type(step.result) is Traced and not step.result.is_array


def _without_dead_steps(steps: list[Step], lasting: set[int], needed: set[int]) -> list[Step]:
    kept, memory = [], set(lasting)
    for step in reversed(steps):
        wanted = any(id(each) in needed for each in step.results()) or any(
            id(each.root) in memory for each in step.written
        )
        if wanted or step.may_fail or not step.is_pure:
            kept.append(step)
            needed.update(map(id, step.reads()))
            memory.update(id(each.root) for each in step.reads())
    return kept[::-1]


def _constants(steps: list[Step], varying: set[int]) -> set[int]:
    """Memory is constant if all that goes into it is, and nothing that varies reads it before it is complete."""
    varying = set(varying)
    last_write = {id(each.root): index for index, step in enumerate(steps) for each in step.written}
    uses = [(step, step.reads(), [*step.results(), *step.written]) for step in steps]
    count = -1
    while count != len(varying):
        count = len(varying)
        for index, (step, reads, changes) in enumerate(uses):
            if not step.is_pure or any(id(each.root) in varying for each in (*reads, *changes)):
                varying.update(id(each.root) for each in changes)
                varying.update(id(each.root) for each in reads if last_write.get(id(each.root), -1) > index)
    return {id(each) for _, reads, changes in uses for each in (*reads, *changes) if id(each.root) not in varying}


def _is_settled(step: Step, fixed: set[int]) -> bool:
    return step.is_pure and all(id(each) in fixed for each in (*step.reads(), *step.results()))


def _without_copies(steps: list[Step], kept: set[int], escaping: set[int], aliases: dict[int, Traced]) -> list[Step]:
    """The copy of a whole temporary that is never used again can be that temporary, as for a leaf's first gradient."""
    last_use = {id(each.root): index for index, step in enumerate(steps) for each in step.reads()}
    late = {id(each) for step in steps if step.is_late for each in step.results()}
    result = []
    for index, step in enumerate(steps):
        if step.target in (np.array, "copy") and type(source := step.args[0]) is Traced and source.is_array:
            old, new, root = source.value, step.result.value, id(source.root)
            alike = (old.shape, old.strides, old.dtype, old.size) == (
                new.shape,
                new.strides,
                new.dtype,
                source.root.value.size,
            )
            spare = last_use[root] == index and (root in late or not step.is_late)  # a backward pass may run again
            if alike and spare and root not in kept and root not in escaping and old.flags.writeable:
                aliases[id(step.result)] = source
                kept.add(id(step.result))
                continue
        result.append(step)
    return result


def _without_repeated_guards(steps: list[Step]) -> list[Step]:
    seen: set[tuple[int, str]] = set()
    result = []
    for step in steps:
        if step.form == "guard" and not step.args[0].is_array:
            if (key := (id(step.args[0]), step.target)) in seen:
                continue
            seen.add(key)
        result.append(step)
    return result


UFUNCS: dict[Any, Any] = {
    **dict.fromkeys([operator.add, operator.iadd], np.add),
    **dict.fromkeys([operator.sub, operator.isub], np.subtract),
    **dict.fromkeys([operator.mul, operator.imul], np.multiply),
    **dict.fromkeys([operator.truediv, operator.itruediv], np.divide),
    operator.neg: np.negative,
    operator.invert: np.invert,
    operator.le: np.less_equal,
    operator.gt: np.greater,
}


def can_write_into(step: Step) -> bool:
    """Whether a step can put its result into an array that is at hand."""
    result = step.result
    if type(result) is not Traced or not result.is_array or result.root is not result or step.kwargs or not result.ndim:
        return False
    if step.target == "dot" or step.target is np.dot or step.target is np.concatenate:
        return len(step.args) == 2 and result.value.flags.c_contiguous
    return step.target in UFUNCS or (isinstance(step.target, np.ufunc) and step.target.nout == 1)


def reuse_memory(program: Tidy, outputs: Iterable[Traced]) -> None:
    """Let temporaries live in the arrays that the trace left. Their views are then at hand too, and cost no call."""
    escaping = {id(each.root) for each in outputs}
    for _ in program.aliases:
        escaping |= {id(source.root) for alias, source in program.aliases.items() if alias in escaping}
    escaping |= program.aliases.keys()
    views = defaultdict(list)
    for step in program.steps:
        for each in step.results():
            views[id(each.root)].append(step)
    gone: set[int] = set()
    for step in program.steps:
        root = step.result
        blank = step.target in (np.empty, np.empty_like) and not step.may_fail
        if (
            (blank or can_write_into(step))
            and id(root) not in escaping
            and not any(each.may_fail for each in views[id(root)])
        ):
            program.fixed.update(id(each) for view in views[id(root)] for each in view.results())
            gone.update(id(view) for view in views[id(root)] if blank or view is not step)
    program.steps = [step for step in program.steps if id(step) not in gone]
