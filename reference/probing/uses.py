"""Watches a program run, to say which operations each statement rests on, and in what manner.

This sees what the source cannot show: an engine's division may be made of its power, and ``print(y.grad)`` after
``(x * y).backward()`` rests on the slope of ``*`` by its right operand alone.
"""

from __future__ import annotations

import contextlib
import inspect
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from reference.core.observe import READERS, tensor_values
from reference.core.verdict import BACKWARD
from reference.probing.execution import let_go, statements
from reference.probing.words import TWICE

CHAIN = "the chain rule"  # in use wherever a slope is multiplied by a gradient from above
_NUMBERS = (int, float, list, np.ndarray, np.generic)
MOST_CALLS, DEEPEST = 200, 3  # what is watched: a long loop only repeats itself


class Use(NamedTuple):
    operation: str  # as in `words`
    role: str  # its value or its slope by one operand, or else the word that the source shows
    manner: Any  # two uses in the same manner either both work or both fail, as far as can be told


Trace = list[tuple[set[Use], set[Use]]]


class _Call(NamedTuple):
    name: str
    arguments: list[Any]
    result: Any  # kept, so that no id is given out twice
    primitive: bool  # whether it made its result itself


def _functions(engine: Any, kind: type) -> dict[CodeType, str]:
    """The public methods of the tensor and functions of the engine, but for those that share their code."""
    named = [
        (inspect.unwrap(member), name.strip("_").lower())
        for owner in (*kind.__mro__, engine)
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType) and not re.match("_[^_]", name)
    ]
    functions = {function: name for function, name in reversed(named) if isinstance(function, FunctionType)}
    counts = Counter(function.__code__ for function in functions)
    return {function.__code__: name for function, name in functions.items() if counts[function.__code__] == 1}


def _given(arguments: list[Any]) -> str:
    """A sum of everything may work where a sum along a dim does not."""
    return " with defaults" * any(each is None for each in arguments)


class _Watcher:
    def __init__(self, engine: Any) -> None:
        self.kind = type(engine.tensor(1.0, requires_grad=True))
        self.names = _functions(engine, self.kind)
        self.running: list[list[Any]] = []
        self.calls: list[_Call] = []
        self.behind: dict[int, set[int]] = {}  # by the id of a tensor, the positions of the calls that led to it
        self.roots: list[Any] = []
        self.described: dict[int, tuple[Any, Any]] = {}

    def watch(self, frame: FrameType, event: str, result: Any) -> None:
        name = self.names.get(frame.f_code)
        if name and event == "call":
            names, more, _, values = inspect.getargvalues(frame)
            given: list[Any] = [*map(values.get, names), *values.get(more or "", ())]
            self.running.append([each for one in given for each in (one if type(one) in (list, tuple) else [one])])
        elif name and event == "return" and self.running:
            arguments = self.running.pop()
            if name == "backward":
                self.roots += arguments[:1]
            elif len(self.running) < DEEPEST and isinstance(result, self.kind) and self._tensors(arguments):
                self.calls.append(_Call(name, arguments, result, id(result) not in self.behind))
                self.behind[id(result)] = self._behind([result, *arguments]) | {len(self.calls) - 1}
        if len(self.calls) > MOST_CALLS:
            sys.setprofile(None)

    def _tensors(self, values: list[Any]) -> list[Any]:
        return [value for value in values if isinstance(value, self.kind)]

    def _behind(self, tensors: list[Any]) -> set[int]:
        return set().union(*(self.behind.get(id(tensor), ()) for tensor in tensors))

    def _describe(self, value: Any) -> tuple[Any, Any]:
        """Its shape if it is a tensor, and what a bug is apt to depend on: its number of dims and its signs."""
        if id(value) not in self.described:
            self.described[id(value)] = None, type(value).__name__
            with contextlib.suppress(Exception):
                stored = any(isinstance(getattr(value, name, None), _NUMBERS) for name in READERS)
                if isinstance(value, self.kind) and not stored:  # a lazy engine would compute each value anew
                    self.described[id(value)] = tuple(value.shape), len(value.shape)
                elif isinstance(value, self.kind | int | float):
                    numbers = tensor_values(value)
                    shape = numbers.shape if isinstance(value, self.kind) else None
                    signs = bool((numbers < 0).any()), bool((numbers == 0).any()), bool((np.abs(numbers) > 50).any())
                    self.described[id(value)] = shape, (shape and len(shape), signs)
        return self.described[id(value)]

    def values(self, results: list[Any] | None) -> Iterator[Use]:
        """The uses that lead to these tensors, or else all so far."""
        for position in range(len(self.calls)) if results is None else self._behind(results):
            name, arguments, *_ = self.calls[position]
            yield Use(name, f"value{_given(arguments)}", tuple(self._describe(each)[1] for each in arguments))

    def slopes(self, leaves: list[Any]) -> Iterator[Use]:
        """The uses on the way from these leaves to where the backward passes began."""
        calls = [self.calls[position] for position in sorted(self._behind(self.roots) or range(len(self.calls)))]
        users = Counter(id(each) for call in calls if call.primitive for each in self._tensors(call.arguments))
        sources = set(map(id, leaves))
        first = {position for position, call in enumerate(self.calls) if sources & set(map(id, call.arguments))}
        for name, arguments, result, _ in calls:
            shapes, manner = zip(*map(self._describe, arguments))
            alike = len(set(map(id, self._tensors(arguments)))) < len(self._tensors(arguments))  # as in x * x
            for position, each in enumerate(arguments):
                if id(each) in sources or first & self._behind([each]):
                    others = set(shapes) - {None, shapes[position]}
                    stretched = "matmul" not in name and any(
                        np.prod(other) > np.prod(shapes[position] or 1) for other in others
                    )
                    yield Use(name, f"slope by {position}{_given(arguments)}", (manner, stretched, alike))
                    if not any(result is root for root in self.roots):
                        yield Use(CHAIN, "slope", None)
                    if users[id(each)] > 1:
                        yield Use(name, f"slope by {position}, added to another", None)
                        yield Use(TWICE, "slope", id(each) in sources)
                    if stretched:
                        yield Use("broadcasting", "slope", (len(shapes[position] or ()), max(map(len, others))))


def trace(program: str, engine: Any) -> Trace:
    """For each statement up to the first that raises: the uses that it may fail by, and those that it proves."""
    watched, namespace = _Watcher(engine), {"torch": engine}
    try:
        return _watch(program, watched, namespace)
    finally:
        let_go(program, namespace, vars(watched))


def _watch(program: str, watched: _Watcher, namespace: dict[str, Any]) -> Trace:
    printed, found = [], []
    namespace["print"] = lambda value: printed.append(value)
    leaves, backward, previous = (
        re.findall(r"(?m)^(\w+) = torch\.tensor.*requires_grad", program),
        False,
        sys.getprofile(),
    )
    for line in statements(program):
        backward, raised = backward or bool(BACKWARD.search(line)), True
        sys.setprofile(watched.watch)
        with contextlib.suppress(Exception, SystemExit), warnings.catch_warnings(action="ignore"):
            try:
                exec(line, namespace)
                raised = False
            finally:
                sys.setprofile(previous)
        gradient = re.match(r"print\((\w+)\.grad\)", line)
        if gradient:
            proved = set(watched.slopes([namespace.get(gradient[1])]))
            found.append((proved | set(watched.values([*watched.roots, *printed])), proved))
        elif printed and not backward:
            found.append((proved := set(watched.values(printed)), proved))
        elif raised or printed:
            slopes = watched.slopes([namespace.get(name) for name in leaves]) if backward else ()
            found.append(({*watched.values(None), *slopes}, set()))
        else:
            found.append((set(), set()))
        printed.clear()
        if raised:
            break
    return found
