"""The max poolings under the names that always return the indices of the maxima too."""

from __future__ import annotations

import inspect

from minigrad.core.door import watchable
from minigrad.nn.functional import fractional_pooling, max_pooling
from minigrad.ops.toolkit import *


def _with_indices(pool: Callable[..., Any]) -> Callable[..., tuple[Tensor, Tensor]]:
    @functools.wraps(pool, updated=())
    def call(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        return pool(**inspect.signature(pool).bind(*args, **kwargs).arguments | {"return_indices": True})

    call.__name__ = call.__qualname__ = f"{pool.__name__}_with_indices"
    call.__doc__ = f"`{pool.__name__}`, and the flat index within its plane of each maximum."
    return watchable(call)


max_pool1d_with_indices = _with_indices(max_pooling.max_pool1d)
max_pool2d_with_indices = _with_indices(max_pooling.max_pool2d)
max_pool3d_with_indices = _with_indices(max_pooling.max_pool3d)
adaptive_max_pool1d_with_indices = _with_indices(max_pooling.adaptive_max_pool1d)
adaptive_max_pool2d_with_indices = _with_indices(max_pooling.adaptive_max_pool2d)
adaptive_max_pool3d_with_indices = _with_indices(max_pooling.adaptive_max_pool3d)
fractional_max_pool2d_with_indices = _with_indices(fractional_pooling.fractional_max_pool2d)
fractional_max_pool3d_with_indices = _with_indices(fractional_pooling.fractional_max_pool3d)
