"""Pruning: weight = weight_orig · weight_mask, with zeros in the mask for what is cut."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.missing import lazy_names
from minigrad.nn.modules.module import Module
from minigrad.nn.utils.reparametrize import AnyModule, ComputedWeight


class _Masked(ComputedWeight):
    suffixes = ("_orig", "_mask")

    def __init__(self, name: str) -> None:
        self.name = self._tensor_name = name

    def compute_weight(self, module: Module) -> Tensor:
        weight, mask = self.members(module)
        return mask * weight


def custom_from_mask(module: AnyModule, name: str, mask: Tensor) -> AnyModule:
    hook, mask = _Masked(name), _mask(module, name) * mask
    if f"{name}_mask" not in module._buffers:
        module.register_parameter(f"{name}_orig", hook.take_weight(module))
    module.register_buffer(f"{name}_mask", mask)
    hook(module, None)
    return module


def _mask(module: Module, name: str) -> Tensor:
    return module._buffers.get(f"{name}_mask", ops.ones_like(getattr(module, name)))


def _cut(scores: Tensor, amount: float, largest: bool = False) -> Tensor:
    """Ones for a vector of scores, and zeros for `amount` of them: a count if an int, else a share."""
    if not 0 <= amount <= (len(scores) if isinstance(amount, int) else 1):
        raise ValueError(f"amount={amount} should be a float in [0, 1], or an int of at most {len(scores)}")
    count = amount if isinstance(amount, int) else round(amount * len(scores))
    return ops.ones_like(scores).index_fill_(0, scores.topk(count, largest=largest).indices, 0)


def L1Unstructured(weights: Tensor, amount: float) -> Tensor:
    return _cut(weights.abs(), amount)


def RandomUnstructured(weights: Tensor, amount: float) -> Tensor:
    return _cut(ops.rand_like(weights), amount, largest=True)


def global_unstructured(
    parameters: Iterable[tuple[Module, str]], pruning_method: Callable[..., Tensor], **kwargs: Any
) -> None:
    """Choose among all the weights that are still there."""
    places = list(parameters)
    masks = [_mask(*place) for place in places]
    weights = ops.cat([getattr(*place).detach().flatten() for place in places])
    kept = ops.cat([mask.flatten() for mask in masks])
    kept[kept == 1] = pruning_method(weights[kept == 1], **kwargs)
    for place, old, new in zip(places, masks, kept.split([mask.numel() for mask in masks])):
        custom_from_mask(*place, new.view_as(old))


def l1_unstructured(module: AnyModule, name: str, amount: float) -> AnyModule:
    global_unstructured([(module, name)], L1Unstructured, amount=amount)
    return module


def random_unstructured(module: AnyModule, name: str, amount: float) -> AnyModule:
    global_unstructured([(module, name)], RandomUnstructured, amount=amount)
    return module


def ln_structured(module: AnyModule, name: str, amount: float, n: float, dim: int) -> AnyModule:
    """Cut the whole slices along `dim` that have the smallest norm."""
    weight = getattr(module, name).detach().movedim(dim, -1)
    kept = _mask(module, name).movedim(dim, -1).flatten(0, -2).amax(0)
    kept[kept == 1] = _cut(weight.flatten(0, -2).norm(n, 0)[kept == 1], amount)
    return custom_from_mask(module, name, kept.expand_as(weight).movedim(-1, dim))


def is_pruned(module: Module) -> bool:
    return any(isinstance(hook, _Masked) for part in module.modules() for hook in part._forward_pre_hooks.values())


def remove(module: AnyModule, name: str) -> AnyModule:
    """Make the pruning final. The parameter stays the same object, which an optimizer may hold."""
    original = module._parameters.get(f"{name}_orig")
    _Masked.remove(module, name)
    assert original is not None
    original.data = getattr(module, name).data
    setattr(module, name, original)
    return module


__getattr__ = lazy_names(__name__)
