"""Pruning: weight = weight_orig · weight_mask, with zeros in the mask for what is cut."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.compat.missing import lazy_names
from minigrad.nn.modules.module import Module
from minigrad.nn.utils.reparametrize import AnyModule


class BasePruningMethod:
    """A way to choose a mask, and the hook that applies it before each call. A subclass gives `compute_mask`."""

    PRUNING_TYPE: str  # what it chooses among: entries ("unstructured"), slices along `dim` ("structured") or "global"
    _tensor_name: str

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with further zeros for what this method cuts from `t`."""
        raise NotImplementedError(f"{type(self).__name__} does not implement compute_mask")

    def apply_mask(self, module: Module) -> Tensor:
        """The pruned tensor of a module: its mask times its original."""
        return getattr(module, f"{self._tensor_name}_mask") * getattr(module, f"{self._tensor_name}_orig")

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def prune(self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None) -> Tensor:
        """A copy of `t` with zeros for what this method cuts, judged by `importance_scores` if they are given."""
        mask = ops.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), mask)

    @classmethod
    def apply(cls, module: Module, name: str, *args: Any, importance_scores: Any = None, **kwargs: Any) -> Any:
        """Prune a module's parameter with ``cls(*args, **kwargs)``, on top of any earlier pruning."""
        method, key = cls(*args, **kwargs), _hook_key(module, name)
        method._tensor_name = name
        if key is not None:
            earlier = module._forward_pre_hooks[key]
            method = PruningContainer(*(earlier if isinstance(earlier, PruningContainer) else [earlier]), method)
        mask = method.compute_mask(_scores(getattr(module, name), importance_scores), _mask(module, name))
        if key is None:
            module.register_parameter(f"{name}_orig", module._parameters.pop(name))
        else:
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, None)
        return method


class PruningContainer(BasePruningMethod):
    """The methods applied to one tensor so far. The newest chooses among what the others left."""

    def __init__(self, *methods: BasePruningMethod) -> None:
        self._pruning_methods, self._tensor_name = methods, methods[0]._tensor_name

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, index: int) -> BasePruningMethod:
        return self._pruning_methods[index]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return _narrow_down(self[-1], t, default_mask)


def _narrow_down(method: Any, scores: Tensor, mask: Tensor) -> Tensor:
    left: Any = ...
    if method.PRUNING_TYPE == "unstructured":
        left = mask == 1
    elif method.PRUNING_TYPE == "structured":
        left = (slice(None),) * (method.dim % mask.ndim) + (_slices(mask, method.dim).any(1).bool(),)
    elif method.PRUNING_TYPE != "global":
        raise ValueError(f"Unrecognized PRUNING_TYPE {method.PRUNING_TYPE}")
    mask[left] = method.compute_mask(scores[left], mask[left]).to(mask.dtype)
    return mask


def _hook_key(module: Module, name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, hook in hooks if isinstance(hook, BasePruningMethod) and hook._tensor_name == name), None)


def _mask(module: Module, name: str) -> Tensor:
    return module._buffers.get(f"{name}_mask", ops.ones_like(getattr(module, name))).clone()


def _scores(weight: Tensor, importance: Tensor | None) -> Tensor:
    if importance is not None and importance.shape != weight.shape:
        raise AssertionError(f"importance_scores should have the shape {weight.shape}, but have {importance.shape}")
    return (weight if importance is None else importance).detach()


def _slices(tensor: Tensor, dim: int) -> Tensor:
    if tensor.ndim < 2:
        raise ValueError(f"Structured pruning can only be applied to multidimensional tensors, not {tensor.shape}")
    return tensor.movedim(dim, 0).flatten(1)


class _ByRank(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = amount

    def _count(self, size: int) -> int:
        """How many to cut: `amount` is a count if an int, else a share."""
        if not 0 <= self.amount <= (size if isinstance(self.amount, int) else 1):
            raise ValueError(f"amount={self.amount} should be a float in [0, 1], or an int of at most {size}")
        return self.amount if isinstance(self.amount, int) else round(self.amount * size)

    def _without_lowest(self, scores: Tensor, mask: Tensor, dim: int | None = None) -> Tensor:
        lowest = scores.flatten().topk(self._count(scores.numel()), largest=False).indices
        return mask.flatten().index_fill(0, lowest, 0).view_as(mask) if dim is None else mask.index_fill(dim, lowest, 0)


class L1Unstructured(_ByRank):
    """Cut the entries of least magnitude. `amount` is a count if it is an int, and otherwise a share."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(t.abs(), default_mask)


class RandomUnstructured(_ByRank):
    """Cut entries at random. `amount` is a count if it is an int, and otherwise a share."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(-ops.rand_like(t), default_mask) if self._count(t.numel()) else default_mask


class LnStructured(_ByRank):
    """Cut the slices along `dim` of least n-norm. `amount` is a count if it is an int, and otherwise a share."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: float, dim: int = -1) -> None:
        self.amount, self.n, self.dim = amount, n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(_slices(t, self.dim).norm(self.n, 1), default_mask, self.dim)


class RandomStructured(_ByRank):
    """Cut slices along `dim` at random. `amount` is a count if it is an int, and otherwise a share."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        self.amount, self.dim = amount, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        size = len(_slices(t, self.dim))
        return self._without_lowest(ops.rand(size), default_mask, self.dim) if self._count(size) else default_mask


class CustomFromMask(BasePruningMethod):
    """Cut where a given mask is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor | float = 1) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if isinstance(self.mask, Tensor) and self.mask.shape != t.shape:
            raise AssertionError(f"The mask should have the shape {t.shape}, but has {self.mask.shape}")
        return (default_mask * self.mask).to(default_mask.dtype)


class Identity(CustomFromMask):
    """Cut nothing, but add the mask and the original, so that a pruned checkpoint can be loaded."""


def _as_function(method: type[BasePruningMethod]) -> Any:
    def prune(module: AnyModule, name: str, *args: Any, **kwargs: Any) -> AnyModule:
        method.apply(module, name, *args, **kwargs)
        return module

    prune.__name__ = prune.__qualname__ = re.sub(r"\B(?=[A-Z])", "_", method.__name__).lower()
    prune.__doc__ = f"Prune a module's parameter by `{method.__name__}`, which takes the further arguments.\n\n"
    prune.__doc__ += method.__doc__ or ""
    return prune


l1_unstructured, random_unstructured, ln_structured, random_structured, custom_from_mask, identity = map(
    _as_function, (L1Unstructured, RandomUnstructured, LnStructured, RandomStructured, CustomFromMask, Identity)
)


def global_unstructured(
    parameters: Iterable[tuple[Module, str]], pruning_method: Any, importance_scores: Any = None, **kwargs: Any
) -> None:
    """Prune several (module, name) pairs as one pool, so that layers may lose different shares."""
    places, method = [(module, name) for module, name in parameters], pruning_method(**kwargs)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(f'Only "unstructured" PRUNING_TYPE supported, but found {method.PRUNING_TYPE}')
    masks = [_mask(*place) for place in places]
    scores = ops.cat([_scores(getattr(*place), (importance_scores or {}).get(place)).flatten() for place in places])
    kept = _narrow_down(method, scores, ops.cat([mask.flatten() for mask in masks]))
    for place, old, new in zip(places, masks, kept.split([mask.numel() for mask in masks])):
        custom_from_mask(*place, new.view_as(old))


def is_pruned(module: Module) -> bool:
    """Whether a module, or any below it, has a pruned parameter."""
    hooks = (hook for part in module.modules() for hook in part._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)


def remove(module: AnyModule, name: str) -> AnyModule:
    """Make the pruning final. The parameter stays the same object, which an optimizer may hold."""
    key = _hook_key(module, name)
    if key is None:
        raise ValueError(f"Parameter '{name}' of module {module} has to be pruned before pruning can be removed")
    module._forward_pre_hooks.pop(key)(module, None)
    original = module._parameters.pop(f"{name}_orig")
    original.data = getattr(module, name).data
    delattr(module, f"{name}_mask")
    setattr(module, name, original)
    return module


__getattr__ = lazy_names(__name__)
