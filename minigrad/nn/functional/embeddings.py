"""Looking up rows of a table by index."""

from __future__ import annotations

from minigrad.core.base import count_write
from minigrad.ops.toolkit import *


@method
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """Each class index as a row of zeros with a 1 at that index. By default the largest index sets the length."""
    classes = input._data
    if classes.dtype != np.int64:
        raise RuntimeError("one_hot is only applicable to index tensor of type LongTensor.")
    if not classes.size and num_classes <= 0:
        raise RuntimeError("Can not infer total number of classes from empty tensor.")
    if classes.size and classes.item(classes.argmin()) < 0:
        raise RuntimeError("Class values must be non-negative.")
    highest = classes.item(classes.argmax()) if classes.size else 0
    count = int(highest) + 1 if num_classes == -1 else num_classes.__index__()
    if highest >= count:
        raise RuntimeError("Class values must be smaller than num_classes.")
    result = np.zeros((*classes.shape, count), np.int64)
    result.ravel()[np.arange(0, result.size, count) + classes.ravel()] = 1
    return wrap(result)


@method
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """``weight[input]``: a row of the table for each index.

    The row `padding_idx` gets no gradient. With `max_norm`, rows that are looked up and are longer than that are first
    shortened, in `weight` itself.
    """
    padding_idx = _padding_row(padding_idx, weight)
    rows = _look_up(input, weight, max_norm, norm_type, sparse, IndexError)
    return record(EmbeddingBackward0, rows, (weight,), input, len(weight._data), padding_idx, scale_grad_by_freq)


def _padding_row(padding_idx: int | None, weight: Tensor) -> int | None:
    if padding_idx is None:
        return None
    if not -len(weight) <= padding_idx < len(weight):
        raise AssertionError("Padding_idx must be within num_embeddings")
    return padding_idx % len(weight)


def _look_up(
    input: Tensor, weight: Tensor, max_norm: float | None, norm_type: float, sparse: bool, error: type[Exception]
) -> Array:
    indices, table = input._data, weight._data
    if sparse:
        raise NotImplementedError("minigrad does not support sparse gradients: leave out sparse=True")
    if table.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    if indices.dtype.kind != "i" or indices.itemsize < 4:
        raise RuntimeError(
            "Expected tensor for argument #1 'indices' to have one of the following scalar types: Long, Int; "
            f"but got {input.type()} instead (while checking arguments for embedding)"
        )
    if indices.size and not 0 <= indices.item(indices.argmin()) <= indices.item(indices.argmax()) < len(table):
        raise error("index out of range in self")
    if max_norm is not None:  # shrinks the rows of the table itself
        used = np.unique(indices)
        norms = np.linalg.norm(table[used], norm_type, axis=1, keepdims=True)
        table[used] *= np.where(norms > max_norm, max_norm / (norms + 1e-7), 1)
        count_write(weight)
    return table[indices] if indices.ndim and not table.flags.c_contiguous else table.take(indices, 0)


class EmbeddingBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, indices: Value, rows: int, padding_idx: int | None, by_freq: bool
    ) -> Grads:
        return (embedding_backward(grad, indices, rows, padding_idx, by_freq),)

    def push_forward(self, tangent: Tensor) -> Tensor:
        """In forward mode, the padding row counts like any other."""
        return embedding(self.unpack(with_history=True)[0], tangent)


class EmbeddingDenseBackwardBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, indices: Value, rows: int, padding_idx: int | None, by_freq: bool
    ) -> Grads:
        found = grad[indices]  # like PyTorch, this leaves out the scaling by frequency
        return (found if padding_idx is None else found * (indices != padding_idx)[..., None],)

    def push_forward(self, tangent: Tensor, _: None) -> Tensor:
        """In forward mode, the scaling counts."""
        return embedding_backward(tangent, *self.unpack(with_history=True))


@fused(EmbeddingDenseBackwardBackward0)
def embedding_backward(grad_output: Array, indices: Array, rows: int, padding_idx: int | None, by_freq: bool) -> Array:
    result = np.zeros((rows, grad_output.shape[-1]), grad_output.dtype)
    index_kernels.add_at(result, (indices, None), grad_output)
    if by_freq:
        result /= np.bincount(indices.ravel().astype(np.intp), minlength=rows).clip(1)[:, None]
    if padding_idx is not None:
        result[padding_idx] = 0
    return result


@method
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of the embeddings in each bag of indices.

    A bag is a row of a 2-D input, or the stretch of a 1-D input from one of `offsets` to the next.
    """
    _check_bag_options(input, weight, mode, scale_grad_by_freq, per_sample_weights)
    sizes = _bag_sizes(input, offsets, include_last_offset)
    rows = _look_up(input, weight, max_norm, norm_type, sparse, RuntimeError).reshape(input.numel(), weight.shape[1])
    indices, bags = input._data.ravel(), np.repeat(np.arange(len(sizes)), sizes)
    members = np.flatnonzero(indices[: len(bags)] != _padding_row(padding_idx, weight))
    rows, indices, bags = kernels.wide(rows.take(members, 0)), indices[members], bags[members]
    filled, starts, sizes_filled = np.unique(bags, return_index=True, return_counts=True)
    if per_sample_weights is not None:
        same_dtype(weight._data, per_sample_weights._data)
        per_sample_weights = per_sample_weights.reshape(-1) if input.ndim == 2 else per_sample_weights
        rows *= per_sample_weights._data[members, None]

    # `shares` is how much of each member's row reaches its bag.
    result, shares = np.zeros((len(sizes), rows.shape[1]), rows.dtype), np.ones((len(rows), 1), rows.dtype)
    if mode == "max":
        result[filled] = np.maximum.reduceat(rows, starts)
    else:
        index_kernels.add_at(result, (bags, None), rows)
    if mode == "mean":
        result[filled] /= sizes_filled[:, None]
        shares /= sizes_filled.repeat(sizes_filled)[:, None]
    elif mode == "max":
        order = np.arange(len(rows))[:, None]
        winners = np.minimum.reduceat(np.where(rows == result[bags], order, len(rows)), starts)
        shares = (order == winners.repeat(sizes_filled, 0)).astype(rows.dtype)
    saved = weight, per_sample_weights, *map(wrap, (indices, bags, members, shares)), len(weight)
    return record(EmbeddingBagBackward0, kernels.type_as(result, weight._data), (weight, per_sample_weights), *saved)


def _check_bag_options(input: Tensor, weight: Tensor, mode: str, by_freq: bool, scales: Tensor | None) -> None:
    if weight.ndim != 2:
        raise ValueError(f"weight has to be a 2D Tensor, but got Tensor of dimension {weight.ndim}")
    if mode not in ("sum", "mean", "max"):
        raise ValueError("mode has to be one of sum, mean or max")
    if by_freq and mode == "max":
        raise ValueError("max mode does not support scaling the gradient by the frequency")
    if by_freq:
        raise NotImplementedError("minigrad does not support scale_grad_by_freq in embedding_bag")
    if scales is not None and scales.shape != input.shape:
        raise ValueError(f"embedding_bag: per_sample_weights must have the shape of the input, {list(input.shape)}")
    if scales is not None and mode != "sum":
        raise NotImplementedError(f"embedding_bag: per_sample_weights is only supported for mode='sum', not {mode!r}")
    require_float(weight._data, "embedding_bag")


def _bag_sizes(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> Array:
    if input.ndim == 2 and offsets is None:
        return np.full(len(input), input.shape[1])
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("embedding_bag takes a 2D input and no offsets, or a 1D input and 1D offsets")
    bounds = offsets._data if include_last_offset else np.append(offsets._data, len(input))
    sizes = np.diff(bounds)
    if bounds.dtype.kind != "i" or (len(sizes) and (bounds[0] or sizes.min() < 0 or bounds[-1] > len(input))):
        raise RuntimeError(f"offsets must be integers that rise from 0 to at most the input's length, {len(input)}")
    return sizes.astype(np.intp)


class EmbeddingBagBackward0(Node):
    read_by = {"weight": 1}

    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        weight: Value,
        per_sample_weights: Value,
        indices: Value,
        bags: Value,
        members: Value,
        shares: Value,
        rows: int,
    ) -> Grads:
        each, grad_scales = grad[bags] * shares, None
        if needs[1]:
            grad_scales = xp.new_zeros(grad, per_sample_weights.shape)
            grad_scales[members] = xp.sum(each * weight[indices], 1)
        if per_sample_weights is not None:
            each = each * per_sample_weights[members][:, None]
        return needs[0] and embedding_backward(each, indices, rows, None, False), grad_scales
