"""`vmap`: run a function once, on tensors that each stand for a batch.

A watcher takes every op that gets one. It tries the op's rule; then the op's own code, which works if that only calls
other ops; and last a loop over the samples, which is always right.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import minigrad.func.layers  # for its rules
from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd import Function, gradients, tangents
from minigrad.core import dtypes
from minigrad.core.arguments import wrap_dim
from minigrad.core.door import PASS
from minigrad.core.keywords import respelled
from minigrad.core.mode import silence
from minigrad.func import randomness
from minigrad.func.batched import (
    Batched,
    Call,
    Level,
    NoValues,
    conceal,
    expose,
    is_at,
    lift,
    open_levels,
    strip,
    with_levels,
)
from minigrad.func.rules import rule_for
from minigrad.overrides.watcher import Rank, Watcher, map_tensors, tensors_in
from minigrad.utils._pytree import branches_at, tree_flatten, tree_leaves, tree_map, tree_unflatten

Func = Callable[..., Any]


def vmap(
    func: Func, in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error", *, chunk_size: int | None = None
) -> Func:
    """The function that gives ``stack([func(x) for x in xs])``, by running `func` once.

    `in_dims` and `out_dims` say where each argument and result has the batch's dim; None means that it has none.
    `randomness` is "error", "same" or "different". `chunk_size` limits how many samples run at a time.
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"Only allowed values for randomness are 'error', 'different', or 'same'. Got {randomness}")
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"vmap: chunk_size should be None or greater than 0. (got {chunk_size})")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if not isinstance(in_dims, int | tuple) or not args:
            raise ValueError("vmap: expected at least one input, and `in_dims` to be an int or a (nested) tuple")
        leaves, structure = tree_flatten(args)
        dims = _for_each_leaf(in_dims, args, "in_dims")
        size = _batch_size(leaves, dims)
        inputs = [leaf if dim is None else _moved(leaf, dim, 0) for leaf, dim in zip(leaves, dims)]

        def run(wholes: list[Any], count: int) -> Any:
            with new_level(count, randomness) as level:
                samples = [whole if dim is None else Batched(whole, level) for whole, dim in zip(wholes, dims)]
                results, shape = tree_flatten(result := func(*tree_unflatten(samples, structure), **kwargs))
                places = _places(out_dims, result)
                return tree_unflatten([_unwrapped(level, *pair) for pair in zip(results, places)], shape)

        if chunk_size is None or chunk_size >= size:
            return run(inputs, size)
        chunks, state = [], minigrad.get_rng_state()
        for start in range(0, size, chunk_size):
            if randomness == "same":
                minigrad.set_rng_state(state)
            part = [whole if dim is None else whole[start : start + chunk_size] for whole, dim in zip(inputs, dims)]
            chunks.append(run(part, min(chunk_size, size - start)))
        places = iter(_places(out_dims, chunks[0]))
        return tree_map(lambda *parts: parts[0] if (dim := next(places)) is None else ops.cat(parts, dim), *chunks)

    return mapped


def _places(out_dims: Any, result: Any) -> list[Any]:
    single = isinstance(result, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1
    return _for_each_leaf(out_dims[0] if single else out_dims, result, "out_dims")


def _for_each_leaf(dims: Any, tree: Any, name: str) -> list[Any]:
    """One dim may stand for a whole branch of the tree."""
    given, structure = tree_flatten(dims)
    if not all(isinstance(dim, int | None) for dim in given):
        raise ValueError(f"vmap: `{name}` must hold only integers and None, but got {dims}")
    try:
        return [dim for dim, branch in zip(given, branches_at(structure, tree)) for _ in tree_leaves(branch)]
    except ValueError:
        raise ValueError(f"vmap: {name}={dims} is not compatible with the structure of what it describes") from None


def _batch_size(leaves: Sequence[Any], dims: Sequence[int | None]) -> int:
    sizes = []
    for leaf, dim in zip(leaves, dims):
        if dim is not None:
            if not isinstance(leaf, Tensor):
                raise ValueError(f"vmap: Got in_dim={dim} for an input of type {type(leaf)}. Give None for that one.")
            if not -leaf.ndim <= dim < leaf.ndim:
                raise ValueError(f"vmap: Got in_dim={dim} for a Tensor of dimensionality {leaf.ndim}.")
            sizes.append(leaf.shape[dim])
    if len(set(sizes)) != 1:
        raise ValueError(f"vmap: Expected all tensors to have the same size in the mapped dimension, got sizes {sizes}")
    return sizes[0]


def _moved(tensor: Tensor, source: int, destination: int) -> Tensor:
    same = wrap_dim(source, tensor.ndim) == wrap_dim(destination, tensor.ndim)
    return tensor if same else tensor.movedim(source, destination)


def _unwrapped(level: Level, result: Any, dim: int | None) -> Any:
    if dim is None:
        if is_at(level, result):
            raise ValueError("vmap: the function can not return a BatchedTensor when out_dim is None")
        return result
    if not isinstance(result, Tensor):
        raise ValueError(
            f"vmap: the function must only return Tensors, got type {type(result)}. Set its out_dim to None."
        )
    return _moved(lift(level, result), 0, dim)


@contextlib.contextmanager
def new_level(size: int, randomness: str = "error", spreads: bool = True) -> Iterator[Level]:
    level = Level(size, randomness, spreads)
    with contextlib.nullcontext() if open_levels.levels else Batching(), with_levels([*open_levels.levels, level]):
        yield level


def spread(tensor: Tensor) -> tuple[list[Level], Tensor]:
    """`strip`, for a tensor to be differentiated by. Each sample gets a copy of it, and so a derivative of its own."""
    levels = sorted(
        {*strip(tensor)[0], *[each for each in open_levels.levels if each.spreads]}, key=lambda each: each.number
    )
    return levels, expose(tensor, levels)


class Batching(Watcher):
    rank = Rank.BATCHING

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        levels = open_levels.levels
        if op in randomness.RANDOM and levels and randomness.draws(call := Call(op, args, kwargs, levels[-1])):
            with with_levels(levels[:-1]):
                result = randomness.draw(call, functools.partial(_loop, op, args, kwargs, call.level))
            return args[0] if hasattr(op, "ordinary") else result
        present = [tensor.level for tensor in tensors_in(args, kwargs) if type(tensor) is Batched]
        if not present:
            return PASS
        if op in _DERIVATIVES:
            return _DERIVATIVES[op](*args, **kwargs)
        if kwargs.get("out") is not None:
            raise RuntimeError(f"vmap: Batching rule not implemented for {op.__name__}() with out=")
        level = max(present, key=lambda level: level.number)
        writes = hasattr(op, "ordinary") or op is ops.setitem
        if writes and not is_at(level, args[0]):
            raise RuntimeError(
                f"vmap: inplace arithmetic {op.__name__}(self, *extra_args) is not possible because there exists a "
                "Tensor `other` in extra_args that has more elements than `self`: it is batched, and `self` is not."
            )
        if hasattr(op, "ordinary"):
            return _write(op, args, kwargs, level)
        if (rule := rule_for(op)) and (result := rule(Call(op, args, kwargs, level))) is not NotImplemented:
            return result
        if op is Function.apply.__func__:  # type: ignore[attr-defined]
            return _apply_function(args[0], args[1:], kwargs, level)
        if not writes:
            with contextlib.suppress(NoValues):
                return silence().run(op.bare, *args, **respelled(kwargs, Call(op, args, kwargs, level).names))
        return _loop(op, args, kwargs, level)


def _loop(op: Any, args: Sequence[Any], kwargs: dict[str, Any], level: Level, before_each: Any = None) -> Any:
    if not level.size:
        raise RuntimeError(f"vmap: Batching rule not implemented for {op.__name__}(), whose loop needs a sample")
    writes = hasattr(op, "ordinary") or op is ops.setitem or kwargs.get("inplace")
    rows = {
        id(tensor): tensor.unbatched if writes else tensor.unbatched.unbind()  # one node serves all the samples
        for tensor in tensors_in(args, kwargs)
        if is_at(level, tensor)
    }
    results = []
    for index in range(level.size):
        own_args, own_kwargs = map_tensors(lambda t, i=index: rows[id(t)][i] if id(t) in rows else t, (args, kwargs))
        if before_each:
            before_each()
        results.append(op(*own_args, **own_kwargs))
    if op is ops.setitem:
        return None

    def stacked(*parts: Any) -> Any:
        if not isinstance(parts[0], Tensor | None):
            raise RuntimeError(f"vmap: Batching rule not implemented for {op.__name__}(), which returns no tensor")
        return None if parts[0] is None else Batched(ops.stack(parts), level)

    return tree_map(stacked, *results)


def _write(op: Any, args: Sequence[Any], kwargs: dict[str, Any], level: Level) -> Tensor:
    """An in-place op is its ordinary form, whose result is copied in."""
    target = args[0]
    if op.__name__ in ("unsqueeze_", "squeeze_", "t_", "transpose_", "as_strided_"):
        target.unbatched = op.ordinary(*args, **kwargs).unbatched
        return target
    result = op.ordinary(target.clone() if target.requires_grad else target, *args[1:], **kwargs)
    if result.shape != target.shape and op.__name__ == "addbmm_":  # which grows its tensor
        target.unbatched = lift(level, result)
    elif result.shape != target.shape or not dtypes.castable(result._data.dtype, target._data.dtype):
        _loop(op, args, kwargs, level)  # which raises the op's own error
    else:
        target.unbatched.copy_(lift(level, result))
    return target


def _apply_function(function: Any, args: Sequence[Any], kwargs: dict[str, Any], level: Level) -> Any:
    if not hasattr(function, "vmap"):
        return _loop(function.apply, args, kwargs, level)
    dims = tree_map(lambda arg: 0 if is_at(level, arg) else None, tuple(args))
    wholes = map_tensors(lambda arg: arg.unbatched if is_at(level, arg) else arg, args)
    result, out_dims = function.vmap(SimpleNamespace(batch_size=level.size, randomness=level.randomness), dims, *wholes)
    places = iter(_places(out_dims, result))
    return tree_map(
        lambda each: each if (dim := next(places)) is None else Batched(_moved(each, dim, 0), level), result
    )


# Graphs and tangents live on whole tensors. A gradient or tangent may be batched at more levels than its tensor is.


def _grad(outputs: Any, inputs: Any, grad_outputs: Any = None, *options: Any, **named: Any) -> Any:
    outputs, inputs = gradients.as_tuple(outputs), gradients.as_tuple(inputs)
    levels = strip(inputs[0])[0]
    if any(strip(each)[0] != levels for each in inputs) or any(set(strip(each)[0]) - set(levels) for each in outputs):
        raise RuntimeError(
            "element 0 of tensors does not require grad and does not have a grad_fn that vmap could use: "
            "for a gradient for each sample, call torch.func.grad inside vmap"
        )
    seeds: Any = (None,) * len(outputs) if grad_outputs is None else gradients.as_tuple(grad_outputs)
    if any(seed is None and output.numel() != 1 for seed, output in zip(seeds, outputs)):
        raise RuntimeError("grad can be implicitly created only for scalar outputs")
    seeds = [expose(ops.ones_like(output) if seed is None else seed, levels) for seed, output in zip(seeds, outputs)]
    with tangents.grad_mode(True):
        wholes = [expose(each, levels) for each in outputs], [strip(each)[1] for each in inputs]
    watched = any(type(seed) is Batched or seed.is_meta for seed in seeds)
    with tangents.transformed() if watched else contextlib.nullcontext():
        found = gradients.grad.bare(*wholes, seeds, *options, **named)  # type: ignore[attr-defined]
    return tuple(None if each is None else conceal(each, levels) for each in found)


def _backward(*args: Any, **kwargs: Any) -> None:
    raise RuntimeError("backward() called inside a functorch transform. This is not supported: use torch.func.grad.")


def _on_whole(function: Func) -> Func:
    def call(tensor: Tensor, *args: Any) -> Any:
        levels, whole = strip(tensor)
        result = function(whole, *args)
        return None if result is None else conceal(result, levels)

    return call


_DERIVATIVES: dict[Any, Func] = {
    gradients.grad: _grad,
    gradients.backward: _backward,
    Tensor.backward: _backward,
    **{function: _on_whole(function) for function in (tangents.tangent_of, tangents.primal_of)},
}
