"""Powers and roots."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@op
def pow(input: Operand, exponent: Operand) -> Tensor:
    """``input ** exponent``, where either may be a number."""
    a, b = promote(input, exponent)
    if not isinstance(exponent, TensorBase):
        if b is not exponent:  # `promote` passes on a Python number only beside a float tensor
            exponent = number(exponent)
            require_tensor(input)
        if a.dtype.kind in FLOATING:
            return record(PowBackward0, _like(_power(a, exponent), a), (input,), input, exponent)
        if exponent < 0:
            raise RuntimeError("Integers to negative integer powers are not allowed.")
        fitting(exponent, a.dtype)
    if a.dtype.kind == "b" and isinstance(exponent, TensorBase):
        require_float(a, "pow")
    if a.dtype.kind not in FLOATING:
        return wrap(_like(_integer_power(a, b), a, b))
    if isinstance(input, TensorBase):
        result = _like(elementary.power(a, b), a, b)
        return record(PowBackward1, result, (input, exponent), input, exponent, result)
    result = np.power(a, b, order="C")
    return record(PowBackward2, result, (exponent,), number(input), exponent, result)


def _like(result: Array, *operands: Array) -> Array:
    """`pow` lays out its own result, since PyTorch leaves that of ``2 ** x`` in row order."""
    is_plain = result.ndim < 2 or (len(operands) == 1 and operands[0].flags.c_contiguous)
    return result if is_plain else kernels.laid_out(result, operands)


def _power(base: Array, exponent: float) -> Array:
    if base.dtype.char in kernels.NARROW:
        return np.power(base, exponent)
    # NumPy has short cuts for 0.5 and -1; its general power is a hundred times slower than multiplying.
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if exponent == 4:
        return np.square(base * base)
    if exponent in (-2, -0.5):
        return 1 / base**-exponent
    return (
        base**exponent if base.size < kernels.SMALL or exponent in (-1, 0, 0.5, 1) else elementary.power(base, exponent)
    )


def _integer_power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind == "b":
        return base | ~exponent
    # A negative power rounds towards zero, unless the base is 1 or -1.
    return np.power(base, np.abs(exponent)) * ((exponent >= 0) | (np.abs(base) == 1))


class PowBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, exponent: float) -> Grads:
        if exponent == 0:
            return (xp.zeros_like(grad),)
        if xp.records:
            return (grad * xp.scale(input ** (exponent - 1), exponent),)
        return (grad * (input + input if exponent == 2 else _power(input, exponent - 1) * exponent),)


class PowBackward1(Node):
    @blockwise
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, exponent: Value, result: Value) -> Grads:
        # x⁰ is 1 and 0ʸ is constant for y ≥ 0, so both are flat, though their formulas give NaN at x = 0.
        base, power = xp.type_as(input, result), xp.type_as(exponent, result)
        return (
            needs[0] and xp.where(power == 0, 0.0, grad * (power * base ** (power - 1))),
            needs[1] and grad * xp.where((base == 0) & (power >= 0), 0.0, result * xp.log(base)),
        )


class PowBackward2(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: float, exponent: Value, result: Value) -> Grads:
        slope = result * float(np.log(float(input)))
        return (grad * (xp.where(exponent >= 0, 0.0, slope) if input == 0 else slope),)


@elementwise
def square(input: Tensor) -> Tensor:
    """x²."""
    return pow(input, 2)


@elementwise
def sqrt(input: Tensor) -> Tensor:
    """√x, and NaN for negative x."""
    result = np.sqrt(floating(input))
    return record(SqrtBackward0, result, (input,), result)


class SqrtBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad / xp.scale(result, 2),)


@elementwise
@widened
def rsqrt(input: Tensor) -> Tensor:
    """1 / √x."""
    result = 1 / np.sqrt(floating(input))
    return record(RsqrtBackward0, result, (input,), result)


class RsqrtBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, result: Value) -> Grads:
        return (grad * -0.5 * (result**3 if xp.records else result * result * result),)


@elementwise
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`pow` in float64."""
    return pow(*[each.double() if isinstance(each, TensorBase) else float(number(each)) for each in (input, exponent)])


def float_power_in_place(input: Tensor, exponent: Operand) -> Tensor:
    """``input ** exponent``, for a float64 input."""
    if input.dtype is not dtypes.float64:
        raise RuntimeError(
            f"the base given to float_power_ has dtype {input.dtype} but the result requires torch.float64"
        )
    return float_power(input, exponent)
