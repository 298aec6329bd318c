"""Activation checkpoints on both engines: what runs again, what comes out, and the memory that is saved."""

import contextlib
import functools
import importlib
import tracemalloc

import pytest
from parity.inputs import error_of, filled, noise, param_grads, probe, wave

import minigrad
from minigrad.utils.checkpoint import CheckpointError, checkpoint
from reference.testing import assert_same


def batch_norm_runs_twice(torch, tools, run, x):
    net = torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.ReLU())
    run(net, noise(torch, 8, 1) + 5, determinism_check="none").sum().backward()
    return net[0].running_mean


def reentrant_serves_only_a_full_backward(torch, tools, run, x):
    w = wave(torch, 4).requires_grad_()
    loss = lambda: tools.checkpoint(lambda a: a * w, x, use_reentrant=True).sum()  # noqa: E731
    return error_of(lambda: torch.autograd.grad(loss(), x)), error_of(lambda: loss().backward(inputs=[x])), w.grad


def random_draws(torch, tools, run, x):
    drop = torch.nn.functional.dropout
    grads = [torch.autograd.grad(run(drop, x, preserve_rng_state=same).sum(), x) for same in (True, False)]
    return grads, torch.rand(2)


def once_for_each_pass(torch, tools, run, x):
    runs = []
    y = run(lambda a, *, power, more: runs.append(1) or {"y": (a.sin() * more[0]) ** power}, x, power=3, more=[x])["y"]
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    slope.sum().backward(retain_graph=True)
    saved = y.grad_fn._saved_self
    y.sum().backward()
    return y, slope, saved, x.grad, len(runs), error_of(y.sum().backward)


def stopping_early(torch, tools, run, x):
    steps = []

    def function(a):
        steps.append("start")
        a = a.sin().exp()
        steps.append("end")
        return a + 1

    for override in contextlib.nullcontext, *(functools.partial(tools.set_checkpoint_early_stop, on) for on in (0, 1)):
        for early_stop in True, False:
            with override():
                y = run(function, x, early_stop=early_stop)
            probe(torch, y)
    return steps, x.grad


def nested(torch, tools, run, x):
    steps = []
    inner = lambda a: steps.append("inner") or a.sin().exp()  # noqa: E731
    y = run(lambda a: steps.append("outer") or run(inner, run(inner, a.cos())) * a, x)
    return probe(torch, y), steps, x.grad


def gradients_inside(torch, tools, run, x):
    def function(a):
        return torch.autograd.grad(a.sin().exp().sum(), a, create_graph=True)[0].cos()

    results = [probe(torch, run(function, x, early_stop=early_stop)).detach() for early_stop in (True, False)]
    return results, x.grad


def inputs_go_to_outer_hooks(torch, tools, run, x):
    seen = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: seen.append(t.detach()) or t.detach(), lambda t: t):
        y = run(lambda a, n: a.sin().exp() * n, x * 2, 3)
    return probe(torch, y), seen, x.grad


def contexts(torch, tools, run, x):
    steps = []

    @contextlib.contextmanager
    def named(name):
        steps.append(name)
        yield

    probe(torch, run(torch.sin, x, context_fn=lambda: (named("first"), named("second"))))
    with torch.no_grad():
        return steps, run(torch.sin, x, context_fn=lambda: (named("unused"), named("unused")))


def a_model_in_segments(torch, tools, run, x):
    nn, results = torch.nn, []
    for reentrant in True, False:
        layers = nn.Conv1d(3, 3, 1), nn.ReLU(True), nn.LayerNorm(4), nn.Dropout(), nn.GELU(), nn.MaxPool1d(2), nn.Tanh()
        net = filled(torch, nn.Sequential(*layers))
        y = tools.checkpoint_sequential([*net, lambda a: a * 2], 3, x[None], use_reentrant=reentrant)
        results += [probe(torch, y).detach(), param_grads(net)]
    return results, x.grad


def misuse(torch, tools, run, x):
    def changing(second, **options):
        functions = iter([lambda a: a.sin().sin(), second])
        try:
            run(lambda a: next(functions)(a), x, **options).sum().backward()
        except tools.CheckpointError:
            return "differs"

    def overwritten():
        y = run(torch.sin, a := x * 1)
        a.add_(1)
        y.sum().backward()

    return (
        [changing(torch.sin), changing(torch.sin, debug=True), changing(lambda a: a.double().sin().sin())],
        [changing(lambda a: a.sin().sin().sin(), early_stop=stops) for stops in (True, False)],
        changing(lambda a: a.double().sin().sin(), determinism_check="none"),
        error_of(overwritten),
        error_of(lambda: run(torch.sin, x, determinism_check="all")),
        error_of(lambda: run(torch.sin, x, debug=True, context_fn=lambda: None)),
        error_of(lambda: tools.checkpoint(torch.sin, x, use_reentrant=True, debug=True)),
        error_of(lambda: tools.checkpoint(torch.sum, x, use_reentrant=True, dim=0)),
    )


@pytest.mark.parametrize(
    "case",
    [
        *(batch_norm_runs_twice, reentrant_serves_only_a_full_backward, random_draws, once_for_each_pass),
        *(stopping_early, nested, gradients_inside, inputs_go_to_outer_hooks, contexts, a_model_in_segments, misuse),
    ],
)
def test_same_as_pytorch(case):
    def program(torch):
        tools = importlib.import_module(f"{torch.__name__}.utils.checkpoint")
        run = functools.partial(tools.checkpoint, use_reentrant=False)
        return case(torch, tools, run, wave(torch, 3, 4).requires_grad_())

    assert_same(program)


def test_debug_lists_the_ops_of_both_runs():
    functions = iter([lambda a: a.sin().cos(), minigrad.tan])
    y = checkpoint(lambda a: next(functions)(a), minigrad.ones(2, requires_grad=True), use_reentrant=False, debug=True)
    with pytest.raises(CheckpointError, match=r"(?s)forward:\n  sin\(float32\[2\]\)\n  cos.*recomputation:\n  tan"):
        y.sum().backward()


def test_a_step_needs_far_less_memory():
    nn, x = minigrad.nn, minigrad.randn(32, 8, 16, 16, requires_grad=True)
    block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.GELU(), nn.Dropout())

    def peak(call):
        tracemalloc.start()
        try:
            functools.reduce(lambda y, _: call(y), range(12), x).sum().backward()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(functools.partial(checkpoint, block, use_reentrant=False)) < peak(block) / 3
