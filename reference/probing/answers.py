"""All that PyTorch has to say about a program, asked when needed or read from a recording."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any

import numpy as np

from reference.core.engines import pytorch
from reference.core.kinks import slopes_nearby
from reference.core.observe import Raised, TensorData
from reference.probing.conventions import readings
from reference.probing.execution import execute, statements


def is_gradient(statement: str) -> bool:
    return bool(re.match(r"print\((\S+\.grad|slopes?\S*|torch\.autograd\..*)\)(  #.*)?$", statement))


def gradients(program: str, values: list[Any]) -> list[Any]:
    return [value for line, value in zip(statements(program), values) if is_gradient(line)]


def _run(program: str, torch: Any = None) -> list[Any]:
    return [step.value for step in execute(program, torch or pytorch())]


class Answer:
    def __init__(self, program: str) -> None:
        self.program = program

    @cached_property
    def values(self) -> list[Any]:
        """What each statement prints or raises."""
        return _run(self.program)

    @cached_property
    def others(self) -> list[tuple[str, list[Any]]]:
        """The same, for each convention that reads the program differently."""
        return [(convention, _run(other)) for convention, other in readings(self.program)]

    @cached_property
    def slopes(self) -> list[list[float]]:
        """If the program sits on a kink, its gradients on each side."""
        if not gradients(self.program, self.values) or "range(" in self.program:
            return []
        return slopes_nearby(lambda torch: gradients(self.program, _run(self.program, torch)))


def to_json(value: Any) -> Any:
    """For `json.dumps`, as its `default`."""
    if isinstance(value, Answer):
        return {name: getattr(value, name) for name in ("program", "values", "others", "slopes")}
    if isinstance(value, Raised):
        return {"raises": value.kind, "message": value.message.partition("\n")[0]}
    return {"dtype": value.dtype, "shape": value.values.shape, "numbers": value.values.ravel().tolist()}


def from_json(fields: dict[str, Any]) -> Any:
    """For `json.loads`, as its `object_hook`."""
    if "raises" in fields:
        return Raised(fields["raises"], fields["message"])
    if "numbers" in fields:
        return TensorData(np.array(fields["numbers"], fields["dtype"]).reshape(fields["shape"]), fields["dtype"], None)
    answer = Answer(fields["program"])
    vars(answer).update(fields)
    return answer
