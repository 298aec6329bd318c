"""Layers that take their input size from their first input, and then turn into the ordinary layer."""

from __future__ import annotations

from typing import Any

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.nn.modules.module import Module
from minigrad.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy


class LazyModuleMixin(Module):
    """A module that makes its parameters at its first call, and then turns into `cls_to_become` if that is set."""

    cls_to_become: type[Module] | None = None

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Given the first call's arguments, `materialize` and fill whatever a checkpoint has not."""
        raise NotImplementedError(f"initialize_parameters is not implemented for {type(self).__name__}")

    def has_uninitialized_params(self) -> bool:
        """Whether any of its own parameters or buffers is still waiting for a shape."""
        return any(map(is_lazy, [*self._parameters.values(), *self._buffers.values()]))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.__dict__.get("_is_initialized"):
            return Module.__call__(self, *args, **kwargs)
        with no_grad():
            self.initialize_parameters(*args, **kwargs)
        if self.has_uninitialized_params():
            raise RuntimeError(f"module {self._get_name()} has not been fully initialized")
        if self.cls_to_become is None:
            self._is_initialized = True
            return Module.__call__(self, *args, **kwargs)
        # As in PyTorch, this call still goes to the `forward` of the class that is being left.
        if borrowed := "forward" not in self.__dict__ and type(self).forward is not Module.forward:
            self.__dict__["forward"] = self.forward
        object.__setattr__(self, "__class__", self.cls_to_become)
        try:
            return Module.__call__(self, *args, **kwargs)
        finally:
            if borrowed:
                del self.__dict__["forward"]


class _LazyLayer(LazyModuleMixin):
    """A built-in lazy layer. It is built as the ordinary one with an input size of 0, which draws no numbers."""

    def _defer(self, *names: str) -> None:
        for name in names:
            if (tensor := getattr(self, name)) is not None:
                kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, kind(device=tensor.device, dtype=tensor.dtype))

    def _adopt_input(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        """Note the input size, and return the shape of each deferred tensor."""
        raise NotImplementedError

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        shapes = {name: shape for name, shape in self._adopt_input(input).items() if is_lazy(getattr(self, name))}
        for name, shape in shapes.items():
            getattr(self, name).materialize(shape)
        if shapes:
            self.reset_parameters()
