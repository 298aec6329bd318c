"""Spectral normalization: weight / its largest singular value, by power iteration (Miyato et al., 2018)."""

from __future__ import annotations

from typing import Any

import minigrad
from minigrad._tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module
from minigrad.nn.utils.reparametrize import AnyModule, ComputedWeight


class SpectralNorm(ComputedWeight):
    """The hook behind `spectral_norm`: weight = W / (uᵀ W v), with u and v near W's first singular vectors."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        if n_power_iterations <= 0:
            raise ValueError(f"Expected n_power_iterations to be positive, but got {n_power_iterations}")
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def as_matrix(self, weight: Tensor) -> Tensor:
        """The weight with one row for each slice along `dim`."""
        return (weight.movedim(self.dim, 0) if self.dim else weight).reshape(weight.shape[self.dim], -1)

    def unit(self, vector: Tensor) -> Tensor:
        """vector / max(‖vector‖, eps)."""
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


def output_dim(module: Module, dim: int | None) -> int:
    """`dim` if it is given, and otherwise the dim of the weight that counts the module's outputs."""
    return int(getattr(module, "transposed", False)) if dim is None else dim


def spectral_norm(
    module: AnyModule, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> AnyModule:
    """Divide a weight by its largest singular value before each call. What is trained is ``<name>_orig``."""
    hook = SpectralNorm(name, n_power_iterations, output_dim(module, dim), eps)
    weight = hook.take_weight(module)
    module.register_parameter(f"{name}_orig", weight)
    for suffix, size in zip(("_u", "_v"), hook.as_matrix(weight).shape):
        module.register_buffer(name + suffix, hook.unit(minigrad.randn(size, dtype=weight.dtype)))
    setattr(module, name, weight.data)
    module.register_state_dict_post_hook(hook.mark_version)
    return module


def remove_spectral_norm(module: AnyModule, name: str = "weight") -> AnyModule:
    """Undo `spectral_norm`, keeping the normalized weight as a plain parameter."""
    return SpectralNorm.remove(module, name)
