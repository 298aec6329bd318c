"""``python -m reference modules``: the samples of PyTorch's layers and losses (its ``module_db``).

Each module is built from the same seed, and its initial state and printed form are compared. It then runs in
training and in evaluation mode, and is compared as an operation is, with its parameters among the inputs.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_utils import set_rng_seed

from reference.samples import command
from reference.samples.carry import Carrier
from reference.samples.command import add_arguments as add_arguments
from reference.samples.judge import Case, Entry
from reference.samples.observe import Stages, gradients, record, show_arguments, structure, tensors_in, uneven_like


def _build(info: Any, sample: Any, carry: Carrier) -> Any:
    return carry.name(info.name)(*carry(sample.constructor_input.args), **carry(sample.constructor_input.kwargs))


def _use(info: Any, sample: Any, dtype: Any, training: bool, carry: Carrier) -> Stages:
    engine = carry.engine
    module = _build(info, sample, carry)
    args, kwargs = carry([sample.forward_input.args, sample.forward_input.kwargs])
    if info.is_lazy:
        module.to(carry(dtype))(*args, **kwargs)
    yield "initial state", record(module.state_dict())
    yield "next random number", record(engine.rand(1))
    yield "repr", repr(module)

    module.to(carry(dtype)).train(training)
    parameters = list(module.parameters())
    with engine.no_grad():  # initial ones and zeros would hide a scale or a bias that is never applied
        for parameter, values in zip(parameters, uneven_like(carry, parameters, seed=200)):
            parameter.copy_(values / 4)
    engine.manual_seed(1)
    result = module(*args, **kwargs)
    inputs = [*tensors_in([args, kwargs]), *parameters]
    yield "result", record(result)
    yield "state after the call", record(module.state_dict())
    yield "input after the call", record(tensors_in([args, kwargs]))
    yield from structure(result, inputs, graphs=dtype is torch.float64)
    yield from gradients(carry, result, inputs, second=dtype is torch.float64)


def _misuse(info: Any, sample: Any, carry: Carrier) -> Stages:
    module = _build(info, sample, carry)
    if sample.forward_input is not None:
        module(*carry(sample.forward_input.args), **carry(sample.forward_input.kwargs))
    yield "result", None


def _describe(info: Any, sample: Any, mode: str = "") -> str:
    built, called = sample.constructor_input, sample.forward_input
    call = "" if called is None else f"({show_arguments(called.args, called.kwargs)})"
    return f"{info.name}({show_arguments(built.args, built.kwargs)}){mode}{call}"


def _cases(info: Any) -> Iterator[Case]:
    for dtype, training in itertools.product((torch.float64, torch.float32), (True, False)):
        set_rng_seed(0)
        samples = info.module_inputs_func(info, device="cpu", dtype=dtype, requires_grad=True, training=training)
        for sample in list(samples):
            describe = partial(_describe, info, sample, f".to({dtype}).train({training})")
            yield Case(info.name, describe, partial(_use, info, sample, dtype, training))
    if info.module_error_inputs_func is not None:
        set_rng_seed(0)
        errors = info.module_error_inputs_func(
            info, device="cpu", dtype=torch.float32, requires_grad=False, training=True
        )
        for sample in [error.module_error_input for error in errors]:
            yield Case(info.name, partial(_describe, info, sample), partial(_misuse, info, sample), invalid=True)


def entries() -> list[Entry]:
    return [Entry(info.name, "modules", partial(_cases, info)) for info in module_db]


def run(args: argparse.Namespace) -> int:
    return command.run(args, entries())
