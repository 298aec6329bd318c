"""Turns a plan, which is a list of random choices, into a valid program.

Each line runs on PyTorch as it is written, and a line that PyTorch rejects is left out. So every plan gives a
program, and Hypothesis may cut and simplify plans as it likes.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from hypothesis import strategies as st

from reference.probing.catalog import OPERAND, OPERANDS, definition, is_float, weighted
from reference.probing.conventions import REFUSED

SHAPES = [(), (3,), (2, 3), (2, 1), (1, 3), (1,), (2,), (3, 3), (3, 2), (2, 2, 3), (2, 1, 3), (1, 1)]
GRID = np.array([1, 2, -1, 0, 0.5, -2, 3, -0.5, 1.5, 0.25, -1.5, 0.75])  # exact in binary, and quick to tie
LARGEST, MOST_ELEMENTS = 1e3, 72
TARGET = "h"
DOMAINS: dict[str, Callable[[Any], Any]] = {
    "p": lambda values: (values > 0.01).all(),
    "q": lambda values: ((values > 0.01) & (values < 0.99)).all(),
    "u": lambda values: np.unique(values).size == values.size > 1,
    "s": lambda values: values.ndim == 2 and np.linalg.cond(values) < 20,
}


class Operand(NamedTuple):
    back: int  # how many fitting variables to count back; 0 asks for a new leaf
    shape: int  # of a new leaf; 0 is the catalog's
    seed: int  # for its values; 0 is the catalog's
    constant: bool


class Move(NamedTuple):
    form: str
    operands: tuple[Operand, ...]


class Plan(NamedTuple):
    moves: list[Move]
    ending: str
    unused: int = 0  # how many of the earliest loose ends are left out of the loss


def plans(groups: Sequence[Sequence[str]], endings: Sequence[str], length: int) -> st.SearchStrategy[Plan]:
    """A move picks a group first, so that a small group of forms, such as the writes, gets its share."""
    operand = st.builds(
        Operand,
        st.sampled_from([0, 1, 1, 1, 2, 2, 3, 4]),
        st.sampled_from([0] * len(SHAPES) + list(range(1, len(SHAPES) + 1))),
        st.integers(0, 99),
        st.sampled_from([False] * 5 + [True]),
    )
    form = st.one_of([st.sampled_from(group) for group in groups if group])
    move = st.builds(Move, form, st.tuples(operand, operand, operand))
    unused = st.sampled_from([0, 0, 1, 2])
    return st.builds(Plan, st.lists(move, min_size=1, max_size=length), st.sampled_from(endings), unused)


def _tame(tensor: Any) -> bool:
    return bool(0 < tensor.numel() <= MOST_ELEMENTS and (tensor.detach().double().abs() <= LARGEST).all())


def _overlap(first: Any, second: Any) -> bool:
    return bool(first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr())


class Writer:
    def __init__(self, arrays: bool) -> None:
        self.arrays = arrays
        self.lines: list[str] = []
        self.leaves: list[str] = []
        self.tensors: dict[str, Any] = {}

    def program(self, plan: Plan) -> str:
        with warnings.catch_warnings(action="ignore"):
            for move in plan.moves:
                if not self._move(move):
                    break
            else:
                self._finish(plan.ending, plan.moves[0].operands[0].seed, plan.unused)
        return "\n".join(self.lines)

    def _run(self, line: str) -> bool:
        try:
            exec(line, {"torch": torch}, self.tensors)
        except (RuntimeError, IndexError, ValueError, TypeError, AttributeError):
            return False
        self.lines.append(line)
        return True

    def _name(self) -> str:
        return f"t{len(self.tensors)}"

    def _leaf(self, letter: str, choice: Operand) -> str:
        values = np.array(OPERANDS.get(letter, OPERANDS["a"]))
        if is_float(values):
            shape = SHAPES[choice.shape - 1] if choice.shape and self.arrays else values.shape
            grid = {"p": GRID[GRID > 0], "q": GRID[GRID > 0] / 4}.get(letter, GRID)
            repeats = letter != "u" or np.prod(shape) > grid.size
            drawn = (
                np.random.RandomState(choice.seed).choice(grid, shape, repeats)
                if choice.seed
                else np.resize(values, shape)
            )
            values = np.asarray(drawn) if DOMAINS.get(letter, np.size)(np.asarray(drawn)) else values
        name = self._name()
        self._run(definition(name, values.tolist(), not choice.constant))
        self.leaves.append(name)
        return name

    def _operand(self, letter: str, choice: Operand, target: str | None) -> str:
        def fits(tensor: Any) -> bool:
            if tensor.dtype != torch.float32:
                return False
            if letter == TARGET:  # PyTorch leaves the result open where a write meets the same memory twice
                return not (tensor.is_leaf and tensor.requires_grad) and 0 not in tensor.stride()
            if target and _overlap(tensor, self.tensors[target]):
                return False
            return bool(DOMAINS.get(letter, np.size)(tensor.detach().numpy()))

        earlier = [name for name, tensor in self.tensors.items() if fits(tensor)]
        if choice.back and earlier and (letter == TARGET or is_float(OPERANDS[letter])):
            return earlier[-min(choice.back, len(earlier))]
        leaf = self._leaf(letter, choice)
        if letter != TARGET or choice.constant:
            return leaf
        self._run(f"{(copy := self._name())} = {leaf} * 1.0")
        return copy

    def _move(self, move: Move) -> bool:
        """Add a line, if PyTorch accepts it. False when the program cannot go on."""
        lines, leaves, tensors = self.lines[:], self.leaves[:], dict(self.tensors)
        names: dict[str, str] = {}
        for letter, choice in zip(dict.fromkeys(OPERAND.findall(move.form)), move.operands * 2):
            names[letter] = self._operand(letter, choice, names.get(TARGET))
        source = OPERAND.sub(lambda letter: names[letter[0]], move.form)
        result = names.get(TARGET, self._name())
        ran = self._run(source if TARGET in names else f"{result} = {source}")
        usable = self._intact if TARGET in names else lambda: self._smooth(result, list(names.values()))
        if ran and _tame(self.tensors[result]) and usable():
            # After a write, everything is compared: what shares the memory must change, and nothing else may.
            self.lines += [f"print({name})" for name in (self.tensors if TARGET in names else [result])]
            return True
        self.lines, self.leaves, self.tensors = lines, leaves, tensors
        return TARGET not in names or (not ran and "=" not in source)  # a write cannot be taken back

    def _intact(self) -> bool:
        """PyTorch disowns some views, such as those of ``split``, once their base has been written to."""
        try:
            return all(tensor.grad_fn or tensor.is_leaf for tensor in self.tensors.values())
        except RuntimeError:
            return False

    def _smooth(self, result: str, inputs: list[str]) -> bool:
        """Whether the slope is finite. What becomes of an infinite one depends on the order of the arithmetic."""
        sources = [self.tensors[name] for name in inputs if self.tensors[name].requires_grad]
        try:
            slopes = torch.autograd.grad(self.tensors[result].sum(), sources, retain_graph=True, allow_unused=True)
        except (RuntimeError, ValueError):
            return True
        return all(slope is None or _tame(slope) for slope in slopes)

    def _finish(self, ending: str, seed: int, unused: int) -> None:
        """Differentiate the results that nothing else has used, but for a few that stay as dead branches."""
        text = "\n".join(line.partition(" = ")[2] for line in self.lines)
        used = set(re.findall(r"\bt\d+", text))
        results = [name for name, tensor in self.tensors.items() if tensor.grad_fn and name not in used]
        leaves = [name for name in self.leaves if self.tensors[name].requires_grad and self.tensors[name].is_leaf]
        if not (results and leaves):
            return
        for position, name in enumerate(results[min(unused, len(results) - 1) :]):
            self._run(f"loss = {'loss + ' * bool(position)}{weighted(name, self.tensors[name].shape)}")
        lines, leaf = self.lines[:], leaves[seed % len(leaves)]
        for line in ending.format(leaf=leaf, total=".sum()" * bool(self.tensors[leaf].ndim)).splitlines():
            if not self._run(line):
                self.lines = lines
                if line == "loss.backward()":  # a saved value has been overwritten
                    self.lines.append(line + REFUSED)
                return
        grads = {name: self.tensors[name].grad for name in leaves if self.tensors[name].grad is not None}
        if all(map(_tame, grads.values())):
            self.lines += [f"print({name}.grad)" for name in grads]
        else:
            self.lines = lines
