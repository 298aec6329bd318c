"""``python -m reference ops``: the samples of PyTorch's operations (its ``op_db``).

Each sample is called as a function, as a method and in place, wherever PyTorch has that form. In float64 the
values, graphs, gradients and second gradients are compared; in float32, values and gradients; in int64 and bool,
values. Dtypes, memory layout and the inputs after the call are compared throughout, and so are the types of the
exceptions that invalid calls raise.
"""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import set_rng_seed

from reference.core.engines import CannotCompare
from reference.core.observe import snapshot, tensor_values
from reference.samples import command, large
from reference.samples.carry import Carrier, Missing, resolve
from reference.samples.judge import STATUSES, Case, Entry
from reference.samples.observe import Stages, gradients, record, show_arguments, structure, without_values

DTYPES = (torch.float64, torch.float32, torch.int64, torch.bool)
UNINITIALISED = ("resize_", "resize_as_")  # besides those that PyTorch marks as such
# The ops that may choose among equal values, and where `dim` stands among the arguments after the input.
CHOOSE_AMONG_TIES = {"sort": 0, "argsort": 0, "mode": 0, "topk": 1, "kthvalue": 1}


class Form(NamedTuple):
    """One way to call an operation: by a public name, or else through a wrapper that comes with the samples."""

    label: str
    path: str | None
    function: Any
    in_place: bool = False

    def on(self, carry: Carrier) -> Any:
        if self.path is None:
            return carry(self.function)
        function = carry.name(self.path)
        owner, _, name = self.path.rpartition(".")
        if owner == "Tensor":  # called as programs call it, on its first argument
            return lambda first, /, *args, **kwargs: getattr(first, name)(*args, **kwargs)
        return function


def _form(function: Any, path: str, in_place: bool = False) -> Form:
    with contextlib.suppress(Missing):
        if resolve(torch, path) is function:
            return Form(path if path.startswith("Tensor.") else f"torch.{path}", path, function, in_place)
    return Form(f"{path} (wrapped)", None, function, in_place)


def _forms(op: Any) -> Iterator[Form]:
    function = _form(op.op, op.name)
    yield function if function.path else _form(op.op, f"Tensor.{op.name}")._replace(label=op.name)
    if op.method_variant not in (None, op.op):
        yield _form(op.method_variant, f"Tensor.{op.name}")
    if op.inplace_variant is not None:
        yield _form(op.inplace_variant, f"{'' if '.' in op.name else 'Tensor.'}{op.name}_", in_place=True)


def _picked(source: Any, result: Any, dim: int) -> Any:
    """What any right choice among ties has in common: the values that its indices point at, and no index twice."""
    values = np.atleast_1d(tensor_values(source))
    indices = tensor_values(result[1] if isinstance(result, tuple) else result)
    if indices.ndim < values.ndim:
        indices = np.expand_dims(indices, dim)
    distinct = np.diff(np.sort(indices, dim), axis=dim).all()
    return snapshot({"values": np.take_along_axis(values, indices, dim), "distinct": distinct})


def _call(op: Any, form: Form, sample: Any, thorough: bool, carry: Carrier) -> Stages:
    function = form.on(carry)
    first, args, kwargs = carry([sample.input, sample.args, sample.kwargs])
    inputs = list(carry.tensors.values())
    if form.in_place:
        first = first.clone()  # a leaf cannot be written to
    result = function(first, *args, **kwargs)
    if op.name in CHOOSE_AMONG_TIES:
        dim = kwargs.get("dim", next(iter(args[CHOOSE_AMONG_TIES[op.name] :]), -1))
        yield "what the indices pick", _picked(first, result, dim)
    # Where the mathematics leaves a choice, as in the signs of singular vectors, the sample says what to compare.
    unique = sample.output_process_fn_grad(result)
    recorded = record(unique)
    yield "result", without_values(recorded) if op.has_nondeterministic_output or op.name in UNINITIALISED else recorded
    yield "input after the call", record(inputs)
    if form.in_place:
        yield "returns its input", result is first
    yield from structure(result, inputs, graphs=thorough)
    yield from gradients(carry, unique, inputs, second=thorough)


def _invalid_call(form: Form, sample: Any, carry: Carrier) -> Stages:
    form.on(carry)(carry(sample.input), *carry(sample.args), **carry(sample.kwargs))
    yield "result", None


def _describe(form: Form, sample: Any) -> str:
    return f"{form.label}({show_arguments([sample.input, *sample.args], sample.kwargs)})"


def _differentiable(op: Any, dtype: Any) -> bool:
    return op.supports_autograd and dtype.is_floating_point and dtype in op.supported_backward_dtypes("cpu")


def _cases(op: Any) -> Iterator[Case]:
    forms = list(_forms(op))
    for dtype in DTYPES:
        if dtype not in op.supported_dtypes("cpu"):
            continue
        set_rng_seed(0)
        # All are drawn before any runs, since running one reseeds PyTorch.
        for sample in list(op.sample_inputs_func(op, "cpu", dtype, _differentiable(op, dtype))):
            for form in forms if isinstance(sample.input, torch.Tensor) else forms[:1]:
                program = partial(_call, op, form, sample, dtype is torch.float64)
                yield Case(form.label, partial(_describe, form, sample), program)
    if op.error_inputs_func is not None:
        set_rng_seed(0)
        for sample in [invalid.sample_input for invalid in op.error_inputs_func(op, "cpu")]:
            program = partial(_invalid_call, forms[0], sample)
            yield Case(forms[0].label, partial(_describe, forms[0], sample), program, invalid=True)


def entries() -> list[Entry]:
    groups = {True: "differentiable operations", False: "other operations"}
    return [Entry(op.full_name, groups[_differentiable(op, torch.float64)], partial(_cases, op)) for op in op_db]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command.add_arguments(parser)
    parser.add_argument(
        "--large",
        action="store_true",
        help="instead run the ops that add many numbers up, at a million elements, in four layouts and two dtypes",
    )


def run(args: argparse.Namespace) -> int:
    if not args.large:
        return command.run(args, entries())
    if args.table:
        raise CannotCompare("--table lists PyTorch's samples, so it does not go with --large")
    return command.run(args, [large.entry(name) for name in large.CASES], "large", list(STATUSES.keys() - {"pass"}))
