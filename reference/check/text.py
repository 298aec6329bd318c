"""The script's standard streams, and when two printed texts say the same."""

from __future__ import annotations

import io
import math
import os
import re
import tempfile
from collections.abc import Callable
from typing import Any

from reference.core.compare import TOLERANCES

_NUMBER = r"\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_INCIDENTAL = re.compile(
    rf"""\b0x[0-9a-fA-F]{{6,}}\b | (?<![\d.])\d{{13,15}}(?![\d.])         # addresses, id() and hash()
    | (?:\d{{4}}-\d\d-\d\d[ T])? \b\d+:\d\d(?::\d\d(?:[.,]\d+)?|(?=[<,\]])) # clock times, and progress bars' times
    | [ ]*{_NUMBER}[ ]?(?:[nuµμm]?s|secs?|(?:milli|micro)?seconds?|min(?:ute)?s?|\w+/s(?:ec)?)\b  # durations and rates
    """,
    re.VERBOSE,
)


def same_text(expected: str, actual: str) -> bool:
    """Equal but for addresses and times, and for digits beyond the tolerance of a float."""
    ours, theirs = (re.split(f"({_NUMBER})", _INCIDENTAL.sub("…", text)) for text in (expected, actual))
    return ours[::2] == theirs[::2] and all(map(_same_number, ours[1::2], theirs[1::2]))


def _same_number(expected: str, actual: str) -> bool:
    if expected.isdigit() or actual.isdigit() or float(expected) == float(actual):
        return expected == actual  # a count is exact, and 1.0 for 1.00 is a difference in formatting
    same_format = len(expected) == len(actual) or max(len(expected), len(actual)) > 15
    return same_format and math.isclose(float(expected), float(actual), rel_tol=TOLERANCES["float"].relative)


def same_words(expected: str, actual: str) -> bool:
    """Equal but for numbers and how they are laid out. A word with a digit in it, such as a file's name, is none."""
    ours, theirs = (
        re.findall(r"\b[^\W\d_]+\b", _INCIDENTAL.sub("", without_temporary(each))) for each in (expected, actual)
    )
    return ours == theirs


def without_temporary(text: str) -> str:
    """Each run has a temporary directory of its own."""
    return re.sub(re.escape(os.path.dirname(os.path.dirname(tempfile.gettempdir()))) + r"\S*", "…", text)


def first_difference(expected: str, actual: str, same: Callable[[str, str], bool] = same_text) -> tuple[str, str]:
    lines = zip(expected.splitlines(), actual.splitlines())
    return next((pair for pair in lines if not same(*pair)), (expected[-300:].rstrip("\n"), actual[-300:].rstrip("\n")))


class Output(io.RawIOBase):
    """Standard output, handed to `printed` whenever a line is complete."""

    name = "<stdout>"

    def __init__(self, printed: Callable[[str], None], active: Callable[[], bool]) -> None:
        self.printed, self.active = printed, active
        self.pending = bytearray()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        if self.active():
            self.pending += data
            if self.pending.endswith(b"\n") or len(self.pending) > 1 << 16:
                self.hand_over()
        return len(data)

    def hand_over(self) -> None:
        text, self.pending = self.pending.decode(errors="replace"), bytearray()
        if text:
            self.printed(text)


class Input(io.RawIOBase):
    """Standard input, which one process reads for both."""

    def __init__(self, shared: Callable[[Callable[[], bytes]], bytes]) -> None:
        self.shared = shared

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.shared(lambda: os.read(0, len(buffer)))
        buffer[: len(data)] = data
        return len(data)
