"""A teacher's list of the required cases and their weights."""

from __future__ import annotations

import difflib
import math
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from reference.core.engines import CannotCompare
from reference.grade.recorded import LEVELS, cases_at

Rubric = dict[tuple[int, str], float]  # points, by level and name


def read_rubric(path: Path) -> Rubric:
    """Tables ``[level1]`` to ``[level5]`` of ``name = points``. A name may be a glob; later lines override earlier."""
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CannotCompare(f"cannot read the rubric {path}: {error}") from error
    levels = {f"level{level}": level for level in LEVELS}
    rubric: Rubric = {}
    for title, table in tables.items():
        if title not in levels or not isinstance(table, dict):
            raise CannotCompare(f"{path}: {title!r} is not one of the tables [level1] to [level{len(LEVELS)}]")
        names = list(dict.fromkeys(case.name for case in cases_at(levels[title])))
        for pattern, points in table.items():
            if type(points) not in (int, float) or not 0 <= points < math.inf:
                raise CannotCompare(f"{path}: the points for {pattern!r} must be a number, 0 or more")
            if not (matches := [name for name in names if fnmatchcase(name, pattern)]):
                close = ", ".join(map(repr, difflib.get_close_matches(pattern, names)))
                raise CannotCompare(f"{path}: [{title}] has no case {pattern!r}; try {close or '`grade --list`'}")
            rubric |= {(levels[title], name): points for name in matches}
    if not any(rubric.values()):
        raise CannotCompare(f"{path}: the rubric gives no points")
    return {key: points for key, points in rubric.items() if points}
