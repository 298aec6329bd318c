"""`Module`: a tree of members (tree.py) with a state dict (state.py) that can be called (calling.py).

This file adds what acts on the whole tree: modes, types, gradients, printing and pickling.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.compat.missing import lazy_names
from minigrad.core import devices, dtypes
from minigrad.kernels import formats
from minigrad.nn.modules.calling import (
    ModuleCalling,
    register_module_forward_hook as register_module_forward_hook,
    register_module_forward_pre_hook as register_module_forward_pre_hook,
)
from minigrad.nn.modules.state import ModuleState
from minigrad.nn.modules.tree import TABLES, Members
from minigrad.nn.parameter import is_lazy
from minigrad.ops import empty, empty_like

# PyTorch's names, because they are the keys of a pickled module.
_HOOK_TABLES = """
    _backward_pre_hooks _backward_hooks _forward_hooks _forward_hooks_with_kwargs _forward_hooks_always_called
    _forward_pre_hooks _forward_pre_hooks_with_kwargs _state_dict_hooks _state_dict_pre_hooks
    _load_state_dict_pre_hooks _load_state_dict_post_hooks
""".split()


class Module(ModuleState, ModuleCalling):
    """The base of layers and models. Assign parameters and modules in ``__init__``, and define ``forward``."""

    training: bool
    call_super_init = False
    _repr_template = ""  # a layer's `extra_repr`, filled in from its attributes

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments, but got {(*args, *kwargs)}")
        self.__dict__.update(
            {"training": True, "_non_persistent_buffers_set": set(), "_is_full_backward_hook": None}
            | {table: Members(self, ()) for table in TABLES}
            | {table: OrderedDict() for table in _HOOK_TABLES}
        )
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def train(self, mode: bool = True) -> Self:
        """Put this module and all inside it in training mode or, given False, in evaluation mode."""
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        object.__setattr__(self, "training", mode)
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """``train(False)``: dropout stops, and batch norm uses its running statistics."""
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module inside this one, children first, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on every parameter. False freezes the module."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter or, with ``set_to_none=False``, fill it with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter._grad = None
            elif parameter._grad is not None:
                parameter._grad.detach_().zero_()

    # Types and devices

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. A parameter stays the same object, since an optimizer may hold it."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for table in (self._parameters, self._buffers):
            for name, tensor in table.items():
                if is_lazy(tensor):
                    tensor.dtype = fn(empty(0, dtype=tensor.dtype)).dtype
                elif tensor is not None and table is self._buffers:
                    table[name] = fn(tensor)
                elif tensor is not None:
                    with no_grad():
                        tensor.data = fn(tensor)
                        if tensor.grad is not None:
                            tensor.grad.data = fn(tensor.grad)
        return self

    def to(self, *args: Any, memory_format: formats.memory_format | None = None, **kwargs: Any) -> Self:
        """Give the floating-point tensors another type, and those of 4 or 5 dims another memory format."""
        # Converting a bool tensor tells which type, if any, the arguments ask for.
        dtype = (probe := empty(0, dtype=dtypes.bool, device="cpu").to(*args, **kwargs)).dtype
        placed = kwargs.get("device") or any(isinstance(arg, str | devices.device | Tensor) for arg in args)
        retyped = dtype is not dtypes.bool or any(arg is dtype for arg in (*args, *kwargs.values()))
        if retyped and not dtype.is_floating_point:
            raise TypeError(
                f"nn.Module.to only accepts floating point or complex dtypes, but got desired dtype={dtype}"
            )

        def convert(tensor: Tensor) -> Tensor:
            kind = dtype if retyped and tensor.is_floating_point() else None
            layout = memory_format if tensor.ndim in (4, 5) else None
            return tensor.to(dtype=kind, device=probe.device if placed else None, memory_format=layout)

        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Give every parameter and buffer new memory on `device`, without copying its values."""
        return self._apply(lambda tensor: empty_like(tensor, device=device), recurse)

    def type(self, dst_type: Any) -> Self:
        """Convert every parameter and buffer to `dst_type`, the integer ones too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    # These go round a subclass's own `to`, which often takes only a device.

    def float(self) -> Self:
        """Convert the floating-point parameters and buffers to float32."""
        return Module.to(self, dtypes.float32)

    def double(self) -> Self:
        """Convert the floating-point parameters and buffers to float64."""
        return Module.to(self, dtypes.float64)

    def half(self) -> Self:
        """Convert the floating-point parameters and buffers to float16."""
        return Module.to(self, dtypes.float16)

    def bfloat16(self) -> Self:
        """Convert the floating-point parameters and buffers to bfloat16."""
        return Module.to(self, dtypes.bfloat16)

    def cpu(self) -> Self:
        """Move the parameters and buffers to the CPU."""
        return Module.to(self, "cpu")

    def cuda(self, device: int | devices.device | None = None) -> Self:
        """Raises an error, since minigrad has no GPU."""
        return Module.to(self, "cuda")

    def share_memory(self) -> Self:
        """Move the parameters and buffers to memory that other processes can see and write to."""
        for tensor in *self.parameters(), *self.buffers():
            tensor.share_memory_()
        return self

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """As with `minigrad.compile`, the module goes on running eagerly."""

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings that are printed between this module's brackets. Override it to show your own."""
        return self._repr_template.format_map(self.__dict__)

    def _child_lines(self) -> Iterable[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra = self.extra_repr()
        body = "\n".join([*filter(None, [extra]), *self._child_lines()])
        if self._modules or "\n" in body:
            body = f"\n{body}".replace("\n", "\n  ") + "\n"
        return f"{self._get_name()}({body})"

    # Pickling and copying: the state is PyTorch's, with each member in its table only.

    def __getstate__(self) -> dict[str, Any]:
        tables = {table: dict(self.__dict__[table]) for table in TABLES}
        mirrored = set().union(*tables.values())
        return {name: value for name, value in self.__dict__.items() if name not in mirrored} | tables

    def __setstate__(self, state: dict[str, Any]) -> None:
        Module.__init__(self)
        self.__dict__.update(state)
        self.__dict__.update({table: Members(self, self.__dict__[table]) for table in TABLES})


# Lessons print `model.parameters` and `model.parameters()`, which show the method's qualified name.
for _base in Module.__mro__[1:-1]:
    for _name, _method in vars(_base).items():
        if not _name.startswith("_"):
            _method.__qualname__ = f"Module.{_name}"


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
