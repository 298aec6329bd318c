"""``torch.library``: ops that a program defines in Python, and then calls as ``torch.ops.namespace.name``."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from minigrad import ops
from minigrad.autograd.function import Function
from minigrad.compat.missing import lazy_names


class CustomOpDef:
    """A function that autograd does not look into. Its derivative is what `register_autograd` is given."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name, self._function, self.default = name, function, self
        self.register_autograd(self._no_formula)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(self._function).bind(*args, **kwargs)
        call.apply_defaults()

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = self._function(*inputs, **call.kwargs)
            if self._setup_context is not None and any(ctx.needs_input_grad):
                more = {"keyword_only_inputs": call.kwargs} if call.kwargs else {}
                self._setup_context(ctx=ctx, inputs=inputs, output=output, **more)
            return output

        name = f"GeneratedBackwardFor_{self._name.replace('::', '_')}_default"
        methods = {"forward": staticmethod(forward), "backward": staticmethod(self._backward)}
        function: Any = type(name, (Function,), methods)
        return function.apply(*call.args)

    def _no_formula(self, *args: Any) -> Any:
        raise RuntimeError(f"Trying to backward through {self._name} but no autograd formula was registered.")

    def register_autograd(self, backward: Callable[..., Any], /, *, setup_context: Any = None) -> None:
        """Give the op the two methods of an `autograd.Function`."""
        self._backward, self._setup_context = backward, setup_context

    def register_fake(self, fn: Any, /) -> Any:
        """`fn`, unused: it gives shapes to PyTorch's compiler."""
        return fn


def custom_op(
    name: str, fn: Any = None, /, *, mutates_args: Any, device_types: Any = None, schema: Any = None, tags: Any = None
) -> Any:
    """Make `fn` the op "namespace::name". Without `fn`, this is a decorator."""
    if fn is None:
        return functools.partial(custom_op, name, mutates_args=mutates_args, device_types=device_types)
    space, _, own_name = name.partition("::")
    namespace = vars(ops).setdefault(space, SimpleNamespace())
    if not own_name or not isinstance(namespace, SimpleNamespace):
        raise ValueError(f'An op is named "namespace::name", in a namespace that is not taken, but got {name!r}')

    @functools.wraps(fn)
    def elsewhere(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{name} is defined for {device_types}, and not for the CPU")

    op = vars(namespace)[own_name] = CustomOpDef(name, fn if "cpu" in (device_types or "cpu") else elsewhere)
    return op


def register_autograd(op: str | CustomOpDef, backward: Callable[..., Any], /, *, setup_context: Any = None) -> None:
    """`CustomOpDef.register_autograd`, for an op or its name."""
    found: Any = functools.reduce(getattr, op.split("::"), ops) if isinstance(op, str) else op
    found.register_autograd(backward, setup_context=setup_context)


def register_fake(op: Any, func: Any = None, /, **options: Any) -> Any:
    """`func`, unused: it gives shapes to PyTorch's compiler. Without `func`, this is a decorator."""
    return functools.partial(register_fake, op) if func is None else func


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
