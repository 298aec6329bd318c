"""PyTorch's op samples, traced on one input and replayed on another, against the eager call."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from func.test_op_samples_transformed import ALL, OPS, assert_close, samples, wave

import minigrad
from minigrad.compiler.compiled import Compiled
from minigrad.compiler.replay import DIVERGED, MISSED, build
from minigrad.compiler.tape import Untraceable
from minigrad.compiler.tracing import trace_call
from minigrad.core.mode import silence
from minigrad.overrides.watcher import tensors_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
# These must replay. The others may run eagerly, but must not replay wrongly.
EVERYDAY = {*"add mul exp tanh matmul sum mean softmax cat stack where gather cumsum".split()} | {
    f"nn.functional.{name}" for name in "linear conv2d layer_norm mse_loss silu avg_pool2d".split()
}


def observed(function, tensors):
    minigrad.manual_seed(0)
    leaves = [each.clone().requires_grad_(each.is_floating_point()) for each in tensors]
    results = function(*leaves)
    if results is MISSED or results is DIVERGED:
        return None
    results = tensors_in(results)
    outputs, inputs = ([each for each in group if each.requires_grad] for group in (results, leaves))
    slopes = outputs and minigrad.autograd.grad(outputs, inputs, [wave(y, 0) for y in outputs], materialize_grads=True)
    return [*results, *slopes, *leaves, minigrad.rand(1)]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
def test_replay(op):
    for function, tensors in samples(op, plain=True):
        fresh = [each * 0.875 if each.is_floating_point() else each.flip(-1) if each.ndim else each for each in tensors]
        try:
            wanted = observed(function, fresh)
        except (RuntimeError, ValueError, IndexError):
            continue  # the second input is not valid
        leaves = [each.clone().requires_grad_(each.is_floating_point()) for each in tensors]
        try:
            replay = build(trace_call(function, tuple(leaves), {}), Compiled(function, False))
        except Untraceable as error:
            assert op.name not in EVERYDAY, str(error)
            continue
        got = observed(lambda *args: silence().run(replay, args, {}), fresh)
        assert got is not None or op.name not in EVERYDAY
        if got is not None:
            assert_close(got, wanted)


EVERY_MODULE_COMPILED = """
import runpy, sys, torch
call = torch.nn.Module.__call__

def outermost(*args, **kwargs):
    torch.nn.Module.__call__ = call
    try:
        return by_module.setdefault(args[0], torch.compile(call))(*args, **kwargs)
    finally:
        torch.nn.Module.__call__ = outermost

by_module, torch.nn.Module.__call__ = {}, outermost
runpy.run_path(sys.argv[1], run_name="__main__")
"""
ROOT = Path(__file__).parents[2]
NEED_DATA = {ROOT / "examples/mnist.py", ROOT / "examples/pretrained_resnet.py"}  # which tests/libraries makes for them
SCRIPTS = sorted({*ROOT.glob("examples/*.py"), *ROOT.glob("tests/scripts/*.py")} - NEED_DATA)


@pytest.mark.parametrize(
    "script", SCRIPTS if ALL else [ROOT / "examples/mlp_classifier.py"], ids=lambda path: path.stem
)
def test_a_script_prints_the_same_with_its_models_compiled(script, tmp_path):
    def printed(*arguments):
        command = [sys.executable, "-m", "minigrad", *arguments, str(script)]
        text = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stdout
        return re.sub(r"\w+Backward\d?|0x\w+", "", text)

    assert printed("-c", EVERY_MODULE_COMPILED) == printed()
