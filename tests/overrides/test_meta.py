"""The meta device. Each case runs on both engines, and must give the same text."""

import copy
import gc
import io
import pickle
import tracemalloc

import pytest
import torch as pytorch

import minigrad
from minigrad.core.door import watchers
from minigrad.overrides.meta import meta


def refusal(call):
    with pytest.raises((RuntimeError, TypeError)) as caught:
        call()
    return issubclass(caught.type, NotImplementedError), issubclass(caught.type, TypeError)


def factories(torch):
    made = [torch.empty(10**5, 10**5, device="meta"), torch.arange(5, device="meta"), torch.ones(2).to("meta")]
    with torch.device("meta"):
        made += [torch.tensor([1, 2]), torch.rand(size=(2, 0)), torch.eye(3), torch.ones(1, device="cpu")]
        made += [torch.get_default_device(), torch.zeros((), dtype=torch.float64, requires_grad=True)]
    first = made[1]
    return made, first.device, first.is_meta, first.new_ones(2), torch.zeros_like(first, device="cpu"), torch.ones(1)


def ops_and_layouts(torch):
    x = torch.randn(2, 3, 4, device="meta", requires_grad=True)
    turned = x.permute(2, 0, 1)
    results = turned, turned.stride(), turned.is_contiguous(), x @ x.mT, x.sum(1) * torch.tensor(2), x[0, 1:], x.max(0)
    return *results, (x * 2).relu_(), torch.cat([x, x]).double(), x.detach().unsqueeze_(0), x[torch.tensor([1])]


def no_random_numbers_are_used(torch):
    torch.manual_seed(0)
    torch.nn.Conv2d(2, 3, 3, device="meta")
    torch.randint(5, (3,), device="meta"), torch.nn.functional.dropout(torch.ones(3, device="meta"))
    return torch.rand(2)


def models(torch):
    nn = torch.nn
    with torch.device("meta"):
        model = nn.Sequential(nn.Embedding(9, 4), nn.BatchNorm1d(3), nn.LayerNorm(4), nn.Linear(4, 2))
    seen = [model[3].bias, model(torch.zeros(5, 3, dtype=torch.long, device="meta")).shape]
    seen += [copy.deepcopy(model).double().state_dict()["1.running_mean"]]
    seen += [nn.init.trunc_normal_(model[3].weight)]
    real = nn.Linear(4, 2)
    model[3].load_state_dict(real.state_dict(), assign=True)
    seen += [torch.equal(model[3].weight, real.weight), model[0].to_empty(device="cpu").weight.is_meta]
    hollow = copy.deepcopy(real).to("meta")
    result = torch.func.functional_call(hollow, dict(real.named_parameters()), torch.ones(4))
    return seen, hollow.weight, real.weight.is_meta, torch.equal(result, real(torch.ones(4)))


def values_are_refused(torch):
    x, real = torch.ones(3, device="meta"), torch.ones(3)
    calls = x.sum().item, x.tolist, x.numpy, x.cpu, x.nonzero, lambda: x + real, lambda: real.copy_(x), lambda: x[x > 0]
    calls += (lambda: real.__setitem__(slice(None), x),)
    with pytest.raises(AssertionError) as mismatch:
        torch.testing.assert_close(x, real * 0)
    return [refusal(call) for call in calls], real, str(mismatch.value)


def ops_that_zeros_do_not_suit(torch):
    a, counts = torch.empty(9, 900, 900, device="meta"), torch.empty(70, dtype=torch.long, device="meta")
    return torch.linalg.inv(a), torch.linalg.cholesky(a), counts // counts, counts % 7, torch.multinomial(a[0], 30)


def sizes_that_are_computed(torch):
    F, x = torch.nn.functional, torch.empty(300, 24, 17, 24, device="meta")
    filters = torch.empty(48, 6, 5, 5, device="meta")
    results = F.conv2d(x, filters, stride=2, groups=4), F.max_pool2d(x, 7), F.pad(x, (6, 7)), F.pixel_shuffle(x, 2)
    results += torch.cat([x, x], 1), torch.stack([x] * 6), x.repeat(1, 5, 1, 1), x.topk(20), x.mT.reshape(-1, 17)
    return results, x.new_ones(17, 1000), torch.zeros(torch.tensor(5), 70, device="meta"), x[torch.arange(300) < 5]


def mistakes_name_the_true_sizes(torch):
    x = torch.empty(640, 480, device="meta")
    for call in lambda: x @ x, lambda: x + x.t(), lambda: x[:, :1].add_(x):
        with pytest.raises(RuntimeError, match="480"):
            call()


def gradients(torch):
    x = torch.empty(700, 90, device="meta", requires_grad=True)
    y = x * 2
    y[:, 0], y[1] = y[:, 1] + 1, 0
    y[5:].add_(x[0])
    (slope,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
    seen = [y, slope.requires_grad, torch.autograd.grad(slope.sum(), x, retain_graph=True), x.grad]
    seen += [torch.func.vmap(torch.func.grad(lambda row: row.exp().sum()))(x.detach())]
    y.register_hook(seen.append)
    loss = torch.var_mean(y, 0)[0].exp().sum()
    loss.backward()
    torch.nn.utils.clip_grad_value_(x, 1)
    return seen, x.grad, torch.nn.utils.clip_grad_norm_(x, 1), refusal(loss.backward), refusal(x.relu_)


def lazy_layers(torch):
    x = torch.ones(7, 70, device="meta")
    return torch.nn.LazyLinear(9, device="meta")(x), torch.nn.LazyLinear(9)(torch.ones(2, 3)).device


def saving(torch):
    values = [torch.nn.Linear(900, 70, device="meta").weight, torch.empty(5, 60, device="meta").long().t()]
    torch.save(values, file := io.BytesIO())
    copies = [engine.load(io.BytesIO(file.getvalue())) for engine in (minigrad, pytorch)]
    return [(each, each.stride()) for read in (*copies, pickle.loads(pickle.dumps(values))) for each in read]


def the_cpus_autocast(torch):
    with torch.autocast("cpu"):
        return torch.ones(7, 70, device="meta") @ torch.ones(70, 9, device="meta")


def optimizers(torch):
    layer = torch.nn.Linear(900, 70, device="meta")
    layer(torch.ones(3, 900, device="meta")).sum().backward()
    steppers = torch.optim.SGD(layer.parameters(), momentum=0.9), torch.optim.AdamW(layer.parameters())
    return [(each.step(), dict(sorted(each.state[layer.weight].items()))) for each in steppers]


CASES = [factories, ops_and_layouts, no_random_numbers_are_used, models, values_are_refused, ops_that_zeros_do_not_suit]
CASES += [sizes_that_are_computed, mistakes_name_the_true_sizes, gradients, lazy_layers, saving]
CASES += [the_cpus_autocast, optimizers]


@pytest.mark.parametrize("case", CASES)
def test_both_engines_agree(case):
    assert repr(case(minigrad)) == repr(case(pytorch))


def test_a_huge_model_runs_both_ways_in_little_memory():
    nn = minigrad.nn
    with minigrad.device("meta"):
        layers = nn.Embedding(50257, 4096), nn.TransformerEncoderLayer(4096, 32, 16384), nn.Conv1d(64, 8192, 5, 2)
        model, tokens = nn.Sequential(*layers, nn.LSTM(2046, 4096)), minigrad.randint(9, (6, 64))
    tracemalloc.start()
    try:
        output, _ = model(tokens)
        output.sum().backward()
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
    assert output.shape == (6, 8192, 4096)
    assert all(each.grad.is_meta and each.grad.shape == each.shape for each in model.parameters())


def test_ops_are_watched_only_while_a_meta_tensor_lives():
    x = minigrad.ones(2, device="meta")[1:]
    assert meta in watchers
    del x
    gc.collect()
    assert meta not in watchers
