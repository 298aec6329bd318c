"""`profile`, which records all the time or in the steps that a schedule picks."""

from __future__ import annotations

import enum
import os
import time
from collections.abc import Callable
from typing import Any, Self

from minigrad.profiler.events import EventList
from minigrad.profiler.recording import profile as Recorder

ProfilerActivity = enum.Enum("ProfilerActivity", ["CPU", "XPU", "MTIA", "CUDA", "HPU", "PrivateUse1"], start=0)
ProfilerAction = enum.Enum("ProfilerAction", ["NONE", "WARMUP", "RECORD", "RECORD_AND_SAVE"], start=0)
ProfilerActivity.__doc__ = "The kinds of device that a profile can be asked to watch."
ProfilerAction.__doc__ = "What a `schedule` tells the profiler to do at one step."


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """What to do at each step: after `skip_first`, cycles of `wait`, `warmup` and `active` steps, `repeat` at most."""
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        raise AssertionError("Invalid profiler schedule arguments: active must be positive, and none negative")

    def action(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), wait + warmup + active)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < wait + warmup + active - 1 else ProfilerAction.RECORD_AND_SAVE

    return action


def tensorboard_trace_handler(dir_name: str, worker_name: str | None = None) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle's timeline into a folder."""

    def write(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or os.getpid()}.{time.time_ns()}.pt.trace.json"
        profiler.export_chrome_trace(os.path.join(dir_name, name))

    return write


class profile:
    """A block that times ops. With a `schedule`, call `step` after each step; the results are the last cycle's."""

    def __init__(
        self,
        *,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], Any] | None = None,
        acc_events: bool = False,
        **options: Any,
    ) -> None:
        self.schedule = schedule or (lambda step: ProfilerAction.RECORD)
        self.on_trace_ready, self.acc_events = on_trace_ready, acc_events
        self.profiler, self.step_num, self._recording = Recorder(**options), 0, False

    def start(self) -> None:
        """Begin to record, if the schedule says so."""
        if not self._recording and self.schedule(self.step_num).value >= ProfilerAction.RECORD.value:
            if not self.acc_events:
                self.events().clear()
            self.profiler.__enter__()
            self._recording = True

    def stop(self) -> None:
        """End the recording, and hand it to `on_trace_ready`."""
        if self._recording:
            self.profiler.__exit__()
            self._recording = False
            if self.on_trace_ready:
                self.on_trace_ready(self)

    def step(self) -> None:
        """Move the schedule on by one step."""
        self.step_num += 1
        if self.schedule(self.step_num - 1) is ProfilerAction.RECORD_AND_SAVE:
            self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def events(self) -> EventList:
        """Every call that was recorded."""
        return self.profiler.function_events

    def __getattr__(self, name: str) -> Any:
        """`key_averages` and `export_chrome_trace` are those of the events."""
        return getattr(object.__getattribute__(self, "profiler"), name)
