"""`Function`: an op whose forward and backward the user writes."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.autograd.grad_mode import no_grad
from minigrad.core.base import TensorBase, alias, count_write, wrap
from minigrad.core.door import watchable
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, OutputGrads, Value, raw_saved
from minigrad.core.hooks import Hooks
from minigrad.core.mode import call_user, mode
from minigrad.core.record import connect, record, save_many
from minigrad.core.views import FROM_FUNCTION, mark_view, rebase
from minigrad.core.writing import check_writable
from minigrad.kernels import FLOATING
from minigrad.ops.naming import source_of

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class FunctionCtx:
    """The `ctx` of one call. It is not the node itself, because users keep values on it under any name they like."""

    needs_input_grad: tuple[bool, ...]
    _node: Callable[[], FunctionBackward | None] | None = None
    _to_save: Sequence[Tensor | None] = ()
    _dirty: Sequence[Tensor] = ()
    _non_differentiable: Sequence[Tensor] = ()
    _for_forward: Sequence[Tensor] = ()
    _materialize, _in_jvp = True, False

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, where they are `saved_tensors`. Later writes to them are noticed."""
        for position, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, TensorBase):
                raise TypeError(
                    f"save_for_backward can only save variables, but argument {position} is a {type(tensor).__name__}"
                )
        self._to_save = tensors

    def save_for_forward(self, *tensors: Tensor) -> None:
        """Keep tensors for `jvp`, where they are `saved_tensors`."""
        self._for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given."""
        if self._in_jvp:
            return tuple(self._for_forward)
        node = self._node and self._node()
        return () if node is None else tuple(node.unpack(with_history=True))

    saved_variables = saved_tensors

    @property
    def _raw_saved_tensors(self) -> tuple[Any, ...]:
        node = self._node and self._node()
        if node is None:
            return ()
        values = node.unpack(with_history=True) if node.saved is None else node.saved
        return tuple(raw_saved(position, node) for position in range(len(values)))

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` wrote to. It must also return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare outputs that have no gradient, such as indices."""
        self._non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether `backward` gets zeros, as by default, or None for an output that was not used."""
        self._materialize = value

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


class FunctionBackward(MultiNode):
    """The node for a call of a Function. Each Function has a subclass, named after it."""

    printed_home = "torch.autograd.function."
    function: type[Function]
    ctx: FunctionCtx
    arguments: list[Any]  # for each argument of forward: its shape, or None if it is no tensor
    input_types: list[np.dtype]  # of those that are tensors

    def apply(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        """The user's backward runs even if no gradient came, and reads its saved tensors only if it wants them."""
        return self.backward(xp, grad or OutputGrads(), needs)

    def backward(self, xp: Ops, grad: Value, needs: Needs, *saved: Any) -> Grads:
        """Call the user's backward with tensors, and check what it returns."""
        arriving = grad if type(grad) is OutputGrads else {0: xp.cast(grad, self.layouts[0][1])}  # inside CopySlices
        incoming = [
            xp.for_user(arriving[index]) if index in arriving else self._absent(layout)
            for index, layout in enumerate(self.layouts)
        ]
        rule = self.function.backward if self.function.vjp is Function.vjp else self.function.vjp
        results = call_user(rule, self.ctx, *incoming)
        return [
            xp.from_tensor(result) for result in self._checked(results if isinstance(results, tuple) else (results,))
        ]

    def _absent(self, layout: Any) -> Tensor | None:
        return wrap(np.zeros(*layout)) if layout is not None and self.ctx._materialize else None

    def _checked(self, results: Sequence[Any]) -> list[Any]:
        """What the user's backward returned, one entry for each edge."""
        count = len(self.arguments)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {count}, got {len(results)})"
            )
        grads: list[Any] = []
        for position, (shape, result) in enumerate(zip(self.arguments, results)):
            if shape is None:
                if result is not None:
                    raise RuntimeError(
                        f"function {self.name()} returned a gradient different than None at position {position + 1}, "
                        "but the corresponding forward input was not a Variable"
                    )
                continue
            if result is not None and self.edges[len(grads)] is not None:
                if not isinstance(result, TensorBase):
                    raise RuntimeError(f"expected Variable or None (got {type(result).__name__})")
                got = result._data.shape
                if len(got) < len(shape) or any(size not in (1, full) for size, full in zip(shape[::-1], got[::-1])):
                    raise RuntimeError(
                        f"Function {self.name()} returned an invalid gradient at index {len(grads)} - "
                        f"got {list(got)} but expected shape compatible with {list(shape)}"
                    )
            grads.append(result)
        return grads

    def __getattr__(self, name: str) -> Any:
        """In PyTorch a result's ``grad_fn`` is the ctx, `saved_tensors` and all."""
        if name == "ctx":
            raise AttributeError(name)
        return getattr(self.ctx, name)


class Function:
    """An op of your own: subclass this with static `forward` and `backward` methods, and call it with `apply`."""

    _node_class: type[FunctionBackward]

    def __init_subclass__(cls) -> None:
        cls._node_class = type(f"{cls.__name__}Backward", (FunctionBackward,), {"function": cls, **source_of(cls)})

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs, with no graph. It takes `ctx` first, unless the class has `setup_context`."""
        raise NotImplementedError("You must implement the forward function for custom autograd.Function.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Save on `ctx` what `backward` needs, for a `forward` that takes no `ctx`."""
        raise NotImplementedError("setup_context is not implemented.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From a gradient for each output, return one for each argument of `forward`, or None."""
        raise NotImplementedError("You must implement the backward method to differentiate a custom autograd.Function.")

    vjp = backward  # a subclass defines either

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """The tangents of the outputs, from those of the inputs."""
        raise NotImplementedError(
            "You must implement the jvp function for custom autograd.Function to use it with forward mode AD."
        )

    generate_vmap_rule = False  # either way, `vmap` runs a Function that has no `vmap` method sample by sample

    def __call__(self, *args: Any) -> None:
        raise RuntimeError("Legacy autograd function with non-static forward method is deprecated. Call apply instead.")

    @classmethod
    @watchable
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record one node whose derivative is `backward`."""
        separate_setup = cls.setup_context is not Function.setup_context
        if separate_setup or kwargs:
            args = _by_position(cls.forward, args, kwargs, takes_ctx=not separate_setup)
        tensors = [arg for arg in args if isinstance(arg, TensorBase)]
        node, ctx = connect(cls._node_class, tensors), FunctionCtx()
        ctx.needs_input_grad = tuple(isinstance(arg, TensorBase) and arg.requires_grad for arg in args)  # type: ignore[attr-defined]
        with no_grad():
            output = cls.forward(*args) if separate_setup else cls.forward(ctx, *args)
            if separate_setup:
                cls.setup_context(ctx, args, output)
        for tensor in ctx._dirty:
            count_write(tensor)
        if node is None:
            return output
        node.ctx, ctx._node, Hooks.in_use = ctx, weakref.ref(node), True
        node.arguments = [arg._data.shape if isinstance(arg, TensorBase) else None for arg in args]
        node.input_types = [tensor._data.dtype for tensor in tensors]
        results = _adopt_outputs(node, output if isinstance(output, tuple) else (output,), tensors)
        return tuple(results) if isinstance(output, tuple) else results[0]


def _by_position(forward: Any, args: Sequence[Any], kwargs: dict[str, Any], takes_ctx: bool) -> tuple[Any, ...]:
    import inspect

    bound = inspect.signature(forward).bind(*[None] * takes_ctx, *args, **kwargs)
    bound.apply_defaults()
    return bound.args[takes_ctx:]


def _adopt_outputs(node: FunctionBackward, outputs: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
    """Give the outputs of a forward their history, and keep what it saved."""
    ctx = node.ctx
    node.layouts = [(out._data.shape, out._data.dtype) if isinstance(out, TensorBase) else None for out in outputs]
    node.outputs = {}
    if not all(_among(tensor, outputs) for tensor in ctx._dirty):
        raise RuntimeError("Some elements marked as dirty during the forward method were not returned as output.")
    results = [
        _adopt(node, index, out, inputs) if isinstance(out, TensorBase) else out for index, out in enumerate(outputs)
    ]
    # A saved output is named by its array, as in any op; an input stays itself even if it is also returned.
    own = [out for out, result in zip(outputs, results) if isinstance(out, TensorBase) and result._node is not None]
    own = [out for out in own if _among(out, ctx._dirty) or not _among(out, inputs)]
    arrays = [out._data if _among(out, own) else node for out in outputs]
    save_many(
        node, [each._data if each is not None and _among(each, own) else each for each in ctx._to_save], arrays, results
    )
    ctx._for_forward = ctx._for_forward if mode.transformed else ()
    ctx._to_save = ctx._dirty = ctx._non_differentiable = ()
    return results


def _adopt(node: FunctionBackward, index: int, output: Any, inputs: Sequence[Any]) -> Tensor:
    if _among(output, node.ctx._non_differentiable) or output._data.dtype.kind not in FLOATING:
        return alias(output) if output.requires_grad else output
    if _among(output, node.ctx._dirty):
        check_writable(output, inputs)
        if output._view is not None and (len(node.layouts) > 1 or output is not inputs[0]):
            raise RuntimeError("A Function that modifies a view in place must take it first and return only it.")
        rebase(output, node if output._view is not None else node.output(index))
        return output
    if output._node is not None and output._node.origin()[0] is node:  # returned twice: it becomes the later result
        output._node = node.output(index)
        return output
    shares_input = any(output._writes is tensor._writes for tensor in inputs)
    if _among(output, inputs) or (shares_input and output._view is not None):
        output = mark_view(alias(output), output)
        output._view.restriction = FROM_FUNCTION
    elif output._requires_grad or output._view is not None:
        output = alias(output, None if output._requires_grad else type(output))
    output._node, output._requires_grad = node.output(index), True
    return output


def _among(tensor: Any, tensors: Sequence[Any]) -> bool:
    return any(tensor is each for each in tensors)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a backward that is not itself differentiable, so that a second derivative fails instead of being wrong."""

    @functools.wraps(backward)
    def call(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            results = backward(ctx, *grads)
        marked = [
            record(Error, result._data, grads) if isinstance(result, TensorBase) else result
            for result in (results if isinstance(results, tuple) else (results,))
        ]
        return tuple(marked)

    return call


class Error(Node):
    """Stands behind the results of a `once_differentiable` backward, and refuses to be differentiated."""

    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        raise RuntimeError("trying to differentiate twice a function that was marked with @once_differentiable")
