"""Whether L-BFGS takes a step or tries again turns on the last bit, so PyTorch follows the engine's search."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from reference.check.lockstep import Lockstep
from reference.check.variables import Named
from reference.core.compare import ROUNDING, largest
from reference.core.observe import tensor_values, unpack

TRIALS = 5  # points that PyTorch works out for itself; after that rounding decides where they lie


class _SearchOver(Exception):
    """Ends PyTorch's own line search."""


def follow(run: Lockstep, site: int, optimizer: Any, closure: Callable[[], Any], parameters: Named) -> Any:
    """Stands for ``optimizer.step(closure)``."""
    start = {name: tensor_values(parameter) for name, parameter in parameters.items()}
    losses: list[Any] = []
    state = optimizer.state[next(iter(parameters.values()))]
    own_search = not state

    def move(kind: str, compare: bool) -> None:
        noise = ROUNDING.line_search * max(largest(tensor_values(parameters[name]) - start[name]) for name in start)
        for name, theirs in (run.meet(kind, site) or {}).items():
            if not compare:
                run.judge.adopt(parameters[name], unpack(theirs))
            elif mismatch := run.judge.tensor(parameters[name], theirs, lambda _: noise):
                run.diverge(site, mismatch, run.full_name(name, parameters))
        run.advance()

    def evaluate(compare: bool = True) -> Any:
        if compare and not run.alone and (len(losses) == TRIALS or run.link.event[0] == "state"):
            raise _SearchOver
        move("trial", compare)
        with run.torch.enable_grad():
            losses.append(closure())
        return losses[-1]

    if own_search:
        with contextlib.suppress(_SearchOver):
            optimizer.step(evaluate)
    while not run.alone and run.link.event[:2] == ("trial", site):
        evaluate(compare=False)
    move("state", compare=own_search and len(losses) < TRIALS)
    run.report.note(f"After its first {TRIALS} trial points, L-BFGS was followed along the engine's path.")
    if run.alone:  # PyTorch's search was cut short, and cannot be taken up again
        run.stop()
        return losses[0] if losses else optimizer.step(closure)
    state.update(run.from_engine(dict))
    return losses[0] if losses else None
