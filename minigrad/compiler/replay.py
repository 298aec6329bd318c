"""From a trace to one Python function: the guards, the NumPy calls, and the effects on tensors."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigrad.compiler.guards import guards
from minigrad.compiler.memory import DELETE, free_early, reuse_memory, spread_operands
from minigrad.compiler.nodes import as_view, link, spent_node
from minigrad.compiler.spelling import Speller
from minigrad.compiler.state import Input
from minigrad.compiler.tape import SAME_SHAPE, Kernel, NotWorthwhile, Step, Traced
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
    return found + [grad for backward in trace.backwards for grad in backward.grads.values()]


def tidied(trace: Trace) -> Tidy:
    state, backwards = trace.state, trace.backwards
    inputs = [each.traced for each in state.inputs.values()] + [number for number, *_ in state.numbers]
    steps = trace.steps + [step for backward in backwards for step in backward.steps]
    return tidy(steps, inputs + [backward.seed for backward in backwards], outputs_of(trace))


def build(trace: Trace, owner: Any) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """`owner` is the compiled function, to which a backward pass turns if it cannot be replayed."""
    state, program = trace.state, tidied(trace)
    masked = {step.phase for step in program.steps if step.target is SAME_SHAPE}
    if masked and 0 not in masked:  # so the call would pass, and fail when it is too late to run eagerly
        raise NotWorthwhile("its backward pass makes arrays whose shapes depend on values")
    if not trace.backwards:  # which would need its temporaries until after the next call
        spread_operands(program, [each.traced for each in state.inputs.values()])
        reuse_memory(program, outputs_of(trace))
    free_early(program, outputs_of(trace))
    scope = state.scope
    scope.update(MISSED=MISSED, DIVERGED=DIVERGED, Diverged=Diverged, wrap=wrap, next_order=next_order)
    scope.update(mode=mode, dtypes=dtypes, current=current, rebuild=tree_unflatten, idle=[True], together=_together)
    speller = Speller(program, scope)
    forward = [step for step in program.steps if not step.phase]
    written = _written(state.inputs.values(), forward)
    tests = _indented(guards(trace, speller, written))
    body = _protected(trace, speller, forward, written) + _effects(trace, speller, written, owner)
    lines = ["try:", *tests, "except Exception: return MISSED"]
    if not trace.backwards:
        # One thread at a time may use the temporaries. Taking the one item of a list is quicker than a lock.
        lines += ["try: idle.pop()", "except IndexError: return MISSED", "try:", *_indented(body)]
        lines.append("finally: idle.append(True)")
    else:
        lines += ["if only_check: return None", *body]
    scope["source"] = "\n".join(["def replay(args, kwargs, only_check=False):", *_indented(lines)])
    exec(scope["source"], scope)
    replay = scope["replay"]
    replay.strikes, replay.has_masks = 0, bool(masked)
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
        lines.append(f"{', '.join(left)}, = together({kernel.uses_blas}, {names})")
    return lines


def _kernel_of(step: Step) -> Kernel | None:
    return step.job and step.job.kernel


def _left_by(speller: Speller, job: list[Step]) -> list[str]:
    deleted = {id(step.args[0]) for step in job if step.form == DELETE}
    made = [each for step in job for each in step.results() if id(each) not in speller.program.fixed]
    return [speller.variable(each) for each in made if id(each) not in deleted]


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
    exposed = written if trace.backwards else _written(written, steps[:end])
    arrays = [speller.variable(each.traced) for each in exposed]
    drawn = trace.backwards or any(not step.is_pure for step in steps[:end])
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
    if trace.backwards:
        lines += ["def rewind():", *_indented(undo or ["pass"])]
    return lines + _lines(speller, steps[end:])


def _effects(trace: Trace, speller: Speller, written: list[Input], owner: Any) -> list[str]:
    names = {made: f"m{index}" for index, made in enumerate(trace.made.values())}

    def name(value: Any) -> str:
        return names[value] if type(value) is Made else value.variable if type(value) is Input else speller.value(value)

    lines = [f"{each.variable}._writes[0] += {count}" for each, count in trace.writes.items()]
    lines += [f"{each.variable}._requires_grad = True" for each in trace.flagged]
    linked = [backward.output for backward in trace.backwards]
    for made, variable in names.items():
        lines.append(f"{variable} = wrap({speller.value(made.array)})")
        if made.spent:
            kind = speller.constant(spent_node(made.spent, made.array.value.shape, made.array.value.dtype))
            lines.append(f"{variable}._node = v = {kind}(); v.order = next_order(); {variable}._requires_grad = True")
        elif made.requires_grad and made not in linked:
            lines.append(f"{variable}._requires_grad = True")
    lines += _graphs(trace, speller, written, owner, name) if linked else []
    lines += [f"{each.variable}._grad = {name(grad)}" for each, grad in trace.grads.items()]
    leaves = ", ".join(map(name, trace.leaves))
    single = trace.structure.type is None
    return [
        *lines,
        f"return {leaves}" if single else f"return rebuild([{leaves}], {speller.constant(trace.structure)})",
    ]


def _graphs(trace: Trace, speller: Speller, written: list[Input], owner: Any, name: Callable[[Any], str]) -> list[str]:
    """Each result that has a graph gets a node, which holds a function for its backward pass."""

    def names(values: Iterable[Any]) -> str:
        return f"[{', '.join(map(name, values))}]"

    read = [each for each in trace.state.inputs.values() if each.traced.touched and each not in written]
    changed = [*trace.writes, *[each for each in written if each not in trace.writes]]
    again = speller.constant(functools.partial(owner.run_again, list(trace.generators), [*trace.writes.values()]))
    lines = [
        f"def versions(): return [{', '.join(f'{each.variable}._writes[0]' for each in read)}]",
        "then = versions()",
        f"def again(): return {again}(replay, args, kwargs, rewind, {names(changed)}, versions() == then)",
    ]
    places = {id(leaf): place for place, leaf in enumerate(trace.leaves)}
    for phase, backward in enumerate(trace.backwards, 1):
        body = _lines(speller, [step for step in speller.program.steps if step.phase == phase])
        body.append(f"return {speller.value([*backward.grads.values()])}")
        lines += [f"def backward({speller.variable(backward.seed)}):", *_indented(body)]
        among = [places[id(each)] if type(each) is Made else None for each in (backward.output, *backward.grads)]
        node = f"{name(backward.output)}, {names(backward.grads)}, {names(backward.saved)}, {backward.frees}"
        lines.append(f"{speller.constant(link)}({node}, backward, again, {speller.constant(among)})")
        if backward.view:
            lines.append(f"{speller.constant(as_view)}({name(backward.output)}, {backward.view.restriction!r})")
    return lines
