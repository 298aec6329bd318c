"""The meta device. Each case runs on both engines, and must give the same text."""

import copy
import gc
import pickle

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


@pytest.mark.parametrize("case", [factories, ops_and_layouts, no_random_numbers_are_used, models, values_are_refused])
def test_both_engines_agree(case):
    assert repr(case(minigrad)) == repr(case(pytorch))


def test_what_is_not_supported_says_so(tmp_path):
    x = minigrad.ones(2, device="meta", requires_grad=True)
    calls = x.sum().backward, lambda: minigrad.autograd.grad(x.sum(), x), lambda: minigrad.autograd.backward(x.sum())
    for call in *calls, lambda: pickle.dumps(x), lambda: minigrad.save(x, tmp_path / "x.pt"):
        with pytest.raises(NotImplementedError, match="meta"):
            call()


def test_ops_are_watched_only_while_a_meta_tensor_lives():
    x = minigrad.ones(2, device="meta")[1:]
    assert meta in watchers
    del x
    gc.collect()
    assert meta not in watchers
