"""What a replay can leave out: calls whose results are constant, known or unused, and copies that nobody needs."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.compiler.tape import UFUNCS, Step, Traced


@dataclasses.dataclass
class Tidy:
    steps: list[Step]
    aliases: dict[int, Traced]  # by id: values that are another value
    constant: set[int]  # by id: values that are the same in every replay
    fixed: set[int]  # by id: these, and others that are the very object that the trace left
    kept: list[Traced] = dataclasses.field(default_factory=list)  # so that their ids stay their own


class Versions:
    """Counts the writes to each array's memory, step by step. In a replay, any two inputs might share theirs."""

    def __init__(self, inputs: Iterable[Traced]) -> None:
        self.owners = dict.fromkeys(map(id, inputs), 0)
        self.counts: dict[int, int] = defaultdict(int)

    def of(self, value: Traced) -> int:
        return self.counts[self._memory(value)] if value.is_array else 0

    def note(self, step: Step) -> None:
        for each in step.written:
            self.counts[self._memory(each)] += 1

    def _memory(self, array: Traced) -> int:
        return self.owners.get(id(array.root), id(array.root))


def tidy(steps: list[Step], inputs: list[Traced], outputs: list[Traced]) -> Tidy:
    """`outputs` outlive the replay, so each replay makes them afresh."""
    given, escaping = {id(each) for each in inputs}, {id(each.root) for each in outputs}
    steps = _without_repeats(_without_boxing(steps), inputs, escaping)
    live = _without_dead_steps(steps, given | escaping, {id(each) for each in outputs})
    # A write that nobody reads was still made in the trace, so what that left in the memory is no constant.
    spoiled = {id(each.root) for step in {*steps} - {*live} for each in step.written}
    steps, fixed = live, _constants(live, given | escaping | spoiled)
    steps = [step for step in steps if not _is_settled(step, fixed)]
    aliases: dict[int, Traced] = {}
    steps = _without_copies(steps, given | fixed, escaping, aliases)
    return Tidy(steps, aliases, fixed, set(fixed))


def _without_boxing(steps: list[Step]) -> list[Step]:
    """A 0-d tensor keeps its number in an array, and arithmetic takes it out again. Use the number throughout."""
    written = {id(each.root) for step in steps for each in step.written}
    numbers: dict[int, Traced] = {}  # by the id of an array that holds one, or of the same number under another name
    result = []
    for step in steps:
        first: Any = numbers.get(id(step.args[0]), step.args[0]) if step.args else None
        is_number = type(first) is Traced and isinstance(first.value, np.generic)
        unboxes = step.form == "{}[{}]" and type(step.args[1]) is tuple and not step.args[1]
        if is_number and (step.target in (np.array, np.asarray) or unboxes) and id(step.result) not in written:
            if step.result.value.dtype == first.value.dtype and not step.result.value.ndim:
                numbers[id(step.result)] = first
            args = (first, *step.args[1:])
        elif step.form in ("call", "method", "attribute", "guard", "{}[{}]") and type(step.target) is not np.ufunc:
            args = tuple(numbers.get(id(arg), arg) if not getattr(arg, "is_array", True) else arg for arg in step.args)
        else:
            args = tuple(numbers.get(id(arg), arg) for arg in step.args)
        result.append(step.with_args(args))
    return result


def _without_repeats(steps: list[Step], inputs: list[Traced], escaping: set[int]) -> list[Step]:
    """Where a call is made again on the same values, later steps use the first result, and the second goes unused."""
    written = {id(each.root) for step in steps for each in step.written}
    if steps and steps[-1].phase:  # by then, the caller may have written to the results
        written |= escaping
    versions = Versions(inputs)
    first: dict[Any, Step] = {}
    same: dict[int, Traced] = {}  # by the id of a second result

    def earlier(value: Any) -> Any:
        return type(value)(map(earlier, value)) if type(value) in (tuple, list) else same.get(id(value), value)

    def identity(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value), *map(identity, value)
        if type(value) is Traced:
            return id(value), versions.of(value)
        return repr(value) if type(value) in (bool, int, float, str, slice) else id(value)

    result = []
    for step in steps:
        new, args = step.result, earlier(step.args)
        is_view = type(new) is Traced and new.root is not new
        # A view stays one of the array that it was taken from, since that is the memory which the trace left it in.
        if not same.keys().isdisjoint(map(id, step.reads)) and all(each.root is each for each in step.results()):
            kwargs = {name: earlier(value) for name, value in step.kwargs.items()}
            step = dataclasses.replace(step, args=args, kwargs=kwargs, written=earlier(step.written))
        is_lasting = step.form == "guard" or (type(new) is Traced and (is_view or id(new) not in written))
        if is_lasting and step.is_pure and not step.written and not step.is_locked:
            # For arrays, ``a * b`` is ``np.multiply(a, b)``.
            call = UFUNCS.get(step.target, step.target) if type(new) is Traced and new.is_array else step.target
            key = (
                None if type(call) is np.ufunc else step.form,
                call,
                step.phase,
                step.job,
                identity((args, *step.kwargs.items())),
            )
            if (known := first.setdefault(key, step)) is not step:
                step = dataclasses.replace(step, may_fail=False)
                same.update({id(new): known.result} if new is not None else {})
        versions.note(step)
        result.append(step)
    return result


def _without_dead_steps(steps: list[Step], lasting: set[int], needed: set[int]) -> list[Step]:
    kept, memory = [], set(lasting)
    for step in reversed(steps):
        is_wanted = not (needed.isdisjoint(map(id, step.results())) and memory.isdisjoint(_roots(step.written)))
        if is_wanted or step.may_fail or not step.is_pure:
            kept.append(step)
            needed.update(map(id, step.reads))
            memory.update(_roots(step.reads))
    return kept[::-1]


def _constants(steps: list[Step], varying: set[int]) -> set[int]:
    """Memory is constant if all that goes into it is, and nothing that varies reads it before it is complete."""
    varying = set(varying)
    last_write = {id(each.root): index for index, step in enumerate(steps) for each in step.written}
    uses = [(step, _roots(step.reads), _roots(step.results() + step.written)) for step in steps]
    count = -1
    while count != len(varying):
        count = len(varying)
        for index, (step, reads, changes) in enumerate(uses):
            if not (step.is_pure and varying.isdisjoint(reads) and varying.isdisjoint(changes)):
                varying.update(changes, [root for root in reads if last_write.get(root, -1) > index])
    return {id(each) for step in steps for each in step.reads + step.results() if id(each.root) not in varying}


def _roots(values: list[Traced]) -> list[int]:
    return [id(each.root) for each in values]


def _is_settled(step: Step, fixed: set[int]) -> bool:
    return step.is_pure and all(id(each) in fixed for each in (*step.reads, *step.results()))


def _without_copies(steps: list[Step], kept: set[int], escaping: set[int], aliases: dict[int, Traced]) -> list[Step]:
    """The copy of a whole temporary that is never used again can be that temporary, as for a leaf's first gradient."""
    last_use = {id(each.root): index for index, step in enumerate(steps) for each in step.reads}
    phases = {id(each): step.phase for step in steps for each in step.results()}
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
            spare = last_use[root] == index and phases.get(root, 0) == step.phase  # a backward pass may run again
            spare = spare and step.job is None  # another job may still be reading it
            if alike and spare and root not in kept and root not in escaping and old.flags.writeable:
                aliases[id(step.result)] = source
                kept.add(id(step.result))
                continue
        result.append(step)
    return result
