"""Anomaly detection: each node remembers the line that made it, and a NaN gradient stops the backward pass."""

from __future__ import annotations

import os
from typing import Any

from minigrad.core.mode import anomaly
from minigrad.core.record import onlookers

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def _switch(enabled: bool, check_nan: bool) -> None:
    anomaly.enabled, anomaly.check_nan = enabled, check_nan
    onlookers[:] = [each for each in onlookers if each is not _note_stack] + ([_note_stack] if enabled else [])


def _note_stack(result: Any) -> None:
    """The calls that led to an op, without minigrad's own."""
    import traceback

    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(_PACKAGE)]
    result._node.forward_stack = traceback.format_list(frames)


class detect_anomaly:
    """In this block, an error or a NaN in the backward pass is traced to the line of the forward pass behind it."""

    def __init__(self, check_nan: bool = True) -> None:
        self.previous = anomaly.enabled, anomaly.check_nan
        self.check_nan = check_nan

    def __enter__(self) -> None:
        _switch(True, self.check_nan)

    def __exit__(self, *error: object) -> None:
        _switch(*self.previous)


class set_detect_anomaly(detect_anomaly):
    """Turn anomaly detection on or off. It takes effect at once, so it works as a block or as a plain call."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(check_nan)
        _switch(mode, check_nan)

    def __enter__(self) -> None:
        pass


def is_anomaly_enabled() -> bool:
    """Whether anomaly detection is on."""
    return anomaly.enabled
