"""``python -m reference optimizers``: the settings that PyTorch tests its optimizers with (its ``optim_db``).

With each of them both engines descend the same small loss. Parameters and ``state_dict`` are compared at every
step, and halfway a new optimizer takes over from the saved state.
"""

from __future__ import annotations

import argparse
import copy
import inspect
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.testing._internal.common_optimizers import OptimizerErrorEnum, optim_db
from torch.testing._internal.common_utils import set_rng_seed

from reference.samples import command
from reference.samples.carry import Carrier
from reference.samples.command import add_arguments as add_arguments
from reference.samples.judge import Case, Entry
from reference.samples.observe import Stages, record, show_arguments, uneven_like

STEPS = 6


def _parameters(info: Any, dtype: Any) -> list[Any]:
    shapes = [(3, 4), (4, 1), (1, 1)] if info.name == "Muon" else [(3, 4), (4,), ()]  # Muon takes matrices alone
    blanks = [torch.zeros(shape, dtype=dtype) for shape in shapes]
    return [torch.nn.Parameter(values) for values in uneven_like(Carrier(torch), blanks)]


def _descend(info: Any, settings: dict[str, Any], schedule: Sequence[Any], dtype: Any, carry: Carrier) -> Stages:
    kind = carry.name(f"optim.{info.name}")
    parameters = carry(_parameters(info, dtype))
    targets = uneven_like(carry, parameters, seed=100)

    def build() -> Any:
        groups = [{"params": parameters[:1]}, {"params": parameters[1:], "lr": 0.02}]
        return kind(
            groups if info.supports_param_groups else parameters, **Carrier(carry.engine, carry.widen)(settings)
        )

    def closure() -> Any:
        optimizer.zero_grad()
        loss: Any = sum(
            ((p - target) ** 2 * (1 + target**2) + p**4 / 8).sum() for p, target in zip(parameters, targets)
        )
        loss.backward()
        return loss

    optimizer = build()
    schedulers = [carry(make)(optimizer) for make in schedule]
    for step in range(1, STEPS + 1):
        loss = optimizer.step(closure)
        for scheduler in schedulers:
            scheduler.step(*[loss.item()] if type(scheduler).__name__ == "ReduceLROnPlateau" else [])
        yield f"step {step}", record({"loss": loss, "parameters": parameters})
        yield f"state_dict after step {step}", record(optimizer.state_dict())
        if step == STEPS // 2 and not schedulers:
            saved = copy.deepcopy(optimizer.state_dict())
            optimizer = build()
            optimizer.load_state_dict(saved)


def _misuse(info: Any, error: Any, parameters: Any, carry: Carrier) -> Stages:
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # some of the samples expect a warning
        optimizer = carry.name(f"optim.{info.name}")(carry(parameters), **carry(error.optimizer_error_input.kwargs))
        if error.error_on is OptimizerErrorEnum.STEP_ERROR:
            optimizer.step()
    yield "result", None


def _describe(info: Any, parameters: Any, settings: dict[str, Any], schedule: Sequence[Any] = ()) -> str:
    sources = [" ".join(inspect.getsource(make).split()) for make in schedule]
    return " with ".join([f"optim.{info.name}({show_arguments([parameters], settings)})", *sources])


def _cases(info: Any) -> Iterator[Case]:
    # LBFGS would otherwise converge within a step, and from then on its state is rounding noise.
    brief = {"max_iter": 2, "max_eval": 10} if info.step_requires_closure else {}
    for dtype in (torch.float64, torch.float32):
        runs = [(info.name, sample.kwargs, ()) for sample in info.optim_inputs_func(device="cpu", dtype=dtype)]
        runs += [(f"schedule {i}", {}, schedule) for i, schedule in enumerate(info.scheduler_inputs)]
        for form, settings, schedule in runs:
            describe = partial(_describe, info, _parameters(info, dtype), brief | settings, schedule)
            yield Case(form, describe, partial(_descend, info, brief | settings, schedule, dtype))
    set_rng_seed(0)
    for error in info.optim_error_inputs_func(device="cpu", dtype=torch.float32):
        sample = error.optimizer_error_input
        parameters = _parameters(info, torch.float32) if sample.params is None else sample.params
        describe = partial(_describe, info, parameters, sample.kwargs)
        yield Case(info.name, describe, partial(_misuse, info, error, parameters), invalid=True)


def entries() -> list[Entry]:
    return [Entry(info.name, "optimizers", partial(_cases, info)) for info in optim_db]


def run(args: argparse.Namespace) -> int:
    return command.run(args, entries())
