"""The tests at the head of a replay: the Python state, and each input's layout, flags and kinship with the others."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from minigrad.compiler.spelling import Speller
from minigrad.compiler.state import Input
from minigrad.compiler.tape import NotWorthwhile
from minigrad.compiler.tracing import Trace
from minigrad.core import dtypes
from minigrad.core.base import INFERENCE
from minigrad.core.mode import mode
from minigrad.kernels import threads
from minigrad.nn.functional.attention import Kernels
from minigrad.ops.creation.generator import current


def guards(trace: Trace, speller: Speller, written: list[Input]) -> list[str]:
    state, known = trace.state, speller.constant
    lines = [f"?mode.recording is {mode.recording} and mode.inference is {mode.inference}"]
    lines += [f"?dtypes.default_float is {known(dtypes.default_float)}", *state.lines]
    lines.append(f"?{known(Kernels)}.flash is {Kernels.flash}")
    if state.tape.thread_count:
        lines.append(f"?{known(threads.get_count)}() == {state.tape.thread_count}")
    if trace.generators:
        lines.append(f"?current.generator is {known(current.generator)}")
    lines += _input_guards(trace, speller, written)
    for number, path, kinds in state.numbers:
        lines += [f"?type(v := {path}) in {known(kinds)}", f"{speller.variable(number)} = float(v)"]
    return [line.replace("?", "if not (", 1) + "): return MISSED" if "?" in line[:5] else line for line in lines]


def _input_guards(trace: Trace, speller: Speller, written: list[Input]) -> list[str]:
    """A parameter is the same tensor at each call, which is quick to test. Any other tensor is a *stranger*.

    A stranger must look like the traced one, and be none of the other inputs, nor a view of one that is written to.
    """
    state, known = trace.state, speller.constant
    inputs = [each for each in state.inputs.values() if each.traced.touched or id(each.tensor) not in state.bare]
    inputs += [each for each in trace.grads if each not in inputs]
    lasting = [each for each in inputs if _is_lasting(each, written)]
    _refuse_kinship(lasting, written)
    # The replay keeps these alive, so their ids stay their own.
    kin = [each.tensor for each in lasting] + [each.fields["_writes"] for each in lasting if each in written]
    taken, lines = known({*map(id, kin)}), ["strangers, changed = [], ()"]
    lines += [
        f"?type({each.variable}) is {known(type(each.tensor))}" for each in state.inputs.values() if each not in inputs
    ]
    for each in inputs:
        tensor, flag, data = each.variable, each.requires_grad, each.fields["_data"]
        same = f"{tensor} is {known(each.tensor)} and {tensor}._requires_grad is {flag}" if each in lasting else None
        tests = [f"?type({tensor}) is {known(type(each.tensor))}"]
        tests += [f"?({tensor}._requires_grad if {tensor}._view is None else {tensor}.requires_grad) is {flag}"]
        if each.traced.touched:
            array, is_inference = speller.variable(each.traced), each.fields["_writes"][0] == INFERENCE
            lines.append(f"{array} = {tensor}._data")
            same = same and f"{same} and {array} is {known(data)}"
            layout = f"{array}.strides == {data.strides}"
            if data.ndim == 2 and len(data) == 1 and data.flags.c_contiguous and "stride" not in state.names:
                layout = f"{array}.flags.c_contiguous"  # one row, such as the end of a growing text
            tests.append(f"?{array}.shape == {data.shape} and {layout}")
            tests.append(
                f"?{array}.dtype == {known(data.dtype)} and ({tensor}._writes[0] == {INFERENCE}) is {is_inference}"
            )
        own = f"{tensor} is {known(each.tensor)} or " if same else ""  # only its `.data` may have been replaced
        tests.append(f"?{own}(id({tensor}) not in {taken} and id({tensor}._writes) not in {taken})")
        tests.append(f"strangers.append({tensor})")
        tests += [f"changed += ({tensor},)"] * (each in written)
        lines += [f"if not ({same}):", *[f"    {test}" for test in tests]] if same else tests
        if each in trace.flagged or (flag and (trace.ran_backward or each in written)):
            lines.append(f"?{tensor}._node is {f'{tensor}._view is ' * flag}{tensor}._hooks is None")
            lines.append(f"?(v := {tensor}._accumulator) is None or (v := v()) is None or v.hooks is None")
    lines.append("?len({*strangers}) == len(strangers)")
    everyone = ", ".join(each.variable for each in inputs if each.traced.touched)
    return lines + [f"?not changed or {known(_have_own_memory)}(changed, [{everyone}])"] * bool(written)


def _is_lasting(input: Input, written: list[Input]) -> bool:
    is_batch = input.is_argument and not input.requires_grad and input not in written
    return not is_batch and input.fields["_node"] is input.fields["_view"] is None


def _have_own_memory(changed: tuple[Any, ...], inputs: list[Any]) -> bool:
    """Whether each stranger that is written to is the only input with its memory and its count of writes."""
    counts = Counter(id(part) for each in inputs for part in (_owner(each._data), each._writes))
    return all(
        _owner(each._data).base is None and counts[id(_owner(each._data))] == counts[id(each._writes)] == 1
        for each in changed
    )


def _owner(data: np.ndarray) -> Any:
    return data.base if isinstance(data.base, np.ndarray) else data


def _refuse_kinship(lasting: list[Input], written: list[Input]) -> None:
    spans = sorted(np.lib.array_utils.byte_bounds(each.fields["_data"]) for each in written if each.traced.value.size)
    counters = Counter(id(each.fields["_writes"]) for each in lasting if each.traced.touched)
    if any(first[1] > second[0] for first, second in zip(spans, spans[1:])) or any(
        counters[id(each.fields["_writes"])] > 1 for each in written
    ):
        raise NotWorthwhile("it writes to a tensor that shares its memory with another")
