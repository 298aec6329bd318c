"""Random ops under `vmap`: an error, the same numbers for each sample, or different ones, as the caller chose."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from minigrad import ops, random
from minigrad._tensor import Tensor
from minigrad.core.arguments import integers
from minigrad.func.batched import Call, named
from minigrad.func.rules import elementwise
from minigrad.nn import functional as F
from minigrad.nn.functional.dropouts import _drop
from minigrad.ops.creation.gamma_dirichlet import sample_dirichlet, standard_gamma
from minigrad.overrides.watcher import tensors_in

_FACTORIES = {ops.rand, ops.randn}
_ON_TENSORS = {
    *named(ops, "rand_like randn_like randint_like bernoulli poisson normal"),
    *named(Tensor, "uniform_ normal_ log_normal_ exponential_ cauchy_ geometric_ random_ bernoulli_"),
    standard_gamma,
    sample_dirichlet,
    _drop,
    F.rrelu,
}
RANDOM = {*_FACTORIES, *_ON_TENSORS, ops.randint, ops.randperm, ops.multinomial}


def draws(call: Call) -> bool:
    return call["training"] and call["p"] != 0 if call.op in (_drop, F.rrelu) else True


def draw(call: Call, loop: Callable[..., Any]) -> Any:
    """`loop` runs the op once for each sample."""
    tensors = tensors_in(call.arguments)
    if call.level.randomness == "error":
        raise RuntimeError(
            "vmap: called random operation while in randomness error mode. Please either use the 'same' or "
            "'different' randomness flags on vmap or perform the randomness operation out of vmap"
        )
    if call.level.randomness == "same":
        if not call.is_batched(*tensors):
            return call.run(call.input)
        source = call["generator"] or random.default_generator
        state = source.get_state()
        return loop(before_each=lambda: source.set_state(state))
    if (hasattr(call.op, "ordinary") or call["inplace"]) and not call.is_batched(call.input):
        raise RuntimeError("vmap: Cannot ask for different inplace randomness on an unbatched tensor.")
    if call.op in _FACTORIES:
        return call.wrap(call.run((), size=(call.level.size, *integers(call["sizes"], call["size"]))))
    if call.op not in _ON_TENSORS or not tensors or call["by_channel"]:
        return loop()
    for name in call.names:
        if isinstance(call[name], Tensor):
            call.arguments[name] = call.wrap(call.lift(call[name]))
    return elementwise(call)
