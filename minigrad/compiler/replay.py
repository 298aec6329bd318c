"""From a trace to one Python function: the guards, the NumPy calls, and the effects on tensors."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.compiler.nodes import link, spent
from minigrad.compiler.spelling import Speller
from minigrad.compiler.state import Input
from minigrad.compiler.tape import NotWorthwhile, Step, Traced
from minigrad.compiler.tidying import Tidy, reuse_memory, tidy
from minigrad.compiler.tracing import Made, Trace
from minigrad.core import dtypes
from minigrad.core.base import INFERENCE, follows_base, wrap
from minigrad.core.mode import mode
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
    inputs = [each.traced for each in state.inputs.values()] + [number for number, _ in state.numbers]
    steps = trace.steps + (backward.steps if backward else [])
    return tidy(steps, inputs + (backward.seeds if backward else []), outputs_of(trace))


def build(trace: Trace, owner: Any) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """`owner` is the compiled function, to which a backward pass turns if it cannot be replayed."""
    state, program = trace.state, tidied(trace)
    if trace.backward is None:  # which would need its temporaries until after the next call
        reuse_memory(program, outputs_of(trace))
    scope = state.scope
    scope.update(MISSED=MISSED, DIVERGED=DIVERGED, Diverged=Diverged, wrap=wrap, spent=spent, follows_base=follows_base)
    scope.update(mode=mode, dtypes=dtypes, current=current, rebuild=tree_unflatten, lock=threading.Lock())
    speller = Speller(program, scope)
    late = {id(step) for step in trace.backward.steps} if trace.backward else set()
    forward = [step for step in program.steps if id(step) not in late]
    written = [each for each in state.inputs.values() if _is_written(each, forward)]
    guards = _indented(_guards(trace, speller, written))
    body = _protected(trace, speller, forward, written) + _effects(trace, speller, written, late, owner)
    lines = ["try:", *guards, "except Exception: return MISSED"]
    if trace.backward is None:
        lines += ["if not lock.acquire(False): return MISSED", "try:", *_indented(body), "finally: lock.release()"]
    else:
        lines += ["if only_check: return None", *body]
    exec("\n".join(["def replay(args, kwargs, only_check=False):", *_indented(lines)]), scope)
    return scope["replay"]


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _is_written(input: Input, steps: Sequence[Step]) -> bool:
    return any(each.root is input.traced for step in steps for each in step.written)


def _guards(trace: Trace, speller: Speller, written: list[Input]) -> list[str]:
    state, known = trace.state, speller.constant
    lines = [f"?mode.recording is {mode.recording} and mode.inference is {mode.inference}"]
    lines += [f"?dtypes.default_float is {known(dtypes.default_float)}", *state.lines]
    if trace.generators:
        lines.append(f"?current.generator is {known(current.generator)}")
    used = [each for each in state.inputs.values() if each.traced.touched or each in trace.grads]
    for each in used:
        tensor, data, array = each.variable, each.fields["_data"], speller.variable(each.traced)
        layout = f"{array}.shape == {data.shape} and {array}.strides == {data.strides} and {array}.dtype is {known(data.dtype)}"
        if each in written:  # memory of its own, or else the trace's, which is known not to overlap another's
            layout += f" and {array}.base is None"
        lines += [f"{array} = {tensor}._data", f"?{array} is {known(data)} or ({layout})"]
        plain = f"{tensor}._requires_grad" if each.requires_grad else f"not {tensor}._requires_grad"
        lines.append(
            f"?{plain}" + ("" if each.requires_grad else f" and ({tensor}._view is None or not follows_base({tensor}))")
        )
        if each.requires_grad and (trace.ran_backward or each in written):
            lines.append(f"?{tensor}._node is {tensor}._view is {tensor}._hooks is None")
            lines.append(f"?(v := {tensor}._accumulator) is None or (v := v()) is None or v.hooks is None")
        if each in written or trace.ran_backward or trace.backward:
            lines.append(f"?{tensor}._writes[0] {'==' if each.fields['_writes'][0] == INFERENCE else '!='} {INFERENCE}")
    _refuse_overlap(written)
    distinct = [each.variable for each in used] + [speller.variable(each.traced) for each in written]
    if len(distinct) > 1:
        lines.append(f"?len({{{', '.join(f'id({each})' for each in distinct)}}}) == {len(distinct)}")
    for number, path in state.numbers:
        lines += [f"{speller.variable(number)} = {path}", f"?type({speller.variable(number)}) is float"]
    return [f"if not ({line[1:]}): return MISSED" if line[0] == "?" else line for line in lines]


def _refuse_overlap(written: list[Input]) -> None:
    spans = sorted(np.lib.array_utils.byte_bounds(each.fields["_data"]) for each in written if each.traced.value.size)
    if any(first[1] > second[0] for first, second in zip(spans, spans[1:])):
        raise NotWorthwhile("it writes to tensors that share memory")


def _protected(trace: Trace, speller: Speller, steps: list[Step], written: list[Input]) -> list[str]:
    """Up to the last step that can fail, all that is written is first set aside, so that the eager call finds it whole."""
    end = max([index + 1 for index, step in enumerate(steps) if step.may_fail], default=0)
    exposed = written if trace.backward else [each for each in written if _is_written(each, steps[:end])]
    arrays = [speller.variable(each.traced) for each in exposed]
    drawn = trace.backward or any(not step.is_pure for step in steps[:end])
    generators = [speller.constant(each) for each in trace.generators] if drawn else []
    lines = [f"{name}_before = {name}.copy()" for name in arrays] + [
        f"{name}_before = {name}._mark()" for name in generators
    ]
    undo = [f"{name}[...] = {name}_before" for name in arrays] + [
        f"{name}._rewind({name}_before)" for name in generators
    ]
    if end:
        lines += ["try:", *_indented([*map(speller.line, steps[:end])]), "except Exception:"]
        lines += _indented([*undo, "return DIVERGED"])
    if trace.backward:
        lines += ["def rewind():", *_indented(undo or ["pass"])]
    return lines + [*map(speller.line, steps[end:])]


def _effects(trace: Trace, speller: Speller, written: list[Input], late: set[int], owner: Any) -> list[str]:
    names = {made: f"m{index}" for index, made in enumerate(trace.made.values())}

    def name(value: Any) -> str:
        return names[value] if type(value) is Made else value.variable if type(value) is Input else speller.value(value)

    lines = [f"{each.variable}._writes[0] += {count}" for each, count in trace.writes.items()]
    backward = trace.backward
    for made, variable in names.items():
        lines.append(f"{variable} = wrap({speller.value(made.array)})")
        if made.spent:
            lines.append(f"spent({variable}, {made.spent!r})")
        elif made.requires_grad and not (backward and made in backward.outputs):
            lines.append(f"{variable}._requires_grad = True")
    if backward:
        steps = [speller.line(step) for step in speller.program.steps if id(step) in late]
        lines += [f"def backward({', '.join(map(speller.variable, backward.seeds))}):", *_indented(steps)]
        lines.append(f"    return {speller.value([*backward.grads.values()])}")
        places = [[id(leaf) for leaf in trace.leaves].index(id(made)) for made in backward.outputs]
        again = functools.partial(owner.run_again, places, list(trace.generators))
        groups = backward.outputs, backward.grads, backward.saved, written
        outputs, inputs, saved, changed = (f"[{', '.join(map(name, group))}]" for group in groups)
        call = f"lambda: {speller.constant(again)}(replay, args, kwargs, rewind, {changed})"
        lines.append(f"{speller.constant(link)}({outputs}, {inputs}, {saved}, backward, {call})")
    lines += [f"{each.variable}._grad = {name(grad)}" for each, grad in trace.grads.items()]
    leaves = ", ".join(map(name, trace.leaves))
    single = trace.structure.type is None
    return [
        *lines,
        f"return {leaves}" if single else f"return rebuild([{leaves}], {speller.constant(trace.structure)})",
    ]
