"""Views made by choosing strides: sliding windows, and direct access to the block of memory behind a tensor."""

from __future__ import annotations

from minigrad.core.base import count_write
from minigrad.core.mode import mode as grad_mode
from minigrad.core.writing import check_writable
from minigrad.kernels.memory import positions_in
from minigrad.ops.creation.options import new_shape
from minigrad.ops.shapes.view_reshape import ViewBackward0
from minigrad.ops.toolkit import *
from minigrad.storage import TypedStorage, UntypedStorage


@method
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of `size` entries along a dimension, `step` apart. A new last dimension holds each."""
    data, dim = input._data, wrap_dim(dimension, input._data.ndim)
    length = data.shape[dim] if data.ndim else 1
    if not 0 <= size <= length:
        raise RuntimeError(f"maximum size for tensor at dimension {dim} is {length} but size is {size}")
    if step <= 0:
        raise RuntimeError(f"step is {step} but must be > 0")
    return record_view(UnfoldBackward0, _windows(data, dim, size, step), input, data.shape, dim, size, step)


def _windows(data: Array, dim: int, size: int, step: int) -> Array:
    if not data.ndim:
        return data[None][:size]
    shape, strides = [*data.shape, size], [*data.strides, data.strides[dim]]
    shape[dim], strides[dim] = (shape[dim] - size) // step + 1, strides[dim] * step
    return np.lib.stride_tricks.as_strided(data, shape, strides)


class UnfoldBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, dim: int, size: int, step: int
    ) -> Grads:
        return (unfold_backward(grad, self_sym_sizes, dim, size, step),)


class UnfoldBackwardBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, size: int, step: int) -> Grads:
        return (xp.unfold(grad, dim, size, step),)


@fused(UnfoldBackwardBackward0)
def unfold_backward(grad_output: Array, shape: Shape, dim: int, size: int, step: int) -> Array:
    result = np.zeros(shape, grad_output.dtype)
    windows = _windows(result, dim, size, step)
    # Windows overlap, but their first `step` entries never do, and nor do the next `step`.
    width = step if step > 4 else 1  # NumPy is slow along very short rows
    for start in range(0, size, width):
        windows[..., start : start + width] += grad_output[..., start : start + width]
    return result


def _storage(data: Array) -> tuple[Array, int]:
    """The block of memory that an array looks into, as a vector, and the position at which the array starts."""
    owner = link = data
    while (link := getattr(link, "base", None)) is not None:
        owner = link if isinstance(link, np.ndarray) else owner
    block = owner.ravel("K")
    if block.size and not np.may_share_memory(block, owner):
        raise NotImplementedError("minigrad does not support reaching into foreign memory that has gaps")
    offset = (data.ctypes.data - block.ctypes.data) // data.itemsize if block.size else 0
    return block.view(data.dtype), offset


@method
def storage(input: Tensor) -> TypedStorage:
    """The whole block of memory that the tensor looks into, as entries of its type."""
    return TypedStorage(_storage(input._data)[0])


@method
def untyped_storage(input: Tensor) -> UntypedStorage:
    """The whole block of memory that the tensor looks into, as bytes."""
    return storage(input).untyped()


@method
def storage_offset(input: Tensor) -> int:
    """How many entries into its block of memory the tensor starts."""
    return _storage(input._data)[1]


@op
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """Any view of the tensor's memory: entry [i, j] lies at storage_offset + i · stride[0] + j · stride[1]."""
    block, offset = _storage(input._data)
    result = _strided(block, size, stride, offset if storage_offset is None else storage_offset)
    return record_view(StridedBackward, result, input, (block, input._data, result[...]))


def _strided(block: Array, size: Sequence[int], stride: Sequence[int], offset: int) -> Array:
    size, stride = new_shape((size,)), integers((stride,))
    if len(size) != len(stride):
        raise RuntimeError("mismatch in length of strides and shape")
    if min((offset, *stride)) < 0:
        raise RuntimeError(f"Negative strides and offsets are not supported, got {list(stride)} and {offset}")
    if 0 not in size and offset + sum((count - 1) * step for count, step in zip(size, stride)) >= block.size:
        raise RuntimeError(
            f"setStorage: sizes {list(size)}, strides {list(stride)} and storage offset {offset} "
            f"are out of bounds for storage of {block.size} elements"
        )
    return np.lib.stride_tricks.as_strided(block[offset:], size, [step * block.itemsize for step in stride])


class StridedBackward(Node, name="AsStridedBackward0"):
    def backward(self, xp: Ops, grad: Value, needs: Needs, places: tuple[Array, Array, Array]) -> Grads:
        """Add the gradient up in the shape of the memory. Elements of the input that share a place share its sum."""
        block, before, after = places  # only their addresses and strides are read
        written, read = positions_in(block, after), positions_in(block, before)
        grad = xp.cast(grad, np.dtype(np.float64))  # very many windows may read one place
        total = xp.put(xp.new_zeros(grad, block.shape), wrap(written), grad, True)
        sharers = np.bincount(read.reshape(-1).astype(np.intp))[read].astype(block.dtype)
        return (xp.take(total, wrap(read)) / xp.from_tensor(wrap(sharers)),)


class AsStridedBackward1(StridedBackward):
    pass


@method
def resize_(
    input: Tensor, *sizes: Any, size: Sequence[int] | None = None, memory_format: formats.memory_format | None = None
) -> Tensor:
    """Look at the same memory, from the same start and with no gaps, in another shape. It grows if it has to."""
    shape = new_shape(sizes, size)
    if input.requires_grad:
        raise RuntimeError("cannot resize variables that require grad")
    if shape != input._data.shape or memory_format is not None:
        steps = formats.strides(formats.empty(shape, dtypes.BOOL, memory_format or formats.contiguous_format))
        block, offset = _storage(input._data)
        values = block[offset : offset + math.prod(shape)]
        if values.size < math.prod(shape):
            values, input._view = np.concatenate([values, np.zeros(math.prod(shape) - values.size, block.dtype)]), None
        input._data = _strided(values, shape, steps, 0)
        count_write(input)
    return input


@op
def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: formats.memory_format | None = None) -> Tensor:
    """`resize_` to the shape of another tensor."""
    if memory_format is formats.preserve_format:
        memory_format = formats.suggested(the_template._data)
    return resize_(input, the_template._data.shape, memory_format=memory_format)


@method
def resize(input: Tensor, *sizes: int) -> Tensor:
    """An old way to `reshape`: the number of entries must stay the same."""
    warnings.warn("non-inplace resize is deprecated", stacklevel=3)
    data = input._data
    if math.prod(sizes) != data.size:
        raise RuntimeError(f"requested resize to {list(sizes)}, but the tensor has a size of {list(data.shape)}")
    if data.flags.c_contiguous:
        return record_view(ResizeBackward, data.reshape(sizes), input, data.shape)
    return record(ResizeBackward, data.copy().reshape(sizes), (input,), data.shape)


class ResizeBackward(ViewBackward0):
    pass


@method
def resize_as(input: Tensor, tensor: Tensor) -> Tensor:
    """`resize` to the shape of another tensor."""
    return resize(input, *tensor._data.shape)


@method
def set_(
    input: Tensor,
    source: Tensor | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Let go of this tensor's memory, and share that of `source`."""
    data = np.empty(0, input._data.dtype) if source is None else source._data
    same_dtype(input._data, data)
    check_writable(input, ())
    if grad_mode.recording and (input.requires_grad or (source is not None and source.requires_grad)):
        raise NotImplementedError("minigrad does not support set_ on tensors that require grad, outside no_grad")
    if size is not None:
        block, offset = _storage(data)
        steps = stride or [math.prod(size[dim + 1 :]) for dim in range(len(size))]
        data = _strided(block, size, steps, offset + storage_offset)
    input._data, input._view, input._accumulator = data, None, None
    count_write(input)
    return input
