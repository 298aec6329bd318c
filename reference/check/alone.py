"""An engine without `grad_fn` cannot be followed node by node. So each op of the script is run again, by itself.

Both processes keep a `Tape` of the ops since the last backward pass. After a wrong gradient, each differentiates one op
at a time at fresh leaves with the same numbers. The first whose gradients differ is at fault.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reference.check.variables import kind_of
from reference.core.compare import differences, show
from reference.core.kinks import flat, is_subgradient, slopes_nearby
from reference.core.observe import TensorData, values_of

OPS = 2000  # kept on a tape

Key = tuple[int, int]  # a site, and which visit to it
Tape = dict[Key, Any]  # of `Call`s


class Probe(NamedTuple):
    key: Key
    leaves: list[int]  # which of the op's tensors have gradients
    weighted: bool  # whether an uneven gradient is sent back, and not ones
    control: bool = False  # whether to leave the op out, and so try only the sum and product that send it back


class Finding(NamedTuple):
    site: int
    explanation: str  # empty for another valid slope at a kink


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_mapped(change, item) for item in value)
    return change(value) if kind_of(value) == "tensor" else value


def _operands(call: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, [*call.args, *call.kwargs.values()])
    return list({id(tensor): tensor for tensor in found}.values())


def gradients(tape: Tape, probe: Probe, torch: Any) -> list[TensorData]:
    """Of one op, on either engine."""
    call = tape[probe.key]
    fresh, leaves = {}, []
    for position, tensor in enumerate(_operands(call)):
        values: Any = values_of(tensor)
        if values.dtype.kind == "f":  # constants too, to leave their history behind
            fresh[id(tensor)] = torch.tensor(values.tolist(), requires_grad=position in probe.leaves)
            leaves += [fresh[id(tensor)]] * (position in probe.leaves)
    renewed = partial(_mapped, lambda tensor: fresh.get(id(tensor), tensor))
    result = call.function(*renewed(call.args), **{name: renewed(value) for name, value in call.kwargs.items()})
    result = result[0] if isinstance(result, tuple | list) else result
    values = values_of(result)
    if probe.control:
        leaves = [result := torch.tensor(values.tolist(), requires_grad=True)]
    if probe.weighted:
        result = result * torch.tensor((1.5 + np.sin(np.arange(values.size))).reshape(values.shape).tolist())
    (result.sum() if values.size > 1 else result).backward()
    found = [values_of(leaf.grad) for leaf in leaves]
    return [TensorData(np.ravel(0.0 if each is None else each), "", None) for each in found]


def attempt(tape: Tape, probe: Probe, torch: Any) -> list[TensorData] | None:
    try:
        return gradients(tape, probe, torch)
    except Exception:
        return None


def findings(torch: Any, tape: Tape, sites: Collection[int | None], ask: Callable[[Probe], Any]) -> Iterator[Finding]:
    """The ops at `sites` whose gradients differ. `ask` has the engine make the same `attempt`."""

    def differing(probe: Probe) -> tuple[int, TensorData, list[TensorData]] | None:
        ours = attempt(tape, probe, torch)
        if not ours or ours[0].values.dtype != np.float32:
            return None
        theirs = ask(probe) or []
        wrong = (at for at, pair in enumerate(zip(ours, theirs)) if not _close(*pair))
        return next(((at, ours[at], theirs) for at in wrong), None)

    state = torch.get_rng_state()
    for weighted in False, True:
        for key, call in tape.items():
            leaves = [position for position, tensor in enumerate(_operands(call)) if tensor.requires_grad]
            probe = Probe(key, leaves, weighted)
            if key[0] not in sites or not (found := differing(probe)) or differing(probe._replace(control=True)):
                continue
            if not torch.equal(state, torch.get_rng_state()):  # a random op gives no second opinion
                torch.set_rng_state(state)
                continue
            position, ours, theirs = found
            slopes = slopes_nearby(partial(gradients, tape, probe))
            inputs = " and ".join(show(np.asarray(values_of(tensor))) for tensor in _operands(call))
            text = (
                f"is wrong by itself: at {inputs}{', under uneven weights' * weighted}, the gradient of its input "
                f"{leaves[position]} is {show(theirs[position].values)} and should be {show(ours.values)}"
            )
            yield Finding(key[0], "" if slopes and is_subgradient(flat(theirs), slopes) else text)


def _close(ours: TensorData, theirs: TensorData) -> bool:
    both_none = not ours.values.any() and not theirs.values.any()
    return both_none or not any(differences(TensorData(ours.values, "float32", None), theirs))
