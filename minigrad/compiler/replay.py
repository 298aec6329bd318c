"""From a trace to one Python function: the guards, the NumPy calls, and the effects on tensors."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigrad.compiler.guards import guards
from minigrad.compiler.memory import DELETE, free_early, reuse_memory, spread_operands
from minigrad.compiler.nodes import link, spent_node
from minigrad.compiler.spelling import Speller
from minigrad.compiler.state import Input
from minigrad.compiler.tape import SAME_SHAPE, Step, Traced
from minigrad.compiler.tidying import Tidy, tidy
from minigrad.compiler.tracing import Made, Trace
from minigrad.core import dtypes
from minigrad.core.base import wrap
from minigrad.core.graph import next_order
from minigrad.core.mode import mode
from minigrad.kernels.threads import share
from minigrad.ops.creation.generator import current
from minigrad.utils._pytree import tree_unflatten

# What a replay returns in place of a result: its guards failed at once, or a value led it onto another branch.
MISSED, DIVERGED = object(), object()


class Diverged(Exception):
    pass


def outputs_of(trace: Trace) -> list[Traced]:
    found = [made.array for made in trace.made.values()] + [leaf for leaf in trace.leaves if type(leaf) is Traced]
    return found + ([*trace.backward.grads.values()] if trace.backward else [])


def tidied(trace: Trace) -> Tidy:
    state, backward = trace.state, trace.backward
    inputs = [each.traced for each in state.inputs.values()] + [number for number, *_ in state.numbers]
    steps = trace.steps + (backward.steps if backward else [])
    return tidy(steps, inputs + (backward.seeds if backward else []), outputs_of(trace))


def build(trace: Trace, owner: Any) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """`owner` is the compiled function, to which a backward pass turns if it cannot be replayed."""
    state, program = trace.state, tidied(trace)
    if trace.backward is None:  # which would need its temporaries until after the next call
        spread_operands(program, [each.traced for each in state.inputs.values()])
        reuse_memory(program, outputs_of(trace))
    free_early(program, outputs_of(trace))
    scope = state.scope
    scope.update(MISSED=MISSED, DIVERGED=DIVERGED, Diverged=Diverged, wrap=wrap, next_order=next_order)
    scope.update(mode=mode, dtypes=dtypes, current=current, rebuild=tree_unflatten, idle=[True], together=_together)
    speller = Speller(program, scope)
    forward = [step for step in program.steps if not step.is_late]
    written = _written(state.inputs.values(), forward)
    tests = _indented(guards(trace, speller, written))
    body = _protected(trace, speller, forward, written) + _effects(trace, speller, written, owner)
    lines = ["try:", *tests, "except Exception: return MISSED"]
    if trace.backward is None:
        # One thread at a time may use the temporaries. Taking the one item of a list is quicker than a lock.
        lines += ["try: idle.pop()", "except IndexError: return MISSED", "try:", *_indented(body)]
        lines.append("finally: idle.append(True)")
    else:
        lines += ["if only_check: return None", *body]
    scope["source"] = "\n".join(["def replay(args, kwargs, only_check=False):", *_indented(lines)])
    exec(scope["source"], scope)
    replay = scope["replay"]
    replay.strikes, replay.has_masks = 0, any(step.target is SAME_SHAPE for step in forward)
    return replay


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _lines(speller: Speller, steps: Sequence[Step]) -> list[str]:
    """The jobs of a shared kernel become functions, each of which returns the variables that it leaves."""
    lines: list[str] = []
    for kernel, group in itertools.groupby(steps, _kernel_of):
        if kernel is None:
            lines += map(speller.line, group)
            continue
        jobs = [[*each] for _, each in itertools.groupby(group, operator.attrgetter("job"))]
        left = [f"[{', '.join(_left_by(speller, job))}]" for job in jobs]
        for place, job in enumerate(jobs):
            lines += [f"def job{place}():", *_indented([*map(speller.line, job), f"return {left[place]}"])]
        names = ", ".join(f"job{place}" for place in range(len(jobs)))
        lines.append(f"{', '.join(left)}, = together({kernel[1]}, {names})")
    return lines


def _kernel_of(step: Step) -> tuple[int, bool] | None:
    return step.job and (step.job.kernel, step.job.uses_blas)


def _left_by(speller: Speller, job: list[Step]) -> list[str]:
    gone = speller.program.fixed | {id(step.args[0]) for step in job if step.form == DELETE}
    return [speller.variable(each) for step in job for each in step.results() if id(each) not in gone]


def _together(uses_blas: bool, *jobs: Callable[[], list[Any]]) -> list[Any]:
    """A job that tidying has left alone gets an idle companion, or BLAS would use more threads and round otherwise."""
    return share(operator.call, zip(jobs if jobs[1:] else (*jobs, list)), uses_blas)[: len(jobs)]


def _written(inputs: Iterable[Input], steps: Sequence[Step]) -> list[Input]:
    roots = {id(each.root) for step in steps for each in step.written}
    return [each for each in inputs if id(each.traced) in roots]


def _protected(trace: Trace, speller: Speller, steps: list[Step], written: list[Input]) -> list[str]:
    """What is written before the last step that can fail is first set aside, for the eager call to find whole."""
    end = max([index + 1 for index, step in enumerate(steps) if step.may_fail], default=0)
    while 0 < end < len(steps) and steps[end].job and _kernel_of(steps[end]) == _kernel_of(steps[end - 1]):
        end += 1
    exposed = written if trace.backward else _written(written, steps[:end])
    arrays = [speller.variable(each.traced) for each in exposed]
    drawn = trace.backward or any(not step.is_pure for step in steps[:end])
    generators = [speller.constant(each) for each in trace.generators] if drawn else []
    lines = [
        f"{name}_before = {name}{'.copy()' if each.traced.ndim else '[()]'}" for name, each in zip(arrays, exposed)
    ]
    lines += [f"{name}_before = {name}._mark()" for name in generators]
    undo = [f"{name}[...] = {name}_before" for name in arrays] + [
        f"{name}._rewind({name}_before)" for name in generators
    ]
    if end:
        lines += ["try:", *_indented(_lines(speller, steps[:end])), "except Exception:"]
        lines += _indented([*undo, "return DIVERGED"])
    if trace.backward:
        lines += ["def rewind():", *_indented(undo or ["pass"])]
    return lines + _lines(speller, steps[end:])


def _effects(trace: Trace, speller: Speller, written: list[Input], owner: Any) -> list[str]:
    names = {made: f"m{index}" for index, made in enumerate(trace.made.values())}

    def name(value: Any) -> str:
        return names[value] if type(value) is Made else value.variable if type(value) is Input else speller.value(value)

    lines = [f"{each.variable}._writes[0] += {count}" for each, count in trace.writes.items()]
    lines += [f"{each.variable}._requires_grad = True" for each in trace.flagged]
    backward = trace.backward
    for made, variable in names.items():
        lines.append(f"{variable} = wrap({speller.value(made.array)})")
        if made.spent:
            kind = speller.constant(spent_node(made.spent, made.array.value.shape, made.array.value.dtype))
            lines.append(f"{variable}._node = v = {kind}(); v.order = next_order(); {variable}._requires_grad = True")
        elif made.requires_grad and not (backward and made is backward.output):
            lines.append(f"{variable}._requires_grad = True")
    if backward:
        steps = _lines(speller, [step for step in speller.program.steps if step.is_late])
        lines += [f"def backward({', '.join(map(speller.variable, backward.seeds))}):", *_indented(steps)]
        lines.append(f"    return {speller.value([*backward.grads.values()])}")
        place = [id(leaf) for leaf in trace.leaves].index(id(backward.output))
        again = functools.partial(owner.run_again, place, list(trace.generators), [*trace.writes.values()])
        read = [each for each in trace.state.inputs.values() if each.traced.touched and each not in written]
        changed = [*trace.writes, *[each for each in written if each not in trace.writes]]
        groups = backward.grads, backward.saved, changed
        inputs, saved, changed = (f"[{', '.join(map(name, group))}]" for group in groups)  # type: ignore[assignment]
        lines.append(f"def versions(): return [{', '.join(f'{each.variable}._writes[0]' for each in read)}]")
        lines.append("then = versions()")
        call = f"lambda: {speller.constant(again)}(replay, args, kwargs, rewind, {changed}, versions() == then)"
        node = f"{name(backward.output)}, {inputs}, {saved}, {backward.frees}, backward, {call}"
        lines.append(f"{speller.constant(link)}({node})")
    lines += [f"{each.variable}._grad = {name(grad)}" for each, grad in trace.grads.items()]
    leaves = ", ".join(map(name, trace.leaves))
    single = trace.structure.type is None
    return [
        *lines,
        f"return {leaves}" if single else f"return rebuild([{leaves}], {speller.constant(trace.structure)})",
    ]
