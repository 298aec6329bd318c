"""Finds tensors, in a value or among a running script's variables."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from math import prod
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

from reference.core.graph import identity
from reference.core.observe import Packed, is_tensor, pack

Named = dict[str, Any]  # tensors by name; a gradient that is absent is None

WIDTH = 64  # entries read from one container, so that a growing list of losses costs the same at every step
OBJECTS = 2000  # objects visited in one search of the variables

KINDS: dict[type, str] = {}  # remembered, since this is asked of every value
_PLAIN = {int, float, str, bool, type(None), ModuleType}


def kind_of(value: Any) -> str:
    """What a value is to us, told from the public API: "tensor", "module", "optimizer", "container" or nothing."""
    kind = type(value)
    if kind not in KINDS:
        if issubclass(kind, list | tuple | dict | deque):
            KINDS[kind] = "container"
        elif hasattr(kind, "__add__") and (hasattr(kind, "backward") and hasattr(kind, "grad") or is_tensor(value)):
            KINDS[kind] = "tensor"
        elif hasattr(kind, "named_parameters"):
            KINDS[kind] = "module"
        else:
            KINDS[kind] = "optimizer" if hasattr(kind, "zero_grad") and hasattr(kind, "step") else ""
    return KINDS[kind]


def pack_all(named: Named) -> dict[str, Packed | None]:
    return {"": pack(named[""])} if "" in named else dict(zip(named, map(pack, named.values())))


def size_of(tensor: Any) -> int:
    try:
        return prod(getattr(tensor, "shape", ()))
    except RuntimeError:  # nested and lazy tensors have no shape
        return 0


def _entries(container: Any) -> list[tuple[str, Any]]:
    """Those that may hold tensors, each with its subscript."""
    if not isinstance(container, dict):
        return [(f"[{at}]", item) for at, item in enumerate(islice(container, WIDTH)) if type(item) not in _PLAIN]
    entries = enumerate(islice(container.items(), WIDTH))
    return [(f"[{key if isinstance(key, str | int) else at!r}]", item) for at, (key, item) in entries]


def tensors_in(value: Any, name: str = "", depth: int = 3) -> Named:
    """The tensor itself, or those in a result such as ``(output, (h, c))``."""
    kind = kind_of(value)
    if kind == "tensor":
        return {name: value}
    found: Named = {}
    if kind == "container" and depth:
        for position, (key, item) in enumerate(_entries(value)):
            found |= tensors_in(item, name + key, depth - 1)
            if position == 3 and not found:
                break
    return found


def state_of(module: Any, name: str = "") -> Named:
    try:
        pairs = [*module.named_parameters(), *getattr(module, "named_buffers", list)()]
    except AttributeError:  # `self`, before its __init__ has run
        return {}
    return {f"{name}.{key}": tensor for key, tensor in pairs}


def parameters_of(optimizer: Any) -> Named:
    groups = getattr(optimizer, "param_groups", ())
    return {
        f".param_groups[{number}]['params'][{position}]": parameter
        for number, group in enumerate(groups)
        for position, parameter in enumerate(group["params"])
    }


def gradients_of(named: Named) -> Named:
    """The ``.grad`` of each tensor that keeps one."""
    found = {}
    for name, tensor in named.items():
        try:
            keeps = getattr(tensor, "grad_fn", None) is None or getattr(tensor, "retains_grad", False)
            if keeps and getattr(tensor, "requires_grad", True):
                found[f"{name}.grad"] = tensor.grad
        except RuntimeError:  # as under vmap
            continue
    return found


def script_frames(files: Collection[str]) -> Iterator[FrameType]:
    """The script's own frames on the stack, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename in files:
            yield frame
        frame = frame.f_back


def live_tensors(files: Collection[str]) -> Named:
    """The tensors that the script can reach from its variables, each under its shortest name."""
    scopes = [frame.f_locals for frame in script_frames(files)] or [vars(sys.modules["__main__"])]
    queue = [pair for scope in scopes for pair in scope.items() if not pair[0].startswith(("__", "."))]
    found: Named = {}
    seen = set()
    for name, value in islice(queue, OBJECTS):
        if type(value) in _PLAIN or identity(value) in seen:
            continue
        seen.add(identity(value))
        kind = kind_of(value)
        if kind == "tensor":
            found[f"{name} (outer)" if name in found else name] = value
        elif kind == "container":
            if isinstance(value, dict) or not _PLAIN.issuperset(map(type, islice(value, WIDTH))):
                queue += [(name + key, item) for key, item in _entries(value)]
        elif kind == "module":
            queue += state_of(value, name).items()
        elif isinstance(value, SimpleNamespace) or _file_of(type(value)) in files:
            queue += [(f"{name}.{key}", item) for key, item in getattr(value, "__dict__", {}).items()]
    return found


def _file_of(kind: type) -> str | None:
    return getattr(sys.modules.get(kind.__module__), "__file__", None)
