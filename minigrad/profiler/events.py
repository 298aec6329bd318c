"""What the profiler found, its sums by name, and their table. Times are in microseconds."""

from __future__ import annotations

import dataclasses
import json
import os
from typing import Any


@dataclasses.dataclass
class FunctionEvent:
    """One call, or the sum of `count` calls. Its own share, "self", leaves out the events inside it."""

    name: str
    input_shapes: Any = ""
    start: float = 0.0
    count: int = 1
    cpu_time_total: float = 0.0
    self_cpu_time_total: float = 0.0
    cpu_memory_usage: int = 0  # the bytes of new results
    self_cpu_memory_usage: int = 0

    # There is no GPU, but programs sort by these.
    device_time = device_time_total = self_device_time_total = cuda_time_total = self_cuda_time_total = 0.0
    device_memory_usage = self_device_memory_usage = cuda_memory_usage = self_cuda_memory_usage = 0

    @property
    def key(self) -> str:
        """The name."""
        return self.name

    @property
    def cpu_time(self) -> float:
        """The mean time of one call."""
        return self.cpu_time_total / max(self.count, 1)

    def add(self, other: FunctionEvent) -> None:
        """Count `other` in."""
        for name in ("count", "cpu_time_total", "self_cpu_time_total", "cpu_memory_usage", "self_cpu_memory_usage"):
            setattr(self, name, getattr(self, name) + getattr(other, name))


class EventList(list[FunctionEvent]):
    """Events, in the order in which they began. It prints as a table."""

    profile_memory = False

    @property
    def self_cpu_time_total(self) -> float:
        """The time inside any event."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(self, group_by_input_shape: bool = False, group_by_stack_n: int = 0) -> EventList:
        """One event for each name, or for each name and list of shapes. No stacks are kept to group by."""
        sums: dict[tuple[str, str], FunctionEvent] = {}
        for event in self:
            shapes = event.input_shapes if group_by_input_shape else ""
            sums.setdefault((event.name, str(shapes)), FunctionEvent(event.name, shapes, count=0)).add(event)
        result = EventList(sums.values())
        result.profile_memory = self.profile_memory
        return result

    def total_average(self) -> FunctionEvent:
        """The sum of all events."""
        total = FunctionEvent("Total", count=0)
        for event in self:
            total.add(event)
        return total

    def table(self, sort_by: str | None = None, row_limit: int = 100, header: str | None = None, **widths: Any) -> str:
        """A row for each event, the largest `sort_by` first. A negative `row_limit` shows all."""
        if not self:
            return ""
        events = sorted(self, key=lambda event: getattr(event, sort_by), reverse=True) if sort_by else self
        total = self.self_cpu_time_total or 1
        columns: dict[str, Any] = {
            "Name": lambda event: event.name,
            "Self CPU %": lambda event: f"{event.self_cpu_time_total / total:.2%}",
            "Self CPU": lambda event: _duration(event.self_cpu_time_total),
            "CPU total %": lambda event: f"{event.cpu_time_total / total:.2%}",
            "CPU total": lambda event: _duration(event.cpu_time_total),
            "CPU time avg": lambda event: _duration(event.cpu_time),
        }
        if self.profile_memory:
            columns["CPU Mem"] = lambda event: f"{event.cpu_memory_usage:,} B"
            columns["Self CPU Mem"] = lambda event: f"{event.self_cpu_memory_usage:,} B"
        columns["# of Calls"] = lambda event: str(event.count)
        if any(event.input_shapes for event in self):
            columns["Input Shapes"] = lambda event: str(event.input_shapes)
        rows = [[cell(event) for cell in columns.values()] for event in events[: None if row_limit < 0 else row_limit]]
        sizes = [max(12, *map(len, column)) for column in zip(columns, *rows)]
        rule = ["-" * size for size in sizes]
        lines = ["  ".join(map(str.rjust, row, sizes)) for row in (rule, list(columns), rule, *rows, rule)]
        return "\n".join([*([header] if header else []), *lines, f"Self CPU time total: {_duration(total)}", ""])

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the events as a timeline that Perfetto and Chrome open."""
        shared = {"ph": "X", "cat": "cpu_op", "pid": os.getpid(), "tid": 0}
        spans = [{"name": event.name, "ts": event.start, "dur": event.cpu_time_total, **shared} for event in self]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": spans}, file)


def _duration(time: float) -> str:
    return f"{time / 1e6:.3f}s" if time >= 1e6 else f"{time / 1e3:.3f}ms" if time >= 1e3 else f"{time:.3f}us"
