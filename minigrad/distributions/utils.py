"""Reading a distribution's parameters, and moving between probabilities and logits."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import enable_grad
from minigrad.core import dtypes
from minigrad.core.base import wrap


class lazy_property(functools.cached_property[Tensor]):
    """Computed once, and with its graph even under no_grad, since a later use may want the gradient."""

    def __init__(self, function: Any) -> None:
        super().__init__(enable_grad()(function))


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the type of the first tensor."""
    if not all(isinstance(value, Tensor | int | float | np.number) for value in values):
        raise ValueError("Input arguments must all be instances of Number or torch.Tensor")
    kind = next((value._data.dtype for value in values if isinstance(value, Tensor)), dtypes.default_float)
    return tuple(
        ops.broadcast_tensors(*[each if isinstance(each, Tensor) else wrap(np.array(each, kind)) for each in values])
    )


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """log p, or log(p / (1 - p)) if `is_binary`, with p kept a little away from 0 and 1."""
    eps = float(np.finfo(probs._data.dtype).eps)
    probs = probs.clamp(eps, 1 - eps)  # so that a certain outcome has a finite logit
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """The softmax along the last dim, or the sigmoid if `is_binary`."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def exactly_one(**given: Any) -> tuple[str, Any]:
    """The name and value of whichever of several ways to give a parameter was used."""
    used = [(name, value) for name, value in given.items() if value is not None]
    if len(used) != 1:
        raise ValueError(f"Either {' or '.join(f'`{name}`' for name in given)} must be specified, but only one.")
    return used[0]


def sum_last(value: Tensor, dims: int) -> Tensor:
    """The sum over the last `dims` dims."""
    return value.reshape(*value.shape[:-dims], -1).sum(-1) if dims else value
