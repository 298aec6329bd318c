"""The one comparison, and the one table of tolerances, behind every command and test."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reference.graph import Graph, outline, read_graph, unmatched_node


class Tolerance(NamedTuple):
    """Two numbers agree when ``|actual - expected| <= absolute + relative * |expected|``."""

    relative: float
    absolute: float


# Integers and booleans must be equal. A Python float may be the item() of a float32 tensor.
TOLERANCES = {
    "float16": Tolerance(2e-3, 1e-3),
    "float32": Tolerance(1e-4, 1e-5),
    "float64": Tolerance(1e-7, 1e-9),
    "float": Tolerance(1e-4, 1e-5),
}
EXACT = Tolerance(0.0, 0.0)
READERS = ("tolist", "numpy", "data", "item", "value")  # the methods and attributes that may give a tensor's numbers


class ROUNDING:
    """`check` compares one operation at a time, so for the absolute part above it has allowances that scale."""

    result = 16  # units in the last place of the largest element of a result
    operands = 4  # units in the last place of the largest operand...
    largest_operand = 32.0  # ...counted up to this size
    update = 3  # times the relative tolerance, of the change that a write or an optimizer's step makes
    line_search = 2e-3  # of the distance that L-BFGS has moved


class NOISE:
    """`assert_same` holds numbers to the tolerances, and to an absolute part that scales: see `reference.noise`."""

    nudge = 4  # units in the last place by which PyTorch's intermediate results are moved...
    runs = 3  # ...in this many runs
    margin = 4  # times the largest change that this makes


class LONG_SUMS:
    """How far from the float64 answer `ops --large` lets a result be: the sum of these two."""

    own_error = 4  # times PyTorch's largest error in that result
    last_places = {"float64": 16, "float32": 16, "float16": 1}  # units in the last place of its largest element


@dataclass(frozen=True)
class TensorData:
    """What can be seen of any engine's tensor, copied out of it."""

    values: np.ndarray
    dtype: str
    requires_grad: bool | None  # None, like an empty dtype, if the engine has no such thing
    graph: Graph | None = None


@dataclass(frozen=True)
class Raised:
    """An exception, reduced to the nearest built-in type, which is what programs catch."""

    kind: str
    message: str

    @classmethod
    def of(cls, error: BaseException) -> Raised:
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        return cls(builtin.__name__, str(error))


@dataclass(frozen=True)
class Difference:
    where: str  # the path into the result, such as "result[0]['weight']"
    aspect: str  # "values", "shape", "dtype", "requires_grad", "graph", "error" or "structure"
    expected: str
    actual: str
    detail: str = ""
    size: float = np.inf  # of a difference in values: the largest error over PyTorch's largest element

    def __str__(self) -> str:
        lines = [f"{self.where}: mismatch in {self.aspect}", f"PyTorch: {self.expected}", f"engine:  {self.actual}"]
        return "\n  ".join([*lines, self.detail] if self.detail else lines)


def is_tensor(value: Any) -> bool:
    has_gradient = hasattr(value, "requires_grad") or hasattr(value, "grad")
    return has_gradient and hasattr(value, "backward") and not isinstance(value, type)


def dtype_of(tensor: Any) -> str:
    return str(getattr(tensor, "dtype", "")).rpartition(".")[2].strip("'>")


def reader_of(tensor: Any) -> str:
    return next((name for name in READERS if hasattr(tensor, name)), "__float__")


def tensor_values(tensor: Any) -> np.ndarray:
    """A copy of a tensor's numbers. A small engine need offer only one of the `READERS`."""
    if hasattr(tensor, "numpy") and hasattr(tensor, "detach"):
        return np.array(tensor.detach().numpy())
    found = getattr(tensor, reader_of(tensor))
    return np.array(found() if callable(found) else found)


def snapshot(value: Any, graphs: bool = False) -> Any:
    """Copy a result out of its engine: tensors become `TensorData`, containers become lists and dicts."""
    if is_tensor(value):
        graph = read_graph(value) if graphs and hasattr(value, "grad_fn") else None
        return TensorData(tensor_values(value), dtype_of(value), getattr(value, "requires_grad", None), graph)
    if isinstance(value, np.ndarray):
        return TensorData(value.copy(), f"{value.dtype}", False)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {key: snapshot(item, graphs) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [snapshot(item, graphs) for item in value]
    if isinstance(value, BaseException):
        return Raised.of(value)
    return value if isinstance(value, bool | int | float | str | bytes | None) else str(value)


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
        yield Difference(where, "graph", outline(expected), outline(actual), detail)


def _compare_tensors(
    expected: TensorData, actual: TensorData, where: str, excused: Callable[[str], bool]
) -> Iterator[Difference]:
    if expected.values.shape != actual.values.shape:
        yield Difference(where, "shape", str(expected.values.shape), str(actual.values.shape))
        return
    if actual.dtype not in ("", expected.dtype):
        yield Difference(where, "dtype", expected.dtype, actual.dtype)
    yield from _compare_values(expected.values, actual.values, expected.dtype, where)
    if actual.requires_grad not in (None, expected.requires_grad):
        yield Difference(where, "requires_grad", str(expected.requires_grad), str(actual.requires_grad))
    elif expected.graph is not None and actual.graph is not None:
        yield from graph_differences(expected.graph, actual.graph, where, excused)


def _describe(value: Any) -> str:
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
            yield Difference(where, "error", _describe(expected), _describe(actual))
        case list(), list() if len(expected) == len(actual):
            for position, pair in enumerate(zip(expected, actual)):
                yield from differences(*pair, f"{where}[{position}]", excused)
        case dict(), dict() if list(expected) == list(actual):
            for key in expected:
                yield from differences(expected[key], actual[key], f"{where}[{key!r}]", excused)
        case float(), float():
            yield from _compare_values(np.array(expected), np.array(actual), "float", where)
        case _ if type(expected) is not type(actual) or isinstance(expected, list | dict):
            yield Difference(where, "structure", _describe(expected), _describe(actual))
        case _ if expected != actual:
            yield Difference(where, "values", _describe(expected), _describe(actual))
