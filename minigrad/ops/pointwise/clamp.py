"""Holding values between bounds."""

from __future__ import annotations

from minigrad.ops.toolkit import *


@elementwise
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Move each entry into [min, max]; one bound may be left out. An entry that was moved gets no gradient."""
    if min is None and max is None:
        raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
    if isinstance(min, TensorBase | None) and isinstance(max, TensorBase | None):
        return record(ClampBackward0, _between_tensors(input, min, max), (input, min, max), input, min, max)
    min, max = _constant(min, input), _constant(max, input)
    return record(ClampBackward1, _between_numbers(input, min, max), (input,), input, min, max)


def _constant(bound: Any, input: Tensor) -> Any:
    if isinstance(bound, TensorBase) and (bound._data.ndim or bound._requires_grad):
        raise TypeError("clamp() received an invalid combination of arguments: give two tensors or two numbers")
    if bound is not None and input._data.dtype.char in kernels.NARROW:  # the derivative must see the rounded bound
        return input._data.dtype.type(fitting(bound, input._data.dtype)).item()
    return bound if bound is None or type(bound) is float else number(bound)


def _between_numbers(input: Tensor, min: Any, max: Any) -> Array:
    data = input._data
    if data.dtype.kind not in FLOATING:
        data = promote_all(input, *[bound for bound in (min, max) if bound is not None])[0]
        if data.dtype.kind == "b":
            require_float(data, "clamp")
    result = data.clip(min and fitting(min, data.dtype), max and fitting(max, data.dtype))
    return result if result.dtype is data.dtype else result.astype(data.dtype)  # NumPy clips bfloat16 in float32


def _between_tensors(input: Tensor, min: Operand | None, max: Operand | None) -> Array:
    result, *bounds = promote_all(wrap(input._data), *[bound for bound in (min, max) if bound is not None])
    if min is not None:
        result = np.maximum(result, bounds[0])
    return result if max is None else np.minimum(result, bounds[-1])


class ClampBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, min: Value, max: Value) -> Grads:
        # A value that sits on a bound keeps its gradient.
        inside = input <= max if min is None else input >= min if max is None else (input >= min) & (input <= max)
        return (only_where(xp, inside, grad),)


class ClampBackward0(ClampBackward1):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, min: Value, max: Value) -> Grads:
        input, min, max = (value if value is None else xp.type_as(value, grad) for value in (input, min, max))
        # Where the bounds cross, the result is `max`.
        return (
            needs[0] and super().backward(xp, grad, needs, input, min, max)[0],
            needs[1] and only_where(xp, input < min if max is None else (input < min) & (min < max), grad),
            needs[2] and only_where(xp, input > max if min is None else (input > max) | (max < min), grad),
        )


@elementwise
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """Raise the entries below `min` to it."""
    if isinstance(min, TensorBase):
        return record(ClampMinBackward1, _between_tensors(input, min, None), (input, min), input, min)
    min = _constant(number(min), input)
    return record(ClampMinBackward0, _between_numbers(input, min, None), (input,), input, min)


class ClampMinBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, min: Value) -> Grads:
        return (only_where(xp, input >= min, grad),)


class ClampMinBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, min: Value) -> Grads:
        return needs[0] and only_where(xp, input >= min, grad), needs[1] and only_where(xp, input < min, grad)


@elementwise
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """Lower the entries above `max` to it."""
    if isinstance(max, TensorBase):
        return record(ClampMaxBackward1, _between_tensors(input, None, max), (input, max), input, max)
    max = _constant(number(max), input)
    return record(ClampMaxBackward0, _between_numbers(input, None, max), (input,), input, max)


class ClampMaxBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, max: Value) -> Grads:
        return (only_where(xp, input <= max, grad),)


class ClampMaxBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, max: Value) -> Grads:
        return needs[0] and only_where(xp, input <= max, grad), needs[1] and only_where(xp, input > max, grad)


clip = clamp
