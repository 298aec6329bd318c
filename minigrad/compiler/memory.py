"""Where a replay's temporaries live. On small arrays, allocating and broadcasting cost NumPy more than arithmetic."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from minigrad.compiler.tape import UFUNCS, Job, Step, Traced
from minigrad.compiler.tidying import Tidy, Versions
from minigrad.kernels import SMALL

# These round each result correctly, so they give the same bits in whichever of NumPy's loops they run.
SYMBOLS = {np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/"}
DELETE = "del {}"
_WORTH_SPREADING = 4096  # elements


def plain(value: Any) -> Any:
    return value.value if type(value) is Traced else value


def float_type(step: Step) -> np.dtype | None:
    """For + - * / on floats of one type, and Python numbers: that type."""
    if UFUNCS.get(step.target, step.target) not in [*SYMBOLS] or len(step.args) != 2 or step.kwargs.keys() - {"out"}:
        return None
    values = [plain(each) for each in (*step.args, *step.written) if type(plain(each)) not in (int, float)]
    kinds = {getattr(each, "dtype", None) for each in values}
    kind = kinds.pop() if len(kinds) == 1 else None
    return kind if kind is not None and kind.char in "fd" else None


def spread_operands(program: Tidy, inputs: Iterable[Traced]) -> None:
    """Give arithmetic operands that are 0-d arrays or lie just as its result does, which spares NumPy an iterator.

    A bias is then copied into each row once, however many steps of a recurrent cell add it.
    """
    versions, known, steps = Versions(inputs), {}, []
    for step in program.steps:
        kind, result = float_type(step), plain(step.written[0] if step.written else step.result)
        if kind and result.ndim and (step.written or 1 not in result.shape):  # operands choose such a dim's stride
            args = list(step.args)
            for place, arg in enumerate(args):
                if type(arg) is not Traced or (like := _better_layout(arg.value, result)) is None:
                    continue
                key = id(arg), versions.of(arg), kind, like.shape, like.strides, step.phase, step.job
                if key not in known:
                    known[key] = spread = Traced(arg.tape, np.empty_like(like, kind))
                    program.fixed.add(id(spread))
                    if id(arg) in program.constant:
                        spread.value[...] = arg.value
                    else:
                        steps.append(Step("{}[{}] = {}", None, (spread, ..., arg), {}, None, [spread], job=step.job))
                args[place] = known[key]
            step = step.with_args(tuple(args))
        versions.note(step)
        steps.append(step)
    program.steps = steps
    program.kept += known.values()


def _better_layout(operand: Any, result: np.ndarray) -> np.ndarray | None:
    if not isinstance(operand, np.ndarray):
        return np.empty(())
    is_quick = not operand.ndim or (operand.shape == result.shape and _order(operand) & _order(result))
    return None if is_quick or result.size > _WORTH_SPREADING or not _order(result) else result


def _order(array: np.ndarray) -> int:
    return array.flags.c_contiguous + 2 * array.flags.f_contiguous


def can_write_into(step: Step) -> bool:
    """Whether a step can put its result into an array that is at hand."""
    result = step.result
    if type(result) is not Traced or not result.is_array or result.root is not result or step.kwargs or not result.ndim:
        return False
    if step.target == "dot" or step.target is np.dot or step.target is np.concatenate:
        return len(step.args) == 2 and result.value.flags.c_contiguous
    return filling(step) is not None or step.target in UFUNCS or getattr(step.target, "nout", None) == 1


def filling(step: Step) -> Any:
    """For a step that makes a copy or zeros: what to assign to its result instead."""
    if step.target == "astype" or step.target == "copy":
        return step.args[0]
    return 0 if step.target is np.zeros else None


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
            and not any(view.may_fail for view in views[id(root)])
            and all(each.root is root for view in views[id(root)] for each in view.results())
        ):
            program.fixed.update(id(each) for view in views[id(root)] for each in view.results())
            gone.update(id(view) for view in views[id(root)] if blank or view is not step)
    program.steps = [step for step in program.steps if id(step) not in gone]
    sources = {id(source.root) for source in program.aliases.values()}
    _recycle(program.steps, {key for key in program.fixed - sources if len(views.get(key, ())) == 1})


def _recycle(steps: list[Step], movable: set[int]) -> None:
    """Move each temporary that has no views into the memory of the latest to be done with, which is still cached.

    Jobs run side by side, so each takes only what was made and used up in a job of its place.
    """
    makers = {id(step.result): step for step in steps if id(step.result) in movable and can_write_into(step)}
    last_use = {id(each): step for step in steps for each in step.reads}
    free: dict[Any, list[np.ndarray]] = defaultdict(list)

    def spare(like: np.ndarray, job: Job | None) -> list[np.ndarray]:
        return free[like.shape, like.strides, like.dtype, job and job.place]

    def release(done: dict[int, np.ndarray], job: Job | None) -> None:
        while done:
            key, array = done.popitem()
            spare(array, job if makers[key].job == job else None).append(array)

    for step in steps:
        done = {id(each): each.value for each in step.reads if id(each) in makers and last_use[id(each)] is step}
        if float_type(step):  # arithmetic may write over its operand
            release(done, step.job)
        if id(step.result) in makers and (arrays := spare(step.result.value, step.job)):
            step.result.value = arrays.pop()
        release(done, step.job)


def free_early(program: Tidy, outputs: Iterable[Traced]) -> None:
    """Drop each large temporary after its last use, as the eager call does, so the next finds its memory cached."""
    lasting = {*map(id, outputs), *map(id, program.aliases.values()), *program.aliases, *program.fixed}
    makers = {id(each): step for step in program.steps for each in step.results() if id(each) not in lasting}
    last_use = {id(each): step for step in program.steps for each in step.reads if id(each) in makers}
    steps = []
    for step in program.steps:
        steps.append(step)
        for each in {id(each): each for each in step.reads if last_use.get(id(each)) is step}.values():
            maker = makers[id(each)]
            is_own = maker.phase == step.phase and step.job in (None, maker.job)
            if each.is_array and each.root.value.size >= SMALL and is_own:
                steps.append(Step(DELETE, None, (each,), {}, phase=step.phase, job=step.job))
    program.steps = steps
