"""The cases of each level: the catalog's operations, and programs that test how an engine behaves."""

from __future__ import annotations

import gzip
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from reference.core.engines import pytorch
from reference.grade import behaviour
from reference.grade.behaviour import MARKS
from reference.grade.recorded import LEVELS
from reference.probing import catalog
from reference.probing.answers import Answer, to_json
from reference.probing.catalog import OPERANDS, definition, forms, is_float, operands, qualified, weighted

torch = pytorch()
Case = tuple[str, list[str]]  # a name, and the ways to write it


def _define(source: str, requires_grad: bool = True) -> str:
    """The source, after the definitions of the operands that it uses."""
    names = operands(re.sub("  #.*", "", source))
    return "\n".join([*(definition(name, OPERANDS[name], requires_grad) for name in names), source])


def _evaluate(source: str) -> dict[str, Any]:
    namespace = {"torch": torch, "print": lambda value: None}
    exec(source, namespace)
    return namespace


def _gradients(source: str, names: list[str]) -> str:
    """The source, then a print of each of these gradients that exists."""
    namespace = _evaluate(source)
    return "\n".join([source, *(f"print({name}.grad)" for name in names if eval(name, namespace).grad is not None)])


def _differentiated(source: str, parameters: tuple[str, ...] = ()) -> list[str]:
    """Programs that print the `out` which the source computes, its gradients, and that the inputs are intact."""
    inputs, program = operands(source), _define(source)
    out = _evaluate(program)["out"]
    if not out.requires_grad:
        return [f"{program}\nprint(out)"]
    intact = "".join(f"\nprint({name})" for name in inputs)
    losses = ["out"] * (out.ndim == 0) + [weighted("out", out.shape)]
    return [_gradients(f"{program}\nprint(out)\n{loss}.backward()", [*inputs, *parameters]) + intact for loss in losses]


def _operations(table: dict[str, str]) -> Iterator[Case]:
    for name, form in forms(table):
        method, *functions = catalog.spellings(form)
        programs = _differentiated(f"out = {method}")
        for function in functions:
            try:
                programs += _differentiated(f"out = {function}")
            except (AttributeError, TypeError):  # PyTorch has it as a method only
                continue
        yield (name, programs)


def _second_orders(table: dict[str, str]) -> Iterator[Case]:
    for name, row in table.items():
        form = qualified(row.split("; ")[0])
        inputs = [operand for operand in operands(form) if is_float(OPERANDS[operand])]
        out = _evaluate(program := _define(f"out = {form}"))["out"]
        if out.requires_grad:
            # Squaring makes the incoming gradient depend on the input, so that even a linear op has work to do.
            program += f"\nloss = {weighted('out * out', out.shape)}"
            again = f"print(slope)\n({weighted('slope', np.shape(OPERANDS[inputs[0]]))} + loss).backward()"
            firsts = (
                f"slope = torch.autograd.grad(loss, [{inputs[0]}], create_graph=True)[0]",
                f"loss.backward(create_graph=True)\nslope = {inputs[0]}.grad * 1.0",
            )
            yield (name, [_gradients(f"{program}\n{first}\n{again}", inputs) for first in firsts])


def _scripts(table: dict[str, str]) -> Iterator[Case]:
    for name, row in table.items():
        for script in re.split(r"\n\s*\n", row.strip()):
            source = "\n".join(line.removeprefix(" " * 8) for line in script.strip().splitlines())
            yield (name, [_define(qualified(source))])


def _results(table: dict[str, str]) -> Iterator[Case]:
    return ((name, [_define(f"print({form}){MARKS.get(name, '')}", False)]) for name, form in forms(table))


def _aliasing() -> Iterator[Case]:
    for name, form in forms(behaviour.ALIASES):
        writes = ("a[0, 1] = 9.0", "a.add_(1.0)", "a += 1.0")
        yield (
            name,
            [_define(f"other = {form}\n{write}\nprint(other){MARKS.get(name, '')}", False) for write in writes],
        )
    for name, form in forms(behaviour.VIEWS):
        yield (name, _differentiated(f"out = a * 1.0\nview = {form}\nview.mul_(x)"))
        yield (name, _differentiated(f"base = a * 1.0\nout = {form.replace('out', 'base')}\nbase.mul_(b)"))


def _writes() -> Iterator[Case]:
    for name, form in forms(catalog.WRITES):
        plain = _define(f"h = a * 1.0\nalias = h\n{form}\nprint(alias)", requires_grad=False)
        yield (name, [plain])
        yield (name, _differentiated(f"h = a * 1.0\n{form}\nout = h"))


def _layers() -> Iterator[Case]:
    """Each layer gets given weights, since an engine need not draw PyTorch's random numbers."""
    for name, form in forms(behaviour.LAYERS):
        layer, call = form.split(" | ")
        sizes = {key: tuple(value.shape) for key, value in eval(layer, {"torch": torch}).named_parameters()}
        values = {
            f"layer.{key}": np.resize(np.roll([0.5, -0.25, 1.0, 0.75, -1.0, 0.25, -0.5], shift), shape).tolist()
            for shift, (key, shape) in enumerate(sizes.items())
        }
        programs = []
        for setter in (
            "{} = torch.nn.Parameter(torch.tensor({}, requires_grad=True))",
            "{}.data.copy_(torch.tensor({}))",
        ):
            shapes = (f"print({name}.shape)" for name in values)
            lines = [f"layer = {layer}", *shapes, *(setter.format(*item) for item in values.items()), f"out = {call}"]
            programs += _differentiated("\n".join(lines), tuple(values))
        yield (name, list(dict.fromkeys(programs)))


def _optimizers() -> Iterator[Case]:
    for name, form in forms(behaviour.OPTIMIZERS):
        loop = "for _ in range(4):\n    optimizer.zero_grad()\n    {}.backward()\n    optimizer.step()\nprint({})"
        programs = [
            _define(f"optimizer = torch.optim.{form.replace('(', f'([{weight}], ', 1)}\n{loop.format(loss, weight)}")
            for weight, loss in (("x", "(x ** 2)"), ("v", "(v ** 2).sum()"))
        ]
        yield (name, programs)
    for name, form in forms(behaviour.SCHEDULERS):
        setup = f"optimizer = torch.optim.SGD([x], lr=0.5)\nscheduler = torch.optim.lr_scheduler.{form}"
        loop = "for _ in range(3):\n    (x * 1.0).backward()\n    optimizer.step()\n    scheduler.step()\nprint(x)"
        yield (name, [_define(f"{setup}\n{loop}")])


def programs(level: int) -> list[Case]:
    """The cases of a level, counted from 1, simplest first."""
    sources = {
        1: [
            _scripts(behaviour.FIRST_SCALARS),
            _scripts(behaviour.FIRST_GRADIENTS),
            _operations(catalog.SCALARS),
            _scripts(behaviour.SCALARS),
        ],
        2: [
            _scripts(behaviour.FIRST_TENSORS),
            _operations(catalog.TENSORS),
            _results(behaviour.RESULTS),
            _scripts(behaviour.TENSORS),
        ],
        3: [_scripts(behaviour.HIGHER_ORDERS), _second_orders(catalog.SCALARS), _second_orders(catalog.TENSORS)],
        4: [_writes(), _aliasing(), _scripts(behaviour.WRITES)],
        5: [_operations(catalog.FUNCTIONAL), _layers(), _scripts(behaviour.TRAINING), _optimizers()],
    }
    with warnings.catch_warnings(action="ignore"):
        return [case for source in sources[level] for case in source]


def record(level: int) -> str:
    """A level's cases, and all that PyTorch says to them, as JSON."""
    return json.dumps([(name, [Answer(each) for each in ways]) for name, ways in programs(level)], default=to_json)


if __name__ == "__main__":
    for number in LEVELS:
        path = Path(__file__).with_name("answers") / f"{number}.json.gz"
        path.write_bytes(gzip.compress(record(number).encode(), mtime=0))
