"""Views that look at the same memory in another shape."""

from __future__ import annotations

from minigrad.core.views import mark_view
from minigrad.ops.creation.clone_to import CloneBackward0, clone, contiguous, detach
from minigrad.ops.toolkit import *
from minigrad.storage import aligned


@method
def view(input: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The same memory in another shape, where one size may be -1, or read as another type.

    It never copies, so it fails where the strides do not allow the shape; `reshape` copies then.
    """
    if dtype is not None or (sizes and isinstance(sizes[0], dtypes.dtype)):
        return _reinterpret(input, dtypes.to_numpy(dtype or sizes[0]))
    data = _viewed(input._data, integers(sizes, size))
    if data is None:
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one dimension spans across two "
            "contiguous subspaces). Use .reshape(...) instead."
        )
    return record_view(ViewBackward0, data, input, input._data.shape)


class ViewBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape) -> Grads:
        return (grad.reshape(self_sym_sizes),)


def _viewed(data: Array, shape: Shape) -> Array:
    """The array in a new shape, or None if that would take a copy."""
    for size in shape:
        if size < -1:
            raise RuntimeError(f"invalid shape dimension {size}")
    try:
        return data.reshape(shape) if data.flags.c_contiguous else data.reshape(shape, copy=False)
    except ValueError as error:
        if "copy" in str(error):
            return None
    if shape.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {data.size}")


def _reinterpret(input: Tensor, kind: np.dtype) -> Tensor:
    try:
        return mark_view(wrap(aligned(input._data.view(kind))), detach(input))
    except ValueError as error:
        raise RuntimeError(f"cannot view {input.dtype} as torch.{kind}: {error}") from None


@op
def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """The entries, row by row, in another shape, where one size may be -1: a view if possible, or else a copy."""
    shape, old = integers(sizes, shape), input._data
    data = _viewed(old, shape)
    if data is None:
        return unsafe_view(clone(input, memory_format=formats.contiguous_format), shape)
    return record_view(ViewBackward0 if old.flags.c_contiguous else ReshapeAliasBackward0, data, input, old.shape)


class ReshapeAliasBackward0(ViewBackward0):
    pass


def unsafe_view(input: Tensor, shape: Shape) -> Tensor:
    """Reshape a temporary that nobody else holds, so that the result need not count as a view."""
    return record(UnsafeViewBackward0, input._data.reshape(shape), (input,), input._data.shape)


class UnsafeViewBackward0(ViewBackward0):
    pass


@op
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, both included, into one."""
    shape = input._data.shape
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if start > end:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if shape and start == end:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


@op
def ravel(input: Tensor) -> Tensor:
    """All entries, row by row, as a contiguous vector."""
    return view(contiguous(input), -1)


@op
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """A view with one dimension split into several of these sizes, of which one may be -1."""
    shape, sizes = input._data.shape, integers((sizes,))
    dim = wrap_dim(dim, len(shape))
    if not (shape and sizes):
        raise RuntimeError("unflatten: sizes must be non-empty, and the tensor must have a dimension")
    known = math.prod(size for size in sizes if size != -1)
    full = [shape[dim] // known if size == -1 and known else size for size in sizes]
    if math.prod(full) != shape[dim] or min(full) < 0 or sizes.count(-1) > 1:
        raise RuntimeError(
            f"unflatten: Provided sizes {list(sizes)} don't multiply up to the size of dim {dim} ({shape[dim]}) "
            "in the input tensor"
        )
    return view(input, (*shape[:dim], *full, *shape[dim + 1 :]))


class AliasBackward0(CloneBackward0):
    pass


@method
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view` in the shape of `other`."""
    return view(input, other._data.shape)


@method
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of `other`."""
    return reshape(input, other._data.shape)
