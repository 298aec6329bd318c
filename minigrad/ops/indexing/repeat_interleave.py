"""Each entry several times in a row."""

from __future__ import annotations

from minigrad.ops.creation.clone_to import clone
from minigrad.ops.indexing.index_select_add import index_select
from minigrad.ops.shapes.expand_broadcast import expand
from minigrad.ops.shapes.squeeze_unsqueeze import unsqueeze
from minigrad.ops.shapes.view_reshape import flatten
from minigrad.ops.toolkit import *


@op
def repeat_interleave(
    input: Tensor, repeats: Tensor | int | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each entry where it stands: [1, 2] twice is [1, 1, 2, 2]. Without `dim`, the result is flat."""
    if repeats is None:  # the input is the counts, and what is repeated is their positions
        input, repeats = wrap(np.arange(input._data.size, dtype=input._data.dtype)), input
    if dim is None:
        input, dim = flatten(input), 0
    shape = input._data.shape
    dim, size = wrap_dim(dim, len(shape)), input.size(dim)
    counts = repeats._data if isinstance(repeats, TensorBase) else np.asarray(repeats.__index__())
    if counts.dtype.kind != "i":
        raise NotImplementedError(f"repeat_interleave is not implemented for repeats of type torch.{counts.dtype}")
    if counts.shape not in ((), (1,), (size,)):
        raise RuntimeError(
            f"repeats must have the same size as input along dim, but got {list(counts.shape)} for a size of {size}"
        )
    if counts.size and counts.item(counts.argmin()) < 0:
        raise RuntimeError("repeats can not be negative")
    if isinstance(repeats, TensorBase):
        result = index_select(input, dim, wrap(np.arange(size).repeat(counts.astype(np.intp))))
    else:
        copies = expand(unsqueeze(input, dim + 1), (*shape[: dim + 1], repeats, *shape[dim + 1 :]))
        result = flatten(clone(copies, memory_format=formats.contiguous_format), dim, dim + 1)
    if output_size not in (None, result._data.shape[dim]):
        raise RuntimeError(f"Invalid output_size, expected {result._data.shape[dim]} but got {output_size}")
    return result
