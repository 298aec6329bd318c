"""Logic, on truth values and on bits."""

from __future__ import annotations

from minigrad.ops.toolkit import *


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
    """True where the entry is 0."""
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
    """Flip every bit of an integer, or negate a bool."""
    _refuse_float(input._data, "bitwise_not")
    return wrap(~input._data)


@watchable
def invert(input: Tensor) -> Tensor:
    """``~input``: flip every bit of an integer, or negate a bool."""
    if input._data.dtype.kind == "f":
        raise TypeError("~ (operator.invert) is only implemented on integer and Boolean-type tensors")
    return bitwise_not(input)
