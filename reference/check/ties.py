"""Among equal values, `sort` and `topk` promise no order, so two engines can give other indices and both be right."""

from __future__ import annotations

import numpy as np

from reference.check.observer import Call
from reference.check.variables import kind_of
from reference.core.observe import values_of


def pick_equal_values(call: Call, name: str, expected: np.ndarray | None, actual: np.ndarray | None) -> bool:
    """Whether `actual` is as valid an answer of the function `name`: it picks the same values, and no entry twice."""
    operand = call.args[0] if call.args else call.kwargs.get("input")
    source = values_of(operand) if kind_of(operand) == "tensor" else None
    if source is None or expected is None or actual is None or not source.ndim or call.kwargs.get("stable"):
        return False
    position = 2 if name in ("topk", "kthvalue") else 1  # after `k`
    dim = call.args[position] if len(call.args) > position else call.kwargs.get("dim", call.kwargs.get("axis", -1))
    if type(dim) is not int or actual.dtype.kind != "i" or ((actual < 0) | (actual >= source.shape[dim])).any():
        return False
    ours, theirs = (np.expand_dims(each, dim) if each.ndim < source.ndim else each for each in (expected, actual))
    picked, their_picked = (np.take_along_axis(source, indices, dim) for indices in (ours, theirs))
    return np.array_equal(picked, their_picked, equal_nan=True) and bool(np.diff(np.sort(theirs, dim), axis=dim).all())
