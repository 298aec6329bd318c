"""``torch.utils.benchmark``: Python's `timeit`, with a warm-up, repeats and labels."""

from __future__ import annotations

import dataclasses
import importlib
import textwrap
import timeit
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minigrad.compat import PACKAGE
from minigrad.compat.missing import lazy_names
from minigrad.compat.settings import get_num_threads, set_num_threads


@dataclasses.dataclass(frozen=True)
class TaskSpec:
    """What was timed, and what to call it."""

    stmt: str
    setup: str
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1

    @property
    def title(self) -> str:
        """The label, or else the statement, and the sub-label."""
        return (self.label or self.stmt) + (f": {self.sub_label}" if self.sub_label else "")


@dataclasses.dataclass(repr=False)
class Measurement:
    """The seconds that each block of `number_per_run` runs took. The task's labels are attributes too."""

    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "task_spec"), name)

    @property
    def times(self) -> list[float]:
        """The seconds for one run, in each block."""
        return [time / self.number_per_run for time in self.raw_times]

    @property
    def mean(self) -> float:
        """The mean of `times`."""
        return float(np.mean(self.times))

    @property
    def median(self) -> float:
        """The median of `times`."""
        return float(np.median(self.times))

    @property
    def iqr(self) -> float:
        """The distance between the quartiles of `times`."""
        return float(np.ptp(np.percentile(self.times, [25, 75])))

    def __repr__(self) -> str:
        unit, size = _unit(self.median)
        blocks = len(self.raw_times)
        lines = [object.__repr__(self), self.title, self.description]
        lines.append(f"  {'Median: ' * (blocks > 1)}{self.median / size:.2f} {unit}")
        lines.append(f"  IQR:    {self.iqr / size:.2f} {unit}" if blocks >= 4 else None)
        lines.append(f"  {blocks} measurement{'s' * (blocks > 1)}, {self.number_per_run} runs each")
        return "\n".join(filter(None, lines))


def _unit(seconds: float) -> tuple[str, float]:
    return next((each for each in (("s", 1), ("ms", 1e-3), ("us", 1e-6)) if seconds >= each[1]), ("ns", 1e-9))


class Timer:
    """Times the statement `stmt`, which sees `globals` and ``torch``, with `num_threads` threads."""

    def __init__(
        self,
        stmt: str = "pass",
        setup: str = "pass",
        global_setup: str = "",
        timer: Callable[[], float] = timeit.default_timer,
        globals: dict[str, Any] | None = None,
        label: str | None = None,
        sub_label: str | None = None,
        description: str | None = None,
        env: str | None = None,
        num_threads: int = 1,
        language: str = "python",
    ) -> None:
        if language not in ("py", "python") or global_setup:
            raise NotImplementedError("minigrad does not support timing C++")
        if not isinstance(stmt, str):
            raise ValueError("Currently only a `str` stmt is supported.")
        stmt, setup = textwrap.dedent(stmt).strip(), textwrap.dedent(setup).strip()
        names = {"torch": importlib.import_module(PACKAGE), **(globals or {})}
        self._timer = timeit.Timer(stmt, setup, timer, names)
        self._task = TaskSpec(stmt, setup, label, sub_label, description, env, num_threads)

    def timeit(self, number: int = 1000000) -> Measurement:
        """One block of `number` runs, after a warm-up."""
        self._time(max(number // 100, 2))
        return Measurement(number, [self._time(number)], self._task)

    def blocked_autorange(self, callback: Any = None, min_run_time: float = 0.2) -> Measurement:
        """Blocks that are long enough to hide the clock's own cost, for `min_run_time` seconds in all."""
        return self._repeat(lambda so_far, spent: spent >= min_run_time, callback)

    def adaptive_autorange(
        self, threshold: float = 0.1, *, min_run_time: float = 0.01, max_run_time: float = 10.0, callback: Any = None
    ) -> Measurement:
        """Such blocks, until their `iqr` is below `threshold` of their median."""

        def is_enough(so_far: Measurement, spent: float) -> bool:
            steady = len(so_far.raw_times) > 3 and spent >= min_run_time and so_far.iqr < threshold * so_far.median
            return steady or spent > max_run_time

        return self._repeat(is_enough, callback)

    def _time(self, number: int) -> float:
        before = get_num_threads()
        set_num_threads(self._task.num_threads)
        try:
            return self._timer.timeit(number)
        finally:
            set_num_threads(before)

    def _repeat(self, is_enough: Callable[[Measurement, float], bool], callback: Any) -> Measurement:
        result, spent = Measurement(1, [], self._task), 0.0
        while self._time(result.number_per_run) < 1e-3:
            result.number_per_run *= 10
        while not (result.raw_times and is_enough(result, spent)):
            result.raw_times.append(self._time(result.number_per_run))
            spent += result.raw_times[-1]
            if callback:
                callback(result.number_per_run, result.raw_times[-1])
        return result


class Compare:
    """Median times as a table for each label: a row for each sub-label, and a column for each description."""

    def __init__(self, results: Iterable[Measurement]) -> None:
        self._results = list(results)

    def extend_results(self, results: Iterable[Measurement]) -> None:
        """Add more measurements."""
        self._results += results

    def colorize(self, rowwise: bool = False) -> None:
        """Changes nothing: the table has one style."""

    trim_significant_figures = highlight_warnings = colorize

    def print(self) -> None:
        """Print the tables."""
        print(self)

    def __str__(self) -> str:
        tables: dict[str, dict[str, dict[str, list[float]]]] = {}
        for each in self._results:
            row = f"{f'({each.env}) ' if each.env else ''}{each.sub_label or each.stmt}, {each.num_threads} threads"
            cells = tables.setdefault(each.label or each.stmt, {}).setdefault(row, {})
            cells.setdefault(each.description or "", []).extend(each.times)
        lines = []
        for label, rows in tables.items():
            unit, size = _unit(min(min(times) for cells in rows.values() for times in cells.values()))
            columns = list({column: None for cells in rows.values() for column in cells})
            text = [["", *columns]] + [
                [row, *(f"{np.median(cells[column]) / size:.1f}" if column in cells else "" for column in columns)]
                for row, cells in rows.items()
            ]
            widths = [max(map(len, column)) for column in zip(*text)]
            lines += [f"[ {label} ]", *("  |  ".join(map(str.rjust, row, widths)) for row in text)]
            lines += ["", f"Times are in {unit}.", ""]
        return "\n".join(lines)


__getattr__ = lazy_names(__name__)
