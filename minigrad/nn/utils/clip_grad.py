"""Gradient clipping, in place and on the bare arrays, since it runs at every step."""

from __future__ import annotations

from collections.abc import Iterable

from minigrad._tensor import Tensor
from minigrad.core.base import count_write
from minigrad.ops.reductions.norm import p_norm
from minigrad.ops.toolkit import *

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _grads(parameters: Tensors) -> list[Tensor]:
    return [parameter._grad for parameter in _listed(parameters) if parameter._grad is not None]


def _norm(data: Array, order: float) -> Array:
    return p_norm(data.ravel("K"), order, (0,), False)


@method
def get_total_norm(
    tensors: Tensors, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all the tensors as one vector, which is the norm of their norms."""
    order = float(norm_type)
    norms = [_norm(tensor._data, order) for tensor in _listed(tensors)]
    total = _norm(np.array(norms), order) if norms else np.zeros((), dtypes.to_numpy(dtypes.get_default_dtype()))
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(
            f"The total norm of order {order} for gradients from `parameters` is non-finite, so it cannot be clipped. "
            "To scale by it anyway, set `error_if_nonfinite=False`"
        )
    return wrap(total)


@method
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Multiply the gradients by min(1, max_norm / (total_norm + 1e-6)), for a norm that is already known."""
    factor = kernels.wide(1 / (total_norm._data + 1e-6)) * float(max_norm)
    for grad in _grads(parameters):
        if not factor >= 1:  # a NaN norm spoils every gradient, as in PyTorch
            grad._data *= factor
        count_write(grad)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients down together until their joint norm is at most `max_norm`. Return the norm before."""
    parameters = _listed(parameters)
    total_norm = get_total_norm(_grads(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total_norm)
    return total_norm


def clip_grad_norm(*args: Any, **kwargs: Any) -> Tensor:
    """The deprecated name of `clip_grad_norm_`."""
    warnings.warn("clip_grad_norm is now deprecated in favor of clip_grad_norm_.", FutureWarning, stacklevel=2)
    return clip_grad_norm_(*args, **kwargs)


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of the gradients to ±clip_value, which may change their direction."""
    for grad in _grads(parameters):
        grad.detach().clamp_(-float(clip_value), float(clip_value))
