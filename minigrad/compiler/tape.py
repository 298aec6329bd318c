"""Noting NumPy calls. A `Traced` stands in for an array or a number, and writes what is done with it on a `Tape`.

It is no ndarray, so whatever would take its values behind the tape's back must ask for them, and ends the trace.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from minigrad.core.base import TensorBase

LARGEST_ARRAY, MOST_ELEMENTS, MOST_CALLS = 10**6, 3 * 10**7, 30_000  # beyond these, Python's share of the time is small


class Untraceable(BaseException):
    """Ends a trace, and says why. It is no Exception, so that nothing on the way catches it."""

    is_refusal = True  # if not, the call is left to run eagerly by choice, and ``fullgraph=True`` has no complaint

    def __init__(self, reason: str, where: str | None = None) -> None:
        super().__init__(reason)
        self.where = where


class NotWorthwhile(Untraceable):
    is_refusal = False


class TooLarge(NotWorthwhile):
    pass


class Kernel(NamedTuple):
    """One that threads share."""

    number: int
    uses_blas: bool


class Job(NamedTuple):
    """One block of a kernel. Its steps may run at the same time as those of the kernel's other blocks."""

    kernel: Kernel
    place: int


@dataclasses.dataclass(eq=False)
class Step:
    """One call. `form` says how it is written: "call", "method", "attribute", "guard", or an operator's pattern."""

    form: str
    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any = None
    written: list[Traced] = dataclasses.field(default_factory=list)
    is_pure: bool = True
    may_fail: bool = False
    is_locked: bool = False  # whether NumPy made its result read-only, which a kernel may then undo
    phase: int = 0  # 0 for the call itself, and from 1 on for the backward passes that run after it
    job: Job | None = None

    def __post_init__(self) -> None:
        self.reads = traced_in(*self.args, *self.kwargs.values())

    def results(self) -> list[Traced]:
        return [self.result] if type(self.result) is Traced else traced_in(self.result)

    def with_args(self, args: tuple[Any, ...]) -> Step:
        return self if all(map(operator.is_, args, self.args)) else dataclasses.replace(self, args=args)


def traced_in(*values: Any) -> list[Traced]:
    found = []
    for value in values:
        if (kind := type(value)) is Traced:
            found.append(value)
        elif kind is slice:
            found += traced_in(value.start, value.stop, value.step)
        elif issubclass(kind, (list, tuple)):
            found += traced_in(*value)
    return found


UFUNCS: dict[Any, Any] = {
    **dict.fromkeys([operator.add, operator.iadd], np.add),
    **dict.fromkeys([operator.sub, operator.isub], np.subtract),
    **dict.fromkeys([operator.mul, operator.imul], np.multiply),
    **dict.fromkeys([operator.truediv, operator.itruediv], np.divide),
    operator.neg: np.negative,
    operator.invert: np.invert,
    operator.le: np.less_equal,
    operator.gt: np.greater,
}
# These give a result whose shape depends on values, or raise for some values.
_SHAPED_BY_VALUES = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount", "repeat", "compress", "arange"}
_MAY_RAISE = {"take", "at", "put", "take_along_axis", "put_along_axis", "unravel_index", "power"}
SAME_SHAPE = "{}.shape == {}"  # the guard that follows one of the first kind


class Tape:
    def __init__(self, constants: dict[int, Any]) -> None:
        self.steps: list[Step] = []
        self.constants = constants  # the engine's own arrays, by id
        self.thread: int | None = threading.get_ident()  # None once the trace is over
        self.views: dict[Any, Traced] = {}
        self.elements = self.shared_kernels = 0
        self.job: Job | None = None
        self.thread_count: int | None = None  # if a kernel asked for it
        self.in_optimizer = False

    def is_running(self) -> bool:
        return self.thread == threading.get_ident()

    def values(self, value: Any) -> Any:
        """Arguments as NumPy gets them."""
        kind = type(value)
        if kind is Traced:
            value.touched = True
            return value.value
        if kind is tuple or kind is list:
            return kind([self.values(item) for item in value])
        if kind is dict:
            return {name: self.values(item) for name, item in value.items()}
        if kind is slice:  # its bounds decide a shape
            return slice(
                *[each if each is None else operator.index(each) for each in (value.start, value.stop, value.step)]
            )
        if kind is np.ndarray and id(value) not in self.constants and self.is_running():
            raise Untraceable("it uses an array whose origin is not known")
        return value

    def run(self, form: str, target: Any, function: Any, args: Any, kwargs: Any, writes: Any = None) -> Any:
        given = tuple(map(self.values, args)), kwargs and self.values(kwargs)
        if not self.is_running():
            return function(*given[0], **given[1])
        self.thread = None  # what happens inside is one step
        try:
            result = function(*given[0], **given[1])
        finally:
            self.thread = threading.get_ident()
        step = Step(form, target, args, kwargs, job=self.job)
        operands, name, same = step.reads, getattr(target, "__name__", target), None
        if result is None or writes is not None or "out" in kwargs:
            step.written = traced_in(kwargs.get("out", args[:1] if writes is None else writes))
        for each in reversed(operands):
            if each.value is result and each.is_array:
                same = each
        if same is not None and same is not args[0]:
            step.written = [same]
        if same is not None and not step.written:
            return same
        if any(not each.is_array for each in step.written) if step.written else result is None:
            raise Untraceable(f"it calls {name}() on an array whose origin is not known")
        if not operands and (function is np.broadcast_shapes or not isinstance(result, np.ndarray | tuple | list)):
            return result
        if form[:3] == "{} " and form != "{} @ {}" and not step.written and _depends_on_names(given[0], result):
            raise NotWorthwhile("it combines large arrays that lie in memory in different orders")
        step.result = None if same is not None else self._adopt(result, operands)
        # Two ways to one view, such as a matrix and its transpose's transpose, are one value.
        view = step.result
        if type(view) is Traced and view.root is not view and not traced_in(args[1:]):
            self.views.setdefault((self.job, view.root.place()), view.root)
            if (known := self.views.setdefault((self.job, view.place()), view)) is not view:
                return known
        step.is_locked = isinstance(result, np.ndarray) and not result.flags.writeable
        self._add(step, name, operands)
        if type(result) is bool:  # which code may test with `is`
            return bool(step.result)
        return step.result if same is None else same

    def _add(self, step: Step, name: str, operands: list[Traced]) -> None:
        keys = traced_in(step.args[1]) if step.form.startswith("{}[{}]") else []
        by_number = step.form in ("call", "method") and int in [type(each.value) for each in operands]
        by_mask = keys and any(each.is_array and each.value.dtype == bool for each in keys)
        reshaped = by_number or by_mask or name in _SHAPED_BY_VALUES or (name == "where" and len(step.args) == 1)
        step.may_fail = bool(
            keys or reshaped or name in _MAY_RAISE or "linalg" in str(getattr(step.target, "__module__", ""))
        )
        self.steps.append(step)
        if (
            step.form == "{} ** {}"
            and type(step.args[1]) is Traced
            and all(type(getattr(each, "value", each)) is int for each in step.args)
        ):
            self.guard(
                "{} >= 0" if type(step.result.value) is int else "{} < 0", step.args[1]
            )  # which decides the type
        for each in step.results() if reshaped else ():
            if each.is_array:
                self.guard(SAME_SHAPE, each, each.value.shape)
        if len(self.steps) > MOST_CALLS:
            raise TooLarge("it is too large to gain from a replay")

    def _adopt(self, result: Any, operands: list[Traced]) -> Any:
        if isinstance(result, (tuple, list)):
            if not all(
                type(result) is not list and isinstance(each, np.generic) or isinstance(each, np.ndarray)
                for each in result
            ):
                raise Untraceable("it turns a tensor into Python numbers")
            parts = [self._adopt(each, operands) for each in result]
            return getattr(result, "_make", type(result))(parts)
        if result is None or isinstance(result, np.dtype):
            return result
        if not isinstance(result, np.ndarray):
            return Traced(self, result)
        for each in operands:  # one of several results may be an operand itself, which has no base
            if each.value is result or (
                result.base is not None and each.is_array and np.may_share_memory(each.value, result)
            ):
                return self.array(result, each.root)
        return self.array(result)

    def array(self, value: np.ndarray, root: Traced | None = None) -> Traced:
        if root is None:
            self.elements += value.size
            if value.size > LARGEST_ARRAY or self.elements > MOST_ELEMENTS:
                raise TooLarge("its arrays are too large to gain from a replay")
        return Traced(self, value, root)

    def guard(self, pattern: str, traced: Traced, *constants: Any) -> None:
        if self.is_running():
            self.steps.append(Step("guard", pattern, (traced, *constants), {}, may_fail=True, job=self.job))


def _depends_on_names(operands: tuple[Any, ...], result: Any) -> bool:
    """NumPy writes an operator's result over a large operand that has no name. A trace cannot tell if one has none."""
    if not isinstance(result, np.ndarray) or result.nbytes < 2**18:
        return False
    arrays = [each for each in operands if np.ndim(each)]
    return all(each.shape == result.shape for each in arrays) and any(
        each.flags.owndata and each.dtype == result.dtype and each.strides != result.strides for each in arrays
    )


class Traced:
    __slots__ = ("tape", "value", "root", "is_array", "touched", "name")

    def __init__(self, tape: Tape, value: Any, root: Traced | None = None) -> None:
        self.tape, self.value, self.is_array, self.touched = tape, value, isinstance(value, np.ndarray), False
        self.root = self if root is None else root  # the owner of its memory
        self.name: str | None = None

    def place(self) -> tuple[Any, ...]:
        value = self.value
        return id(self.root), value.__array_interface__["data"][0], value.shape, value.strides, value.dtype

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.touched = True
        found = getattr(self.value, name)
        if name in ("T", "mT", "real"):
            return self.tape.run("attribute", name, operator.attrgetter(name), (self,), {})
        if name == "flat":
            raise Untraceable("it uses ndarray.flat")
        if not callable(found):
            return found  # the shape, type and layout, which are the same in every replay
        method = getattr(type(self.value), name)
        return lambda *args, **kwargs: self.tape.run("method", name, method, (self, *args), kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.tape.run("call", function, function, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.tape.run("call", function, function, args, kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._escape("a kernel that cannot be followed reads its values"), dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        return self.tape.run("{}[{}]", None, operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        self.tape.run("{}[{}] = {}", None, operator.setitem, (self, key, value), {})

    def __len__(self) -> int:
        self.touched = True
        return len(self.value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    # A branch on a value becomes a guard. So does an integer that Python itself needs.

    def __bool__(self) -> bool:
        self.touched = True
        self.tape.guard("{}" if self.value else "not {}", self)
        return bool(self.value)

    def __index__(self) -> int:
        self.touched = True
        self.tape.guard("{} == {}", self, operator.index(self.value))
        return operator.index(self.value)

    def __int__(self) -> int:
        return self.__index__() if np.result_type(self.value).kind in "iu" else int(self.__float__())

    def __float__(self) -> float:
        return float(self._escape("it turns a tensor into a Python number"))

    def __hash__(self) -> int:
        # An optimizer groups parameters by their clocks, which `==` then tells apart.
        return 0 if self.tape.in_optimizer else hash(self._escape("it uses a tensor's value as a key"))

    def __format__(self, spec: str) -> str:
        return format(self._escape("it turns a tensor into text"), spec)

    def __repr__(self) -> str:
        return repr(self._escape("it turns a tensor into text"))

    def _escape(self, reason: str) -> Any:
        if self.tape.is_running():
            raise Untraceable(reason)
        return self.value


def _operator(pattern: str, function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def call(self: Traced, *others: Any) -> Any:
        if others and isinstance(others[0], TensorBase):  # all else is NumPy's to judge, even `!= None`
            return NotImplemented
        return self.tape.run(pattern, function, function, (*others, self) if reflected else (self, *others), {})

    return call


def _layout(name: str, traced: Traced) -> Any:
    traced.touched = True
    return getattr(traced.value, name)


def _in_place(symbol: str, name: str) -> Callable[..., Any]:
    def call(self: Traced, other: Any) -> Any:
        if not self.is_array:
            return NotImplemented
        function = getattr(operator, f"i{name}")
        return self.tape.run(f"{{}} {symbol}= {{}}", function, function, (self, other), {}, writes=self)

    return call


_ARITHMETIC = dict(
    zip(
        "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split(),
        "+ - * / // % ** @ & | ^ << >>".split(),
    )
)
for _name, _symbol in _ARITHMETIC.items():
    for _prefix in "", "r":
        setattr(
            Traced,
            f"__{_prefix}{_name}__",
            _operator(f"{{}} {_symbol} {{}}", getattr(operator, f"__{_name}__"), bool(_prefix)),
        )
    setattr(Traced, f"__i{_name}__", _in_place(_symbol, _name))
for _name, _symbol in zip("eq ne lt le gt ge".split(), "== != < <= > >=".split()):
    setattr(Traced, f"__{_name}__", _operator(f"{{}} {_symbol} {{}}", getattr(operator, _name)))
for _name in "shape", "dtype", "ndim", "size", "flags":  # as `__getattr__` gives them, but far sooner
    setattr(Traced, _name, property(functools.partial(_layout, _name)))
for _name, _pattern in {"neg": "-{}", "pos": "+{}", "invert": "~{}", "abs": "abs({})"}.items():
    setattr(Traced, f"__{_name}__", _operator(_pattern, getattr(operator, _name)))
