"""Logic, on truth values and on bits."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """True where neither entry is 0."""
    return wrap(np.logical_and(input._data, other._data))


@elementwise
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """True where at least one of the two entries is not 0."""
    return wrap(np.logical_or(input._data, other._data))


@elementwise
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """True where exactly one of the two entries is not 0."""
    return wrap(np.logical_xor(input._data, other._data))


@elementwise
def logical_not(input: Tensor) -> Tensor:
    """True where the entry is 0."""
    return wrap(np.logical_not(input._data))


def _bitwise(name: str, combine: np.ufunc, input: Operand, other: Operand) -> Tensor:
    require_tensor(input, other)
    a, b = promote(input, other)
    _refuse_float(a, name)
    return wrap(combine(a, b))


def _refuse_float(data: Array, name: str) -> None:
    if data.dtype.kind in FLOATING:
        raise wrong_dtype(data, f"{name}_cpu")


@elementwise
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """``input & other``: the bits that are set in both."""
    return _bitwise("bitwise_and", np.bitwise_and, input, other)


@elementwise
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """``input | other``: the bits that are set in either."""
    return _bitwise("bitwise_or", np.bitwise_or, input, other)


@elementwise
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """``input ^ other``: the bits that are set in just one."""
    return _bitwise("bitwise_xor", np.bitwise_xor, input, other)


@elementwise
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """``input << other``: input · 2^other."""
    return _bitwise("bitwise_left_shift", np.left_shift, input, other)


@elementwise
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """``input >> other``: input / 2^other, rounded down."""
    return _bitwise("bitwise_right_shift", np.right_shift, input, other)


@elementwise
def bitwise_not(input: Tensor) -> Tensor:
    """Flip every bit of an integer, or negate a bool."""
    _refuse_float(input._data, "bitwise_not")
    return wrap(~input._data)


@watchable
def invert(input: Tensor) -> Tensor:
    """``~input``: flip every bit of an integer, or negate a bool."""
    if input._data.dtype.kind in FLOATING:
        raise TypeError("~ (operator.invert) is only implemented on integer and Boolean-type tensors")
    return bitwise_not(input)
