"""Compares one of PyTorch's tensors with the engine's, and where they agree makes it the engine's to the last bit."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from reference.check import rounding
from reference.check.report import Mismatch, Report
from reference.core.compare import differences, show
from reference.core.observe import Packed, TensorData, address_of, pack, plain_dtype, unpack

Noise = Callable[[np.ndarray], float]


class Judge:
    def __init__(self, torch: Any, report: Report, allows: Callable[[str], bool]) -> None:
        """`allows` is told of each convention that is met, and says whether the engine may have it."""
        self.torch, self.report, self.allows = torch, report, allows

    def adopt(self, tensor: Any, values: np.ndarray | None) -> bool:
        """Give a tensor the engine's numbers, if it has as many, unseen by autograd."""
        if tensor is None or values is None or values.size != tensor.numel():
            return False
        with contextlib.suppress(RuntimeError):  # an expanded tensor stays as it is
            if plain_dtype(tensor.dtype) == plain_dtype(values.dtype) and (address := address_of(tensor)):
                ctypes.memmove(address, values.tobytes(), values.nbytes)
            else:
                tensor.data.copy_(self.torch.from_numpy(np.array(values, order="C")).reshape(tensor.shape))
        return True

    def tensor(self, tensor: Any, theirs: Packed | None, noise: Noise, before: Packed | None = None) -> Mismatch | None:
        """`before` is what a write has replaced."""
        ours = pack(tensor)
        if ours == theirs:
            self.report.drift.count += 1
            return None
        expected, actual = unpack(ours), unpack(theirs)
        late = None  # a wrong number says more
        if expected is None or actual is None or ours[1:] != theirs[1:] or expected.shape != actual.shape:  # type: ignore[index]
            for found in differences(_snapshot(ours, expected), _snapshot(theirs, actual)):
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
            return Mismatch("unreadable", show(expected), theirs[0][1])
        if expected.dtype != actual.dtype:  # one side cannot take over the other's numbers
            noise, before = partial(_with_floor, noise), None
            if expected.dtype.kind == actual.dtype.kind == "f" and actual.itemsize < expected.itemsize:
                expected = expected.astype(actual.dtype)
        return self.values(tensor, expected, actual.reshape(expected.shape), noise, unpack(before)) or late

    def gradient(self, grad: Any, theirs: Packed | None, noise: Noise) -> bool | Mismatch:
        """For one inside a pass, where only the numbers count. True or a mismatch; False if there is no telling."""
        ours = pack(grad)
        if ours and theirs and ours[0] == theirs[0] and (type(ours[0]) is float or ours[0][0] is not None):
            self.report.drift.count += 1
            return True
        expected, actual = unpack(ours), unpack(theirs)
        if expected is None or actual is None or expected.shape != actual.shape:
            return grad is None and (actual is None or not actual.any())
        return self.values(grad, expected, actual, noise) or True

    def values(
        self, tensor: Any, expected: np.ndarray, actual: np.ndarray, noise: Noise, before: Any = None
    ) -> Mismatch | None:
        """`noise` is asked only if the plain allowance is getting tight, since it may run the operation again."""
        worst = rounding.worst_error(expected, actual, before)
        if not worst <= 0.25:
            widened = tensor.dtype is self.torch.bfloat16
            shares = rounding.errors(
                expected, actual, (rounding.bfloat16_noise if widened else noise)(expected), before
            )
            if (worst := float(shares.max(initial=0))) > 1:
                return _mismatch(expected, actual, shares, before)
        self.report.drift.add(worst)
        self.adopt(tensor, actual)
        return None


def _snapshot(packed: Packed | None, values: np.ndarray | None) -> TensorData | None:
    """Numbers that cannot be read count as zeros."""
    return packed and TensorData(np.broadcast_to(0.0, packed[0][2]) if values is None else values, *packed[1:])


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
