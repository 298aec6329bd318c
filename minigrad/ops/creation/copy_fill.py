"""Filling a tensor with other values."""

from __future__ import annotations

from minigrad.core.views import CopyBackwards
from minigrad.core.writing import check_overlap
from minigrad.kernels.memory import check_not_expanded
from minigrad.ops.creation.clone_to import cast as cast_to, detach
from minigrad.ops.creation.options import fill_value_for
from minigrad.ops.toolkit import *
from minigrad.ops.updates import clearing, updating


@method
def copy(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """The values of `src`, broadcast to the shape of `input` and cast to its type."""
    source = src._data if isinstance(src, TensorBase) else np.asarray(number(src))
    if input._is_destination and source is not input._data:  # a copy onto itself is always allowed
        check_overlap(input, (src,))
    result = destination(input)
    if source.shape != result.shape and broadcast_shape(result.shape, source.shape) != result.shape:
        raise RuntimeError(
            f"output with shape {list(result.shape)} doesn't match the broadcast shape {list(source.shape)}"
        )
    result[...] = source
    return record(CopyBackwards, result, (input, src)) if result.dtype.kind in FLOATING else wrap(result)


def contiguous_destination(input: Tensor) -> Array:
    """`destination`, for the ops whose copy is in row order whatever the order of the input."""
    return destination(input) if input._is_destination else input._data.copy()


def filler(value: Operand, kind: np.dtype, name: str) -> float:
    """The number that an op fills with, which may be given as a 0-d tensor."""
    return fitting(_single(value, name), kind)


def _single(value: Any, name: str) -> Any:
    if isinstance(value, TensorBase) and value._data.ndim:
        raise RuntimeError(
            f"{name} only supports a 0-dimensional value tensor, but got tensor with {value._data.ndim} dimension(s)."
        )
    return value


@op
def fill(input: Tensor, value: Operand) -> Tensor:
    """A tensor like `input` with `value` in every entry."""
    return _filled(formats.empty_like(input._data), input, value, FillBackward0, FillBackward1)


@method
def _fill(input: Tensor, value: Operand) -> Tensor:
    """The same, with the names that PyTorch gives to the nodes of `fill_`."""
    return _filled(destination(input), input, value, FillBackward2, FillBackward3)


def _filled(result: Array, input: Tensor, value: Operand, by_number: type[Node], by_tensor: type[Node]) -> Tensor:
    if not isinstance(value, TensorBase):
        result.fill(fill_value_for(result, value))
    else:  # which is cast, whatever it holds
        check_not_expanded(result)
        result[...] = cast_to(detach(_single(value, "fill_")), result.dtype)._data
    if result.dtype.kind in FLOATING and isinstance(value, TensorBase):
        return record(by_tensor, result, (input, value))
    return record(by_number, result, (input,))


class FillBackward0(FlatBackward):
    pass


class FillBackward1(CopyBackwards):
    name = Node.name


class FillBackward2(FlatBackward):
    pass


class FillBackward3(FillBackward1):
    pass


@method
def zero(input: Tensor) -> Tensor:
    """A tensor like `input` with 0 in every entry."""
    result = destination(input)
    result.fill(0)
    return record(ZeroBackward0, result, (input,))


class ZeroBackward0(FlatBackward):
    pass


copy_ = updating(inplace(copy, allow_overlap=True), kernels.copy_)
named(copy_, "copy_", "Overwrite the entries with those of `src`, which is broadcast and cast to fit.")
fill_ = named(inplace(_fill, allow_overlap=True), "fill_", "Set every entry to `value`, in place.")
zero_ = named(clearing(inplace(zero, allow_overlap=True)), "zero_", "Set every entry to 0, in place.")
zero_.is_function = fill_.is_function = True  # type: ignore[attr-defined]


@watchable
def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each entry x by ``callable(x)``, in a Python loop that autograd does not see."""
    if input.requires_grad:
        raise RuntimeError("Can't call apply_() on Variable that requires grad. Use var.detach().apply_() instead.")
    values = [number(callable(value)) for value in input._data.reshape(-1).tolist()]
    return copy_(input, wrap(np.array(values).reshape(input._data.shape)))
