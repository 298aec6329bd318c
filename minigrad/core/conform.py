"""Undoing broadcasts and promotions, in one place, so that no derivative has to."""

from __future__ import annotations

from minigrad.core.graph import Node, Ops, Value


def conform(xp: Ops, grad: Value, node: Node) -> Value:
    """Give a gradient the shape and type of its tensor. Broadcasting copied values, so their gradients add up."""
    data = grad._data if xp.records else grad
    shape, given = node.shape, data.shape
    if given != shape:
        if not shape:
            grad = xp.sum(grad)
        elif given[1:] == shape:  # a bias, added to each row of a batch
            grad = xp.sum(grad, 0)
        else:
            added = len(given) - len(shape)  # broadcasting adds dims in front, and stretches dims of size 1
            dims = [*range(added)]
            for dim, size in enumerate(shape, added):
                if dim < 0 or size != given[dim]:
                    if dim < 0 or size != 1:
                        raise _misfit(given, node)
                    dims.append(dim)
            grad = xp.sum(grad, tuple(dims), True)
            if added:
                grad = grad.reshape(shape)
    return grad if data.dtype is node.dtype else xp.cast(grad, node.dtype)


def _misfit(given: tuple[int, ...], node: Node) -> RuntimeError:
    return RuntimeError(
        f"The result of {node.origin()[0].name()} received an invalid gradient - got {list(given)} but expected shape "
        f"compatible with {list(node.shape)}. Was its shape changed in place under no_grad, or through .data?"
    )
