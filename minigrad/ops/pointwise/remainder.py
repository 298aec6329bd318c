"""Division with a remainder, and common divisors."""

from __future__ import annotations

from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.pointwise.arithmetic import check_divisor
from minigrad.ops.toolkit import *


@elementwise
@widened
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """``input // other``: the quotient, rounded down."""
    a, b = promote(input, other)
    check_divisor(a, b)
    return without_derivative("floor_divide", elementary.floor_divide(a, b), input, other)


@elementwise
def remainder(input: Operand, other: Operand) -> Tensor:
    """Python's ``%``, which has the sign of the divisor."""
    require_tensor(input, other)
    a, b = promote(input, other)
    check_divisor(a, b)
    if not isinstance(input, TensorBase):
        return without_derivative("remainder", a % b, other)
    if isinstance(other, TensorBase):
        return record(RemainderBackward1, elementary.remainder(a, b), (input, other), input, other)
    return record(RemainderBackward0, elementary.remainder(a, b), (input,))


class RemainderBackward0(CloneBackward0):
    pass


class RemainderBackward1(Node):
    read_by = {"input": 1, "other": 1}
    rounding_mode = "floor"

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, other: Value) -> Grads:
        return grad, needs[1] and -grad * xp.div(input, other, rounding_mode=self.rounding_mode)


@elementwise
def fmod(input: Tensor, other: Operand) -> Tensor:
    """C's ``%``, which has the sign of the dividend."""
    require_tensor(input)
    a, b = promote(input, other)
    check_divisor(a, b)
    if isinstance(other, TensorBase):
        return record(FmodBackward1, elementary.fmod(a, b), (input, other), input, other)
    return record(FmodBackward0, elementary.fmod(a, b), (input,))


class FmodBackward0(CloneBackward0):
    pass


class FmodBackward1(RemainderBackward1):
    rounding_mode = "trunc"


@elementwise
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of each pair of integers."""
    return wrap(np.gcd(*_integer_pair("gcd", input, other)))


@elementwise
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of each pair of integers."""
    return wrap(np.abs(np.lcm(*_integer_pair("lcm", input, other))))


def _integer_pair(name: str, input: Tensor, other: Tensor) -> tuple[Array, Array]:
    a, b = tensor_pair(input, other)
    if a.dtype.kind not in "iu":
        raise wrong_dtype(a, name)
    return a, b
