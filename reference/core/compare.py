"""The one comparison, and the one table of tolerances, behind every command and test."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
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


ToleranceFor = Callable[[np.ndarray, np.ndarray, str], Tolerance]  # given both answers, and the name of their dtype


def fixed(expected: np.ndarray, actual: np.ndarray, dtype: str) -> Tolerance:
    """The table's tolerance."""
    return TOLERANCES.get(dtype, EXACT)


def in_proportion(expected: np.ndarray, actual: np.ndarray, dtype: str) -> Tolerance:
    """An absolute part that scales, so that 4e-6 does not pass for -4e-6.

    A Python float counts as a float32 only if that holds both answers exactly.
    """
    if expected.dtype.kind != "f":
        return fixed(expected, actual, dtype)
    with np.errstate(over="ignore"):
        narrow = dtype == "float" and all(each.astype(np.float32) == each for each in (expected, actual))
    held = np.dtype(np.float32) if narrow else expected.dtype
    return TOLERANCES[held.name]._replace(absolute=ROUNDING.result * last_place(expected, held))


def last_places(expected: np.ndarray, actual: np.ndarray, dtype: str) -> Tolerance:
    """For long sums: 16 units in the last place of the largest element, or one in half precision."""
    if expected.dtype.kind != "f":
        return EXACT
    units = {"float16": 1, "bfloat16": 2**16}.get(dtype, ROUNDING.result)  # bfloat16 comes widened by 16 bits
    return Tolerance(0.0, units * last_place(expected, expected.dtype))


class Numbers(NamedTuple):
    expected: np.ndarray
    actual: np.ndarray
    dtype: str
    within: ToleranceFor


@dataclass(frozen=True)
class Difference:
    where: str  # the path into the result, such as "result[0]['weight']"
    aspect: str  # "values", "shape", "dtype", "requires_grad", "graph", "error" or "structure"
    expected: str
    actual: str
    detail: str = ""
    size: float = np.inf  # of a difference in values: the largest error over PyTorch's largest element
    convention: str = ""  # which of `verdict.CONVENTIONS` this is, if it is another right answer
    numbers: Numbers | None = field(default=None, compare=False)  # of a difference in values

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


def _compare_values(
    expected: np.ndarray, actual: np.ndarray, dtype: str, where: str, within: ToleranceFor
) -> Iterator[Difference]:
    if expected.dtype == actual.dtype and expected.size < 1000 and expected.tobytes() == actual.tobytes():
        return
    tolerance = within(expected, actual, dtype)
    errors = excess(expected, actual, tolerance)
    if errors.size and errors.max() > 1:
        worst = tuple(int(i) for i in np.unravel_index(errors.argmax(), errors.shape))
        wanted, got = expected[worst].item(), actual[worst].item()
        place = f"at {list(worst)}: {wanted} against {got}, " if worst else ""
        allowed = f"{tolerance.absolute:.2g} + {tolerance.relative:g} relative"
        detail = f"{place}error {abs(got - wanted):.3g} (allowed: {allowed})"
        size = excess(expected, actual, Tolerance(0.0, largest(expected))).max()
        yield Difference(
            where,
            "values",
            show(expected),
            show(actual),
            detail,
            float(size),
            numbers=Numbers(expected, actual, dtype, within),
        )


def graph_differences(
    expected: Graph, actual: Graph, where: str, excused: Callable[[str], bool]
) -> Iterator[Difference]:
    """How two graphs differ outside the nodes that are `excused`."""
    position = unmatched_node(expected, actual, excused)
    if position is not None:
        detail = f"no match for PyTorch's node {position}, {outline(expected, position, 2)}" if position else ""
        yield Difference(where, "graph", outline(expected), outline(actual), detail, convention="graphs")


def _compare_tensors(
    expected: TensorData, actual: TensorData, where: str, excused: Callable[[str], bool], within: ToleranceFor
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
    yield from _compare_values(expected.values, values, dtype, where, within)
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


def _compare_kinds(expected: Any, actual: Any, where: str, within: ToleranceFor) -> Iterator[Difference]:
    """Two results of different types, which may hold the same numbers."""
    mismatch = Difference(where, "structure", describe(expected), describe(actual))
    wanted, got = as_tensor(expected), as_tensor(actual)
    if wanted and got and not isinstance(expected, list):
        yield replace(mismatch, convention="plain-numbers")
        yield from differences(
            replace(wanted, dtype=wanted.dtype or "float"), replace(got, dtype=""), where, within=within
        )
    else:
        other = got if expected is None else wanted if actual is None else None
        yield replace(mismatch, convention="zero-gradients" if other and not other.values.any() else "")


def by_place(result: Any, where: str = "result") -> dict[str, Any]:
    """Each part of a snapshot, containers included, under the name that a `Difference` gives it."""
    items = result.items() if isinstance(result, dict) else enumerate(result) if isinstance(result, list) else ()
    inner = {place: part for key, item in items for place, part in by_place(item, f"{where}[{key!r}]").items()}
    return {where: result} | inner


def describe(value: Any) -> str:
    if isinstance(value, Raised):
        return f"raises {value.kind}: {value.message}"
    if isinstance(value, TensorData):
        return f"tensor({show(value.values)})"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return f"keys {list(value)}" if isinstance(value, dict) else repr(value)


def differences(
    expected: Any,
    actual: Any,
    where: str = "result",
    excused: Callable[[str], bool] = lambda name: False,
    within: ToleranceFor = fixed,
) -> Iterator[Difference]:
    """Every way in which an engine's snapshot departs from PyTorch's, but for the backward nodes `excused`."""
    match expected, actual:
        case TensorData(), TensorData():
            yield from _compare_tensors(expected, actual, where, excused, within)
        case Raised(), Raised() if expected.kind == actual.kind:
            pass
        case (Raised(), _) | (_, Raised()):
            place = f"at {actual.place}" if isinstance(actual, Raised) and actual.place else ""
            both = type(expected) is type(actual)
            yield Difference(where, "error", describe(expected), describe(actual), place, convention="errors" * both)
        case list(), list() if len(expected) == len(actual):
            for position, pair in enumerate(zip(expected, actual)):
                yield from differences(*pair, f"{where}[{position}]", excused, within)
        case dict(), dict() if list(expected) == list(actual):
            for key in expected:
                yield from differences(expected[key], actual[key], f"{where}[{key!r}]", excused, within)
        case float(), float():
            yield from _compare_values(np.array(expected), np.array(actual), "float", where, within)
        case _ if type(expected) is not type(actual) or isinstance(expected, list | dict):
            yield from _compare_kinds(expected, actual, where, within)
        case _ if expected != actual:
            yield Difference(where, "values", describe(expected), describe(actual))
