"""Choosing elements with a mask of booleans, and finding where a mask is true."""

from __future__ import annotations

from typing import Literal, overload

from minigrad.ops.creation.copy_fill import filler
from minigrad.ops.toolkit import *


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand, *, out: Out = ...) -> Tensor: ...
@elementwise
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """`input` where the condition holds, and `other` elsewhere.

    Given the condition alone, the indices at which it holds: one tensor for each dimension.
    """
    if input is None and other is None:
        return tuple(wrap(index.astype(np.int64, copy=False)) for index in index_kernels.nonzero(condition._data))
    if condition._data.dtype.char not in "?B":
        kind = dtypes.legacy_name(condition._data.dtype)
        raise RuntimeError(f"where expected condition to be a boolean tensor, but got a tensor with dtype {kind}")
    are_tensors = isinstance(input, TensorBase) and isinstance(other, TensorBase)
    choices = tensor_pair(input, other) if are_tensors else promote_all(input, other)  # type: ignore[arg-type]
    for choice in input, other:
        if not isinstance(choice, TensorBase) and choices[0].dtype.char not in kernels.NARROW:
            fitting(choice, choices[0].dtype)
    return record(WhereBackward0, np.where(condition._data, *choices), (input, other), condition)


class WhereBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, condition: Value) -> Grads:
        return needs[0] and xp.where(condition, grad, 0.0), needs[1] and xp.where(condition, 0.0, grad)


@watchable
def where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, and `other` elsewhere."""
    return where(condition, input, other)


@op
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where the mask is True, and the input elsewhere."""
    data = input._data
    result = kernels.masked_fill(data, _booleans(mask, "masked_fill"), filler(value, data.dtype, "masked_fill"))
    if isinstance(value, TensorBase) and data.dtype.kind in FLOATING:
        return record(MaskedFillBackward1, result, (input, value), mask)
    return record(MaskedFillBackward0, result, (input,), mask)


def _booleans(mask: Tensor, name: str) -> Array:
    if mask._data.dtype.kind != "b":
        raise RuntimeError(f"{name} only supports boolean masks, but got mask with dtype {mask.dtype}")
    return mask._data


class MaskedFillBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mask: Value) -> Grads:
        return (xp.masked_fill(grad, mask, 0),)


class MaskedFillBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mask: Value) -> Grads:
        return needs[0] and xp.masked_fill(grad, mask, 0), needs[1] and xp.masked_fill(grad, ~mask, 0)


@op
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The entries where the mask is True, copied into a 1-D tensor."""
    data, chosen = _spread_out(input._data, _booleans(mask, "masked_select"))
    return record(MaskedSelectBackward0, data[chosen], (input,), input, mask)


def _spread_out(data: Array, mask: Array) -> Sequence[Array]:
    return (data, mask) if data.shape == mask.shape else np.broadcast_arrays(data, mask)


class MaskedSelectBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, mask: Value) -> Grads:
        return (xp.masked_scatter(xp.new_zeros(grad, broadcast_shape(input.shape, mask.shape)), mask, grad),)


@op
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Fill the places where the mask is True with the entries of `source`, one after another."""
    same_dtype(input._data, source._data)
    data, chosen = _spread_out(input._data, _booleans(mask, "masked_scatter"))
    count = np.count_nonzero(chosen)
    if count > source._data.size:
        raise RuntimeError("Number of elements of source < number of ones in mask")
    result = data.copy()
    result[chosen] = source._data.reshape(-1)[:count]
    return record(MaskedScatterBackward0, result, (input, source), mask, source._data.shape)


class MaskedScatterBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mask: Value, source_sym_sizes: Shape) -> Grads:
        used = xp.masked_select(grad, mask)
        unused = xp.new_zeros(grad, (math.prod(source_sym_sizes) - len(used),))
        return needs[0] and xp.masked_fill(grad, mask, 0), xp.cat([used, unused]).reshape(source_sym_sizes)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = ..., out: Out = ...) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@op
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The indices of the entries that are not 0: a row for each or, `as_tuple`, a tensor for each dimension."""
    data = input._data
    columns = np.asarray(index_kernels.nonzero(data), np.int64)
    return tuple(map(wrap, columns)) if as_tuple else wrap(columns[: data.ndim].T)


@op
def argwhere(input: Tensor) -> Tensor:
    """The indices of the entries that are not 0, a row for each."""
    return nonzero(input)
