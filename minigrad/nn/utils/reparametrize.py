"""Weight and spectral normalization: a hook computes the weight from other parameters before each call."""

from __future__ import annotations

from typing import Any, TypeVar

import minigrad
from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module
from minigrad.nn.parameter import Parameter

AnyModule = TypeVar("AnyModule", bound=Module)


class _ComputedWeight:
    name: str
    suffixes: tuple[str, ...]  # of the members that take the weight's place

    def compute_weight(self, module: Module) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def members(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def take_weight(self, module: Module) -> Parameter:
        if self.name not in module._parameters:
            raise RuntimeError(f"Cannot normalize '{self.name}': it is not a parameter, or is normalized already")
        module.register_forward_pre_hook(self)
        return module._parameters.pop(self.name)

    @classmethod
    def remove(cls, module: AnyModule, name: str) -> AnyModule:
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


class WeightNorm(_ComputedWeight):
    """weight = g · v / ‖v‖ (Salimans and Kingma, 2016)."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def norm(self, v: Tensor) -> Tensor:
        if self.dim == -1:
            return v.norm()
        others = [dim for dim in range(v.ndim) if dim != self.dim % v.ndim]
        return v.norm(2, others, keepdim=True) if others else v.abs()

    def compute_weight(self, module: Module) -> Tensor:
        g, v = self.members(module)
        return v * (g / self.norm(v))


def weight_norm(module: AnyModule, name: str = "weight", dim: int | None = 0) -> AnyModule:
    hook = WeightNorm(name, dim)
    weight = hook.take_weight(module).detach()
    module.register_parameter(f"{name}_g", Parameter(hook.norm(weight)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, None)
    return module


def remove_weight_norm(module: AnyModule, name: str = "weight") -> AnyModule:
    return WeightNorm.remove(module, name)


class SpectralNorm(_ComputedWeight):
    """weight / its largest singular value, found by a little power iteration at each call (Miyato et al., 2018)."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        if n_power_iterations <= 0:
            raise ValueError(f"Expected n_power_iterations to be positive, but got {n_power_iterations}")
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def as_matrix(self, weight: Tensor) -> Tensor:
        return (weight.movedim(self.dim, 0) if self.dim else weight).reshape(weight.shape[self.dim], -1)

    def unit(self, vector: Tensor) -> Tensor:
        return F.normalize(vector, dim=0, eps=self.eps)

    def compute_weight(self, module: Module) -> Tensor:
        weight, u, v = self.members(module)
        matrix = self.as_matrix(weight)
        for _ in range(self.n_power_iterations if module.training else 0):
            v.copy_(self.unit(u @ matrix.detach()))
            u.copy_(self.unit(matrix.detach() @ v))
        return weight / u.clone().dot(matrix.mv(v.clone()))  # clones, since the next call overwrites both

    def mark_version(self, module: Module, state: Any, prefix: str, metadata: dict[str, Any]) -> None:
        """Without this, PyTorch takes a checkpoint for one in its oldest format."""
        metadata.setdefault("spectral_norm", {})[f"{self.name}.version"] = 1


def spectral_norm(
    module: AnyModule, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> AnyModule:
    outputs_dim = 1 if getattr(module, "transposed", False) else 0
    hook = SpectralNorm(name, n_power_iterations, outputs_dim if dim is None else dim, eps)
    weight = hook.take_weight(module)
    module.register_parameter(f"{name}_orig", weight)
    for suffix, size in zip(("_u", "_v"), hook.as_matrix(weight).shape):
        module.register_buffer(name + suffix, hook.unit(minigrad.randn(size, dtype=weight.dtype)))
    setattr(module, name, weight.data)
    module.register_state_dict_post_hook(hook.mark_version)
    return module


def remove_spectral_norm(module: AnyModule, name: str = "weight") -> AnyModule:
    return SpectralNorm.remove(module, name)
