"""The shape of an op's result, from running the op in miniature.

Most ops only compare sizes and hand them on. They cannot tell (4096, 50257) from (5, 6), so the large sizes of a call
are renumbered in their order, the op runs on tiny tensors, and the sizes of its result are looked up in reverse.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from minigrad.core import devices
from minigrad.core.arguments import integers
from minigrad.core.base import Size, TensorBase, alias
from minigrad.core.graph import Output, edge_to, next_order
from minigrad.core.mode import mode
from minigrad.core.views import rebase
from minigrad.core.writing import check_writable
from minigrad.kernels import Array
from minigrad.overrides.blanks import blank, move_saved, span
from minigrad.overrides.watcher import map_tensors, nodes_since, tensors_in

# Beside the elementwise ops, those that do no arithmetic on any size. An op that is made of others needs no entry.
_HAND_SIZES_ON = frozenset(
    """zeros empty ones full eye rand randn randint randperm linspace logspace normal multinomial bernoulli poisson
    zeros_like empty_like ones_like full_like rand_like randn_like randint_like new_zeros new_empty new_ones new_full
    uniform normal_fill exponential cauchy geometric log_normal random_fill bernoulli_fill _drop rrelu
    clone cast copy fill _fill zero pow rsub shift scale logsigmoid isin stack flip roll tril triu trace
    gather scatter scatter_add scatter_reduce take put _index index_put index_select index_add index_copy index_fill
    index_reduce masked_fill searchsorted bucketize
    sum mean nansum argmax argmin max min amax amin aminmax vector_norm any all count_nonzero var std var_mean std_mean
    cumsum cumprod prod logcumsumexp cummax cummin logsumexp softmax log_softmax safe_softmax kthvalue median nanmedian
    mode argsort sort topk get_total_norm clip_grads_with_norm_ _rescale
    matmul mm mv dot bmm addmm addmv baddbmm addbmm cdist inv solve solve_triangular cholesky_solve linalg_cholesky
    cholesky cholesky_inverse linalg_svd pinv det slogdet matrix_exp eigh qr
    linear embedding one_hot layer_norm rms_norm batch_norm instance_norm _masked attend_in_blocks
    scaled_dot_product_attention nll_loss cross_entropy mse_loss huber_loss smooth_l1_loss binary_cross_entropy
    binary_cross_entropy_with_logits""".split()
)
# Beside convolution and pooling, those that leave some dims alone.
_HAND_SOME_ON = frozenset(
    "cat repeat pad constant_pad_nd interpolate group_norm _gates pixel_shuffle pixel_unshuffle".split()
)
_EVERY_DIM = range(64)


def _free_dims(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Collection[int], bool] | None:
    """The dims whose sizes the op only hands on, and whether that holds for every tensor or for the first alone."""
    if op.__name__ == "addbmm_":  # which may give its tensor another shape
        return None
    op = getattr(op, "ordinary", op)
    name = op.__name__
    if name == "scaled_dot_product_attention" and kwargs.get("enable_gqa"):  # which divides the numbers of heads
        return ((0, 2, 3), True) if all(each.ndim == 4 for each in tensors_in(args, kwargs)) else None
    if hasattr(op, "is_elementwise") or name in _HAND_SIZES_ON:
        return _EVERY_DIM, True
    on_planes = name.startswith(("conv", "max_pool", "avg_pool", "adaptive_")) and name.endswith(("1d", "2d", "3d"))
    if not (on_planes or name in _HAND_SOME_ON):
        return None
    given, rank = dict(zip(inspect.signature(op).parameters, args)) | kwargs, tensors_in(args, kwargs)[0].ndim
    if name == "cat":
        joined = given.get("dim", given.get("axis", 0))
        alike = rank and isinstance(joined, int) and all(each.ndim == rank for each in tensors_in(args, kwargs))
        return (set(range(rank)) - {joined % rank}, True) if alike else None
    if name == "repeat":
        counts = integers(args[1:], kwargs.get("repeats"))
        return ([dim for dim, count in enumerate(counts) if count == 1], True) if len(counts) == rank else None
    if "pad" in name:
        return range(rank - len(given["pad"]) // 2), True
    if "shuffle" in name or name in ("group_norm", "_gates"):
        return range(rank - 3 if "shuffle" in name else 1), False
    leading = rank - int(name[-2]) if on_planes else 2  # the batch, if there is one, and the channels
    if name.startswith("conv") and leading != 2:
        return None
    return (range(leading), True) if given.get("groups", 1) == 1 else ((0,), False)


def _strides_like(data: Array, shape: Sequence[int]) -> list[int] | None:
    """The strides for another shape that have the order, the gaps and the expanded dims of those of `data`."""
    if data.flags.c_contiguous and 1 not in shape or not data.size:
        return None
    strides, old, new = [0] * data.ndim, data.itemsize, data.itemsize
    for dim in sorted(range(data.ndim), key=lambda dim: (data.strides[dim], shape[dim] > 1, -dim)):
        if shape[dim] == 1:
            strides[dim] = new
        elif data.strides[dim]:
            strides[dim] = new if data.strides[dim] == old else new + data.itemsize
            old, new = data.strides[dim] * data.shape[dim], strides[dim] * shape[dim]
    return strides


def _identity(shape: tuple[int, ...]) -> Any:
    return np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 1


# What the tiny tensors hold. Zeros suit an index, ones a divisor or a weight, and the identity a matrix to invert.
_FILLINGS: tuple[Callable[[tuple[int, ...]], Any], ...] = (lambda shape: 0, lambda shape: 1, _identity)


def _map_integers(function: Callable[[int], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _map_integers(function, item) for name, item in value.items()}
    if type(value) in (list, tuple, Size):
        items = [_map_integers(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(int(value)) if type(value) is int or isinstance(value, np.integer) else value


class _Miniature:
    """One call, with its sizes renumbered."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], dims: Collection[int], of_all: bool) -> None:
        self.arguments, self.dims = (args, kwargs), dims
        tensors = tensors_in(args, kwargs)
        self.tensors = {id(each): each for each in tensors if each._data.ndim or devices.is_meta(each._data)}
        self.shrunk = {id(each) for each in (tensors if of_all else tensors[:1])}
        sizes = [size for each in tensors for dim, size in enumerate(each._data.shape) if dim in dims]
        if dims is _EVERY_DIM:  # a number among the arguments may be a size too
            _map_integers(sizes.append, self.arguments)
        # Small numbers stay as they are: they may name a dim, or count the tensors of a stack.
        stacked = [len(each) for each in (*args, *kwargs.values()) if isinstance(each, list | tuple)]
        self.kept = max([4, *stacked, *[each._data.ndim for each in tensors]])
        large = sorted({size for size in sizes if size > self.kept})
        self.smaller = {size: small for small, size in enumerate(large, self.kept + 1)}
        self.larger = {small: size for size, small in self.smaller.items()}

    def stand_in(self, tensor: Any, filling: Callable[[tuple[int, ...]], Any]) -> TensorBase:
        """A tiny tensor with the type, the layout and the place in the graph of `tensor`."""
        data, tiny = tensor._data, alias(tensor)
        free = self.dims if id(tensor) in self.shrunk else ()
        shape = tuple(self.smaller.get(size, size) if dim in free else size for dim, size in enumerate(data.shape))
        strides = _strides_like(data, shape)
        memory = np.zeros(span(shape, data.itemsize, strides), np.uint8)
        tiny._data = np.ndarray(shape, data.dtype, memory, 0, strides)
        if np.any(values := filling(shape)):
            tiny._data[...] = values
        tiny._node = edge_to(tensor) if mode.recording else None
        tiny._requires_grad = tiny._node is not None
        return tiny

    def enlarged(self, data: Array) -> Array:
        shape = [self.larger[n] if dim in self.dims and n > self.kept else n for dim, n in enumerate(data.shape)]
        return blank(shape, data.dtype, _strides_like(data, shape))

    def run(self, op: Any, filling: Callable[[tuple[int, ...]], Any]) -> Any:
        """The op's result at full size, or NotImplemented."""
        tiny = {key: self.stand_in(tensor, filling) for key, tensor in self.tensors.items()}
        originals = {id(each): self.tensors[key] for key, each in tiny.items()}
        edges, since = {key: each._node for key, each in tiny.items()}, next_order()
        arguments = map_tensors(lambda each: tiny.get(id(each), each), self.arguments)
        if self.dims is _EVERY_DIM:
            arguments = _map_integers(lambda number: self.smaller.get(number, number), arguments)
        try:
            result = op(*arguments[0], **arguments[1])
            given = [*tiny.values(), *tensors_in(self.arguments)]
            made = [each for each in tensors_in(result) if not any(each is other for other in given)]
            arrays = {id(each._data): self.enlarged(each._data) for each in made}
        except Exception:
            return NotImplemented
        if any(each._view and id(each._view.base) in originals for each in made):
            return NotImplemented
        written = [key for key, each in tiny.items() if each._node is not edges[key]]
        for key in written:
            check_writable(self.tensors[key], self.tensors.values())
        before = [each._data for each in (*made, *tiny.values())]
        arrays |= {id(each._data): self.tensors[key]._data for key, each in tiny.items()}
        changed = [*made, *[tiny[key] for key in written]]
        move_saved(nodes_since(since, changed), arrays)
        for each, data in zip((*made, *tiny.values()), before):
            each._data, each._view = arrays[id(data)], None
        for each in changed:
            _resize_node(each)
        for key in written:
            rebase(self.tensors[key], tiny[key]._node)  # type: ignore[arg-type]
        return map_tensors(lambda each: originals.get(id(each), each), result)


def _resize_node(tensor: Any) -> None:
    if node := tensor._node:
        node.shape = tensor._data.shape
        if isinstance(node, Output):
            node.edges[0].layouts[node.index] = node.shape, node.dtype  # type: ignore[attr-defined]


def in_miniature(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The result of a call, on the meta device. NotImplemented if only a run at full size can tell, or if it fails."""
    free = _free_dims(op, args, kwargs)
    if free is None or _reads_values(op, tensors_in(args, kwargs)):
        return NotImplemented
    miniature = _Miniature(args, kwargs, *free)
    for filling in _FILLINGS:
        if (result := miniature.run(op, filling)) is not NotImplemented:
            return result
    return NotImplemented


def _reads_values(op: Any, tensors: list[Any]) -> bool:
    """Whether a tensor on the CPU may decide a size, as a 0-d integer or as a mask that selects."""
    real = [each._data for each in tensors if not devices.is_meta(each._data)]
    if "index" in op.__name__ and any(data.dtype.char in "?B" for data in real):
        return True
    return not hasattr(getattr(op, "ordinary", op), "is_elementwise") and any(
        data.dtype.kind in "iu" and not data.ndim for data in real
    )
