"""A trace as NumPy that a person can read, and that runs by itself."""

from __future__ import annotations

import ast
import re
import sys
from collections import Counter
from typing import Any

import numpy as np

from minigrad.compiler.replay import outputs_of, tidied
from minigrad.compiler.spelling import Speller
from minigrad.compiler.state import Input
from minigrad.compiler.tape import Step, Traced
from minigrad.compiler.tracing import Made, Trace
from minigrad.ops.creation.generator import Generator

_WIDTH = 60  # of an expression that may still go inside another


class _PlainSpeller(Speller):
    def __init__(self, trace: Trace) -> None:
        super().__init__(tidied(trace), {})
        self.taken: Counter[str] = Counter({"np": 1, "step": 1})
        self.setup: list[str] = []
        self.pending: dict[int, str] = {}  # expressions that are used once, and are written where they are used

    def christen(self, traced: Traced, label: str) -> str:
        name = re.sub(r"\W+", "_", label).strip("_")
        name = name if name.isidentifier() and not re.fullmatch(r"[tk]\d+", name) else f"x_{name}"
        self.taken[name] += 1
        self.names[id(traced)] = name if self.taken[name] == 1 else f"{name}_{self.taken[name]}"
        return self.names[id(traced)]

    def variable(self, traced: Traced) -> str:
        if id(traced) in self.pending:
            return self.pending.pop(id(traced))
        if id(traced) not in self.names and id(traced) not in self.program.aliases.keys() | self.program.fixed:
            self.taken["t"] += 1
            self.names[id(traced)] = f"t{self.taken['t']}"
        return super().variable(traced)

    def constant(self, value: Any) -> str:
        if isinstance(value, Generator):
            raise NotImplementedError("a call that draws random numbers has no listing in NumPy alone")
        if not isinstance(value, np.ndarray) or len(_literal(value)) < _WIDTH:
            return _literal(value)
        if id(value) not in self.names:
            self.names[id(value)] = f"k{len(self.setup)}"
            self.setup.append(f"{self.names[id(value)]} = {_literal(value)}")
        return self.names[id(value)]

    def function(self, function: Any) -> str:
        if isinstance(getattr(function, "__self__", None), np.ufunc):
            return f"np.{function.__self__.__name__}.{function.__name__}"
        home = (
            "numpy"
            if hasattr(np, function.__name__) and getattr(np, function.__name__) is function
            else function.__module__
        )
        return f"np{home.removeprefix('numpy')}.{function.__name__}"

    def expression(self, step: Step) -> str:
        """As one would write it by hand, where the kernels' way is only quicker."""
        padded: list[Any] = [*step.args, None, None]
        first, second = padded[:2]
        if (
            step.target is np.asarray
            and len(step.args) == 1
            and np.result_type(first.value) == step.result.value.dtype
            and not step.result.value.ndim
        ):
            return self.value(first)
        if step.form == "{}[{}]" and type(second) is tuple and not second:
            return self.value(first)
        if step.target == "dot" and len(step.args) == 2:
            if self._filling(second) == 1 and second.value.ndim == 1:
                return f"{self.value(first)}.sum({'-1' * (first.value.ndim > 1)})"
            if self._filling(first) == 1 and first.value.ndim == 1:
                return f"{self.value(second)}.sum(0)"
            return f"({self.value(first)} @ {self.value(second)})"
        if (
            step.form == "{} * {}"
            and self._filling(first) is not None
            and np.shape(getattr(second, "value", 0)) == first.value.shape
        ):
            return f"{float(str(self._filling(first)))} * {self.value(second)}"
        return super().expression(step)

    def _filling(self, operand: Any) -> Any:
        """The one number in a constant array of floats."""
        if id(operand) in self.program.fixed and operand.is_array and operand.value.dtype.kind == "f":
            values = np.unique(operand.value)
            return values[0] if len(values) == 1 else None
        return None

    def lines(self, steps: list[Step], outputs: list[Traced]) -> list[str]:
        uses = Counter(id(each) for each in [*[each for step in steps for each in step.reads], *outputs, *outputs])
        uses.update(id(source) for source in self.program.aliases.values() for _ in range(2))
        lines = []
        for step in steps:
            text = self.expression(step)
            if step.written or step.form == "guard":  # what waits must be computed before memory changes
                lines += self._flush()
            if step.form == "guard":
                lines.append(f"assert {text}")
            elif (
                type(step.result) is Traced and uses[id(step.result)] == 1 and len(text) < _WIDTH and not step.is_locked
            ):
                simple = step.form in ("call", "method", "attribute", "{}[{}]")
                self.pending[id(step.result)] = text if simple else f"({text})"
            elif step.is_locked and step.result is not None:
                lines += f"{self.variable(step.result)} = {text}{self.unlocking(step)}".split("; ")
            elif step.result is None:
                lines.append(text)
            else:
                lines.append(
                    f"{', '.join(map(self.variable, step.results()))}{',' * (type(step.result) is not Traced)} = {text}"
                )
        return lines

    def _flush(self) -> list[str]:
        waiting, self.pending, lines = self.pending, {}, []
        for key, text in waiting.items():
            self.taken["t"] += 1
            self.names[key] = f"t{self.taken['t']}"
            lines.append(f"{self.names[key]} = {text}")
        return lines


def _literal(value: Any) -> str:
    if isinstance(value, np.dtype | type):
        return f"np.{np.dtype(value).name}"
    if isinstance(value, np.ndarray | np.generic):
        kind, flat = f"np.{value.dtype.name}", np.ravel(value)
        if not value.ndim:
            return f"{kind}({_literal(float(str(value))) if value.dtype.kind == 'f' else value})"
        if flat.size and (flat == flat[0]).all():
            return f"np.full({value.shape}, {_literal(flat[0].item())}, {kind})"
        with np.printoptions(threshold=sys.maxsize, floatmode="unique", linewidth=100):
            text = re.sub(r"\b(nan|inf)\b", r"np.\1", np.array2string(np.asarray(value), separator=", "))
        return f"np.array({text}, {kind})" if flat.size else f"np.empty({value.shape}, {kind})"
    return re.sub(r"\b(nan|inf)\b", r"np.\1", repr(value))


def listing(trace: Trace) -> str:
    """A function `step`, which writes to its arguments and returns what the call makes; and a call of it."""
    speller, state = _PlainSpeller(trace), trace.state
    read = {id(each) for step in speller.program.steps for each in step.reads} | {*map(id, outputs_of(trace))}
    given = [(each.traced, each.fields["_data"]) for each in state.inputs.values()]
    given += [(number, number.value) for number, *_ in state.numbers]
    given += [(backward.seed, backward.seed.value) for backward in trace.backwards]
    arguments = {speller.christen(each, each.name or "grad_output"): value for each, value in given if id(each) in read}
    made = {"result" if len(trace.leaves) == 1 else f"result_{index}": leaf for index, leaf in enumerate(trace.leaves)}
    labels = {id(each): label for label, each in made.items()}
    made |= {f"{each.traced.name}.grad": grad for each, grad in trace.grads.items()}
    for backward in trace.backwards:
        source = f" from {labels[id(backward.output)]}" * (len(trace.backwards) > 1)
        for end, grad in backward.grads.items():
            made[f"{end.traced.name if isinstance(end, Input) else labels[id(end)]}.grad{source}"] = grad
    results = {
        name: each.array if type(each) is Made else each
        for name, each in made.items()
        if type(each) not in (Input, type(None))
    }
    for name, each in results.items():
        while id(each) in speller.program.aliases:
            each = speller.program.aliases[id(each)]
        if type(each) is Traced and id(each) not in speller.names:
            speller.christen(each, name)
    body = speller.lines(speller.program.steps, [each for each in results.values() if type(each) is Traced])
    body.append(f"return {{{', '.join(f'{name!r}: {speller.value(each)}' for name, each in results.items())}}}")
    values = [
        f"{name} = "
        + ("np.array({})" if np.shape(value) == () and type(value) is np.ndarray else "{}").format(_literal(value))
        for name, value in arguments.items()
    ]
    call = f"step({', '.join(arguments)})"
    parts = [
        "import numpy as np",
        "",
        "",
        f"def {call}:",
        *[f"    {ast.unparse(ast.parse(line))}" for line in body],
        "",
        "",
    ]
    return "\n".join([*parts, *speller.setup, *values, f"print({call})", ""])
