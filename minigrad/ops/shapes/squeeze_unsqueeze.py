"""Dropping and adding dims of size 1."""

from __future__ import annotations

from minigrad.ops.shapes.view_reshape import ViewBackward0
from minigrad.ops.toolkit import *


@op
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """A view with a new dimension of size 1 at `dim`."""
    data = input._data
    dim = wrap_dim(dim, data.ndim + 1)
    result = formats.unsqueezed(data, dim) if data.ndim > 1 else kernels.unsqueeze(data, dim)
    return record_view(UnsqueezeBackward0, result, input, data.shape)


class UnsqueezeBackward0(ViewBackward0):
    pass


class UnsqueezeBackward1(ViewBackward0):
    pass


@op
def squeeze(input: Tensor, *dims: Any, dim: Dims = None) -> Tensor:
    """A view without the dimensions of size 1: all of them, or those among the ones given."""
    data = input._data
    chosen = dims if len(dims) > 1 else dims[0] if dims else dim
    kind = (
        SqueezeBackward0
        if chosen is None
        else SqueezeBackward2
        if isinstance(chosen, (tuple, list))
        else SqueezeBackward1
    )
    dropped = () if chosen in ((), []) else wrap_dims(chosen, data.ndim)
    result = data.squeeze(tuple([dim for dim in dropped if data.shape[dim] == 1]))
    return record_view(kind, result, input, data.shape)


class SqueezeBackward0(ViewBackward0):
    pass


class SqueezeBackward1(ViewBackward0):
    pass


class SqueezeBackward2(ViewBackward0):
    pass


class SqueezeBackward3(ViewBackward0):
    pass


class SqueezeBackward4(ViewBackward0):
    pass


class SqueezeBackward5(ViewBackward0):
    pass
