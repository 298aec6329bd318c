"""All of a model's parameters as one vector, and back."""

from __future__ import annotations

from collections.abc import Iterable

from minigrad._tensor import Tensor
from minigrad.ops import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters, flattened and joined end to end."""
    return cat([parameter.view(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Give each parameter its part of a vector, whose memory it then shares. It undoes `parameters_to_vector`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"expected torch.Tensor, but got: {type(vec).__name__}")
    start = 0
    for parameter in parameters:
        parameter.data = vec.data[start : start + parameter.numel()].view_as(parameter)
        start += parameter.numel()
