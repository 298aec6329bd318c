"""Compares one of PyTorch's tensors with the engine's, and where they agree makes it the engine's to the last bit."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from reference.check import rounding
from reference.check.report import Mismatch, Report
from reference.check.variables import Seen, see
from reference.compare import show


def _describe(seen: Seen | None) -> str:
    return "None" if seen is None else "a tensor" if seen.values is None else show(seen.values)


class Judge:
    def __init__(self, torch: Any, report: Report) -> None:
        self.torch, self.report = torch, report

    def tensor(
        self, tensor: Any, theirs: Seen | None, noise: Callable[[np.ndarray], float], before: Any = None
    ) -> Mismatch | None:
        ours = see(tensor)
        if ours is None or theirs is None:
            # A small engine starts each .grad as a plain zero.
            untouched = theirs is not None and not theirs.dtype and not np.any(theirs.values)
            return None if ours is theirs or untouched else Mismatch("values", _describe(ours), _describe(theirs))
        if ours.values is not None and theirs.values is not None and ours.values.shape != theirs.values.shape:
            return Mismatch("shape", str(ours.values.shape), str(theirs.values.shape))
        if theirs.dtype and ours.dtype != theirs.dtype:
            return Mismatch("dtype", ours.dtype, theirs.dtype)
        if not theirs.dtype:  # it counts in Python floats, which a float32 tensor cannot take over
            noise, before = rounding.plain_noise, None
        if ours.values is None or theirs.values is None:
            self.report.note("Some tensors could not be read into NumPy; their values were not compared.")
        elif mismatch := self.values(tensor, ours.values, theirs.values, noise, before):
            return mismatch
        if theirs.requires_grad not in (None, ours.requires_grad):
            return Mismatch("requires_grad", str(ours.requires_grad), str(theirs.requires_grad))
        return None

    def values(
        self,
        tensor: Any,
        expected: np.ndarray,
        actual: np.ndarray,
        noise: Callable[[np.ndarray], float],
        before: Any = None,
    ) -> Mismatch | None:
        """`noise` is asked only if the plain allowance is getting tight, since it may run the operation again."""
        if expected.dtype == actual.dtype and expected.tobytes() == actual.tobytes():
            self.report.drift.add(0.0)
            return None
        shares = rounding.errors(expected, actual, 0.0, before)
        if shares.max(initial=0) > 0.25:
            shares = rounding.errors(expected, actual, noise(expected), before)
        worst = float(shares.max(initial=0))
        if worst > 1:
            return _mismatch(expected, actual, shares, before)
        self.report.drift.add(worst)
        self.adopt(tensor, actual)
        return None

    def adopt(self, tensor: Any, values: np.ndarray) -> None:
        """Autograd does not see a write through ``.data``. An expanded tensor refuses it, and stays as it is."""
        with contextlib.suppress(RuntimeError):
            tensor.data.copy_(self.torch.from_numpy(np.array(values, order="C")))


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
