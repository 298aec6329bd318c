"""`DataParallel` as it is in PyTorch with no GPU: a wrapper that adds "module." to every key."""

from __future__ import annotations

from typing import Any

from minigrad.nn.modules.module import Module


class DataParallel(Module):
    """A wrapper that calls `module` as it is, since there are no GPUs to split a batch among."""

    def __init__(self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)
