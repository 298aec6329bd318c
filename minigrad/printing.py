"""The text of a tensor, to the character as PyTorch prints it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core import dtypes
from minigrad.core.mode import silence
from minigrad.kernels import FLOATING

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

_DEFAULT = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80}
_PROFILES: dict[str, dict[str, Any]] = {
    "default": _DEFAULT,
    "short": {**_DEFAULT, "precision": 2, "edgeitems": 2},
    "full": {**_DEFAULT, "threshold": math.inf},
}
options: dict[str, Any] = {**_DEFAULT, "sci_mode": None}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors print. A `profile` ("default", "short" or "full") applies first, then the other arguments."""
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    options.update(_PROFILES.get(profile or "", {}))
    options.update({name: value for name, value in given.items() if value is not None}, sci_mode=sci_mode)


def tensor_text(tensor: Tensor, remarks: Sequence[str] = ()) -> str:
    """What `repr` gives, with `remarks` added before the last bracket."""
    kind = type(tensor).__name__
    prefix = "tensor(" if kind in ("Tensor", "Parameter") else f"{kind}("
    data, indent = tensor._data, len(prefix)
    text = prefix + ("..." if tensor.is_meta else _values_text(data, indent) if data.size else "[]")
    column = len(text) - text.rfind("\n") + 1
    for suffix in (*_suffixes(tensor), *remarks):
        if column + len(suffix) + 2 > options["linewidth"]:
            text, column = f"{text},\n{' ' * indent}{suffix}", indent + len(suffix)
        else:
            text, column = f"{text}, {suffix}", column + len(suffix) + 2
    is_parameter = hasattr(tensor, "_is_param") or any(base.__name__ == "Parameter" for base in type(tensor).__mro__)
    return f"Parameter({text}))" if is_parameter and prefix != "tensor(" else text + ")"


def _suffixes(tensor: Tensor) -> list[str]:
    """What the values alone do not tell."""
    data, suffixes = tensor._data, []
    has_values = data.size and not tensor.is_meta
    if tensor.is_meta:
        suffixes.append("device='meta'")
    if tensor.is_meta or (not data.size and data.ndim != 1):
        suffixes.append(f"size={data.shape}")
    if data.dtype != dtypes.default_float and not (has_values and data.dtype in (dtypes.INT64, dtypes.BOOL)):
        suffixes.append(f"dtype={tensor.dtype}")
    try:
        node = tensor.grad_fn
    except RuntimeError:  # a view whose history was lost to a write
        return [*suffixes, "grad_fn=<Invalid>"]
    if node is not None:
        suffixes.append(f"grad_fn=<{type(node).__name__}>")
    elif tensor.requires_grad:
        suffixes.append("requires_grad=True")
    return suffixes


def _values_text(data: np.ndarray, indent: int) -> str:
    edge = options["edgeitems"]
    cut = [data.size > options["threshold"] and size > 2 * edge for size in data.shape]
    for dim, size in enumerate(data.shape):
        if cut[dim]:
            data = data[(slice(None),) * dim + ([*range(edge), *range(size - edge, size)],)]
    show, width = silence().run(_number_format, data)

    def block(items: Any, dim: int) -> str:
        margin = " " * (indent + dim + 1)
        innermost = dim == len(cut) - 1
        parts = [show(item).rjust(width) if innermost else block(item, dim + 1) for item in items]
        if cut[dim]:
            parts.insert(edge, " ..." if innermost and edge else "...")
        if not innermost:
            return "[" + ("," + "\n" * (len(cut) - dim - 1) + margin).join(parts) + "]"
        per_line = max(1, (options["linewidth"] - indent - dim) // (width + 2))
        lines = [", ".join(parts[start : start + per_line]) for start in range(0, len(parts), per_line)]
        return "[" + f",\n{margin}".join(lines) + "]"

    return block(data.tolist(), 0) if cut else show(data.item()).rjust(width)


def _number_format(shown: np.ndarray) -> tuple[Callable[[Any], str], int]:
    """One notation and one width for all the values, chosen from those that are finite and not zero."""
    if shown.dtype.kind not in FLOATING:
        return str, max(map(len, map(str, shown.ravel().tolist())), default=1)
    values = shown[np.isfinite(shown) & (shown != 0)].astype(np.float64)
    if not values.size:
        return _whole, 1
    whole = bool((values == np.ceil(values)).all())
    smallest, largest = np.abs(values).min(), np.abs(values).max()
    scientific = options["sci_mode"]
    if scientific is None:
        scientific = largest / smallest > 1000 or largest > 1e8 or smallest < 1e-4
    show = _whole if whole and not scientific else f"{{:.{options['precision']}{'e' if scientific else 'f'}}}".format
    return show, max(map(len, map(show, values.tolist())))


def _whole(value: float) -> str:
    return f"{value:.0f}." if math.isfinite(value) else f"{value}"
