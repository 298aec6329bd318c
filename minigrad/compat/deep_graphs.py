"""Freeing a node frees those behind it, by recursion in C, and in a browser a deep graph overflows that stack."""

from typing import Any

_to_free: list[dict[str, Any]] = []


def free_in_a_loop(node: Any) -> None:
    """A dying node hands over all that it holds, and the first to die lets go of it piece by piece."""
    is_first = not _to_free
    _to_free.append(node.__dict__)
    node.__dict__ = {}
    if is_first:
        _to_free.insert(0, {})  # keeps the list from looking idle
        try:
            while _to_free:
                _to_free.pop()
        finally:  # an interrupt must not leave it looking busy
            _to_free.clear()
