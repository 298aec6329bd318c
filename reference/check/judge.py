"""Compares one of PyTorch's tensors with the engine's, and where they agree makes it the engine's to the last bit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from reference.check import rounding
from reference.check.report import Mismatch, Report
from reference.check.seen import Seen, as_snapshot, overwrite, see, values_in
from reference.core.compare import differences, show

Noise = Callable[[np.ndarray], float]


class Judge:
    def __init__(self, torch: Any, report: Report, allows: Callable[[str], bool]) -> None:
        """`allows` is told of each convention that is met, and says whether the engine may have it."""
        self.torch, self.report, self.allows = torch, report, allows
        self.adopt = partial(overwrite, torch)

    def tensor(self, tensor: Any, theirs: Seen | None, noise: Noise, before: Any = None) -> Mismatch | None:
        ours = see(tensor)
        if ours == theirs:
            self.report.drift.count += 1
            return None
        expected, actual = values_in(ours), values_in(theirs)
        late = None  # a wrong number says more
        if ours is None or theirs is None or ours[2:] != theirs[2:]:
            for found in differences(as_snapshot(ours), as_snapshot(theirs)):
                if found.aspect != "values" and not self.allows(found.convention):
                    aspect = "values" if found.aspect == "structure" else found.aspect
                    late = Mismatch(aspect, found.expected, found.actual, convention=found.convention)
                    if aspect != "requires_grad":
                        return late
        if ours is None or theirs is None:
            return None
        if expected is None:
            if not tensor.is_meta:
                self.report.note("Some tensors could not be read into NumPy; their values were not compared.")
            return late
        if actual is None:
            return Mismatch("unreadable", show(expected), theirs[1])
        if ours[3] == "bfloat16":  # which comes widened to float32
            noise = rounding.bfloat16_noise
        elif expected.dtype != actual.dtype:  # one side cannot take over the other's numbers
            noise, before = partial(_with_floor, noise), None
            if expected.dtype.kind == actual.dtype.kind == "f" and actual.itemsize < expected.itemsize:
                expected = expected.astype(actual.dtype)
        return self.values(tensor, expected, actual.reshape(expected.shape), noise, before) or late

    def values(
        self, tensor: Any, expected: np.ndarray, actual: np.ndarray, noise: Noise, before: Any = None
    ) -> Mismatch | None:
        """`noise` is asked only if the plain allowance is getting tight, since it may run the operation again."""
        worst = rounding.worst_error(expected, actual, before)
        if not worst <= 0.25:
            shares = rounding.errors(expected, actual, noise(expected), before)
            if (worst := float(shares.max(initial=0))) > 1:
                return _mismatch(expected, actual, shares, before)
        self.report.drift.add(worst)
        self.adopt(tensor, actual)
        return None


def _with_floor(noise: Noise, expected: np.ndarray) -> float:
    return noise(expected) + rounding.plain_noise(expected)


def _mismatch(expected: np.ndarray, actual: np.ndarray, shares: np.ndarray, before: Any) -> Mismatch:
    worst = tuple(int(i) for i in np.unravel_index(shares.argmax(), shares.shape))
    wanted, got = expected[worst], actual[worst]
    error = abs(got.item() - wanted.item())
    relative = error / abs(wanted.item()) if wanted else None
    detail = f"{error:.3g}" + (f" ({relative * 100:.3g}%)" if relative is not None and np.isfinite(relative) else "")
    if worst:
        detail += (
            f" at {list(worst)}: {wanted!s} against {got!s}; {(shares > 1).sum()} of {shares.size} elements differ"
        )
    if before is not None and before.shape == expected.shape:
        old = before[worst].item()
        detail += f"; the value moved by {wanted.item() - old:.4g} against {got.item() - old:.4g}"
    return Mismatch("values", show(expected), show(actual), detail, error, relative, float(shares.max()))
