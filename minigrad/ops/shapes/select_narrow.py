"""Views of one entry, or of one range, along a dim."""

from __future__ import annotations

from minigrad.ops.toolkit import *

WHOLE = slice(None)


@op
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one slice along `dim`, without that dimension: ``select(x, 1, i)`` is ``x[:, i]``."""
    shape = input._data.shape
    if not shape:
        raise IndexError("select() cannot be applied to a 0-dim tensor.")
    dim = wrap_dim(dim, len(shape))
    return select_along(input, dim, index.__index__(), dim)


def select_along(input: Tensor, dim: int, index: int, reported_dim: int) -> Tensor:
    data = input._data
    if not -data.shape[dim] <= index < data.shape[dim]:
        raise IndexError(f"index {index} is out of bounds for dimension {reported_dim} with size {data.shape[dim]}")
    key = (WHOLE,) * dim + (index, ...)  # with the dots, NumPy gives a 0-d view where it would give a scalar
    return record_view(SelectBackward0, data[key], input, data.shape, key)


class SelectBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, key: Any) -> Grads:
        return (select_backward(grad, self_sym_sizes, key),)


class SelectBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, key: Any) -> Grads:
        return (grad[key],)


def _embed(grad_output: Array, shape: Shape, key: Any) -> Array:
    result = np.zeros(shape, grad_output.dtype)
    result[key] = grad_output
    return result


select_backward = fused(SelectBackwardBackward0)(_embed)


def slice_along(input: Tensor, dim: int, part: slice) -> Tensor:
    if part.step is not None and part.step <= 0:
        raise ValueError("step must be greater than zero" if part.step else "slice step cannot be zero")
    data = input._data
    if isinstance(part.start, TensorBase) or isinstance(part.stop, TensorBase):  # they may change before backward
        part = slice(*part.indices(data.shape[dim]))
    key = (WHOLE,) * dim + (part,)
    return record_view(SliceBackward0, data[key], input, data.shape, key)


class SliceBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, key: Any) -> Grads:
        return (slice_backward(grad, self_sym_sizes, key),)


class SliceBackwardBackward0(SelectBackwardBackward0):
    pass


slice_backward = fused(SliceBackwardBackward0)(_embed)


@op
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` slices along `dim`: ``narrow(x, 1, s, n)`` is ``x[:, s : s + n]``."""
    dim, size = dim_and_size(input, dim, "narrow")
    if isinstance(start, TensorBase) and (start._data.ndim or start._data.dtype.kind not in "iu"):
        raise RuntimeError("start must be an 0-dim integral Tensor.")
    start, length = integers((start, length))
    if length < 0:
        raise RuntimeError("narrow(): length must be non-negative.")
    if not -size <= start <= size:
        raise IndexError(f"start out of range (expected to be in range of [{-size}, {size}], but got {start})")
    start += size if start < 0 else 0
    if start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return slice_along(input, dim, slice(start, start + length))


def dim_and_size(input: Tensor, dim: int, name: str) -> tuple[int, int]:
    shape = input._data.shape
    if not shape:
        raise RuntimeError(f"{name} expects at least a 1-dimensional tensor")
    dim = wrap_dim(dim, len(shape))
    return dim, shape[dim]
