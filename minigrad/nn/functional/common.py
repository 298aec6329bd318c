"""Small pieces that several families of functions share."""

from __future__ import annotations

from typing import NamedTuple

from minigrad.ops.creation.clone_to import CloneBackward0
from minigrad.ops.toolkit import *
from minigrad.ops.updates import is_tracked


def refuse_gradient(function: str, **arguments: Tensor | None) -> None:
    for name, tensor in arguments.items():
        if tensor is not None and is_tracked(tensor):
            raise RuntimeError(
                f"The function '{function}' is not differentiable with respect to argument '{name}'. "
                "This input cannot have requires_grad True."
            )


def floored(input: Tensor, lowest: float) -> Tensor:
    """Raise small values to `lowest` without the graph knowing, so that they still get their gradient."""
    return record(CloneBackward0, np.maximum(input._data, lowest), (input,))


_rearranged = fused(CloneBackward0)(formats.arranged)


def in_format(grad: Value, format: formats.memory_format) -> Value:
    """A gradient in the format that PyTorch gives it."""
    data = grad._data if isinstance(grad, TensorBase) else grad
    return grad if format is formats.contiguous_format and data.flags.c_contiguous else _rearranged(grad, format)


# Inside its own composite functions, PyTorch gives a difference with a constant this node. See also `ops.shift`.


def minus(input: Tensor, constant: float) -> Tensor:
    return record(SubBackward1, np.subtract(*promote(input, constant)), (input,))


class SubBackward1(CloneBackward0):
    pass


# Picking elements by their flat positions, and putting them back. Each is the derivative of the other.


class PickBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, positions: Array, shape: Shape) -> Grads:
        return (place(grad, positions, shape, True),)


@fused(PickBackward0)
def pick(input: Array, positions: Array, shape: Shape) -> Array:
    return input.take(positions)


class PlaceBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, positions: Array, shape: Shape) -> Grads:
        return (pick(grad, positions, shape),)


@fused(PlaceBackward0)
def place(values: Array, positions: Array, shape: Shape, accumulate: bool) -> Array:
    result = np.zeros(shape, values.dtype)
    if accumulate:
        np.add.at(result.ravel(), positions.ravel(), values.ravel())
    else:
        result.ravel()[positions] = values
    return result


class Kept(NamedTuple):
    """A forward pass's by-product, and what its input then held: a write through ``.data`` leaves no other trace."""

    value: Array
    source: bytes

    def made_from(self, input: Array) -> Array:
        """The by-product, or None if it is not that of this input."""
        return self.value if input.tobytes() == self.source else None
