"""Small things that many layers need."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigrad._tensor import Tensor
from minigrad.core import devices, dtypes
from minigrad.nn import init
from minigrad.nn.parameter import Parameter, is_lazy
from minigrad.ops import empty

Device = str | int | devices.device | None
DType = dtypes.dtype | None
Sizes = int | Sequence[int]  # one size for every dim, or one for each


def new_parameter(shape: Sequence[int], device: Device, dtype: DType, wanted: bool = True) -> Any:
    """A parameter whose values are yet to be set; or None if it is not `wanted`, as with ``bias=False``."""
    return Parameter(empty(shape, device=device, dtype=dtype)) if wanted else None


def reset_affine(weight: Tensor, bias: Tensor | None) -> None:
    """The default for linear and convolutional layers: uniform within 1/√fan_in."""
    if is_lazy(weight) or not weight.numel():
        if bias is not None and not is_lazy(bias):
            init.zeros_(bias)
        return
    init.kaiming_uniform_(weight, a=math.sqrt(5))  # the same bound, rounded as PyTorch rounds it
    if bias is not None:
        bound = 1 / math.sqrt(math.prod(weight.shape[1:]))
        init.uniform_(bias, -bound, bound)


def changed_settings(settings: dict[str, Any], **defaults: Any) -> str:
    """The tail of a repr: ", name=value" for each setting that is not at its default."""
    return "".join(f", {name}={settings[name]}" for name, default in defaults.items() if settings[name] != default)


def repeated(count: int, sizes: Any) -> tuple[Any, ...]:
    """Sizes as a tuple, in which a single size stands for `count` equal ones."""
    return tuple(sizes) if isinstance(sizes, Iterable) and getattr(sizes, "ndim", None) != 0 else (sizes,) * count


def _ntuple(count: int) -> Callable[[Any], tuple[Any, ...]]:
    """PyTorch's spelling of `repeated`, which users' own layers import."""
    return functools.partial(repeated, count)


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Strip, in place, the "module." that `DataParallel` puts before each key."""
    for table in (state_dict, getattr(state_dict, "_metadata", {})):
        for key in [key for key in table if f"{key}.".startswith(prefix)]:
            table[key[len(prefix) :]] = table.pop(key)
