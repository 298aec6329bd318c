"""Tells another valid slope, at a kink or a tie, from a wrong one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.core.compare import as_tensor, largest
from reference.core.engines import pytorch

NEARBY = 24  # points around the inputs at which slopes are taken


class _Moved:
    """PyTorch, but for a `tensor` that moves the data of each leaf by a hair."""

    def __init__(self, seed: int) -> None:
        self._random, self._step = np.random.default_rng(seed // 2), 1e-9 * (-1) ** seed  # in opposite pairs

    def __getattr__(self, name: str) -> Any:
        return getattr(pytorch(), name)

    def tensor(self, data: Any, **options: Any) -> Any:
        if options.get("requires_grad"):
            data = (data + self._step * self._random.uniform(-1, 1, np.shape(data))).tolist()
        return pytorch().tensor(data, **options)


def flat(results: list[Any]) -> np.ndarray:
    """The numbers in some snapshots, in one row."""
    return np.concatenate([np.zeros(0), *(tensor.values.ravel() for tensor in map(as_tensor, results) if tensor)])


def slopes_nearby(gradients: Callable[[Any], list[Any]]) -> list[list[float]]:
    """The distinct results of ``gradients(torch)`` right beside its inputs: none unless it sits on a kink or a tie."""
    torch = pytorch()
    plain, default = flat(gradients(torch)), torch.get_default_dtype()

    def slopes(count: int) -> list[np.ndarray]:
        rows = (flat(gradients(_Moved(seed))) for seed in range(count))
        return [row.round(6) for row in rows if row.shape == plain.shape and (np.abs(row) < 1e4).all()]

    torch.set_default_dtype(torch.float64)
    try:
        smooth = all(np.allclose(row, plain, rtol=1e-3, atol=1e-3) for row in slopes(2))
        return [] if smooth else np.unique([plain.round(6), *slopes(NEARBY)], axis=0).tolist()
    finally:
        torch.set_default_dtype(default)


def is_subgradient(gradient: np.ndarray, slopes: list[list[float]]) -> bool:
    """Whether it is a weighted mean of the slopes around a kink. Giving each of two maxima the whole is not."""
    corners = np.array(slopes)
    if corners.shape[1:] != gradient.shape or not (np.isfinite(gradient).all() and np.isfinite(corners).all()):
        return False
    slack = 1e-4 * (1 + largest(corners))
    between = (corners.min(0) - slack <= gradient) & (gradient <= corners.max(0) + slack)
    edges, offset = (corners - corners[0]).T, gradient - corners[0]
    return bool(between.all() and largest(edges @ np.linalg.lstsq(edges, offset, 1e-4)[0] - offset) <= slack)
