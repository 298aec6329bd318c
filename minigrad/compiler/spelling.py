"""Steps as lines of Python."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad.compiler.memory import SYMBOLS, can_write_into, filling, float_type, plain
from minigrad.compiler.tape import UFUNCS, Step, Traced
from minigrad.compiler.tidying import Tidy


class Speller:
    """Spells for speed: functions and constants are in `scope`, and results go into memory that is at hand."""

    def __init__(self, program: Tidy, scope: dict[str, Any]) -> None:
        self.program, self.scope = program, scope
        self.names: dict[int, str] = {}

    def constant(self, value: Any) -> str:
        if id(value) not in self.names:
            self.names[id(value)] = name = f"k{len(self.names)}"
            self.scope[name] = value
        return self.names[id(value)]

    def variable(self, traced: Traced) -> str:
        if id(traced) in self.program.aliases:
            return self.value(self.program.aliases[id(traced)])
        if id(traced) in self.program.fixed:
            return self.value(traced.value)
        return self.names.setdefault(id(traced), f"t{len(self.names)}")

    def value(self, value: Any) -> str:
        kind = type(value)
        if kind is Traced:
            return self.variable(value)
        if kind in (tuple, list) and value:
            items = ", ".join(map(self.value, value))
            return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
        if kind in (bool, int, str, tuple, list, type(None), type(...)) or (kind is float and math.isfinite(value)):
            return f"({value!r})" if kind in (int, float) and str(value)[0] == "-" else repr(value)
        return self.constant(value)

    def key(self, key: Any) -> str:
        def part(item: Any) -> str:
            if type(item) is not slice:
                return "..." if item is ... else self.value(item)
            bounds = [item.start, item.stop] + ([] if item.step is None else [item.step])
            return ":".join("" if each is None else str(int(plain(each))) for each in bounds)

        return ", ".join(map(part, key)) + "," * (len(key) == 1) if type(key) is tuple and key else part(key)

    def function(self, function: Any) -> str:
        return self.constant(getattr(function, "_implementation", function))  # past NumPy's own dispatch

    def expression(self, step: Step) -> str:
        if step.form.startswith("{}[{}]"):
            return step.form.format(self.value(step.args[0]), self.key(step.args[1]), *map(self.value, step.args[2:]))
        args = [self.value(arg) for arg in step.args]
        if step.form not in ("call", "method", "attribute"):
            return (step.target if step.form == "guard" else step.form).format(*args)
        args += [f"{name}={self.value(value)}" for name, value in step.kwargs.items()]
        if step.form == "call":
            return f"{self.function(step.target)}({', '.join(args)})"
        return f"{args[0]}.{step.target}" + (f"({', '.join(args[1:])})" if step.form == "method" else "")

    def line(self, step: Step) -> str:
        if step.form == "guard":
            return f"if not ({self.expression(step)}): raise Diverged"
        ufunc = UFUNCS.get(step.target, step.target)
        out = step.result if can_write_into(step) and id(step.result) in self.program.fixed else None
        if (kind := float_type(step)) and not any(map(_ndim, (*step.args, *step.written))):
            first, second = (self._number(arg, kind) for arg in step.args)
            place = f"{self.value(step.written[0])}[()]" if step.written else self.variable(step.result)
            return f"{place} = {first} {SYMBOLS[ufunc]} {second}"
        if out is not None and (source := filling(step)) is not None:
            return f"{self.value(out)}[...] = {self.value(source)}"
        if isinstance(ufunc, np.ufunc) and step.kwargs.keys() <= {"out"} and any(map(_ndim, step.args)):
            out = step.written[0] if step.written else out
            args = [
                *self._operands(step.args),
                *([] if out is None else [f"{'out=' * (ufunc in _OUT_BY_NAME)}{self.value(out)}"]),
            ]
            call = f"{self.constant(ufunc)}({', '.join(args)})"
        elif out is not None and (step.form == "method" or not isinstance(ufunc, np.ufunc)):
            call = f"{self.expression(step)[:-1]}, {self.value(out)})"
        else:
            call, out = self.expression(step), None
        if step.written and step.form.endswith("= {}") and "[" not in step.form and call == self.expression(step):
            return f"{self.constant(step.target)}({', '.join(map(self.value, step.args))})"
        if step.result is None or out is not None:
            return call
        many = type(step.result) is not Traced
        return f"{', '.join(map(self.variable, step.results()))}{',' * many} = {call}{self.unlocking(step)}"

    def unlocking(self, step: Step) -> str:
        unlocked = step.is_locked and step.result is not None and step.result.value.flags.writeable
        return f"; {self.variable(step.result)}.flags.writeable = True" if unlocked else ""

    def _number(self, operand: Any, kind: np.dtype) -> str:
        """Arithmetic is ten times quicker on NumPy's scalars than on 0-d arrays."""
        if type(operand) is not Traced or id(operand) in self.program.constant:
            return self.constant(np.array(plain(operand), kind)[()])
        return self.value(operand) + "[()]" * operand.is_array

    def _operands(self, args: tuple[Any, ...]) -> list[str]:
        """NumPy takes longer to convert a Python number than to add two small arrays, so convert it once, here."""
        kinds = {plain(arg).dtype for arg in args if hasattr(plain(arg), "dtype")}
        kind = kinds.pop() if len(kinds) == 1 else None
        constants = [plain(arg) if type(arg) is not Traced or id(arg) in self.program.fixed else None for arg in args]
        return [
            self.constant(np.array(constant, kind))
            if kind is not None and kind.kind == "f" and isinstance(constant, int | float | np.floating)
            else self.value(arg)
            for arg, constant in zip(args, constants)
        ]


_OUT_BY_NAME = np.maximum, np.minimum  # which warn if it is positional


def _ndim(value: Any) -> int:
    return getattr(plain(value), "ndim", 0)
