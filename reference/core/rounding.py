"""Tells small wrong numbers from rounding, where the fixed tolerances cannot.

Their absolute part lets 4e-6 pass for -4e-6, and a Python float gets float32's tolerance because it may come from a
float32 tensor. Here the absolute part scales with the result, and a float that float32 cannot hold counts as float64.
That is too strict for a sum that cancels, or for Python arithmetic on float32 items. So a difference stands only if it
exceeds what rounding does to PyTorch's own answer, measured by moving its intermediate results in their last places.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from reference.core.compare import (
    NOISE,
    ROUNDING,
    TOLERANCES,
    Difference,
    Tolerance,
    as_tensor,
    excess,
    largest,
    last_place,
    show,
)
from reference.core.engines import pytorch
from reference.core.observe import TensorData

NEARBY = 24  # points around the inputs at which slopes are taken


def _nudging(seed: int) -> Any:
    """A mode in which PyTorch moves each new float tensor by a few units in the last place."""
    torch, random = pytorch(), np.random.default_rng(seed)
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_map_only

    def nudged(tensor: Any) -> Any:
        if not tensor.is_floating_point():
            return tensor
        steps = random.uniform(-NOISE.nudge, NOISE.nudge, tuple(tensor.shape))
        return tensor.clone().mul_(torch.as_tensor(1 + steps * torch.finfo(tensor.dtype).eps))

    class Nudging(TorchDispatchMode):
        def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = op(*args, **kwargs or {})
            shares_memory = any(returned.alias_info for returned in op._schema.returns)
            if shares_memory and op is not torch.ops.aten.lift_fresh.default:  # by which `torch.tensor` hands data in
                return result
            return tree_map_only(torch.Tensor, nudged, result)

    return Nudging()


def _numbers(recorded: Any, where: str = "result") -> dict[str, Any]:
    """The tensors and Python floats in a snapshot, by their place in it."""
    if isinstance(recorded, list | dict):
        items = recorded.items() if isinstance(recorded, dict) else enumerate(recorded)
        return {place: found for key, item in items for place, found in _numbers(item, f"{where}[{key!r}]").items()}
    if isinstance(recorded, TensorData):
        return {where: recorded.values}
    return {where: recorded} if isinstance(recorded, float) else {}


def _arrays(expected: Any, actual: Any) -> tuple[np.ndarray, np.ndarray]:
    """Two results as arrays. Python floats become float32 only if that holds both exactly."""
    if not isinstance(expected, float):
        return expected, np.reshape(actual, expected.shape)
    actual = np.asarray(actual).item()
    with np.errstate(over="ignore"):
        dtype = np.float32 if np.array([expected, actual], np.float32).tolist() == [expected, actual] else np.float64
    return np.array(expected, dtype), np.array(actual, dtype)


def _tolerance(expected: np.ndarray, noise: float) -> Tolerance:
    absolute = ROUNDING.result * last_place(expected, expected.dtype) + NOISE.margin * noise
    return TOLERANCES[expected.dtype.name]._replace(absolute=absolute)


def _nudged_runs(run: Callable[[], Any]) -> Iterator[dict[str, Any]]:
    for seed in range(NOISE.runs):
        with _nudging(seed):
            recorded = run()
        yield _numbers(recorded)


def beyond_rounding(expected: Any, actual: Any, run: Callable[[], Any]) -> Iterator[Difference]:
    """What is still wrong in snapshots that agree within the fixed tolerances. `run` makes PyTorch's again."""
    runs: list[dict[str, Any]] = []
    others = _numbers(actual)
    for where, one in _numbers(expected).items():
        if where not in others:  # by one of the engine's conventions
            continue
        wanted, got = _arrays(one, others[where])
        if wanted.dtype.kind != "f" or excess(wanted, got, _tolerance(wanted, 0.0)).max(initial=0) <= 1:
            continue
        runs = runs or list(_nudged_runs(run))
        moved = [
            np.asarray(found[where], np.float64)
            for found in runs
            if where in found and np.shape(found[where]) == wanted.shape
        ]
        with np.errstate(invalid="ignore"):
            noise = max((largest(values - wanted) for values in moved), default=0.0)
        tolerance = _tolerance(wanted, noise)
        if excess(wanted, got, tolerance).max() > 1:
            detail = (
                f"more than rounding explains (allowed: {tolerance.absolute:.2g} + {tolerance.relative:g} relative)"
            )
            yield Difference(where, "values", show(wanted), show(got), detail)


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
