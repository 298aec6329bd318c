"""Comparisons, logic and choosing by a mask."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.ops.creation import from_numpy
from minigrad.ops.toolkit import (
    Array,
    Grads,
    Needs,
    Node,
    Operand,
    Ops,
    TensorBase,
    Value,
    dtypes,
    elementwise,
    fitting,
    inplace,
    kernels,
    operator,
    promote,
    promote_all,
    record,
    require_tensor,
    watchable,
    wrap,
    wrong_dtype,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def _comparison(name: str, compare: np.ufunc) -> Callable[[Tensor, Operand], Tensor]:
    def function(input: Tensor, other: Operand) -> Tensor:
        require_tensor(input)
        return wrap(compare(*promote(input, other)))

    function.__name__ = function.__qualname__ = name
    return elementwise(function)


eq = _comparison("eq", np.equal)
ne = not_equal = _comparison("ne", np.not_equal)
lt = less = _comparison("lt", np.less)
le = less_equal = _comparison("le", np.less_equal)
gt = greater = _comparison("gt", np.greater)
ge = greater_equal = _comparison("ge", np.greater_equal)


def _logical(name: str, combine: np.ufunc) -> Callable[[Tensor, Tensor], Tensor]:
    def function(input: Tensor, other: Tensor) -> Tensor:
        return wrap(combine(input._data, other._data))

    function.__name__ = function.__qualname__ = name
    return elementwise(function)


logical_and = _logical("logical_and", np.logical_and)
logical_or = _logical("logical_or", np.logical_or)
logical_xor = _logical("logical_xor", np.logical_xor)


@elementwise
def logical_not(input: Tensor) -> Tensor:
    return wrap(np.logical_not(input._data))


def _bitwise(name: str, combine: np.ufunc) -> Callable[[Operand, Operand], Tensor]:
    def function(input: Operand, other: Operand) -> Tensor:
        require_tensor(input, other)
        a, b = promote(input, other)
        _refuse_float(a, name)
        return wrap(combine(a, b))

    function.__name__ = function.__qualname__ = name
    return elementwise(function)


def _refuse_float(data: Array, name: str) -> None:
    if data.dtype.kind == "f":
        raise wrong_dtype(data, f"{name}_cpu")


bitwise_and = _bitwise("bitwise_and", np.bitwise_and)
bitwise_or = _bitwise("bitwise_or", np.bitwise_or)
bitwise_xor = _bitwise("bitwise_xor", np.bitwise_xor)
bitwise_left_shift = _bitwise("bitwise_left_shift", np.left_shift)
bitwise_right_shift = _bitwise("bitwise_right_shift", np.right_shift)


@elementwise
def bitwise_not(input: Tensor) -> Tensor:
    _refuse_float(input._data, "bitwise_not")
    return wrap(~input._data)


@watchable
def _invert(input: Tensor) -> Tensor:
    if input._data.dtype.kind == "f":
        raise TypeError("~ (operator.invert) is only implemented on integer and Boolean-type tensors")
    return bitwise_not(input)


@elementwise
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    if input is None and other is None:
        return tuple(wrap(index.astype(np.int64)) for index in np.atleast_1d(condition._data).nonzero())
    if condition._data.dtype.kind not in "bu":
        kind = dtypes.legacy_name(condition._data.dtype)
        raise RuntimeError(f"where expected condition to be a boolean tensor, but got a tensor with dtype {kind}")
    choices = promote_all(input, other)
    for choice in input, other:
        if not isinstance(choice, TensorBase) and choices[0].dtype.char not in kernels.NARROW:
            fitting(choice, choices[0].dtype)
    return record(WhereBackward0, np.where(condition._data, *choices), (input, other), condition)


class WhereBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, condition: Value) -> Grads:
        return needs[0] and xp.where(condition, grad, 0.0), needs[1] and xp.where(condition, 0.0, grad)


@watchable
def _where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    return where(condition, input, other)


def _equals(input: Tensor, other: Any) -> Tensor:
    """``==`` is the one comparison for which PyTorch takes an array."""
    return eq(input, from_numpy(other) if isinstance(other, np.ndarray) else other)


class ComparingMethods:
    __slots__ = ()

    eq, ne, lt, le, gt, ge = eq, ne, lt, le, gt, ge
    not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge
    eq_, ne_, lt_, le_, gt_, ge_ = inplace(eq), inplace(ne), inplace(lt), inplace(le), inplace(gt), inplace(ge)
    not_equal_, less_, less_equal_, greater_, greater_equal_ = ne_, lt_, le_, gt_, ge_
    __eq__, __ne__ = operator(_equals), operator(ne)  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = operator(lt), operator(le), operator(gt), operator(ge)
    __hash__ = object.__hash__

    logical_and, logical_and_ = logical_and, inplace(logical_and)
    logical_or, logical_or_ = logical_or, inplace(logical_or)
    logical_xor, logical_xor_ = logical_xor, inplace(logical_xor)
    logical_not, logical_not_ = logical_not, inplace(logical_not)
    bitwise_and, bitwise_and_ = bitwise_and, inplace(bitwise_and)
    bitwise_or, bitwise_or_ = bitwise_or, inplace(bitwise_or)
    bitwise_xor, bitwise_xor_ = bitwise_xor, inplace(bitwise_xor)
    bitwise_not, bitwise_not_ = bitwise_not, inplace(bitwise_not)
    bitwise_left_shift, bitwise_left_shift_ = bitwise_left_shift, inplace(bitwise_left_shift)
    bitwise_right_shift, bitwise_right_shift_ = bitwise_right_shift, inplace(bitwise_right_shift)
    __and__ = __rand__ = operator(bitwise_and)
    __or__ = __ror__ = operator(bitwise_or)
    __xor__ = __rxor__ = operator(bitwise_xor)
    __lshift__, __rlshift__ = operator(bitwise_left_shift), operator(bitwise_left_shift, reflected=True)
    __rshift__, __rrshift__ = operator(bitwise_right_shift), operator(bitwise_right_shift, reflected=True)
    __iand__, __ior__, __ixor__ = operator(bitwise_and_), operator(bitwise_or_), operator(bitwise_xor_)
    __ilshift__, __irshift__ = operator(bitwise_left_shift_), operator(bitwise_right_shift_)
    __invert__ = _invert

    where = _where_method
