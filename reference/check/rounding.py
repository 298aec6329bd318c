"""Tells rounding from error in the result of one operation, whose inputs were the same on both engines.

Every allowance is in proportion to the numbers at hand, so an error of 1% shows in a gradient of 1e-8 as in one of 1.
Where terms cancel, the result says nothing about the size of its rounding. Then PyTorch is asked: it runs the
operation again on disturbed inputs, and what moves its own answer that far is not held against the engine.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from math import inf, isfinite, sqrt
from operator import sub
from typing import Any

import numpy as np

from reference.check.observer import Call
from reference.check.variables import kind_of, tensors_in
from reference.core import compare
from reference.core.compare import EXACT, ROUNDING, TOLERANCES, Tolerance, excess
from reference.core.observe import values_of

FEW = 64  # elements
_ALLOWANCES = {
    kind.char: (TOLERANCES[kind.name].relative, ROUNDING.result * float(np.finfo(kind).eps))
    for kind in map(np.dtype, "efd")
}
_NUDGE = 1e-3  # large enough that a jump, as in round(), is scaled down to nothing with it
# Operations and nodes that only multiply and add up. However small the result, no larger value was rounded on the way.
_PROPORTIONAL = re.compile(
    r"(mul|div|neg|pow|square|sqrt|exp|prod|sum|mean|mse_?loss|(add|b)?m[mv]|matmul|linear|softmax$)(Backward\d)?", re.I
)


def largest(values: np.ndarray | None) -> float:
    return 0.0 if values is None or values.dtype.kind != "f" else compare.largest(values)


def last_place(values: np.ndarray) -> float:
    return float(np.finfo(values.dtype).eps) if values.dtype.kind == "f" else 0.0


def errors(expected: np.ndarray, actual: np.ndarray, noise: float = 0.0, before: Any = None) -> np.ndarray:
    """Each element's error as a share of what rounding explains. `before` holds what a write has replaced."""
    if expected.dtype.kind != "f" or not expected.size:
        return excess(expected, actual, EXACT)
    relative, slack = _ALLOWANCES[expected.dtype.char]
    with np.errstate(all="ignore"):
        sizes = np.abs(expected)
        if not isfinite(top := float(sizes.max())):
            sizes = np.where(np.isfinite(sizes), sizes, 0)
            top = float(sizes.max())
        typical = float(sizes.sum(dtype=np.float64)) / sizes.size
        noise += float(np.finfo(expected.dtype).tiny)
        if before is not None and before.shape == expected.shape and (change := largest(expected - before)) < top:
            # A small update to a large value is judged by the size of the update.
            allowed = noise + ROUNDING.update * relative * change + slack * (sizes + typical)
        else:
            allowed = noise + relative * (sizes + typical) + slack * top
        shares = np.abs(actual - expected) / allowed
        if isfinite(shares.max()):
            return shares
    return np.where(np.isfinite(expected) & np.isfinite(actual), shares, excess(expected, actual, Tolerance(0.0, 1.0)))


def worst_error(expected: np.ndarray, actual: np.ndarray, before: Any = None) -> float:
    """The largest of the `errors`, or a little more. A few numbers are judged sooner in Python than in NumPy."""
    if expected.size > FEW or expected.dtype.char not in "fd" or not expected.size:
        return float(errors(expected, actual, 0.0, before).max(initial=0))
    wanted, got = expected.ravel().tolist(), actual.ravel().tolist()
    relative, slack = _ALLOWANCES[expected.dtype.char]
    typical, floor = sum(map(abs, wanted)) / len(wanted), 1e-300
    if before is not None and before.shape == expected.shape:
        change = max(map(abs, map(sub, wanted, before.ravel().tolist())))
        if change < max(map(abs, wanted)):
            floor, relative = floor + ROUNDING.update * relative * change, slack
    if not isfinite(typical + floor + sum(got)):
        return inf
    return max([abs(other - one) / (floor + relative * (abs(one) + typical)) for one, other in zip(wanted, got)])


def bfloat16_noise(expected: np.ndarray) -> float:
    return TOLERANCES["bfloat16"].relative * largest(expected)


def plain_noise(expected: np.ndarray) -> float:
    """Where the operands are not known, the suite's plain absolute tolerance holds."""
    return TOLERANCES[expected.dtype.name].absolute if expected.dtype.kind == "f" else 0.0


def operation_noise(torch: Any, call: Call | None, expected: np.ndarray, position: int) -> float:
    """The rounding to expect in the result of `call` at `position`, judged by its operands."""
    if call is None or expected.dtype.kind != "f":
        return 0.0
    operands = tensors_in([*call.args, *call.kwargs.values()]).values()
    # Intermediate values such as 1 + exp(-x) are rounded at the size of the operands; a mask of -1e9 is no such size.
    size = min(max((largest(values_of(operand)) for operand in operands), default=0.0), ROUNDING.largest_operand)
    function = call.function
    proportional = _PROPORTIONAL.fullmatch(getattr(function, "__name__", ""))
    noise = 0.0 if proportional else ROUNDING.operands * last_place(expected) * size
    if function is None or not operands or "generator" in call.kwargs:
        return noise

    def rerun(change: Callable[[Any], Any]) -> float:
        def changed(value: Any) -> Any:
            return change(value.detach()) if kind_of(value) == "tensor" and value.is_floating_point() else value

        with contextlib.suppress(Exception), torch.no_grad(), torch.random.fork_rng(devices=[]):
            state = torch.get_rng_state()
            result = function(*map(changed, call.args), **{key: changed(item) for key, item in call.kwargs.items()})
            if torch.equal(state, torch.get_rng_state()):  # a random operation gives no second opinion
                with np.errstate(all="ignore"):
                    return largest(values_of(list(tensors_in(result).values())[position]) - expected)
        return 0.0

    draws = torch.Generator().manual_seed(0)
    moved = max(rerun(lambda x: x * (1 + _NUDGE * _signs(torch, x, draws))) for _ in range(4))
    terms = max(operand.numel() for operand in operands) / expected.size
    own_error = rerun(lambda x: x.double())
    return noise + _summed(terms) * last_place(expected) * moved / _NUDGE + ROUNDING.result * own_error


def gradient_noise(node: str, received: Sequence[np.ndarray | None], expected: np.ndarray) -> float:
    """The rounding in a factor such as ``1 - tanh(x)**2`` is of the size of the gradient that it multiplies."""
    if _PROPORTIONAL.fullmatch(node):
        return 0.0
    sizes = [largest(grad) * min(1, grad.size / max(1, expected.size)) for grad in received if grad is not None]
    return ROUNDING.operands * last_place(expected) * max(sizes, default=0.0)


def cancellation_noise(torch: Any, node: Any, received: Sequence[Any], results: Sequence[Any]) -> list[float]:
    """A node is linear in its gradient, so with random signs on that it shows how large its terms are uncancelled."""
    noise = [0.0] * len(results)
    count = max((grad.numel() for grad in received if grad is not None), default=1)
    draws = torch.Generator().manual_seed(0)
    with contextlib.suppress(Exception), torch.no_grad():  # a custom Function's node cannot be called
        for _ in range(3):
            again = node(*[grad if grad is None else grad * _signs(torch, grad, draws) for grad in received])
            for index, (terms, result) in enumerate(zip(again if isinstance(again, tuple) else [again], results)):
                if terms is not None and result is not None and result.size:
                    size = largest(values_of(terms.sum_to_size(result.shape)))
                    noise[index] = max(noise[index], _summed(count / result.size) * last_place(result) * size)
    return noise


def _summed(terms: float) -> float:
    """Adding terms one by one rounds each partial sum, so the error grows with the root of their number."""
    return max(ROUNDING.result, ROUNDING.operands * sqrt(terms))


def _signs(torch: Any, like: Any, draws: Any) -> Any:
    return torch.randint(2, like.shape, generator=draws, dtype=like.dtype) * 2 - 1
