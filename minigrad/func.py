"""Derivatives as functions of functions: ``grad(f)`` is the gradient of `f`. Built on `autograd.grad`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from minigrad import autograd, ops
from minigrad._tensor import Tensor
from minigrad.missing import lazy_names, out_of_scope
from minigrad.nn import Module

Func = Callable[..., Any]
linearize = out_of_scope("func.linearize")


def grad(func: Func, argnums: int | tuple[int, ...] = 0, has_aux: bool = False) -> Func:
    def gradient(*args: Any, **kwargs: Any) -> Any:
        slopes, value = grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (slopes, value[1]) if has_aux else slopes

    return gradient


def grad_and_value(func: Func, argnums: int | tuple[int, ...] = 0, has_aux: bool = False) -> Func:
    def both(*args: Any, **kwargs: Any) -> Any:
        run = _Run(func, argnums, args, kwargs)
        value = run.result[0] if has_aux else run.result
        if not isinstance(value, Tensor) or value.ndim:
            raise RuntimeError("grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor")
        return run.released((run.pull_back(value, ops.ones_like(value)), run.result))

    return both


def vjp(func: Func, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    run = _Run(func, tuple(range(len(primals))), primals, {})
    value, *aux = run.result if has_aux else (run.result,)
    return run.released(value), lambda cotangents: run.released(run.pull_back(value, cotangents)), *run.released(aux)


def jacrev(func: Func, argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False) -> Func:
    def jacobian(*args: Any) -> Any:
        run = _Run(func, argnums, args, {})

        def of(output: Tensor) -> Any:
            rows = [run.pull_back(output, row.view_as(output)) for row in ops.eye(output.numel(), dtype=output.dtype)]
            return _map(lambda *parts: ops.stack(parts).view(output.shape + parts[0].shape), *rows)

        return run.released((_map(of, run.result[0]), run.result[1]) if has_aux else _map(of, run.result))

    return jacobian


def jvp(func: Func, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, has_aux: bool = False) -> tuple[Any, ...]:
    """By two backward passes: u -> Jᵀu is linear, so pulling the tangents back through it gives J @ tangents."""
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple) or len(primals) != len(tangents):
        raise RuntimeError("jvp(f, primals, tangents): Expected primals and tangents to be tuples of one structure")
    run = _Run(func, tuple(range(len(primals))), primals, {})
    value, *aux = run.result if has_aux else (run.result,)
    transposed = _Run(lambda u: run.pull_back(value, u), 0, [_map(ops.zeros_like, value)], {})
    run.own_leaves |= transposed.own_leaves
    return run.released((value, transposed.pull_back(transposed.result, tangents), *aux))


jacfwd = jacrev  # the same matrix, which PyTorch's fills by columns


def hessian(func: Func, argnums: int | tuple[int, ...] = 0) -> Func:
    return jacrev(jacrev(func, argnums), argnums)


class _Run:
    """One recorded call, with the chosen arguments replaced by tensors of its own."""

    def __init__(self, func: Func, argnums: int | tuple[int, ...], args: Any, kwargs: Any) -> None:
        self.own_leaves: set[Tensor] = set()
        args = list(args)
        for position in (argnums,) if isinstance(argnums, int) else argnums:
            args[position] = _map(self._track, args[position])
        self.inputs = _map(args.__getitem__, argnums)
        with autograd.enable_grad():
            self.result = func(*args, **kwargs)

    def _track(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor):
            raise ValueError(f"Thing passed to transform API must be Tensor, got {type(tensor)}")
        if tensor.requires_grad and autograd.grad_mode.is_grad_enabled():
            return tensor.view_as(tensor)
        leaf = tensor.detach().requires_grad_()
        self.own_leaves.add(leaf)
        return leaf

    def pull_back(self, outputs: Any, cotangents: Any) -> Any:
        pairs = [pair for pair in zip(_leaves(outputs), _leaves(cotangents), strict=True) if pair[0].requires_grad]
        if not pairs:
            return _map(ops.zeros_like, self.inputs)
        ends, grads = zip(*pairs)
        slopes = iter(autograd.grad(ends, _leaves(self.inputs), grads, create_graph=True, allow_unused=True))
        return _map(lambda input: ops.zeros_like(input) if (slope := next(slopes)) is None else slope, self.inputs)

    def released(self, tree: Any) -> Any:
        """A result keeps its graph only if that leads to a leaf of the caller's, such as an outer `grad`'s."""
        return _map(lambda tensor: tensor if self._leads_outside(tensor) else tensor.detach(), tree)

    def _leads_outside(self, tensor: Tensor) -> bool:
        waiting, seen = [tensor.grad_fn] if autograd.grad_mode.is_grad_enabled() else [], {None}
        while waiting:
            if (node := waiting.pop()) not in seen:
                if hasattr(node, "variable") and node.variable not in self.own_leaves:
                    return True
                seen.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
        return False


def vmap(
    func: Func, in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error", *, chunk_size: int | None = None
) -> Func:
    """A loop over the batch, which gives PyTorch's values without its speed."""
    if randomness != "error":
        raise NotImplementedError("minigrad does not support the argument 'randomness' of vmap()")

    def batched(*args: Any, **kwargs: Any) -> Any:
        dims = _spread(in_dims, args)
        sizes = {arg.size(dim) for arg, dim in zip(_leaves(args), _leaves(dims)) if dim is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"vmap: Expected all tensors to have the same size in the mapped dimension, got {sizes}")
        results = [
            func(*_map(lambda arg, dim, i=i: arg if dim is None else arg.select(dim, i), args, dims), **kwargs)
            for i in range(sizes.pop())
        ]
        return _map(lambda dim, *parts: ops.stack(parts, dim), _spread(out_dims, results[0]), *results)

    return batched


def functional_call(module: Module, parameter_and_buffer_dicts: Any, args: Any = (), kwargs: Any = None) -> Any:
    """Call a module with other tensors in place of its parameters and buffers, tied ones included."""
    given = parameter_and_buffer_dicts
    named = {name: value for part in ([given] if isinstance(given, dict) else given) for name, value in part.items()}
    own = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    stand_ins = {own[name]: value for name, value in named.items() if name in own}
    tables: list[Any] = [table for part in module.modules() for table in (part._parameters, part._buffers)]
    originals = [dict(table) for table in tables]
    try:
        for table in tables:
            table.update({name: stand_ins.get(tensor, tensor) for name, tensor in table.items()})
        return module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        for table, original in zip(tables, originals):
            table.update(original)


def stack_module_state(models: list[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of an ensemble, each stacked along a new first dim for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: Expected at least one model, all of the same class and training mode")

    def stacked(*tensors: Tensor) -> Tensor:
        return ops.stack(tensors).detach().requires_grad_(tensors[0].requires_grad)

    return _map(stacked, *[(dict(model.named_parameters()), dict(model.named_buffers())) for model in models])


def _map(function: Func, tree: Any, *others: Any) -> Any:
    """Apply a function to the leaves of nested dicts, lists and tuples of one structure."""
    if isinstance(tree, dict):
        return {key: _map(function, part, *[other[key] for other in others]) for key, part in tree.items()}
    if isinstance(tree, list | tuple):
        parts = [_map(function, *each) for each in zip(tree, *others, strict=True)]
        return parts if isinstance(tree, list) else tuple(parts)
    return function(tree, *others)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _map(found.append, tree)
    return found


def _spread(dims: Any, tree: Any) -> Any:
    """One dim may stand for a whole branch of the tree."""
    return _map(lambda dim, branch: _map(lambda leaf: dim, branch), dims, tree)


__getattr__ = lazy_names(__name__)
