"""Forward mode as functions of functions, on `autograd.tangents`."""

from __future__ import annotations

import functools
from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.autograd import tangents as forward
from minigrad.func.batched import Batched, dress, expose, lift
from minigrad.func.mapping import Func, new_level, spread
from minigrad.func.reverse import Argnums, basis, fixing_the_rest, jacrev, value_of
from minigrad.utils._pytree import tree_flatten, tree_map, tree_unflatten


def jvp(func: Func, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False) -> tuple[Any, ...]:
    """The value of `func` at `primals`, and J t: its derivative there in the direction of `tangents`."""
    if not isinstance(primals, tuple) or tree_flatten(primals)[1] != tree_flatten(tangents)[1]:
        raise RuntimeError("jvp(f, primals, tangents): Expected primals and tangents to be tuples of one structure")

    def dual(primal: Tensor, tangent: Tensor) -> Tensor:
        if not (isinstance(primal, Tensor) and isinstance(tangent, Tensor)) or primal.shape != tangent.shape:
            raise RuntimeError(
                "jvp(f, primals, tangents): Expected each primal and its tangent to be Tensors of one size"
            )
        if not (primal.is_floating_point() and tangent.is_floating_point()):
            raise ValueError(
                f"Expected primal and tangent to be floating point, but got: {primal.dtype}, {tangent.dtype}"
            )
        levels, whole = spread(primal)
        return dress(levels, forward.entered(whole, level, expose(tangent.type_as(primal), levels)))

    def tangent_of(output: Any) -> Tensor:
        if not isinstance(output, Tensor):
            raise RuntimeError(f"jvp(f, primals, tangents): Expected f(*primals) to return Tensors, got {type(output)}")
        tangent = forward.tangent_of(output, level)
        if tangent is None and strict:
            raise RuntimeError("jvp(f, primals, tangents, strict=True): The output of f is independent of the inputs.")
        return ops.zeros_like(output) if tangent is None else tangent

    with forward.new_level() as level:
        result = func(*tree_map(dual, primals, tangents))
        value = value_of(result, has_aux, "jvp")
        return value, tree_map(tangent_of, value), *(result[1:] if has_aux else ())


def jacfwd(func: Func, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error") -> Func:
    """The function that gives the Jacobian of `func`, by one run that carries a tangent for each of its columns."""

    @functools.wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        chosen, partial = fixing_the_rest(func, argnums, args, {})
        inputs, structure = tree_flatten(chosen)
        sizes = [input.numel() for input in inputs]
        directions = basis(inputs)
        with new_level(sum(sizes), randomness, spreads=randomness == "different") as level:
            tangents = tree_unflatten([Batched(each, level) for each in directions], structure)
            _, columns, *aux = jvp(partial, chosen, tangents, has_aux=has_aux)
            columns = tree_map(functools.partial(lift, level), columns)
            aux = tree_map(lambda each: lift(level, each)[0] if isinstance(each, Batched) else each, aux)

        def by_input(stacked: Tensor) -> Any:
            flat = stacked.movedim(0, -1).split(sizes, -1)
            blocks = [block.reshape(stacked.shape[1:] + input.shape) for block, input in zip(flat, inputs)]
            return tree_unflatten(blocks, structure)[0 if isinstance(argnums, int) else slice(None)]

        return (tree_map(by_input, columns), *aux) if has_aux else tree_map(by_input, columns)

    return jacobian


def hessian(func: Func, argnums: Argnums = 0) -> Func:
    """The function that gives the second derivatives of `func`: forward mode over reverse mode."""
    return jacfwd(jacrev(func, argnums), argnums)


def linearize(func: Func, *primals: Any) -> tuple[Any, Func]:
    """The value of `func` at `primals`, and the function t ↦ J t there. That runs `func` again at each call."""
    fixed = tree_map(ops.clone, primals)
    return func(*primals), lambda *tangents: jvp(func, fixed, tangents)[1]
