"""`Variable`, the wrapper that PyTorch once needed for gradients. Today it is another name for a tensor."""

from __future__ import annotations

import warnings
from typing import Any

from minigrad.core.base import TensorBase, alias


class _MatchesTensors(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, TensorBase)


class Variable(metaclass=_MatchesTensors):
    """The old way to ask for gradients: gives a new leaf tensor on the same memory as `data`."""

    def __new__(cls, data: Any, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, TensorBase):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        if volatile:
            warnings.warn(
                "volatile was removed and now has no effect. Use `with torch.no_grad():` instead.", stacklevel=2
            )
        return alias(data).requires_grad_(bool(requires_grad))
