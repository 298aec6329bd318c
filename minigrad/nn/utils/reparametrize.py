"""What weight and spectral normalization share: a hook that computes the weight before each call."""

from __future__ import annotations

from typing import Any, TypeVar

from minigrad._tensor import Tensor
from minigrad.nn.modules.module import Module
from minigrad.nn.parameter import Parameter

AnyModule = TypeVar("AnyModule", bound=Module)


class ComputedWeight:
    """A hook that sets a module's weight from other members before each call."""

    name: str
    suffixes: tuple[str, ...]  # of the members that take the weight's place

    def compute_weight(self, module: Module) -> Tensor:
        """The weight, from the members that took its place."""
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def members(self, module: Module) -> list[Tensor]:
        """The tensors that took the weight's place, in the order of `suffixes`."""
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def take_weight(self, module: Module) -> Parameter:
        """Hook onto a module, and remove and return its weight."""
        if self.name not in module._parameters:
            raise RuntimeError(f"Cannot normalize '{self.name}': it is not a parameter, or is normalized already")
        module.register_forward_pre_hook(self)
        return module._parameters.pop(self.name)

    @classmethod
    def remove(cls, module: AnyModule, name: str) -> AnyModule:
        """Unhook from a module, leaving the weight as a plain parameter at its present value."""
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                training, module.training = module.training, False
                weight = hook.compute_weight(module)
                module.training = training
                for suffix in hook.suffixes:
                    delattr(module, name + suffix)
                setattr(module, name, Parameter(weight.detach()))
                del module._forward_pre_hooks[key]
                return module
        raise ValueError(f"{cls.__name__} of '{name}' not found in {module}")
