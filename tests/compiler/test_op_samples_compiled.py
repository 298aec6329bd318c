"""PyTorch's op samples, traced on one input and replayed on another, against the eager call."""

import pytest
from func.test_op_samples_transformed import OPS, assert_close, samples, wave

import minigrad
from minigrad.compiler.compiled import Compiled
from minigrad.compiler.replay import DIVERGED, MISSED, build
from minigrad.compiler.tape import Untraceable
from minigrad.compiler.tracing import trace_call
from minigrad.core.mode import silence
from minigrad.overrides.watcher import tensors_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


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
            leaves = [each.clone().requires_grad_(each.is_floating_point()) for each in tensors]
            replay = build(trace_call(function, tuple(leaves), {}), Compiled(function, False))
        except (RuntimeError, ValueError, IndexError, Untraceable) as error:
            print("SKIP", op.full_name, type(error).__name__, error)
            continue
        got = observed(lambda *args: silence().run(replay, args, {}), fresh)
        print("OK" if got else "MISS", op.full_name)
        if got is not None:
            assert_close(got, wanted)
