"""Trade time for memory: keep only a function's inputs, and run it again when its gradient is needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from minigrad import autograd, random
from minigrad._tensor import Tensor
from minigrad.nn import Sequential


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """With ``use_reentrant=False`` PyTorch records the ordinary graph. So does this, and keeps what it saves."""
    if use_reentrant is False:
        return function(*args, **kwargs)
    if kwargs:
        raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")
    return CheckpointFunction.apply(function, preserve_rng_state, *args)


class CheckpointFunction(autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Any], same_draws: bool, *args: Any) -> Any:
        ctx.run, ctx.rng_state = function, random.get_rng_state() if same_draws else None
        ctx.constants = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*[arg if isinstance(arg, Tensor) else None for arg in args])
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        args = [
            constant if tensor is None else tensor.detach().requires_grad_(tensor.requires_grad)
            for tensor, constant in zip(ctx.saved_tensors, ctx.constants)
        ]
        with random.fork_rng(enabled=ctx.rng_state is not None), autograd.enable_grad():
            if ctx.rng_state is not None:
                random.set_rng_state(ctx.rng_state)
            results = ctx.run(*args)
        pairs = zip([results] if isinstance(results, Tensor) else results, grads)
        wanted = [(result, grad) for result, grad in pairs if getattr(result, "requires_grad", False)]
        if not wanted:
            raise RuntimeError("none of output has requires_grad=True, this checkpoint() is not necessary")
        autograd.backward(*zip(*wanted))
        return None, None, *[arg.grad if isinstance(arg, Tensor) else None for arg in args]


def checkpoint_sequential(
    functions: Iterable[Any], segments: int, input: Any, use_reentrant: bool | None = None, **options: Any
) -> Any:
    """The last segment is needed at once, so it runs in the ordinary way."""
    layers = list(functions)
    length = len(layers) // segments
    last = length * (segments - 1)
    for start in range(0, last, length):
        input = checkpoint(Sequential(*layers[start : start + length]), input, use_reentrant=use_reentrant, **options)
    return Sequential(*layers[last:])(input)
