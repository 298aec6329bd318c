"""Jacobians, Hessians and their products with vectors, each a few calls of `grad`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import enable_grad, set_grad_enabled
from minigrad.autograd.gradients import grad
from minigrad.func import jacfwd, jacrev

Func = Callable[..., Any]
Tensors = tuple[Tensor, ...]


class _Trace:
    """One recorded call of a function, which takes and returns a tensor or a tuple of them."""

    def __init__(self, func: Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.create_graph, self.strict = create_graph, strict
        self.inputs = tuple(self.fresh(tensor) for tensor in _tensors(inputs, "inputs"))
        self.returned = func(*self.inputs)
        self.outputs = _tensors(self.returned, "outputs of the user-provided function")

    def fresh(self, tensor: Tensor) -> Tensor:
        """A tensor of its own to differentiate by, even if the caller passed the same one twice."""
        return (
            tensor.view_as(tensor) if self.create_graph and tensor.requires_grad else tensor.detach().requires_grad_()
        )

    def pull_back(self, outputs: Tensors, inputs: Tensors, vectors: Sequence[Any], create_graph: bool) -> Tensors:
        """`grad`, where an output that does not depend on an input gives zeros, or in strict mode an error."""
        used = [(output, vector) for output, vector in zip(outputs, vectors) if output.requires_grad]
        grads: Sequence[Any] = [None] * len(inputs)
        if used:
            roots, seeds = zip(*used)
            grads = grad(roots, inputs, seeds, retain_graph=True, create_graph=create_graph, allow_unused=True)
        if self.strict and (len(used) < len(outputs) or any(each is None for each in grads)):
            raise RuntimeError(
                "An output of the function is independent of an input, which strict mode does not allow."
            )
        return tuple(
            ops.zeros_like(tensor, requires_grad=create_graph) if each is None else each
            for tensor, each in zip(inputs, grads)
        )

    def vectors(self, v: Any, like: Tensors) -> Tensors:
        if v is None:
            if len(like) != 1 or like[0].numel() != 1:
                raise RuntimeError("The vector v can only be None if it stands for a single Tensor with one element.")
            return (ops.ones_like(like[0]),)
        vectors = _tensors(v, "v")
        if [vector.shape for vector in vectors] != [tensor.shape for tensor in like]:
            raise RuntimeError(
                f"v has invalid size: should be {[tensor.shape for tensor in like]} "
                f"but got {[vector.shape for vector in vectors]}."
            )
        return vectors

    def result(self, tensors: Tensors, like: Any) -> Any:
        tensors = tensors if self.create_graph else tuple(tensor.detach() for tensor in tensors)
        return tensors if isinstance(like, tuple) else tensors[0]

    def gradient(self) -> Tensors:
        if not isinstance(self.returned, Tensor) or self.returned.numel() != 1:
            raise RuntimeError("The function should return a single Tensor with a single element.")
        return self.pull_back(self.outputs, self.inputs, (None,), create_graph=True)

    def push_forward(self, outputs: Tensors, v: Any) -> Tensors:
        """J v by two backward passes: u ↦ Jᵀu is linear, and its own backward pass multiplies by J."""
        vectors = self.vectors(v, self.inputs)
        dummies = tuple(ops.zeros_like(output, requires_grad=True) for output in outputs)
        pulled = self.pull_back(outputs, self.inputs, dummies, create_graph=True)
        return self.pull_back(pulled, dummies, vectors, self.create_graph)


def _tensors(value: Any, what: str) -> Tensors:
    tensors = value if isinstance(value, tuple) else (value,)
    for item in tensors:
        if not isinstance(item, Tensor):
            raise TypeError(f"The {what} must be either a Tensor or a tuple of Tensors, but got {type(item)}.")
    return tensors


@enable_grad()
def vjp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """``func(*inputs)`` and vᵀ J, for its Jacobian J: one backward pass, which starts from `v`."""
    trace = _Trace(func, inputs, create_graph, strict)
    product = trace.pull_back(trace.outputs, trace.inputs, trace.vectors(v, trace.outputs), create_graph)
    return trace.result(trace.outputs, trace.returned), trace.result(product, inputs)


@enable_grad()
def jvp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """``func(*inputs)`` and J v, its derivative in the direction `v`, by differentiating a backward pass."""
    trace = _Trace(func, inputs, create_graph, strict)
    product = trace.push_forward(trace.outputs, v)
    return trace.result(trace.outputs, trace.returned), trace.result(product, trace.returned)


@enable_grad()
def vhp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """``func(*inputs)``, a single number, and vᵀ H for its Hessian H, which is never built."""
    trace = _Trace(func, inputs, create_graph, strict)
    product = trace.pull_back(trace.gradient(), trace.inputs, trace.vectors(v, trace.inputs), create_graph)
    return trace.result(trace.outputs, trace.returned), trace.result(product, inputs)


@enable_grad()
def hvp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """``func(*inputs)``, a single number, and H v for its Hessian H. Where H is symmetric, `vhp` is faster."""
    trace = _Trace(func, inputs, create_graph, strict)
    product = trace.push_forward(trace.gradient(), v)
    return trace.result(trace.outputs, trace.returned), trace.result(product, inputs)


@enable_grad()
def jacobian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """One backward pass for each element of each output or, with `vectorize`, a single batched pass."""
    if strategy not in ("reverse-mode", "forward-mode"):
        raise AssertionError('Expected strategy to be either "forward-mode" or "reverse-mode".')
    if vectorize and strict:
        raise RuntimeError("`strict=True` and `vectorize=True` are not supported together.")
    if strategy == "forward-mode" and (create_graph or not vectorize):
        raise NotImplementedError('strategy="forward-mode" needs vectorize=True and create_graph=False.')
    if vectorize:
        given = _tensors(inputs, "inputs")
        transform = jacfwd if strategy == "forward-mode" else jacrev
        with set_grad_enabled(create_graph):
            return transform(func, tuple(range(len(given))) if isinstance(inputs, tuple) else 0)(*given)
    trace = _Trace(func, inputs, create_graph, strict)
    blocks = []
    for output in trace.outputs:
        flat = output.reshape(-1)
        rows = [trace.pull_back((flat[row],), trace.inputs, (None,), create_graph) for row in range(len(flat))]
        by_input = [
            (ops.stack([row[index] for row in rows]) if rows else tensor.new_zeros(0)).view(output.shape + tensor.shape)
            for index, tensor in enumerate(trace.inputs)
        ]
        blocks.append(trace.result(tuple(by_input), inputs))
    return tuple(blocks) if isinstance(trace.returned, tuple) else blocks[0]


def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function with one number as its result: H[i, j] = ∂²f / ∂xᵢ ∂xⱼ."""

    def gradient(*args: Tensor) -> Any:
        trace = _Trace(func, args, True, strict)
        return trace.result(trace.gradient(), inputs)

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
