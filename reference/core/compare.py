"""The one comparison, and the one table of tolerances, behind every command and test."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from reference.core.graph import Graph, outline, unmatched_node
from reference.core.observe import Raised, TensorData


class Tolerance(NamedTuple):
    """Two numbers agree when ``|actual - expected| <= absolute + relative * |expected|``."""

    relative: float
    absolute: float


# Integers and booleans must be equal. A Python float may be the item() of a float32 tensor.
TOLERANCES = {
    "bfloat16": Tolerance(1.6e-2, 1e-3),
    "float16": Tolerance(2e-3, 1e-3),
    "float32": Tolerance(1e-4, 1e-5),
    "float64": Tolerance(1e-7, 1e-9),
    "float": Tolerance(1e-4, 1e-5),
}
EXACT = Tolerance(0.0, 0.0)


class ROUNDING:
    """`check` compares one operation at a time, so for the absolute part above it has allowances that scale."""

    result = 16  # units in the last place of the largest element of a result
    operands = 4  # units in the last place of the largest operand...
    largest_operand = 32.0  # ...counted up to this size
    update = 3  # times the relative tolerance, of the change that a write or an optimizer's step makes
    line_search = 2e-3  # of the distance that L-BFGS has moved


class NOISE:
    """`assert_same` holds numbers to the tolerances, and to an absolute part that scales: see `rounding`."""

    nudge = 4  # units in the last place by which PyTorch's intermediate results are moved...
    runs = 3  # ...in this many runs
    margin = 4  # times the largest change that this makes


class LONG_SUMS:
    """How far from the float64 answer `ops --large` lets a result be: the sum of these two."""

    own_error = 4  # times PyTorch's largest error in that result
    # Units in the last place of its largest element
    last_places = {"float64": 16, "float32": 16, "float16": 1, "bfloat16": 1}


@dataclass(frozen=True)
class Difference:
    where: str  # the path into the result, such as "result[0]['weight']"
    aspect: str  # "values", "shape", "dtype", "requires_grad", "graph", "error" or "structure"
    expected: str
    actual: str
    detail: str = ""
    size: float = np.inf  # of a difference in values: the largest error over PyTorch's largest element
    convention: str = ""  # which of `verdict.CONVENTIONS` this is, if it is another right answer

    def __str__(self) -> str:
        lines = [f"{self.where}: mismatch in {self.aspect}", f"PyTorch: {self.expected}", f"engine:  {self.actual}"]
        return "\n  ".join([*lines, self.detail] if self.detail else lines)


def excess(expected: np.ndarray, actual: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Each element's error as a multiple of what is allowed. NaN matches NaN, and an infinity itself."""
    if tolerance == EXACT:
        return np.where(expected == actual, 0.0, np.inf)
    with np.errstate(all="ignore"):
        wanted, got = expected.astype(np.float64), actual.astype(np.float64)
        ratio = np.abs(got - wanted) / (tolerance.absolute + tolerance.relative * np.abs(wanted))
        same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
        return np.where(same, 0.0, np.where(np.isnan(ratio), np.inf, ratio))


def largest(values: np.ndarray) -> float:
    """The greatest finite magnitude, or 0."""
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def last_place(values: np.ndarray, dtype: np.dtype) -> float:
    """About one unit in the last place of the largest of `values`, were they held in `dtype`."""
    limits = np.finfo(dtype)
    return max(float(limits.eps) * largest(values), float(limits.smallest_subnormal))


def show(values: np.ndarray) -> str:
    return " ".join(np.array2string(values, threshold=12, edgeitems=2, separator=", ").split())


def _compare_values(expected: np.ndarray, actual: np.ndarray, dtype: str, where: str) -> Iterator[Difference]:
    if expected.dtype == actual.dtype and expected.size < 1000 and expected.tobytes() == actual.tobytes():
        return
    tolerance = TOLERANCES.get(dtype, EXACT)
    errors = excess(expected, actual, tolerance)
    if errors.size and errors.max() > 1:
        worst = tuple(int(i) for i in np.unravel_index(errors.argmax(), errors.shape))
        wanted, got = expected[worst].item(), actual[worst].item()
        place = f"at {list(worst)}: {wanted} against {got}, " if worst else ""
        allowed = f"{tolerance.absolute:g} + {tolerance.relative:g} relative"
        detail = f"{place}error {abs(got - wanted):.3g} (allowed: {allowed})"
        size = excess(expected, actual, Tolerance(0.0, largest(expected))).max()
        yield Difference(where, "values", show(expected), show(actual), detail, float(size))


def graph_differences(
    expected: Graph, actual: Graph, where: str, excused: Callable[[str], bool]
) -> Iterator[Difference]:
    """How two graphs differ outside the nodes that are `excused`."""
    position = unmatched_node(expected, actual, excused)
    if position is not None:
        detail = f"no match for PyTorch's node {position}, {outline(expected, position, 2)}" if position else ""
        yield Difference(where, "graph", outline(expected), outline(actual), detail, convention="graphs")


def _compare_tensors(
    expected: TensorData, actual: TensorData, where: str, excused: Callable[[str], bool]
) -> Iterator[Difference]:
    values, dtype = actual.values, expected.dtype
    if expected.values.shape != values.shape:
        boxed = expected.values.ndim == 0 and values.size == 1
        yield Difference(where, "shape", str(expected.values.shape), str(values.shape), convention="scalars" * boxed)
        if not boxed:
            return
        values = values.reshape(())
    if actual.dtype not in ("", dtype):
        yield Difference(where, "dtype", dtype, actual.dtype, convention="dtypes")
        dtype = max(dtype, actual.dtype, key=lambda name: TOLERANCES.get(name, EXACT))
    yield from _compare_values(expected.values, values, dtype, where)
    if actual.requires_grad not in (None, expected.requires_grad):
        answers = str(expected.requires_grad), str(actual.requires_grad)
        yield Difference(where, "requires_grad", *answers, convention="tracking")
    elif expected.graph is not None and actual.graph is not None:
        yield from graph_differences(expected.graph, actual.graph, where, excused)


def as_tensor(value: Any) -> TensorData | None:
    """A snapshot of a tensor, of a Python number or of nested lists of numbers, as a tensor with no bookkeeping."""
    if isinstance(value, TensorData):
        return replace(value, requires_grad=None, graph=None)
    if isinstance(value, list):
        rows = [row.values for row in map(as_tensor, value) if row]
        if len(rows) != len(value) or len({row.shape for row in rows}) > 1:
            return None
        return TensorData(np.array(rows), "", None)
    return TensorData(np.array(value), "", None) if isinstance(value, int | float) else None


def _compare_kinds(expected: Any, actual: Any, where: str) -> Iterator[Difference]:
    """Two results of different types, which may hold the same numbers."""
    mismatch = Difference(where, "structure", describe(expected), describe(actual))
    wanted, got = as_tensor(expected), as_tensor(actual)
    if wanted and got and not isinstance(expected, list):
        yield replace(mismatch, convention="plain-numbers")
        yield from differences(replace(wanted, dtype=wanted.dtype or "float"), replace(got, dtype=""), where)
    else:
        other = got if expected is None else wanted if actual is None else None
        yield replace(mismatch, convention="zero-gradients" if other and not other.values.any() else "")


def describe(value: Any) -> str:
    if isinstance(value, Raised):
        return f"raises {value.kind}: {value.message}"
    if isinstance(value, TensorData):
        return f"tensor({show(value.values)})"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return f"keys {list(value)}" if isinstance(value, dict) else repr(value)


def differences(
    expected: Any, actual: Any, where: str = "result", excused: Callable[[str], bool] = lambda name: False
) -> Iterator[Difference]:
    """Every way in which an engine's snapshot departs from PyTorch's, but for the backward nodes `excused`."""
    match expected, actual:
        case TensorData(), TensorData():
            yield from _compare_tensors(expected, actual, where, excused)
        case Raised(), Raised() if expected.kind == actual.kind:
            pass
        case (Raised(), _) | (_, Raised()):
            place = f"at {actual.place}" if isinstance(actual, Raised) and actual.place else ""
            both = type(expected) is type(actual)
            yield Difference(where, "error", describe(expected), describe(actual), place, convention="errors" * both)
        case list(), list() if len(expected) == len(actual):
            for position, pair in enumerate(zip(expected, actual)):
                yield from differences(*pair, f"{where}[{position}]", excused)
        case dict(), dict() if list(expected) == list(actual):
            for key in expected:
                yield from differences(expected[key], actual[key], f"{where}[{key!r}]", excused)
        case float(), float():
            yield from _compare_values(np.array(expected), np.array(actual), "float", where)
        case _ if type(expected) is not type(actual) or isinstance(expected, list | dict):
            yield from _compare_kinds(expected, actual, where)
        case _ if expected != actual:
            yield Difference(where, "values", describe(expected), describe(actual))
