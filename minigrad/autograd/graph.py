"""``torch.autograd.graph``: the class of every ``grad_fn``, and where saved tensors are kept."""

import contextlib

from minigrad.compat.missing import lazy_names, out_of_scope
from minigrad.core.graph import Node as Node

saved_tensors_hooks = out_of_scope("saved_tensors_hooks")


class save_on_cpu(contextlib.nullcontext[None]):
    """They are there already."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__()


__getattr__ = lazy_names(__name__)
