"""bfloat16 on PyTorch's op samples, in checkpoints of either engine, under `compile`, and without its extra."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import minigrad
from reference.core.compare import largest
from reference.samples.carry import Carrier
from reference.samples.observe import tensors_in
from reference.samples.ops import _forms, op_db

QUICK = """
add addmm bmm clamp cumsum einsum gather index_add logsumexp max mean nn.functional.conv2d nn.functional.cross_entropy
nn.functional.gelu nn.functional.rms_norm nn.functional.scaled_dot_product_attention pow softmax topk var where
""".split()


def wide(value):
    if isinstance(value, torch.Tensor) and value.dtype is torch.bfloat16:
        return value.detach().double().requires_grad_(value.requires_grad)
    return value


def results(engine, form, sample):
    carry = Carrier(engine)
    first, args, kwargs = carry([sample.input, sample.args, sample.kwargs])
    engine.manual_seed(0)
    outputs = list(tensors_in(form.on(carry)(first, *args, **kwargs)))
    if tracked := [each for each in outputs if each.requires_grad]:
        seeds = [engine.arange(each.numel()).cos().reshape(each.shape).bfloat16().to(each.dtype) for each in tracked]
        inputs = [each for each in carry.tensors.values() if each.requires_grad]
        outputs += engine.autograd.grad(tracked, inputs, seeds, materialize_grads=True)
    return [(str(each.dtype), each.detach().double().numpy()) for each in outputs]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("op", [op for op in op_db if op.name in QUICK], ids=lambda op: op.full_name)
def test_op_samples(op):
    """The truth is PyTorch in float64. A result may be off by twice PyTorch's own error, and one in the last place."""
    torch.manual_seed(0)
    form = next(_forms(op))
    for sample in list(op.sample_inputs_func(op, "cpu", torch.bfloat16, True))[:8]:
        runs = (
            results(minigrad, form, sample),
            results(torch, form, sample),
            results(torch, form, sample.transform(wide)),
        )
        for (kind, ours), (expected, theirs), (_, exact) in zip(*runs, strict=True):
            assert kind == expected
            with np.errstate(invalid="ignore"):
                np.testing.assert_allclose(ours, exact, 0, 2 * largest(theirs - exact) + 2**-7 * largest(exact))


@pytest.mark.parametrize(("writer", "reader"), [(torch, minigrad), (minigrad, torch)])
@pytest.mark.parametrize("name", ["bfloat16", "uint16", "uint32", "uint64"])
def test_checkpoints_cross_over(writer, reader, name):
    file, saved = io.BytesIO(), (writer.arange(12) * 1.7).to(getattr(writer, name)).view(3, 4).T[1:]
    writer.save(saved, file)
    loaded = reader.load(io.BytesIO(file.getvalue()))
    assert (repr(loaded), loaded.tolist(), loaded.stride()) == (repr(saved), saved.tolist(), saved.stride())


@pytest.mark.parametrize("how", ["bfloat16", "autocast outside", "autocast inside"])
def test_a_compiled_call_gives_the_eager_result(how):
    minigrad.manual_seed(0)
    kind = minigrad.bfloat16 if how == "bfloat16" else minigrad.float32
    layer = minigrad.nn.Linear(5, 4, dtype=kind)

    def step(x):
        with minigrad.autocast("cpu", enabled=how == "autocast inside" or minigrad.is_autocast_enabled("cpu")):
            result = (layer(x).relu() * 0.3).softmax(1)
        return result, *minigrad.autograd.grad(result[:, 0].sum(), layer.weight)

    compiled = minigrad.compile(step)
    for index in range(12):
        x = minigrad.randn(3, 5, dtype=kind)
        with minigrad.autocast("cpu", enabled=how == "autocast outside" and index > 5):
            assert [(each.dtype, each.tolist()) for each in compiled(x)] == [(e.dtype, e.tolist()) for e in step(x)]


def test_the_extra_loads_late_and_is_named_when_it_is_missing(tmp_path):
    torch.save(torch.ones(1).bfloat16(), tmp_path / "model.pt")
    code = """
import sys, minigrad as torch
torch.nn.Linear(1, 1)(torch.ones(1)).backward()
assert "ml_dtypes" not in sys.modules
sys.modules["ml_dtypes"] = None
for call in torch.ones(1).bfloat16, lambda: torch.load(sys.argv[1]), torch.autocast("cpu").__enter__:
    try:
        call()
    except ModuleNotFoundError as error:
        print(error)
"""
    command = [sys.executable, "-c", code, os.fspath(tmp_path / "model.pt")]
    assert subprocess.check_output(command, text=True).count('pip install ".[bfloat16]"') == 3
