"""Bringing tensors to a common shape or rank."""

from __future__ import annotations

from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.shapes.squeeze_unsqueeze import unsqueeze
from minigrad.ops.shapes.view_reshape import view
from minigrad.ops.toolkit import *


@method
def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view in which dimensions of size 1 repeat to the given sizes, with no copy. -1 keeps a size."""
    data = input._data
    shape, strides = _expanded(data.shape, data.strides, integers(sizes, size))
    if shape == data.shape:
        pass
    elif data.flags.forc and data.size and 0 not in shape:  # several times quicker than `broadcast_to`
        data = np.ndarray(shape, data.dtype, data, 0, strides)
    else:
        writeable, data = data.flags.writeable, np.broadcast_to(data, shape)
        data.flags.writeable = writeable
    return record_view(ExpandBackward0, data, input)


@functools.lru_cache(256)
def _expanded(given: Shape, steps: Shape, wanted: Shape) -> tuple[Shape, Shape]:
    """The shape and strides of the view."""
    added = len(wanted) - len(given)
    if added < 0:
        raise RuntimeError(
            f"expand: the number of sizes provided ({len(wanted)}) must be greater or equal to the number of "
            f"dimensions in the tensor ({len(given)})"
        )
    if added and min(wanted[:added]) < 0:
        raise RuntimeError("The expanded size of the tensor (-1) isn't allowed in a leading, non-existing dimension")
    shape, strides = list(wanted), [0] * added + list(steps)
    for dim, old in enumerate(given, added):
        if old == 1 and shape[dim] not in (1, -1):
            strides[dim] = 0
        if shape[dim] == -1:
            shape[dim] = old
        elif shape[dim] != old and (old != 1 or shape[dim] < 0):
            raise RuntimeError(
                f"The expanded size of the tensor ({shape[dim]}) must match the existing size ({old}) at non-singleton "
                f"dimension {dim}.  Target sizes: {list(wanted)}.  Tensor sizes: {list(given)}"
            )
    for dim in reversed(range(added)):  # a new dim of size 1 lies outside the next
        if shape[dim] == 1 and given:
            strides[dim] = shape[dim + 1] * strides[dim + 1]
    return tuple(shape), tuple(strides)


class ExpandBackward0(CloneBackward0):
    """Nothing to do: the backward pass sums every gradient down to the shape of its tensor."""


@method
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return expand(input, other._data.shape)


@op
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that these broadcast to: lined up from the right, a size of 1 stretches to the others."""
    sizes = [integers((shape,)) for shape in shapes]
    if any(size < 0 for shape in sizes for size in shape):
        raise RuntimeError(f"Trying to create tensor with negative dimension: {sizes}")
    return Size(broadcast_shape(*sizes))


@op
def broadcast_to(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view of the tensor broadcast to a shape, as `expand`."""
    return expand(input, integers(sizes, size))


@op
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, all expanded to the shape that they broadcast to."""
    shape = broadcast_shape(*[tensor._data.shape for tensor in tensors])
    return tuple([tensor if tensor._data.shape == shape else expand(tensor, shape) for tensor in tensors])


def listed(tensors: Sequence[Any]) -> Sequence[Tensor]:
    """Tensors given one by one, or in one list."""
    return tensors[0] if len(tensors) == 1 and isinstance(tensors[0], (list, tuple)) else tensors


def at_least_dims(ndim: int, tensors: Sequence[Any]) -> Any:
    results = []
    for tensor in listed(tensors):
        if ndim and not tensor._data.ndim:
            tensor = view(tensor, (1,) * ndim)
        while tensor._data.ndim < ndim:  # a vector becomes a row, and a matrix gets a last dim
            tensor = unsqueeze(tensor, 0 if tensor._data.ndim == 1 else -1)
        results.append(tensor)
    return results[0] if len(tensors) == 1 and isinstance(tensors[0], TensorBase) else tuple(results)


@op
def atleast_1d(*tensors: Any) -> Any:
    """Each tensor with at least one dimension: a 0-d tensor gets the shape (1,)."""
    return at_least_dims(1, tensors)


@op
def atleast_2d(*tensors: Any) -> Any:
    """Each tensor with at least two dimensions: (n,) becomes (1, n)."""
    return at_least_dims(2, tensors)


@op
def atleast_3d(*tensors: Any) -> Any:
    """Each tensor with at least three dimensions: (n,) becomes (1, n, 1), and (m, n) becomes (m, n, 1)."""
    return at_least_dims(3, tensors)
