"""The Python state that a call can read, as source code that tests whether it is still the same.

Starting from the arguments, the globals and the cells, it follows every container whole, and every attribute whose
name the running code has used. Tensors are the inputs: their values may change, and their shapes and flags may not.
"""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import os
import re
import sys
import types
from collections import OrderedDict, defaultdict
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.compiler.tape import NotWorthwhile, Tape, Traced, Untraceable
from minigrad.core import devices, dtypes
from minigrad.core.base import INFERENCE, Size
from minigrad.kernels.formats import Constant
from minigrad.nn import Module, Parameter
from minigrad.nn.modules.tree import Members
from minigrad.ops.creation.generator import Generator
from minigrad.optim.elementwise import ElementwiseOptimizer

MOST_GUARDS = 6000
ABSENT: Any = object()
FIELDS = "_data", "_requires_grad", "_node", "_grad", "_writes", "_view", "_accumulator", "_hooks"
_VALUES = bool, int, float, str, bytes, range, Size, np.number, np.bool_, devices.device
_UNCHANGING = type(None), type(...), dtypes.dtype, Constant, Generator, np.dtype, np.ufunc, enum.Enum, re.Pattern
_DICTS = dict, OrderedDict, defaultdict, Members
_PURE_MODULES = "math", "_operator", "itertools", "_functools"
_PURE = {
    id(getattr(builtins, name))
    for name in """abs all any bool callable dict divmod enumerate filter float frozenset getattr hasattr int isinstance
    issubclass iter len list map max min next object pow range reversed round set slice sorted str sum super tuple type
    zip NotImplemented""".split()
} | {id(each) for each in (OrderedDict, functools.partial, types.SimpleNamespace)}
# Attributes are followed by name, so in a function that uses `np` at all, ``torch.zeros`` leads to these too.
_PURE |= {id(getattr(np, name)) for name in "arange array asarray dtype empty zeros".split()}


@dataclasses.dataclass(eq=False)
class Input:
    """A tensor that was there before the call, with the fields that it had then."""

    tensor: Tensor
    variable: str
    fields: dict[str, Any]
    traced: Traced
    requires_grad: bool
    is_argument: bool = False


def same(value: Any, known: Any) -> bool:
    return type(value) is type(known) and value == known and (value != 0 or str(value) == str(known))  # -0.0 is not 0.0


def is_engines(value: Any) -> bool:
    """Under the drop-in, the engine's classes say that they are torch's."""
    return str(getattr(value, "__module__", None) or "").partition(".")[0] in ("minigrad", "torch")


class State:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.lines: list[str] = []  # each assigns a variable, or is ``?condition``
        self.scope: dict[str, Any] = {"same": same, "ABSENT": ABSENT, "get": dict.get}
        self.seen: dict[int, tuple[str, Any]] = {}  # by id: the variable, and the object to keep it alive
        self.inputs: dict[int, Input] = {}
        self.names: set[str] = set()
        self.owners: list[tuple[Any, str, str, set[str]]] = []  # a table of attributes, its variable, label, names done
        self.copies: list[tuple[Any, Any, str]] = []  # each mutable thing with its contents at the start, and a label
        self.codes: set[types.CodeType] = set()  # of the functions whose cells and defaults are followed
        self.groups: dict[int, tuple[Any, str]] = {}
        self.optimizer_tables: set[int] = set()
        self.bare: set[int] = set()  # gradients and optimizers' buffers, whose own `.grad` nothing reads
        self.numbers: list[tuple[Traced, str, tuple[type, ...]]] = []  # each with its path, and the types it may have
        self.uses_getattr = self.uses_grads = False

    def constant(self, value: Any) -> str:
        self.scope[name := f"c{len(self.scope)}"] = value
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"?{condition}")
        if len(self.lines) > MOST_GUARDS:
            raise NotWorthwhile("it can reach too much Python state to check at each call")

    def _bind(self, value: Any, path: str) -> str:
        self.lines.append(f"{(variable := f'o{len(self.lines)}')} = {path}")
        self.seen[id(value)] = variable, value
        return variable

    def visit(self, value: Any, path: str, label: str) -> None:
        """Guard `value`, which the expression `path` reaches. `label` is the user's name for it."""
        kind = type(value)
        if kind is Traced:
            raise Untraceable(f"it stores a value in `{label}`")
        if value is ABSENT or isinstance(value, _UNCHANGING) or id(value) in _PURE or kind is bool:
            self.require(f"{path} is {self.constant(value)}")
        elif isinstance(value, _VALUES):
            self.require(f"(v := {path}) is {(known := self.constant(value))} or same(v, {known})")
        elif id(value) in self.seen:
            self.require(f"{path} is {self.seen[id(value)][0]}")
        elif isinstance(value, Tensor):
            self._tensor(value, self._bind(value, path), label)
        elif kind is tuple and all(isinstance(item, _VALUES) for item in value):
            known = self.constant(value)
            self.require(f"(v := {path}) is {known} or (same(v, {known}) and all(map(same, v, {known})))")
        elif kind in _DICTS or kind in (list, set, frozenset, slice) or isinstance(value, tuple):
            self._container(value, path, label)
        elif kind is types.MethodType or kind is functools.partial:
            self.require(f"type({(variable := self._bind(value, path))}) is {self.constant(kind)}")
            for name in ("__func__", "__self__") if kind is types.MethodType else ("func", "args", "keywords"):
                self.visit(getattr(value, name), f"{variable}.{name}", label)
        elif isinstance(
            value, type | types.ModuleType | types.FunctionType | property | staticmethod | classmethod | Module
        ):
            self.require(f"{path} is {(variable := self.constant(value))}")
            self.seen[id(value)] = variable, value
            self._definition(value, variable, label)
        elif (kind is types.BuiltinFunctionType and value.__module__ in _PURE_MODULES) or (
            kind is type(np.sum) and not value.__name__.startswith("save")  # NumPy's functions of arrays
        ):
            self.require(f"{path} is {self.constant(value)}")
        else:
            self.require(f"type({(variable := self._bind(value, path))}) is {self.constant(kind)}")
            self._instance(value, variable, label)

    def visit_entry(self, table: dict[str, Any], name: str) -> None:
        """A global: guarded, and watched for stores."""
        if (key := (id(table), name)) not in self.seen:
            self.seen[key] = name, table  # type: ignore[index]
            self.copies.append((_Entry(table, name), table.get(name, ABSENT), name))
            value, known = table.get(name, ABSENT), self.constant(table)
            self.visit(value, f"{known}.get({name!r}, ABSENT)" if value is ABSENT else f"{known}[{name!r}]", name)

    def _tensor(self, tensor: Any, variable: str, label: str) -> None:
        if type(tensor) not in (Tensor, Parameter):
            raise Untraceable(f"`{label}` is a {type(tensor).__name__}")
        if type(tensor._data) is Traced:
            raise Untraceable(f"it stores a tensor in `{label}`")
        data, fields = tensor._data, {name: getattr(tensor, name) for name in FIELDS}
        if tensor.device.type != "cpu":
            raise Untraceable(f"`{label}` is on the {tensor.device.type} device")
        self.tape.array(data)  # which refuses a large one before it is copied
        traced = self.tape.array(_copy_with_strides(data))
        traced.name = label
        self.inputs[id(tensor)] = Input(tensor, variable, fields, traced, tensor.requires_grad)
        # The trace runs on a copy of the values, which has no history.
        tensor._requires_grad, tensor._data = tensor.requires_grad, traced
        tensor._writes = [INFERENCE if tensor._writes[0] == INFERENCE else 0]
        tensor._node = tensor._view = tensor._accumulator = tensor._hooks = None
        if self.uses_grads:
            self._gradient(self.inputs[id(tensor)])
        self.copies.append((vars(tensor), dict(vars(tensor)), label))
        if vars(tensor):
            self._own(vars(tensor), f"{variable}.__dict__", label)

    def _gradient(self, input: Input) -> None:
        grad = input.fields["_grad"]
        if grad is not None:
            self.bare.add(id(grad))
        if id(input.tensor) not in self.bare or grad is not None or input.requires_grad:
            self.visit(grad, f"{input.variable}._grad", f"{input.traced.name}_grad")

    def _container(self, value: Any, path: str, label: str) -> None:
        kind = type(value)
        if kind in (*_DICTS, list, set):
            self.copies.append((value, list(value) if kind in (list, set) else dict(value), label))
        if not value and kind in _DICTS:  # such as a table of hooks
            self.require(f"not {path}" if kind in (OrderedDict, Members) or path == "kwargs" else f"{path} == {{}}")
            return
        variable = self._bind(value, path)
        if kind in (set, frozenset, slice):
            if not all(
                isinstance(each, _VALUES + _UNCHANGING)
                for each in ((value.start, value.stop, value.step) if kind is slice else value)
            ):
                raise Untraceable(f"`{label}` is a {kind.__name__} of objects")
            self.require(f"same({variable}, {self.constant(value if kind is slice else kind(value))})")
        elif kind in _DICTS:
            self._dict(value, variable, label)
        else:
            self.require(f"type({variable}) is {self.constant(kind)} and len({variable}) == {len(value)}")
            for index, item in enumerate(value):
                self.visit(item, f"{variable}[{index}]", f"{label}_{index}")

    def _dict(self, table: Any, variable: str, label: str) -> None:
        by_text = all(type(key) in (str, int) for key in table)
        by_tensor = any(isinstance(key, Tensor) for key in table)
        keys = f"len({variable}) == {len(table)}" if by_tensor else f"[*{variable}] == {self.constant([*table])}"
        self.require(f"type({variable}) is {self.constant(type(table))} and {keys}")
        for key, item in list(table.items()):
            if id(table) in self.groups and _is_setting(key, item):
                continue  # see `settings`
            if not by_text:
                self.visit(key, known := self.constant(key), label)
            path = f"{variable}[{key!r}]" if by_text else f"get({variable}, {known}, ABSENT)"
            own = self.inputs[id(key)].traced.name if id(key) in self.inputs else f"{label}_{key}"
            self.visit(item, path, key if label == "kwargs" else own or label)
        if id(table) in self.groups:
            self.groups[id(table)] = table, variable

    def _definition(self, value: Any, variable: str, label: str) -> None:
        if isinstance(value, Module):
            if any(type(each) is Tensor for each in value._parameters.values()):
                raise Untraceable(f"`{label}` has borrowed parameters, as under functional_call")
            self.require(f"type({variable}) is {(kind := self.constant(type(value)))}")
            if is_engines(type(value)) and self.seen.setdefault(id(type(value)), (kind, type(value)))[0] == kind:
                self.visit(type(value).forward, f"{kind}.forward", label)  # which a program may replace
            self._instance(value, variable, label)
        elif isinstance(value, types.ModuleType):
            self._own(vars(value), self.constant(vars(value)), label)
        elif isinstance(value, type):
            self._class(value, label)
        elif isinstance(value, types.FunctionType):
            self._function(value, variable, label)
        else:
            self.visit_constant(value.fget if isinstance(value, property) else value.__func__, label)

    def visit_constant(self, value: Any, label: str) -> None:
        if id(value) not in self.seen:
            self.visit(value, self.constant(value), label)

    def _function(self, function: Any, variable: str, label: str) -> None:
        if is_engine_file(function.__code__.co_filename):
            if hasattr(function, "__wrapped__") and not is_engines(function):  # such as one under no_grad
                self.visit_constant(function.__wrapped__, label)
            return
        self._know(function.__code__)
        self.require(f"{variable}.__code__ is {self.constant(function.__code__)}")
        self._own(vars(function), f"{variable}.__dict__", label)
        for name in "__defaults__", "__kwdefaults__":
            if getattr(function, name):
                self.visit(getattr(function, name), f"{variable}.{name}", label)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            self.copies.append((cell, cell.cell_contents, name))
            self.visit(cell.cell_contents, f"{self.constant(cell)}.cell_contents", name)

    def _know(self, code: types.CodeType) -> None:
        self.codes.add(code)
        for inner in code.co_consts:
            if isinstance(inner, types.CodeType):
                self._know(inner)

    def _class(self, kind: type, label: str) -> None:
        if issubclass(kind, BaseException | np.generic) or kind.__module__ in _PURE_MODULES:
            return
        for each in kind.__mro__:
            if is_engines(each) or each.__module__ in ("abc", "typing") or id(each) in _PURE:
                continue
            if not each.__flags__ & _DEFINED_IN_PYTHON or each.__flags__ & _IMMUTABLE or vars(each).get("__slots__"):
                raise Untraceable(f"it uses `{label}`, a {kind.__name__} whose state cannot be followed")
            if ("class", id(each)) not in self.seen:
                self.seen["class", id(each)] = "", each  # type: ignore[index]
                implicit = {
                    name for name, value in vars(each).items() if name[:2] == "__" and type(value) is types.FunctionType
                }
                self._own(vars(each), self.constant(vars(each)), each.__name__, implicit, each)

    def _instance(self, value: Any, variable: str, label: str) -> None:
        if isinstance(value, types.BuiltinFunctionType) or not hasattr(value, "__dict__"):
            what = "a NumPy array" if isinstance(value, np.ndarray) else "which cannot be followed"
            raise Untraceable(f"it uses `{label}`, {what}")
        if isinstance(value, dict | list | set | frozenset):
            raise Untraceable(f"it uses `{label}`, a {type(value).__name__} whose contents cannot be followed")
        self._class(type(value), label)
        if isinstance(value, ElementwiseOptimizer):
            self.groups.update({id(group): (group, "") for group in value.param_groups})
            self.bare |= {id(each) for table in value.state.values() for each in table.values()}
            self.optimizer_tables |= {id(table) for table in (vars(value), value.state, *value.state.values())}
        self.lines.append(f"{(table := f'o{len(self.lines)}')} = {variable}.__dict__")
        self._own(vars(value), table, label)

    def _own(self, table: Any, variable: str, label: str, implicit: Any = (), kind: type | None = None) -> None:
        """Follow a table of attributes by the names that are in use now, and by those that come into use later."""
        if not _is_library(table):  # which gains names as they load
            self.require(f"len({variable}) == {len(table)}")
        if "__spec__" not in table:
            self.copies.append((kind or table, dict(table), label))
        owner: tuple[Any, str, str, set[str]] = table, variable, label, set()
        self.owners.append(owner)
        self._follow(owner, [*implicit, *[name for name in table if name in self.names or self._is_open(table, name)]])

    def _is_open(self, table: Any, name: str) -> bool:
        return self.uses_getattr and not _is_library(table) and not name.startswith("__")

    def _follow(self, owner: tuple[Any, str, str, set[str]], names: Any) -> None:
        table, variable, label, done = owner
        for name in names:
            if name not in done and name in table and name not in ("__dict__", "__weakref__"):  # a class's descriptors
                done.add(name)
                if "__spec__" in table:
                    self.visit_entry(table, name)
                else:
                    own = label if name in ("_modules", "_parameters", "_buffers", "state") else f"{label}.{name}"
                    self.visit(table[name], f"{variable}[{name!r}]", own)

    def use(self, names: set[str]) -> None:
        """Code that uses these names is about to run."""
        fresh, opened = names - self.names, "getattr" in names and not self.uses_getattr
        self.names |= fresh
        self.uses_getattr |= opened
        if not self.uses_grads and not fresh.isdisjoint({"grad", "_grad", "getattr"}):
            self.uses_grads = True
            for input in list(self.inputs.values()):
                self._gradient(input)
        for owner in list(self.owners) if fresh else ():
            table = owner[0]
            self._follow(
                owner,
                [name for name in table if name in fresh or (opened and self._is_open(table, name))]
                if opened or not fresh.isdisjoint(table)
                else (),
            )

    def settings(self, group: dict[str, Any]) -> dict[str, Any]:
        """An optimizer's group, with its floats as inputs: a scheduler changes them at every step."""
        if not self.groups.get(id(group), (None, ""))[1]:
            raise Untraceable("it makes an optimizer")
        traced, variable = dict(group), self.groups[id(group)][1]
        for name, value in group.items():
            path = f"{variable}[{name!r}]"
            if _is_setting(name, value) and name == "betas":
                self.require(f"type({path}) is tuple and len({path}) == 2")
                traced[name] = tuple(self._number(value[i], f"beta{i + 1}", f"{path}[{i}]", _FLOATS) for i in (0, 1))
            elif _is_setting(name, value):
                traced[name] = self._number(value, name, path, _FLOATS if name == "lr" else (float,))
        return traced

    def _number(self, value: float, name: str, path: str, kinds: tuple[type, ...]) -> Traced:
        number = Traced(self.tape, float(value))
        number.name = name
        self.numbers.append((number, path, kinds))
        return number

    def pin_settings(self) -> None:
        """The user's own code can read the groups, so their floats must stay as they are."""
        for group, variable in self.groups.values():
            for name, value in group.items():
                if variable and _is_setting(name, value):
                    self.visit(value, f"{variable}[{name!r}]", name)

    def restore(self) -> list[tuple[Any, str]]:
        """Put everything back as it was before the trace, and return what had changed, with its label."""
        for each in self.inputs.values():
            for name, value in each.fields.items():
                setattr(each.tensor, name, value)
        changed = [(thing, _changed_part(thing, before, label)) for thing, before, label in self.copies]
        return [pair for pair, (thing, before, _) in zip(changed, self.copies) if _put_back(thing, before)]


_DEFINED_IN_PYTHON, _IMMUTABLE = 1 << 9, 1 << 8  # flags of a class
PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


_FLOATS = float, np.float64  # every optimizer passes its rate and its betas through `float`


def _is_setting(name: str, value: Any) -> bool:
    if name == "betas":
        return type(value) is tuple and len(value) == 2 and all(type(each) in _FLOATS for each in value)
    return type(value) is float or (name == "lr" and type(value) in _FLOATS)


def _is_library(table: Any) -> bool:
    """Whether these are the names of a module that is not the user's own."""
    home = table["__name__"].partition(".")[0] if "__spec__" in table else None
    return home in sys.stdlib_module_names or home in ("numpy", "minigrad", "torch")


def is_engine_file(filename: str) -> bool:
    return filename.startswith(PACKAGE)


@dataclasses.dataclass
class _Entry:
    table: dict[str, Any]
    name: str


def _changed_part(thing: Any, before: Any, label: str) -> str:
    keys = thing if type(thing) in _DICTS else ()
    name = next((key for key in keys if type(key) is str and thing[key] is not before.get(key, ABSENT)), None)
    return label if name is None else f"{label}.{name}"


def _put_back(thing: Any, before: Any) -> bool:
    if isinstance(thing, _Entry):
        changed = thing.table.get(thing.name, ABSENT) is not before
        if changed:
            thing.table.pop(thing.name) if before is ABSENT else thing.table.update({thing.name: before})
        return changed
    if isinstance(thing, types.CellType):
        changed, thing.cell_contents = thing.cell_contents is not before, before
        return changed
    owner, thing = (thing, vars(thing)) if isinstance(thing, type) else (None, thing)
    now, old = ([*each.keys(), *each.values()] if hasattr(each, "keys") else list(each) for each in (thing, before))
    if len(now) == len(old) and all(a is b for a, b in zip(now, old)):
        return False
    if owner is not None:
        for name in thing.keys() | before.keys():
            if thing.get(name, ABSENT) is not before.get(name, ABSENT):
                setattr(owner, name, before[name]) if name in before else delattr(owner, name)
    else:
        thing.clear()
        thing.extend(before) if isinstance(thing, list) else thing.update(before)
    return True


def _copy_with_strides(data: np.ndarray) -> np.ndarray:
    if data.flags.c_contiguous and 1 not in data.shape or not data.size:
        return data.copy()
    span = sum((size - 1) * step for size, step in zip(data.shape, data.strides))
    if min(data.strides, default=0) < 0 or span > 2**26:
        raise NotWorthwhile("an input has gaps that are too large to copy")
    copy = np.ndarray(data.shape, data.dtype, np.empty(span + data.itemsize, np.uint8), 0, data.strides)
    copy[...] = data
    return copy
