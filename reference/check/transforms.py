"""Under `vmap` and `torch.func`, a tensor stands for others that each engine keeps in its own way.

So what a transform returns is compared, and not what happens inside. Nor are the nodes that it builds, or those of a
tangent in forward mode: PyTorch promises no particular ones.
"""

from __future__ import annotations

import importlib
from functools import partial
from typing import Any

_ENTRANCES = {
    "torch._functorch.vmap": ["vmap_increment_nesting"],
    "torch._functorch.eager_transforms": ["grad_increment_nesting", "jvp_increment_nesting"],
    "torch.autograd.forward_ad": ["enter_dual_level"],
}


class Transforms:
    """Knows when PyTorch is in one."""

    def __init__(self, torch: Any) -> None:
        self.running, self.forward_ad = torch._C._are_functorch_transforms_active, torch.autograd.forward_ad
        self.have_run = False  # since the last result outside any
        for home, names in _ENTRANCES.items():
            module = importlib.import_module(home)
            for name in names:
                setattr(module, name, partial(self._enter, getattr(module, name)))

    def _enter(self, function: Any, *args: Any) -> Any:
        self.have_run = True
        return function(*args)

    def catch_up(self) -> bool:
        """Whether one had a part in the result at hand."""
        had_run, self.have_run = self.have_run, self.running() or self.forward_ad._current_level >= 0
        return had_run
