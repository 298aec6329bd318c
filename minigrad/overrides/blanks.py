"""What a meta tensor and its graph are made of: arrays without memory, and nodes that give only shapes."""

from __future__ import annotations

import functools
import mmap
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.core import devices
from minigrad.core.base import wrap
from minigrad.core.graph import Grads, Needs, Node, Ops, Output, Value, edge_to
from minigrad.core.mode import mode
from minigrad.core.saved import SavedTensor
from minigrad.core.views import attach
from minigrad.kernels import Array
from minigrad.ops.naming import source_of
from minigrad.overrides.watcher import tensors_in, unbatched

_UNWRITABLE: dict[str, int] = {"flags": mmap.MAP_PRIVATE, "prot": mmap.PROT_READ} if hasattr(mmap, "PROT_READ") else {}

_blocks: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()  # by the logarithm of their size
counters: list[Callable[[int], None]] = []  # each is told 1 when a block is made, and -1 when it goes


def span(shape: Sequence[int], itemsize: int, strides: Sequence[int] | None) -> int:
    """The bytes from an array's first element to the end of its last. Without `strides` it has no gaps."""
    if strides is None:
        return int(np.prod(shape, dtype=object)) * itemsize
    return sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides)) + itemsize


def blank(shape: Sequence[int], dtype: np.dtype, strides: Sequence[int] | None = None) -> Array:
    """An array that looks into a block of zeros which cannot be written to, and so takes no memory."""
    bits = max(span(shape, dtype.itemsize, strides).bit_length(), 16)
    if (block := _blocks.get(bits)) is None:
        block = _blocks[bits] = np.frombuffer(mmap.mmap(-1, 2**bits, **_UNWRITABLE), devices.NO_VALUES)
        block.flags.writeable = False
        for count in counters:
            count(1)
            weakref.finalize(block, count, -1)
    return np.ndarray(shape, dtype, block, 0, strides)


class MetaBackward(Node):
    """In the place of any derivative: a gradient has the shape and type of its tensor, whatever the op was."""

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        self.unpack(with_history=False)  # for its errors: a second pass, or a write to what was saved
        if grad is None:
            return [None] * len(needs)
        grads = [edge and wrap(blank(edge.shape, edge.dtype)) for edge in needs]
        if mode.recording:  # a gradient depends on the op's inputs, and on the gradient that came in
            edges = [*self.edges, *[edge_to(unbatched(each)) for each in tensors_in(grad)]]
            for each in tensors_in(grads):
                attach(each, MetaBackward(), edges)
        return [xp.from_tensor(each) for each in grads]

    def for_hooks(self, **saved: Any) -> dict[str, Any]:
        return saved


@functools.cache
def _hollow(kind: type[Node]) -> type[Node]:
    return type(kind.__name__, (MetaBackward, kind), source_of(kind))


def hollow_out(node: Node) -> None:
    """Leave a node its name and its edges, and nothing that takes memory."""
    if not isinstance(node, Output | MetaBackward):
        node.__class__ = _hollow(type(node))
        node.saved = [None if _has_values(value) else value for value in node.saved]


def _has_values(value: Any) -> bool:
    data = value.tensor._data if isinstance(value, SavedTensor) else value
    return isinstance(data, np.ndarray) and data.ndim > 0 and not devices.is_meta(data)


def move_saved(nodes: Sequence[Node], arrays: dict[int, Array]) -> None:
    """Point what `nodes` saved at other arrays, which are given by the id of those that they replace."""
    for saved in [value for node in nodes for value in node.saved or () if isinstance(value, SavedTensor)]:
        saved.tensor._data = arrays.get(id(saved.tensor._data), saved.tensor._data)
