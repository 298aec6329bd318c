"""Libraries that open files from C or Rust, where Python does not see it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

# By package and function: the position and keyword of the path, and whether it is written. None leaves that to `mode`.
_OPENERS = {
    ("h5py", "File"): (0, "name", None),
    ("safetensors", "save_file"): (1, "filename", True),
    ("safetensors", "save_model"): (1, "filename", True),
    ("safetensors", "load_file"): (0, "filename", False),
    ("safetensors", "load_model"): (1, "filename", False),
    ("safetensors", "safe_open"): (0, "filename", False),
    ("cv2", "imwrite"): (0, "filename", True),
    ("cv2", "imread"): (0, "filename", False),
}
OPENERS = {name for _, name in _OPENERS}
# Where the system cannot confine the engine's run, it stops before it imports one of these.
WRITERS = set("h5py tables netCDF4 lmdb duckdb polars pyarrow.parquet soundfile av cv2 safetensors _dbm _gdbm".split())


def routed(route: Callable[[str, bool], str], name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call `function`. If it is one of the above, its path goes through ``route(path, writes)`` first."""
    package = str(getattr(function, "__module__", None) or "cv2").partition(".")[0]  # OpenCV's name no module
    if (package, name) not in _OPENERS:
        return function(*args, **kwargs)
    position, keyword, writes = _OPENERS[package, name]
    given: dict[Any, Any] = dict(enumerate(args)) | kwargs
    key = position if position in given else keyword
    if isinstance(given.get(key), str | os.PathLike):
        given[key] = route(
            os.fspath(given[key]), given.get(1, given.get("mode", "r")) != "r" if writes is None else writes
        )
    return function(*[given.pop(index) for index in range(len(args))], **given)
