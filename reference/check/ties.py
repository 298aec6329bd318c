"""Among equal values, `sort` and `topk` promise no order, so two engines can give other indices and both be right."""

from __future__ import annotations

import contextlib

import numpy as np

from reference.check.observer import Call
from reference.check.variables import kind_of, values_of


def pick_equal_values(call: Call, expected: np.ndarray | None, actual: np.ndarray | None) -> bool:
    """Whether two sets of indices into the call's first operand pick the same values, and no entry twice."""
    operand = call.args[0] if call.args else call.kwargs.get("input")
    source = values_of(operand) if kind_of(operand) == "tensor" else None
    if source is None or expected is None or actual is None or actual.dtype.kind != "i" or call.kwargs.get("stable"):
        return False
    for axis in range(source.ndim):
        with contextlib.suppress(IndexError):  # they run along another axis
            ours, theirs = (np.expand_dims(i, axis) if i.ndim < source.ndim else i for i in (expected, actual))
            picked = (np.take_along_axis(source, indices, axis) for indices in (ours, theirs))
            if np.array_equal(next(picked), next(picked)) and np.diff(np.sort(theirs, axis), axis=axis).all():
                return True
    return False
