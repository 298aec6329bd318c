"""The cases with PyTorch's answers, as shipped, so that grading needs NumPy alone.

After a change to the cases, ``python -m reference.grade.cases`` asks PyTorch again.
"""

from __future__ import annotations

import functools
import gzip
import json
from importlib import resources
from typing import NamedTuple

from reference.probing.answers import Answer, from_json

LEVELS = {
    1: "scalars",
    2: "tensors and broadcasting",
    3: "higher orders",
    4: "views and in-place writes",
    5: "nn and optim",
}


class Case(NamedTuple):
    level: int
    name: str  # the operation or behaviour; several cases share one
    answers: list[Answer]  # ways to write it, of which an engine needs only one


@functools.cache
def cases_at(level: int) -> list[Case]:
    text = gzip.decompress((resources.files(__package__) / "answers" / f"{level}.json.gz").read_bytes())
    return [Case(level, name, answers) for name, answers in json.loads(text, object_hook=from_json)]
