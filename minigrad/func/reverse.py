"""Reverse mode as functions of functions, on `autograd.grad`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from minigrad import autograd, ops
from minigrad._tensor import Tensor
from minigrad.autograd import tangents
from minigrad.autograd.gradients import as_tuple
from minigrad.core.door import watchable
from minigrad.core.graph import AccumulateGrad, edge_to
from minigrad.core.mode import mode
from minigrad.core.record import record
from minigrad.func.batched import dress, strip
from minigrad.func.mapping import Func, spread, vmap
from minigrad.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

Argnums = int | tuple[int, ...]


def grad(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """The function that gives the gradient of `func`, which returns a scalar, by its arguments `argnums`."""

    @functools.wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        slopes, value = grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (slopes, value[1]) if has_aux else slopes

    return gradient


def grad_and_value(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """Like `grad`, but the function gives the pair of the gradient and what `func` returned."""

    @functools.wraps(func, updated=())
    def both(*args: Any, **kwargs: Any) -> Any:
        chosen, partial = fixing_the_rest(func, argnums, args, kwargs)
        run = _Run(partial, chosen, has_aux, "grad_and_value")
        if not isinstance(run.value, Tensor) or run.value.ndim:
            raise RuntimeError("grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor")
        slopes = run.pull_back(ops.ones_like(run.value), retain_graph=False)
        return slopes[0] if isinstance(argnums, int) else slopes, run.released(run.result)

    return both


def vjp(func: Func, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The value of `func` at `primals`, and the function u ↦ uᵀJ there."""
    run = _Run(func, primals, has_aux, "vjp")
    for output in tree_leaves(run.value) or [None]:
        if not isinstance(output, Tensor) or not output.is_floating_point():
            raise RuntimeError("vjp(f, *primals): Expected f(*primals) to return floating-point Tensors")
    return run.released(run.value), run.pull_back, *([run.released(run.result[1])] if has_aux else [])


def jacrev(func: Func, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None) -> Func:
    """The function that gives the Jacobian of `func`, all its rows in one batched backward pass."""
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError("jacrev: `chunk_size` should be greater than 0.")

    @functools.wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        chosen, partial = fixing_the_rest(func, argnums, args, {})
        value, pull_back, *aux = vjp(partial, *chosen, has_aux=has_aux)
        outputs, structure = tree_flatten(value)
        rows = vmap(pull_back, chunk_size=chunk_size)(tree_unflatten(basis(outputs), structure))
        rows, blocks, start = rows[0] if isinstance(argnums, int) else rows, [], 0
        for output in outputs:
            own = slice(start, start := start + output.numel())
            blocks.append(tree_map(lambda each, own=own, y=output: each[own].view(y.shape + each.shape[1:]), rows))
        result = tree_unflatten(blocks, structure)
        return (result, *aux) if has_aux else result

    return jacobian


def basis(tensors: Sequence[Tensor]) -> list[Tensor]:
    """A batch with one sample for each element of `tensors`: that element is 1, and all the others 0."""
    sizes = [tensor.numel() for tensor in tensors]
    blocks = ops.eye(sum(sizes), dtype=tensors[0].dtype).split(sizes, 1)
    return [block.to(tensor.dtype).reshape(len(block), *tensor.shape) for block, tensor in zip(blocks, tensors)]


def fixing_the_rest(func: Func, argnums: Argnums, args: Sequence[Any], kwargs: Any) -> tuple[tuple[Any, ...], Func]:
    """The chosen arguments, and `func` as a function of those alone."""
    given = argnums if isinstance(argnums, tuple) else (argnums,)
    if not given or not all(isinstance(number, int) and -len(args) <= number < len(args) for number in given):
        raise RuntimeError(f"argnums must be an int or a tuple of them, but got {argnums} for {len(args)} arguments")
    places = [number % len(args) for number in given]
    if len(set(places)) < len(places):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")

    def partial(*chosen: Any) -> Any:
        replaced = dict(zip(places, chosen))
        return func(*[replaced.get(place, arg) for place, arg in enumerate(args)], **kwargs)

    return tuple(args[place] for place in places), partial


def value_of(result: Any, has_aux: bool, name: str) -> Any:
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise RuntimeError(f"{name}: output of function f should be a tuple: (output, aux) if has_aux is True")
    return result[0] if has_aux else result


class _Run:
    """One recorded call, with its arguments replaced by variables of its own."""

    def __init__(self, func: Func, args: Sequence[Any], has_aux: bool, name: str) -> None:
        self.sources: list[Any] = []
        self.inputs = tree_map(self._variable, tuple(args))
        try:
            with tangents.grad_mode(True):
                self.result = func(*self.inputs)
        finally:
            for source in self.sources:
                source.is_variable = False
        self.value = value_of(self.result, has_aux, name)

    def _variable(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor):
            raise ValueError(f"Thing passed to transform API must be Tensor, got {type(tensor)}")
        if not tensor.is_floating_point():
            raise RuntimeError("only Tensors of floating point dtype can require gradients")
        levels, whole = spread(tensor)
        whole = tangents.entered(whole)
        self.sources.append(whole._node)
        return dress(levels, whole)

    def pull_back(self, cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        (outputs, structure), (seeds, given) = tree_flatten(self.value), tree_flatten(cotangents)
        if structure != given:
            raise RuntimeError(
                "Expected pytree structure of cotangents to be the same as that of the function's output"
            )
        inputs, structure = tree_flatten(self.inputs)
        pairs = [pair for pair in zip(outputs, seeds) if pair[0].requires_grad]
        slopes: Any = [None] * len(inputs)
        if pairs:
            create_graph = create_graph is not False and _is_followed(*outputs, *seeds)
            ends, grads = zip(*pairs)
            slopes = autograd.grad(ends, inputs, grads, retain_graph or create_graph, create_graph, allow_unused=True)
        with autograd.no_grad():
            slopes = [ops.zeros_like(input) if slope is None else slope for input, slope in zip(inputs, slopes)]
        return tree_unflatten(slopes, structure)

    def released(self, tree: Any) -> Any:
        """A result keeps its graph only if the caller can follow that."""

        def release(tensor: Any) -> Any:
            if not isinstance(tensor, Tensor) or _is_followed(tensor):
                return tensor
            levels, whole = strip(tensor)
            with autograd.no_grad():
                return dress(levels, _without_history(whole))

        return tree_map(release, tree)


@watchable
def _without_history(tensor: Tensor) -> Tensor:
    """Under no_grad. Unlike `detach`, it passes a tangent on."""
    return record(ops.AliasBackward0, tensor._data, (tensor,))


def _is_followed(*tensors: Tensor) -> bool:
    """Whether a graph leads to something that the caller differentiates by: a leaf, or an outer `grad`'s variable."""
    waiting, seen = [edge_to(strip(tensor)[1]) for tensor in tensors] if mode.recording else [], {None}
    while waiting:
        if (node := waiting.pop()) not in seen:
            if isinstance(node, AccumulateGrad) or (isinstance(node, tangents.Source) and node.is_variable):
                return True
            seen.add(node)  # type: ignore[arg-type]
            waiting += node.edges  # type: ignore[union-attr]
    return False


def batched_gradients(outputs: Any, inputs: Any, grad_outputs: Any, *options: Any) -> tuple[Tensor | None, ...]:
    """``autograd.grad(..., is_grads_batched=True)``."""
    retain_graph, create_graph, allow_unused, materialize = options
    used: list[bool] = []

    def pull_back(*seeds: Tensor) -> list[Tensor]:
        found = autograd.grad(
            outputs, inputs, seeds, retain_graph, create_graph, True, allow_unused, False, materialize
        )
        used[:] = [each is not None for each in found]
        return [each for each in found if each is not None]

    results = iter(vmap(pull_back)(*as_tuple(grad_outputs)))
    return tuple(next(results) if is_used else None for is_used in used)
