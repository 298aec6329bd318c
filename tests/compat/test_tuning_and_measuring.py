"""`jit`, the profiler, `Timer` and the switches: each runs, and leaves the results as PyTorch has them."""

import copy
import importlib
import itertools
import json

import numpy as np
import pytest
import torch as pytorch

import minigrad
from minigrad.core.door import watchers
from minigrad.utils import benchmark

pytestmark = pytest.mark.filterwarnings("ignore")


def network(torch):
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5), nn.ReLU(), nn.Linear(4, 2))


def scripted_module(torch):
    model, x = network(torch), torch.randn(5, 3)
    scripted = torch.jit.script(model).eval()
    scripted(x).sum().backward()
    facts = [model.training, repr(scripted), list(scripted.state_dict()), isinstance(scripted, torch.jit.ScriptModule)]
    return facts, model[0].weight.grad, copy.deepcopy(scripted)(x), torch.jit.freeze(scripted)(x)


def traced_module_keeps_its_mode(torch):
    model, x = network(torch).eval(), torch.randn(5, 3)
    traced = torch.jit.trace(model, x[:2])
    model.train(), traced.train()
    return [repr(traced)], traced(x)


def functions(torch):
    def double(x):
        return x * 2

    x = torch.arange(3.0)
    kinds = list[torch.Tensor], list[int], dict[str, int], tuple[int, str], int | None
    facts = [torch.jit.isinstance(value, kind) for value in ([x], [1], {"a": 1}, (1, "a"), None) for kind in kinds[:4]]
    return facts, torch.jit.script(double)(x), torch.jit.trace(double, (x,))(x), torch.jit.fork(double, x).wait()


def switches(torch):
    attention = importlib.import_module(f"{torch.__name__}.nn.attention")
    x = torch.arange(24.0).reshape(1, 2, 3, 4).sin()
    with attention.sdpa_kernel(attention.SDPBackend.MATH), torch.backends.cudnn.flags(enabled=False):
        return [], torch.nn.functional.scaled_dot_product_attention(x, x, x)


def scheduled_steps(torch):
    ready, plan = [], torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1)

    def note(profiler):
        ready.append([profiler.step_num, *(each.count for each in profiler.key_averages() if each.key == "aten::sin")])

    with torch.profiler.profile(schedule=plan, on_trace_ready=note) as profiler:
        for _ in range(11):
            torch.ones(2).sin()
            profiler.step()
    return ([ready, [plan(step).name for step in range(11)]],)


@pytest.mark.parametrize("case", [scripted_module, traced_module_keeps_its_mode, functions, switches, scheduled_steps])
def test_as_in_pytorch(case):
    (facts, *ours), (expected, *theirs) = case(minigrad), case(pytorch)
    assert facts == expected
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one.detach().numpy(), other.detach().numpy(), rtol=1e-5, atol=1e-6)


def test_what_needs_torchscript_refuses(tmp_path):
    scripted = minigrad.jit.script(network(minigrad))
    for call in (scripted.save, minigrad.jit.load):
        with pytest.raises(NotImplementedError, match="torch.jit.(save|load)"):
            call(tmp_path / "model.pt")
    with pytest.raises(RuntimeError, match="state_dict"):
        minigrad.save(scripted, tmp_path / "model.pt")
    with pytest.raises(AttributeError, match="TorchScript"):
        print(scripted.code)


def test_the_profile_counts_ops_derivatives_and_blocks(tmp_path):
    model, x = network(minigrad), minigrad.randn(5, 3)
    with minigrad.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
        with minigrad.profiler.record_function("forward"):
            loss = model(x).sum()
        loss.backward()
    events = {event.key: event for event in profiler.key_averages()}
    assert [events[name].count for name in ("forward", "aten::linear", "AddmmBackward0")] == [1, 2, 2]
    assert events["aten::linear"].cpu_memory_usage == 5 * (4 + 2) * 4
    inside = sum(event.cpu_time_total for name, event in events.items() if name.startswith("aten::"))
    assert events["forward"].self_cpu_time_total == pytest.approx(events["forward"].cpu_time_total - inside, abs=0.1)
    assert "[[5, 3], [4, 3], [4]]" in profiler.key_averages(group_by_input_shape=True).table(sort_by="cpu_time_total")
    profiler.export_chrome_trace(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"][0]["name"] == "forward"
    assert not any(isinstance(watcher, minigrad.autograd.profiler.profile) for watcher in watchers)


def test_timer_on_a_clock_that_ticks_by_seconds():
    runs = []
    timer = benchmark.Timer("runs.append(torch.ones(1))", timer=itertools.count().__next__, globals={"runs": runs})
    assert (timer.timeit(10).mean, len(runs)) == (0.1, 12)
    result = timer.blocked_autorange(min_run_time=5)
    assert result.times == [1] * 5 and "Median: 1.00 s" in repr(result) and "1.0" in str(benchmark.Compare([result]))
