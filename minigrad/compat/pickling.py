"""Copies of a tensor. A plain pickle holds NumPy's array, and calls that both engines have."""

from __future__ import annotations

import copy
import sys
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from minigrad.compat.public_paths import Call, engine, public
from minigrad.core.base import TensorBase, wrap
from minigrad.kernels import Array
from minigrad.kernels.memory import memory_block


def reduce_tensor(tensor: Any, kind: type | str | None) -> tuple[Any, ...]:
    """What ``__reduce_ex__`` returns. `kind` is a subclass, or the public path of one."""
    plain = Call(public("from_numpy"), Values(tensor))
    if tensor.is_meta:
        description = tensor.dtype, tuple(tensor.shape), tensor.stride(), False
        plain = Call(public("_utils._rebuild_meta_tensor_no_storage"), *description)
    elif tensor._data.dtype.kind == "V":  # `from_numpy` takes no bfloat16, so its bits go as integers
        bits = Call(public("from_numpy"), Call(methodcaller("view", "i2"), Values(tensor)))
        plain = Call(methodcaller("view", tensor.dtype), bits)
    recipe: tuple[Any, ...]
    if isinstance(kind, str):
        recipe = public(kind), (plain, tensor.requires_grad)
    elif kind:
        recipe = public("Tensor._make_subclass"), (kind, plain, tensor.requires_grad)
    else:
        recipe = (methodcaller("requires_grad_"), (plain,)) if tensor.requires_grad else plain.recipe
    if tensor.__dict__ and engine() == "torch" and not hasattr(tensor, "__setstate__"):
        # PyTorch's tensors have a __setstate__ that takes no attributes.
        return *recipe, tensor.__dict__, None, None, public("_utils._set_obj_state")
    return *recipe, tensor.__dict__ or None


def _set_obj_state(tensor: TensorBase, state: dict[str, Any]) -> None:
    tensor.__dict__.update(state)


class Values:
    """A tensor's array. `multiprocessing` sends it as shared memory, as it does PyTorch's; other picklers copy it."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __reduce__(self) -> tuple[Any, ...]:
        # The C pickler has no frames, so this is its caller. To register with that would slow every program's import.
        if sys._getframe(1).f_globals.get("__name__") == "multiprocessing.reduction":
            from minigrad.compat import shared_memory

            if shared_memory.POSSIBLE:
                return shared_memory.reduce_shared(self.tensor, reduce_array)
        return reduce_array(self.tensor._data)


def reduce_array(data: Array) -> tuple[Any, ...]:
    """A writable copy with the same strides, which NumPy's own pickle forgets. Gaps between elements are left out."""
    data = data.view("i2") if data.dtype.kind == "V" else data  # so that the reader needs no ml_dtypes
    if not data.size or (data.flags.c_contiguous and 1 not in data.shape):
        return np.require, (data, None, "W")
    low, high = byte_bounds(data)
    if high - low > data.nbytes or min(data.strides) < 0 or (high - low) % data.itemsize:
        data, low, high = data.copy("K"), 0, data.nbytes
    block = as_strided(data, [(high - low) // data.itemsize], [data.itemsize])
    return np.ndarray, (data.shape, data.dtype, Call(np.require, block, None, "W"), 0, data.strides)


def deep_copy(tensor: Any, memo: dict[Any, Any]) -> Any:
    """What ``__deepcopy__`` returns."""
    if not tensor.is_leaf:
        raise RuntimeError(
            "Only Tensors created explicitly by the user (graph leaves) support the deepcopy protocol. "
            "Copy the tensor's detach() instead."
        )
    result: Any = wrap(_copy_memory(tensor._data, memo), type(tensor))
    memo[id(tensor)] = result
    result._requires_grad, result._grad = tensor._requires_grad, copy.deepcopy(tensor._grad, memo)
    result.__dict__.update(copy.deepcopy(tensor.__dict__, memo))
    return result


def _copy_memory(data: np.ndarray, memo: dict[Any, Any]) -> np.ndarray:
    """Copy the whole block that an array looks into, once, so that tensors that shared memory still do."""
    block, offset, data = memory_block(data)
    # The memo keeps the original alive too, so that its address cannot be used again meanwhile.
    key = block.ctypes.data, block.size, block.dtype
    if key not in memo:
        memo[key] = block.copy(), block
    return np.ndarray(data.shape, data.dtype, memo[key][0], offset * data.itemsize, data.strides)
