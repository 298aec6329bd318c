"""Weight normalization: weight = g · v / ‖v‖ (Salimans and Kingma, 2016)."""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.nn.modules.module import Module
from minigrad.nn.parameter import Parameter
from minigrad.nn.utils.reparametrize import AnyModule, ComputedWeight
from minigrad.ops.toolkit import *


class WeightNorm(ComputedWeight):
    """The hook behind `weight_norm`: weight = g · v / ‖v‖."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def norm(self, v: Tensor) -> Tensor:
        """‖v‖ for each slice along `dim`, or for the whole if `dim` is -1."""
        if self.dim == -1:
            return v.norm()
        others = [dim for dim in range(v.ndim) if dim != self.dim % v.ndim]
        return v.norm(2, others, keepdim=True) if others else v.abs()

    def compute_weight(self, module: Module) -> Tensor:
        return self.weight_of(*self.members(module))

    def weight_of(self, g: Tensor, v: Tensor) -> Tensor:
        """g · v / ‖v‖."""
        if v.ndim > 1 and self.dim in (0, v.ndim - 1):
            return _rescale(v, g, tuple(dim for dim in range(v.ndim) if dim != self.dim))
        return v * (g / self.norm(v))


@method
def _rescale(v: Tensor, g: Tensor, dims: tuple[int, ...]) -> Tensor:
    norm = kernels.sqrt(kernels.sum(v._data * v._data, dims, True))
    return record(WeightNormInterfaceBackward0, v._data * (g._data / norm), (v, g), v, g, dims)


class WeightNormInterfaceBackward0(Node):
    """The derivative of g · v / ‖v‖."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, v: Value, g: Value, dims: tuple[int, ...]) -> Grads:
        # The part of the gradient along v goes to g, and only the rest to v.
        norm = xp.sqrt(xp.sum(v * v, dims, True))
        along = xp.sum(grad * v, dims, True) / norm
        return g / norm * (grad - v * (along / norm)), along


def weight_norm(module: AnyModule, name: str = "weight", dim: int | None = 0) -> AnyModule:
    """Learn a weight's length and direction apart, as ``<name>_g`` and ``<name>_v``: weight = g · v / ‖v‖."""
    hook = WeightNorm(name, dim)
    weight = hook.take_weight(module).detach()
    module.register_parameter(f"{name}_g", Parameter(hook.norm(weight)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, None)
    return module


def remove_weight_norm(module: AnyModule, name: str = "weight") -> AnyModule:
    """Undo `weight_norm`, keeping the present weight as a plain parameter."""
    return WeightNorm.remove(module, name)
