"""The fuzzer's programs and PyTorch's module samples, compiled, on fresh inputs at each call, against eager."""

import copy
import re
from collections import Counter

import hypothesis
import pytest
import torch
from func.test_op_samples_transformed import ALL, assert_close, wave

import minigrad
from minigrad.overrides.watcher import map_tensors, tensors_in
from reference.fuzz.programs import Writer, plans
from reference.fuzz.search import ENDINGS
from reference.probing import catalog
from reference.samples.carry import Carrier, Missing
from reference.samples.modules import module_db, set_rng_seed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
SCALES = 1, 1, 1, 0.875, 1.125, 0.75  # the third call traces


def outcome(call):
    minigrad.manual_seed(0)
    try:
        return [*call(), minigrad.rand(1)]
    except (RuntimeError, ValueError, IndexError) as error:
        return str(error)


def assert_same_outcome(got, wanted):
    if isinstance(wanted, str):
        assert got == wanted
    else:
        assert_close(got, wanted)


def as_function(writer, program):
    """The program as a function of its leaves that returns what it printed, and the lines that make those leaves."""
    lines = program.splitlines()
    definitions = [line.partition(" = ") for line in lines if line.partition(" = ")[0] in writer.leaves]
    body = [re.sub(r"^print\((.*)\)", r"seen.append(\1.detach().clone())", line) for line in lines]
    body = ["seen = []", *[line for line in body if line.partition(" = ") not in definitions], "return seen"]
    scope = {"torch": minigrad}
    exec("\n    ".join([f"def program({', '.join(name for name, _, _ in definitions)}):", *body]), scope)
    return scope["program"], [eval(source, scope) for _, _, source in definitions]


def fresh(tensors, scale):
    def scaled(tensor):
        return (tensor.detach() * scale).requires_grad_(tensor.requires_grad) if tensor.is_floating_point() else tensor

    return map_tensors(scaled, tensors)


def test_random_programs():
    tables = catalog.SCALARS, catalog.TENSORS, catalog.FUNCTIONAL, catalog.WRITES
    groups, replayed = [[form for _, form in catalog.forms(table)] for table in tables], Counter()

    @hypothesis.seed(0)
    @hypothesis.settings(max_examples=1500 if ALL else 40, database=None, deadline=None)
    @hypothesis.given(plans(groups, list(ENDINGS.values()), 8))
    def agree(plan):
        writer = Writer(arrays=True)
        function, leaves = as_function(writer, writer.program(plan))
        compiled = minigrad.compile(function)
        replayed[minigrad.compiler.explain(function)(*fresh(leaves, 1)).replays] += 1
        for scale in SCALES:
            got, wanted = (outcome(lambda: each(*fresh(leaves, scale))) for each in (compiled, function))
            assert_same_outcome(got, wanted)

    agree()
    assert replayed[True] > replayed[False]


EVERYDAY = {f"nn.{name}" for name in "Linear Conv2d BatchNorm1d LayerNorm GRUCell MSELoss".split()}


def used(module, arguments):
    args, kwargs = arguments
    results = tensors_in(module(*args, **kwargs))
    outputs = [each for each in results if each.requires_grad]
    inputs = [each for each in (*tensors_in(arguments), *module.parameters()) if each.requires_grad]
    slopes = outputs and minigrad.autograd.grad(outputs, inputs, [wave(y, 0) for y in outputs], materialize_grads=True)
    return [*results, *slopes, *module.buffers()]


@pytest.mark.parametrize("info", [each for each in module_db if ALL or each.name in EVERYDAY], ids=lambda x: x.name)
def test_module_samples(info):
    set_rng_seed(0)
    samples = list(info.module_inputs_func(info, device="cpu", dtype=torch.float64, requires_grad=True, training=True))
    for sample in samples if ALL else samples[:1]:
        carry, built, called = Carrier(minigrad), sample.constructor_input, sample.forward_input
        try:
            module = carry.name(info.name)(*carry(built.args), **carry(built.kwargs)).double()
            arguments = carry([called.args, called.kwargs])
            module(*arguments[0], **arguments[1])
        except (Missing, NotImplementedError):
            continue  # the parity run judges these
        if info.name in EVERYDAY and sample is samples[0]:
            assert minigrad.compiler.explain(module)(*arguments[0], **arguments[1]).replays
        compiled = minigrad.compile(copy.deepcopy(module))
        for scale in SCALES:
            got, wanted = (outcome(lambda: used(each, fresh(arguments, scale))) for each in (compiled, module))
            assert_same_outcome(got, wanted)
