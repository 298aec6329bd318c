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
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from reference.compare import (
    NOISE,
    ROUNDING,
    TOLERANCES,
    Difference,
    TensorData,
    Tolerance,
    excess,
    largest,
    last_place,
    show,
)


class _Nudging(TorchDispatchMode):
    """Moves each new float tensor by a few units in the last place."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.random = np.random.default_rng(seed)

    def nudged(self, tensor: Any) -> Any:
        if not tensor.is_floating_point():
            return tensor
        steps = self.random.uniform(-NOISE.nudge, NOISE.nudge, tuple(tensor.shape))
        return tensor.clone().mul_(torch.as_tensor(1 + steps * torch.finfo(tensor.dtype).eps))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        shares_memory = any(returned.alias_info for returned in op._schema.returns)
        if shares_memory and op is not torch.ops.aten.lift_fresh.default:  # by which `torch.tensor` hands data in
            return result
        return tree_map_only(torch.Tensor, self.nudged, result)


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
        return expected, actual
    with np.errstate(over="ignore"):
        dtype = np.float32 if np.array([expected, actual], np.float32).tolist() == [expected, actual] else np.float64
    return np.array(expected, dtype), np.array(actual, dtype)


def _tolerance(expected: np.ndarray, noise: float) -> Tolerance:
    absolute = ROUNDING.result * last_place(expected, expected.dtype) + NOISE.margin * noise
    return TOLERANCES[expected.dtype.name]._replace(absolute=absolute)


def _nudged_runs(run: Callable[[], Any]) -> Iterator[dict[str, Any]]:
    for seed in range(NOISE.runs):
        with _Nudging(seed):
            recorded = run()
        yield _numbers(recorded)


def beyond_rounding(expected: Any, actual: Any, run: Callable[[], Any]) -> Iterator[Difference]:
    """What is still wrong in snapshots that agree within the fixed tolerances. `run` makes PyTorch's again."""
    runs: list[dict[str, Any]] = []
    for (where, one), other in zip(_numbers(expected).items(), _numbers(actual).values()):
        wanted, got = _arrays(one, other)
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
