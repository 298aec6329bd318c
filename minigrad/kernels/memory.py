"""Where the elements of an array lie in memory. Views, writes and checkpoints ask; no graph is involved."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from minigrad.kernels import Array, repeats_memory

# glibc hands each large block back to the system when it is freed, so every step would fault its temporaries in
# afresh. Freeing one block of this size, never touched, raises that threshold to its maximum.
np.empty(32 * 2**20 - 2**16, np.uint8)


def check_not_expanded(data: Array) -> None:
    if 0 in data.strides and data.size and repeats_memory(data):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a single memory location. "
            "Please clone() the tensor before performing the operation."
        )


def partly_overlap(first: Array, second: Array) -> bool:
    # Like PyTorch, this judges only dense arrays, whose bounds tell the whole story.
    if not (np.may_share_memory(first, second) and is_dense(first) and is_dense(second)):
        return False
    same_steps = first.squeeze().strides == second.squeeze().strides
    return not (first.size == second.size and same_steps and first.ctypes.data == second.ctypes.data)


def memory_block(data: Array) -> tuple[Array, int, Array]:
    """PyTorch's "storage": the whole flat array that `data` looks into, and the element at which `data` starts.

    The third result is `data`, or a copy of it if its memory is no such array.
    """
    owner, link = data, data.base
    while link is not None:
        owner, link = link if isinstance(link, np.ndarray) else owner, getattr(link, "base", None)
    if owner.dtype == np.uint8 and owner.ndim == 1 and owner.flags.forc and not owner.size % data.itemsize:
        owner = owner.view(data.dtype)  # raw bytes, as from a file
    offset, misaligned = divmod(data.ctypes.data - owner.ctypes.data, data.itemsize)
    if (
        not data.size
        or owner.dtype != data.dtype
        or misaligned
        or not is_dense(owner)
        or min(data.strides, default=0) < 0
    ):
        owner = data = data.copy()
        offset = 0
    return owner.ravel("K"), offset, data


def cut_off(data: Array) -> Array:
    """The same memory, as a block that starts and ends with `data`. What lies around it is then never saved."""
    owner = data.base
    if not data.size or not isinstance(owner, np.ndarray) or owner.nbytes == data.nbytes:
        return data
    if data.flags.forc:  # a memoryview ends the chain of bases that `memory_block` follows
        return np.asarray(data.view(f"u{data.itemsize}").data).view(data.dtype)
    extent = sum((size - 1) * step for size, step in zip(data.shape, data.strides)) + data.itemsize
    if extent % data.itemsize:
        return data
    interface = {**data.__array_interface__, "shape": (extent // data.itemsize,), "strides": None}
    block = np.asarray(SimpleNamespace(__array_interface__=interface, keeps_alive=data)).view(data.dtype)
    return np.ndarray(data.shape, data.dtype, block, 0, data.strides)


def is_dense(data: Array) -> bool:
    """Whether an array fills one block of memory, in some order of its dims."""
    return data.flags.forc or data.transpose(np.argsort(data.strides)).flags.f_contiguous


def positions_in(base: Array, view: Array) -> Array:
    """For each element of a view, its position in the flattened base."""
    offsets = np.array(view.ctypes.data - base.ctypes.data)
    for size, stride in zip(view.shape, view.strides):
        offsets = np.add.outer(offsets, np.arange(size) * stride)
    if base.flags.c_contiguous:
        return np.asarray(offsets // base.itemsize)
    positions = np.zeros_like(offsets)
    for dim in sorted(range(base.ndim), key=lambda dim: -base.strides[dim]):
        if base.shape[dim] > 1 and base.strides[dim]:
            index, offsets = np.divmod(offsets, base.strides[dim])
            positions += index * int(np.prod(base.shape[dim + 1 :]))
    return positions
