"""A compiled call gives what the eager call gives, whatever changed in between."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import minigrad as torch
from minigrad import nn
from minigrad.compiler.compiled import Compiled, Unsupported
from minigrad.nn import functional as F

WORLD = """
class Net(nn.Module):
    gain = 1.0

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout(0.25), nn.Linear(6, 3))

    def forward(self, x, extra=None):
        y = self.layers(x) * self.gain + offset
        if y.mean() > config.limit:
            y = y / 2
        for factor in factors:
            y = y * factor
        return y if extra is None else y + extra

def step(x, labels):
    optimizer.zero_grad(set_to_none=options["none"])
    loss = F.cross_entropy(model(x), labels)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if options["log"]:
        log.append(loss.item())
    return loss

def by_module(x, labels):
    optimizer.zero_grad()
    loss = F.cross_entropy(wrapped(x), labels)
    loss.backward()
    optimizer.step()
    return loss

torch.manual_seed(0)
model, offset, factors, log, size = Net(), torch.zeros(3), [1.5], [], 5
config, options = SimpleNamespace(limit=0.3), {"none": True, "log": False}
optimizer = torch.optim.Adam(model.parameters(), 0.01)
"""
CHANGES = """
pass
offset = torch.randn(3)
offset.data.add_(1)
offset = 0.25
offset = torch.from_numpy(shared := np.ones(3, "f")); shared[0] = 5
factors.append(0.5)
factors[0] = -factors[0]
config.limit = -config.limit
options["none"] = not options["none"]
options["log"] = not options["log"]
size = 12 - size
model.train(not model.training)
model.gain = 2
Net.gain = 0.5
optimizer.param_groups[0]["lr"] *= 0.5
optimizer.param_groups[0]["lr"] = np.cos(1.5)
optimizer.param_groups[0]["lr"] = torch.tensor(0.02)
optimizer.param_groups[0]["betas"] = (0.5, 0.9)
optimizer = torch.optim.Rprop(model.parameters())
optimizer.param_groups[0]["weight_decay"] = 0.1
optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9)
optimizer.state.clear()
optimizer.load_state_dict(optimizer.state_dict())
model.layers[0].register_forward_hook(lambda layer, args, y: y * 2)
model.layers[4].bias.register_hook(lambda grad: grad * 0) if model.layers[4].bias.requires_grad else None
model.layers[0].weight.requires_grad_(not model.layers[0].weight.requires_grad)
model.layers[4].bias = nn.Parameter(torch.ones(3))
model.layers[4].weight.data = model.layers[4].weight.data.t().contiguous().t() * 2
model.layers[2] = nn.Tanh()
model.layers[3].p = 0.5
model.layers[1].momentum = None
model.zero_grad()
torch.manual_seed(3)
""".strip().splitlines()


def history(changes, entry, compiled):
    world = {"torch": torch, "nn": nn, "F": F, "np": np, "SimpleNamespace": SimpleNamespace}
    exec(WORLD, world)
    world["wrapped"] = torch.compile(world["model"]) if compiled else world["model"]
    function = torch.compile(world["step"]) if compiled and entry == "step" else world[entry]
    seen = []
    for change in ["pass", *changes]:
        exec(change, world)
        for _ in range(3):
            loss = function(torch.randn(world["size"], 4), torch.randint(3, (world["size"],)))
            model = world["model"]
            seen += [loss, *model.state_dict().values(), *[each.grad for each in model.parameters()]]
            seen[-20:] = [each.detach().clone() if torch.is_tensor(each) else each for each in seen[-20:]]
    return [each.tolist() if torch.is_tensor(each) else each for each in seen], world["log"], torch.rand(1).item()


def assert_unchanged(changes, entry):
    eager, compiled = (history(changes, entry, compiled) for compiled in (False, True))
    for theirs, ours in zip([*eager[0], *eager[1:]], [*compiled[0], *compiled[1:]], strict=True):
        assert (theirs is None) == (ours is None)
        np.testing.assert_allclose(0 if ours is None else ours, 0 if theirs is None else theirs, 1e-6, 1e-7)


@pytest.mark.parametrize("change", CHANGES)
def test_one_change(change):
    assert_unchanged([change], "step")


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(CHANGES), min_size=2, max_size=4), st.sampled_from(["step", "by_module"]))
def test_any_changes(changes, entry):
    assert_unchanged(changes, entry)


def replays(function, *args):
    compiled = Compiled(function, fullgraph=True)
    compiled.run(args, {})
    compiled.run(args, {})
    return compiled if compiled.replays else None


def test_the_steps_above_are_replayed():
    world = {"torch": torch, "nn": nn, "F": F, "SimpleNamespace": SimpleNamespace}
    exec(WORLD, world)
    assert replays(world["step"], torch.randn(5, 4), torch.randint(3, (5,)))
    assert replays(world["model"], torch.randn(5, 4))


class Trainer:
    def __init__(self, optimizer):
        self.model, self.weights = nn.Linear(4, 3), torch.rand(3)
        self.optimizer = optimizer(self.model.parameters())

    def step(self, x, labels):
        self.optimizer.zero_grad()
        F.cross_entropy(self.model(x.requires_grad_()) / np.sqrt(3), labels, self.weights).sum().backward()
        self.optimizer.step()


SCHEDULES = {
    "betas": (torch.optim.Adam, lambda optimizer: torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 30)),
    "NumPy's floats": (torch.optim.AdamW, lambda optimizer: torch.optim.lr_scheduler.LambdaLR(optimizer, np.cos)),
    "masks": (torch.optim.Rprop, lambda optimizer: torch.optim.lr_scheduler.StepLR(optimizer, 1)),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_one_trace_serves_a_whole_schedule(name):
    def trained(compile):
        torch.manual_seed(0)
        trainer = Trainer(SCHEDULES[name][0])
        schedule, step = SCHEDULES[name][1](trainer.optimizer), compile(trainer.step)
        for _ in range(20):
            step((torch.randn(5, 4), torch.randint(3, (5,))))
            schedule.step()
        return trainer.model.weight

    compiled = Compiled(None, fullgraph=False)
    replayed = trained(lambda step: setattr(compiled, "function", step) or (lambda batch: compiled.run(batch, {})))
    assert torch.equal(replayed, trained(lambda step: lambda batch: step(*batch)))
    assert compiled.replays and compiled.misses <= 5


def test_a_trace_that_never_fits_the_data_is_dropped():
    compiled = Compiled(lambda x: x[x > 0].sum(), fullgraph=False)
    for count in range(100):
        assert compiled.run((count - torch.arange(100.0),), {}) == count * (count + 1) / 2
    assert not compiled.replays and compiled.resting


def test_a_mask_of_the_data_is_traced_once_and_each_side_of_a_branch_too():
    masked = Compiled(lambda x: x[x > 0].sum(), fullgraph=False)
    branching = Compiled(lambda x: x * 2 if x.sum() > 0 else x * 3, fullgraph=False)
    for count in range(6):
        x = (count - torch.arange(6.0)) * (-1) ** count
        assert all(torch.equal(each.run((x,), {}), each.function(x)) for each in (masked, branching))
    assert (masked.attempts, len(branching.replays)) == (1, 2)


counter, array, numbers, kept = 0, np.ones(2), iter(range(10**6)), []
weight = torch.ones(2, requires_grad=True)


def counts(x):
    global counter
    counter += 1
    return x * counter


def tries(x):
    try:
        return x + 1
    finally:
        kept.append(1)


def sets_a_grad(x):
    x.grad = x * weight


REFUSED = {
    "changes `counter`": counts,
    "`print`": lambda x: print("once") or x + 1,
    "`array`, a NumPy array": lambda x: x * float(array.sum()),
    "`numbers`": lambda x: x * next(numbers),
    "`random`": lambda x: x * random.random(),
    "changes `kept`": lambda x: kept.append(1) or x + 1,
    "`try`": tries,
    "Python number": lambda x: x * float(x.sum()),
    "manual_seed": lambda x: torch.manual_seed(0) and x + 1,
    "a view of an input": lambda x: x[0],
    "share a part of their graphs": lambda x: ((trunk := x * weight).sin(), trunk.cos()),
    "sets a `grad`": lambda x: sets_a_grad(x),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_replayed_is_named_and_has_no_effect(reason, capsys):
    function, x = REFUSED[reason], torch.ones(2)
    before = counter, len(kept), random.getstate(), torch.get_rng_state().tolist()
    with pytest.raises(Unsupported, match=rf"test_state_changes.py:\d+: .*{reason}"):
        torch.compile(function, fullgraph=True)(x)
    assert reason in torch.compiler.explain(function)(x).reason
    assert (counter, len(kept), random.getstate(), torch.get_rng_state().tolist()) == before
    assert not capsys.readouterr().out


def test_a_failing_call_raises_as_the_eager_one_and_writes_as_much():
    total = torch.zeros(())
    lookup = torch.compile(lambda table, index: total.add_(1) + table[index])
    for index in 0, 1, 2, 1:
        lookup(torch.arange(3.0), torch.tensor([index]))
    with pytest.raises(IndexError, match="out of bounds"):
        lookup(torch.arange(3.0), torch.tensor([3]))
    assert total == 5


def test_results_are_fresh_and_inputs_may_be_one_tensor():
    function = torch.compile(lambda a, b: (a.add_(b) * b, torch.zeros(2), a, a.sum().item()))
    results = [function(torch.ones(2), torch.full((2,), float(k))) for k in range(5)]
    results[3][1].add_(1)
    assert [(each[0][0], each[1][0], each[3]) for each in results[2:]] == [(6, 0, 6), (12, 1, 8), (20, 0, 10)]
    same = torch.ones(2)
    assert function(same, same)[0].tolist() == [4, 4] and function(same, torch.ones(2))[2] is same


def test_a_compiled_module_has_every_kind_of_backward_pass():
    def observe(compiled):
        torch.manual_seed(0)
        net = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(0.5), nn.Tanh(), nn.Linear(4, 1))
        model, x = torch.compile(net) if compiled else net, torch.randn(6, 2, requires_grad=True)
        outputs = [model(x * k) for k in range(1, 5)]
        assert (outputs[-1].grad_fn.name() == "CompiledFunctionBackward") == compiled
        outputs[2].sum().backward(retain_graph=True)
        (slope,) = torch.autograd.grad(outputs[3].square().sum(), x, create_graph=True)
        slope.square().sum().backward()
        with torch.no_grad():
            net[4].weight.add_(1)
        with pytest.raises(RuntimeError, match="inplace operation"):
            outputs[2].sum().backward()
        return [each.detach() for each in (slope, x.grad, net[0].weight.grad, net[1].running_mean, torch.rand(1))]

    torch.testing.assert_close(observe(True), observe(False))


def test_the_listing_runs_by_itself(capsys):
    torch.manual_seed(0)
    model, x, labels = (
        nn.Sequential(nn.Linear(3, 9), nn.ReLU(), nn.Linear(9, 2)),
        torch.randn(7, 3),
        torch.randint(2, (7,)),
    )
    optimizer = torch.optim.Adam(model.parameters())

    def step(x, labels):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    step(x, labels)
    program = {"print": lambda results: program.update(results=results)}
    exec(torch.compiler.explain(step)(x, labels).source, program)
    np.testing.assert_allclose(program["results"]["result"], step(x, labels).item(), 1e-6)
    gradients = [value for name, value in program["results"].items() if name.endswith(".grad")]
    torch.testing.assert_close([torch.tensor(each) for each in gradients], [each.grad for each in model.parameters()])
