"""``torch.autograd.graph``: the class of every ``grad_fn``, its edges, and hooks on saved tensors and gradients."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from minigrad.autograd.gradients import GradientEdge as GradientEdge, as_tuple
from minigrad.autograd.packing import Pack, Packer, Unpack, state
from minigrad.compat.missing import lazy_names
from minigrad.core.base import count_write
from minigrad.core.graph import Node as Node, edge_to
from minigrad.core.hooks import RemovableHandle
from minigrad.core.mode import this_pass

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class saved_tensors_hooks:
    """In this block, nodes keep ``pack_hook(tensor)`` in place of each tensor, and `unpack_hook` turns it back."""

    def __init__(self, pack_hook: Pack, unpack_hook: Unpack) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        if state.refusal is not None:
            raise RuntimeError(state.refusal)
        if not (callable(self.pack_hook) and callable(self.unpack_hook)):
            raise TypeError("saved_tensors_hooks: pack_hook and unpack_hook must be callable")
        state.packers += (Packer(self.pack_hook, self.unpack_hook).__enter__(),)

    def __exit__(self, *error: object) -> None:
        state.packers[-1].remove()
        state.packers = state.packers[:-1]


class save_on_cpu(saved_tensors_hooks):
    """Keep saved tensors on the CPU. They are there already, so only `pin_memory` makes copies."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(lambda tensor: tensor.clone() if pin_memory else tensor.detach(), lambda tensor: tensor)


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """Make any use of `saved_tensors_hooks`, around this block or inside it, a RuntimeError with this message."""
    if state.packers:
        raise RuntimeError(error_message)
    before, state.refusal = state.refusal, error_message
    try:
        yield
    finally:
        state.refusal = before


class _Copies(saved_tensors_hooks):
    def __init__(self) -> None:
        super().__init__(lambda tensor: tensor.detach().clone(), self.read)
        self.is_open = True

    def read(self, copy: Tensor) -> Tensor:
        if not self.is_open:
            raise AssertionError(
                "Trying to backward outside of the 'allow_mutation_on_saved_tensors' context "
                "in which the graph was originally recorded."
            )
        return copy


@contextlib.contextmanager
def allow_mutation_on_saved_tensors() -> Iterator[Any]:
    """Nodes save copies, so tensors may be written to before the backward pass, which must also run in this block."""
    if any(isinstance(getattr(packer.unpack, "__self__", None), _Copies) for packer in state.packers):
        raise RuntimeError("allow_mutation_on_saved_tensors contexts cannot be nested")
    with (copies := _Copies()):
        try:
            yield copies
        finally:
            copies.is_open = False


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """Where a tensor's gradient arrives. It can stand for the tensor in `grad` and `backward`, and holds no values."""
    node = edge_to(tensor)
    if node is None:
        raise RuntimeError("It is not possible to get the gradient edge for a Tensor that does not require gradients")
    return GradientEdge(*node.origin())


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Count a write that autograd could not see, such as one through ``numpy()``."""
    for each in as_tuple(tensor):
        count_write(each)


class _Handles(RemovableHandle):
    def __init__(self, handles: Sequence[RemovableHandle]) -> None:
        self.handles = tuple(handles)

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[[Any], None], *, mode: Literal["all", "any"] = "all"
) -> RemovableHandle:
    """Call `fn` once in a backward pass: with the list of all these tensors' gradients, or with the first of any.

    The list has None for a tensor that the pass does not reach.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"Expects mode to be one of ('all', 'any') but got {mode}")
    hooked = [tensor for tensor in tensors if tensor.requires_grad or mode == "all"]
    nodes, key = [edge_to(tensor) for tensor in hooked], object()

    def hook_for(position: int) -> Callable[[Tensor], None]:
        def hook(grad: Tensor) -> None:
            reached, wanted, notes = this_pass.get()
            arrived = notes.setdefault(key, {})
            arrived[position] = grad
            if mode == "any":
                if len(arrived) == 1:
                    fn(grad)
            elif len(arrived) == sum(node in (reached if wanted is None else wanted) for node in nodes):
                fn([arrived.get(each) for each in range(len(nodes))])

        return hook

    if None in nodes:
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    return _Handles([tensor.register_hook(hook_for(position)) for position, tensor in enumerate(hooked)])


__getattr__ = lazy_names(__name__)
