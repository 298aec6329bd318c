"""``python -m reference ops --large``: every op that adds many numbers up, at about a million elements.

`inputs` makes data in each layout, and `cases` is the table.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from reference.core.observe import snapshot
from reference.samples.carry import Carrier
from reference.samples.judge import Case, Entry
from reference.samples.large.cases import CASES as CASES
from reference.samples.large.inputs import DTYPES, LAYOUTS, Inputs
from reference.samples.observe import Stages, tensors_in


def _call(name: str, dtype: str, layout: str, carry: Carrier) -> Stages:
    inputs = Inputs(carry.engine, dtype, layout, carry.widen)
    results = tensors_in(CASES[name](carry.engine, inputs))
    yield "result", snapshot(results)
    if outputs := [result for result in results if result.requires_grad]:
        incoming = [inputs.constant(*output.shape) for output in outputs]
        yield "gradient", snapshot(carry.engine.autograd.grad(outputs, inputs.leaves, incoming))


def entry(name: str, layouts: Sequence[str] = LAYOUTS, dtypes: Sequence[str] = DTYPES) -> Entry:
    """One row of the table, in each dtype and layout."""
    cases = [
        Case(dtype, partial(" ".join, (name, dtype, layout)), partial(_call, name, dtype, layout), large=True)
        for dtype in dtypes
        for layout in layouts
    ]
    return Entry(name, "large cases", lambda: cases)
