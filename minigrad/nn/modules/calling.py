"""Calling a module: straight to `forward`, or through the hooks that watch its inputs, outputs and gradients."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from minigrad._tensor import Tensor
from minigrad.autograd.function import Function
from minigrad.core.hooks import Hook, RemovableHandle
from minigrad.core.mode import mode
from minigrad.ops import zeros_like

_global_forward_pre_hooks: dict[int, Hook] = {}
_global_forward_hooks: dict[int, Hook] = {}


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Run ``hook(module, args)`` before every call of any module. What it returns, unless None, replaces `args`."""
    return RemovableHandle(_global_forward_pre_hooks, hook)


def register_module_forward_hook(hook: Hook) -> RemovableHandle:
    """Run ``hook(module, args, output)`` after every call of any module. It may return another output."""
    return RemovableHandle(_global_forward_hooks, hook)


def add_hook(table: Any, hook: Hook, prepend: bool = False) -> RemovableHandle:
    """Put a hook at the end of an ordered table, or at its start."""
    handle = RemovableHandle(table, hook)
    table.move_to_end(handle.id, last=not prepend)
    return handle


Output = TypeVar("Output", covariant=True)


class _Computes(Protocol[Output]):
    """Tells a type checker that calling a module returns what its `forward` does."""

    @property
    def forward(self) -> Callable[..., Output]:
        """The module's computation."""

    def __getattr__(self, name: str) -> Any: ...


class ModuleCalling:
    """The part of `Module` that makes it callable."""

    _forward_pre_hooks: dict[int, Hook]
    _forward_hooks: dict[int, Hook]
    _backward_pre_hooks: dict[int, Hook]
    _backward_hooks: dict[int, Hook]
    _is_full_backward_hook: bool | None
    # Which hooks were registered with an option, by id.
    _forward_pre_hooks_with_kwargs: dict[int, bool]
    _forward_hooks_with_kwargs: dict[int, bool]
    _forward_hooks_always_called: dict[int, bool]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself, ``module(x)``, so that its hooks run too."""
        raise NotImplementedError(f'Module [{type(self).__name__}] is missing the required "forward" function')

    def __call__(self: _Computes[Output], /, *args: Any, **kwargs: Any) -> Output:
        state = self.__dict__
        try:
            hooked = state["_forward_hooks"] or state["_forward_pre_hooks"]
            hooked = hooked or state["_backward_hooks"] or state["_backward_pre_hooks"]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} was called before Module.__init__() call") from None
        if hooked or _global_forward_hooks or _global_forward_pre_hooks:
            return self.__call_with_hooks(args, kwargs)
        if len(args) == 1 and not kwargs:  # Python makes a call without a star much faster
            return self.forward(args[0])
        return self.forward(*args, **kwargs)

    def __call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        full_hooks = list(self._backward_hooks.values()) if self._is_full_backward_hook else []
        watch = _GradientWatch(self, list(self._backward_pre_hooks.values()), full_hooks)
        try:
            args, kwargs = self.__run_pre_hooks(args, kwargs)
            args = watch.inputs(args)
            output = self.forward(*args, **kwargs)
        except Exception:
            self.__run_post_hooks(args, kwargs, None, failed=True)
            raise
        output = watch.outputs(self.__run_post_hooks(args, kwargs, output))
        if self._backward_hooks and not self._is_full_backward_hook:
            self.__hook_last_node(output)
        return output

    def __run_pre_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        for key, hook in [*_global_forward_pre_hooks.items(), *self._forward_pre_hooks.items()]:
            if key not in self._forward_pre_hooks_with_kwargs:
                if (changed := hook(self, args)) is not None:
                    args = _as_tuple(changed)
            elif (changed := hook(self, args, kwargs)) is not None:
                if not isinstance(changed, tuple) or len(changed) != 2:
                    raise RuntimeError(f"forward pre-hook must return None or (new_args, new_kwargs), got {changed}")
                args, kwargs = changed
        return args, kwargs

    def __run_post_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any, failed: bool = False) -> Any:
        for key, hook in [*_global_forward_hooks.items(), *self._forward_hooks.items()]:
            if not failed or key in self._forward_hooks_always_called:
                inputs = (args, kwargs) if key in self._forward_hooks_with_kwargs else (args,)
                if (changed := hook(self, *inputs, output)) is not None:
                    output = changed
        return output

    def __hook_last_node(self, output: Any) -> None:
        """The old kind of backward hook sees the gradients of the module's last op, not those of the module."""
        while not isinstance(output, Tensor):
            output = next(iter(output.values())) if isinstance(output, dict) else output[0]
        if output.grad_fn is not None:
            for hook in self._backward_hooks.values():
                output.grad_fn.register_hook(functools.partial(hook, self))

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run ``hook(module, args)`` before each call. What it returns, unless None, replaces `args`."""
        handle = add_hook(self._forward_pre_hooks, hook, prepend)
        if with_kwargs:
            self._forward_pre_hooks_with_kwargs[handle.id] = True
        return handle

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Run ``hook(module, args, output)`` after each call. What it returns, unless None, replaces the output."""
        handle = add_hook(self._forward_hooks, hook, prepend)
        if with_kwargs:
            self._forward_hooks_with_kwargs[handle.id] = True
        if always_call:
            self._forward_hooks_always_called[handle.id] = True
        return handle

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run ``hook(module, grad_output)`` when the outputs' gradients arrive. It may return others."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run ``hook(module, grad_input, grad_output)`` in the backward pass. It may return another `grad_input`."""
        return self.__add_backward_hook(hook, True, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """Deprecated: like `register_full_backward_hook`, but it sees the gradients of the last op only."""
        message = "A non-full backward hook sees only the module's last op. Use register_full_backward_hook."
        warnings.warn(message, FutureWarning, stacklevel=2)
        return self.__add_backward_hook(hook, False, False)

    def __add_backward_hook(self, hook: Hook, full: bool, prepend: bool) -> RemovableHandle:
        if self._is_full_backward_hook not in (None, full):
            raise RuntimeError("Cannot use both regular backward hooks and full backward hooks on a single Module.")
        self._is_full_backward_hook = full
        return add_hook(self._backward_hooks, hook, prepend)


class BackwardHookFunction(Function):
    """The identity, as one node through which all of a module's inputs, or all of its outputs, pass."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        """The tensors as they are."""
        ctx.mark_non_differentiable(*[tensor for tensor in tensors if not tensor.requires_grad])
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        """The gradients as they are."""
        return grads


class _GradientWatch:
    """The full backward hooks of one call. The outputs' node notes their gradients; the inputs' node reports both."""

    def __init__(self, module: ModuleCalling, pre_hooks: list[Hook], hooks: list[Hook]) -> None:
        self.module, self.pre_hooks, self.hooks = module, pre_hooks, hooks
        self.grad_output: tuple[Any, ...] | None = None

    def inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """The arguments, passed through the node that runs the hooks."""
        watched = self._intercept(args, self._leaving, zeros=True)
        self.input_count, self.inputs_watched = len(args), watched is not args
        return watched

    def outputs(self, output: Any) -> Any:
        """The output, passed through the node that runs the pre-hooks."""
        values = _as_tuple(output)
        watched = self._intercept(values, self._entering)
        if watched is values:
            return output
        return getattr(output, "_make", tuple)(watched) if isinstance(output, tuple) else watched[0]

    def _intercept(self, values: tuple[Any, ...], change: Callable[..., Any], zeros: bool = False) -> tuple[Any, ...]:
        """`values` again, such that their gradients (None for all but tensors) pass through `change` together.

        With `zeros`, a tensor that gets no gradient is given zeros.
        """
        places = [place for place, value in enumerate(values) if isinstance(value, Tensor)]
        if not ((self.hooks or self.pre_hooks) and mode.recording and any(values[i].requires_grad for i in places)):
            return values
        count, originals = len(values), [values[place] for place in places]

        def on_gradients(grads: Sequence[Any]) -> tuple[Any, ...]:
            grads = [zeros_like(like) if zeros and grad is None else grad for grad, like in zip(grads, originals)]
            changed = change(tuple(map(dict(zip(places, grads)).get, range(count))))
            return tuple(changed[place] for place in places)

        tensors = BackwardHookFunction.apply(*[values[place] for place in places])
        next(tensor.grad_fn for tensor in tensors if tensor.requires_grad).register_prehook(on_gradients)
        return tuple(map(dict(zip(places, tensors)).get, range(count), values))

    def _entering(self, grad_output: tuple[Any, ...]) -> tuple[Any, ...]:
        self.grad_output = grad_output = self._run(self.pre_hooks, grad_output)
        if not self.inputs_watched and any(grad is not None for grad in self._leaving((None,) * self.input_count)):
            raise RuntimeError("Backward hook for Modules where no input requires gradient should always return None")
        return grad_output

    def _leaving(self, grad_input: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        return grad_input if grad_output is None else self._run(self.hooks, grad_input, grad_output)

    def _run(self, hooks: list[Hook], grads: tuple[Any, ...], *extra: Any) -> tuple[Any, ...]:
        for hook in hooks:
            if (changed := hook(self.module, grads, *extra)) is not None:
                if len(changed) != len(grads):
                    raise RuntimeError(
                        f"Backward hook returned an invalid number of gradients, got {len(changed)}, "
                        f"but expected {len(grads)}"
                    )
                grads = tuple(changed)
        return grads


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
