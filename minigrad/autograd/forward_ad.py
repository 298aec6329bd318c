"""``torch.autograd.forward_ad``: dual tensors, which carry a tangent through every op."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from minigrad._tensor import Tensor
from minigrad.autograd import tangents

_open: list[tuple[contextlib.ExitStack, tangents.Level]] = []  # at most one


class UnpackedDualTensor(NamedTuple):
    """What `unpack_dual` returns."""

    primal: Tensor
    tangent: Tensor | None


def enter_dual_level() -> int:
    """Start the level in which dual tensors can be made, and return its number."""
    if _open:
        raise RuntimeError("Nested forward mode AD is not supported at the moment. Use torch.func.jvp, which nests.")
    stack = contextlib.ExitStack()
    _open.append((stack, stack.enter_context(tangents.new_level())))
    return 0


def exit_dual_level(*, level: int | None = None) -> None:
    """End the level, and drop all its tangents."""
    if not _open or level:
        raise RuntimeError("Trying to exit a forward AD level that was not the last one that was created.")
    _open.pop()[0].close()


class dual_level(contextlib.ContextDecorator):
    """The block in which tensors can have tangents."""

    def __enter__(self) -> int:
        return enter_dual_level()

    def __exit__(self, *error: object) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor with the values of `tensor`. What is computed from it carries the derivative along `tangent`."""
    if not _open or level:
        raise RuntimeError(
            "Trying to create a dual Tensor for forward AD but no level exists. Enter a dual_level first."
        )
    for name, each in ("primal", tensor), ("tangent", tangent):
        if not each.is_floating_point():
            raise ValueError(f"Expected {name} to be floating point or complex, but got: {each.dtype}")
    if tangent.shape != tensor.shape:
        raise RuntimeError(
            "Trying to set a forward gradient that has a different size than that of the original Tensor: "
            f"{list(tangent.shape)} against {list(tensor.shape)}."
        )
    if tangents.tangent_of(tensor, _open[0][1]) is not None:
        raise RuntimeError(
            "Making a dual Tensor based on a Tensor that already has a forward gradient is not supported."
        )
    return tangents.entered(tensor, _open[0][1], tangent.type_as(tensor))


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The values of a tensor, and its tangent or None."""
    if not _open:
        return UnpackedDualTensor(tensor, None)
    return UnpackedDualTensor(tangents.primal_of(tensor, _open[0][1]), tangents.tangent_of(tensor, _open[0][1]))
