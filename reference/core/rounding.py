"""The one rule that tells rounding from error, where a tolerance alone cannot: in a sum that cancels, or at a jump.

PyTorch is asked for second opinions: the same program in float64, or with its intermediate results moved in their last
places. A number may be off by its tolerance plus four times the most that an opinion departs from PyTorch's own answer.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from reference.core.compare import Difference, Numbers, Tolerance, as_tensor, by_place, excess, largest
from reference.core.engines import pytorch

MARGIN = 4
NUDGE = 4  # units in the last place


def _nudging(seed: int) -> Any:
    """A mode in which PyTorch moves each new float tensor. Multiples of 1/1024 count as exact, so that ties stay."""
    torch, random = pytorch(), np.random.default_rng(seed)
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_map_only

    def moved(tensor: Any) -> Any:
        if not tensor.is_floating_point():
            return tensor
        steps = torch.as_tensor(random.uniform(-NUDGE, NUDGE, tuple(tensor.shape)))
        if tensor.itemsize > 2:  # in half precision nearly every number is such a multiple
            steps = steps * (tensor.double() * 1024 % 1 != 0)
        return tensor.clone().mul_(1 + steps * torch.finfo(tensor.dtype).eps)

    class Nudging(TorchDispatchMode):
        def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = op(*args, **kwargs or {})
            shares_memory = any(returned.alias_info for returned in op._schema.returns)
            if shares_memory and op is not torch.ops.aten.lift_fresh.default:  # by which `torch.tensor` hands data in
                return result
            return tree_map_only(torch.Tensor, moved, result)

    return Nudging()


def nudged(run: Callable[[], Any], count: int) -> Iterator[Any]:
    """Second opinions: what `run` gives while PyTorch's intermediate results are moved."""
    for seed in range(count):
        with _nudging(seed):
            opinion = run()
        yield opinion


def beyond_rounding(
    found: Iterable[Difference],
    own: Any,
    opinions: Callable[[], Iterable[Any]],
    where: str = "result",
    exact: bool = False,
    doubt: float | None = None,
) -> Iterator[Difference]:
    """The differences that rounding does not explain. `opinions` gives snapshots like PyTorch's `own`, if needed.

    An `exact` opinion is in float64, and errors are measured from it. Where PyTorch's own answer is further from it
    than `doubt` times its largest element, that is no rounding, and excuses nothing.
    """
    asked = functools.cache(lambda: [by_place(each, where) for each in (own, *opinions())])
    for difference in found:
        if difference.aspect not in ("values", "shape") or not (mine := as_tensor(asked()[0].get(difference.where))):
            yield difference
            continue
        others = [tensor for places in asked()[1:] if (tensor := as_tensor(places.get(difference.where)))]
        if exact:
            others = [tensor for tensor in others if tensor.dtype == "float64" != mine.dtype]
        alike = [tensor.values for tensor in others if tensor.values.shape == mine.values.shape]
        if difference.aspect == "shape":
            yield from [difference] * (exact or len(alike) == len(others))  # or else rounding decides a mask
        elif not (difference.numbers and alike and _explained(difference.numbers, mine.values, alike, exact, doubt)):
            yield difference


def _explained(numbers: Numbers, own: np.ndarray, opinions: list[np.ndarray], exact: bool, doubt: float | None) -> bool:
    expected, actual, dtype, within = numbers
    with np.errstate(all="ignore"):
        noise = max(largest(opinion.astype(np.float64) - own) for opinion in opinions)
        rounded = opinions[0].astype(own.dtype) if exact else expected
    truth = np.where(np.isinf(rounded), rounded, opinions[0]) if exact else expected  # an overflow is right too
    if doubt and (excess(truth, own, Tolerance(0.0, doubt * max(1, largest(truth)))) > 1).any():
        return False
    relative, absolute = within(rounded, actual, dtype)
    near_truth = excess(truth, actual, Tolerance(relative, absolute + MARGIN * noise)) <= 1
    return bool((near_truth | (excess(expected, actual, within(expected, actual, dtype)) <= 1)).all())
