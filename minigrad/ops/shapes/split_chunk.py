"""Views of all the pieces along a dim."""

from __future__ import annotations

from minigrad.ops.shapes.select_narrow import WHOLE, dim_and_size, slice_along
from minigrad.ops.toolkit import *


@op
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`, without that dimension: the reverse of `stack`."""
    data = input._data
    if not data.ndim:
        raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
    dim = wrap_dim(dim, data.ndim)
    pieces = [data[(WHOLE,) * dim + (index, ...)] for index in range(data.shape[dim])]
    return record_views(UnbindBackward0, pieces, input, dim)


class UnbindBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int) -> Grads:
        return (xp.stack(self.filled(xp, grad), dim),)


@op
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of pieces along `dim`: of one size (the last may be shorter), or of each size in a list."""
    if type(split_size_or_sections) is not int and isinstance(split_size_or_sections, Sequence):
        return split_with_sizes(tensor, split_size_or_sections, dim)
    dim, size = dim_and_size(tensor, dim, "split")
    step = split_size_or_sections.__index__()
    if step < 0 or (step == 0 and size):
        raise RuntimeError(f"split expects split_size be positive for a dimension of size {size}, but got {step}")
    return _pieces(SplitBackward0, tensor, [step] * (-(-size // step) if size else 1), dim)


@watchable
def split_method(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of pieces along `dim`: of one size (the last may be shorter), or of each size in a list."""
    return split(input, split_size, dim)


@op
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of pieces along `dim`, whose sizes must add up to its size."""
    dim, size = dim_and_size(input, dim, "split")
    sizes = integers((split_sizes,))
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split_with_sizes expects split_sizes to sum exactly to {size} (input tensor's size at dimension {dim}), "
            f"but got split_sizes={list(sizes)}"
        )
    return _pieces(SplitWithSizesBackward0, input, sizes, dim)


@op
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of at most `chunks` pieces along `dim`, each of size ⌈n / chunks⌉ but for a shorter last one."""
    dim, size = dim_and_size(input, dim, "chunk")
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    return split(input, -(-size // chunks) if size else [0] * chunks, dim)


@op
def tensor_split(
    input: Tensor, indices_or_sections: Any = None, dim: int = 0, *, sections: int | None = None, indices: Any = None
) -> tuple[Tensor, ...]:
    """Views along `dim`: exactly so many pieces of nearly equal size, or those between the given indices."""
    dim, size = dim_and_size(input, dim, "tensor_split")
    cuts = next((given for given in (indices_or_sections, sections) if given is not None), indices)
    if isinstance(cuts, TensorBase):
        if cuts._data.ndim > 1 or cuts._data.dtype != np.int64:
            raise RuntimeError("tensor_split expected a zero-dimensional or one-dimensional tensor of dtype long")
        cuts = cuts._data.tolist()
    if not isinstance(cuts, Sequence):
        (count,) = integers((cuts,))
        if count <= 0:
            raise RuntimeError(f"number of sections must be larger than 0, got {count}")
        cuts = [piece * (size // count) + min(piece, size % count) for piece in range(1, count)]
    return tuple([slice_along(input, dim, slice(start, stop)) for start, stop in zip([0, *cuts], [*cuts, size])])


def _split_evenly(input: Tensor, cuts: Any, dim: int, name: str) -> tuple[Tensor, ...]:
    shape = input._data.shape
    if len(shape) <= dim:
        raise RuntimeError(f"torch.{name} requires a tensor with at least {dim + 1} dimension, but got {len(shape)}")
    if not isinstance(cuts, Sequence):
        (cuts,) = integers((cuts,))
        if cuts == 0 or shape[dim] % cuts:
            raise RuntimeError(f"torch.{name}: the size {shape[dim]} of dimension {dim} is not divisible by {cuts}")
    return tensor_split(input, cuts, dim)


@op
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along dimension 0. A number of pieces must divide its size."""
    if input._data.ndim < 2:
        raise RuntimeError(f"torch.vsplit requires a tensor with at least 2 dimension, but got {input._data.ndim}")
    return _split_evenly(input, indices_or_sections, 0, "vsplit")


@op
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along dimension 1, or 0 for a vector. A number of pieces must divide its size."""
    return _split_evenly(input, indices_or_sections, int(input._data.ndim > 1), "hsplit")


@op
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along dimension 2. A number of pieces must divide its size."""
    return _split_evenly(input, indices_or_sections, 2, "dsplit")


def _pieces(kind: type[MultiNode], input: Tensor, sizes: Sequence[int], dim: int) -> tuple[Tensor, ...]:
    return record_views(kind, cut(input._data, sizes, dim), input, dim)


def cut(value: Value, sizes: Sequence[int], dim: int) -> list[Value]:
    """Consecutive ranges of the given sizes, from an array or a tensor."""
    pieces, start = [], 0
    for size in sizes:
        pieces.append(value[(WHOLE,) * dim + (slice(start, start + size),)])
        start += size
    return pieces


class SplitBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int) -> Grads:
        return (xp.cat(self.filled(xp, grad), dim),)


class SplitWithSizesBackward0(SplitBackward0):
    pass
