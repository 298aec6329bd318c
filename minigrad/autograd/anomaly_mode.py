"""Anomaly detection: each node remembers the line that made it, and a NaN gradient stops the backward pass."""

from __future__ import annotations

from minigrad.core.mode import anomaly


class detect_anomaly:
    """In this block, an error or a NaN in the backward pass is traced to the line of the forward pass behind it."""

    def __init__(self, check_nan: bool = True) -> None:
        self.previous = anomaly.enabled, anomaly.check_nan
        self.check_nan = check_nan

    def __enter__(self) -> None:
        anomaly.enabled, anomaly.check_nan = True, self.check_nan

    def __exit__(self, *error: object) -> None:
        anomaly.enabled, anomaly.check_nan = self.previous


class set_detect_anomaly(detect_anomaly):
    """Turn anomaly detection on or off. It takes effect at once, so it works as a block or as a plain call."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(check_nan)
        anomaly.enabled, anomaly.check_nan = mode, check_nan

    def __enter__(self) -> None:
        pass


def is_anomaly_enabled() -> bool:
    """Whether anomaly detection is on."""
    return anomaly.enabled
