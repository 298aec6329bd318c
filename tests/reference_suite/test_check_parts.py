"""The rules by which `check` tells rounding and incidental text from a divergence."""

import numpy as np
import pytest
import torch

import minigrad
from reference.check import rounding
from reference.check.observer import Call
from reference.check.report import Drift
from reference.check.text import same_text
from reference.core.observe import pack, tensor_values, unpack


@pytest.mark.parametrize(
    "expected, actual, same",
    [
        ("<Add object at 0x7f3a2c1b9d60>", "<Add object at 0x7f00aa1b0010>", True),
        ("id 139872345678912", "id 140001234567890", True),
        ("took 0.52s, 12 ms/step", "took 11.07s, 3 ms/step", True),
        ("2031-04-05 10:11:12,345 loss 1", "2031-04-05 10:11:13,001 loss 1", True),
        ("[00:01<00:09, 95.2it/s]", "[00:02<00:18, 51.0it/s]", True),
        ("lr 0.009999999999999998", "lr 0.01", True),
        ("loss 0.5012 in 3s", "loss 0.5062 in 4s", False),
        ("loss 0.50", "loss 0.51", False),
        ("10 steps", "11 steps", False),
        ("100001 right", "100002 right", False),
        ("tensor(1.)", "tensor(1.0000)", False),
        ("-0.5", "0.5", False),
        ("0.12345678901234", "0.22345678901234", False),
        ("grad_fn=<AddBackward0>", "grad_fn=<AddBackward1>", False),
    ],
)
def test_printed_text(expected, actual, same):
    assert same_text(expected, actual) == same


@pytest.mark.parametrize("scale", [1e-20, 1e-8, 1, 1e20])
def test_one_percent_in_one_element_shows_at_any_scale(scale):
    expected = (np.random.default_rng(0).normal(size=100) * scale).astype(np.float32)
    actual = np.nextafter(expected, np.float32(np.inf))
    assert rounding.errors(expected, actual).max() < 1
    actual[2] *= 1.01
    assert np.flatnonzero(rounding.errors(expected, actual) > 1).tolist() == [2]


def test_nan_and_infinity_match_only_themselves_and_hide_nothing():
    expected = np.float32([np.nan, np.inf, np.nan, np.inf, 1, 1])
    actual = np.float32([np.nan, np.inf, 0, -np.inf, np.nan, 1.01])
    assert (rounding.errors(expected, actual) > 1).tolist() == [False, False, True, True, True, True]


def is_rounding(function, x, actual):
    expected = function(x).numpy()
    noise = rounding.operation_noise(torch, Call(0, function, (x,), {}), expected, 0)
    return rounding.errors(expected, np.asarray(actual, np.float32), noise).max() <= 1


def test_cancellation_is_excused_but_not_a_jump_a_mask_or_a_small_result():
    x = torch.randn(10_000, generator=torch.Generator().manual_seed(0)) * 100
    x -= x.mean()
    assert is_rounding(torch.sum, x, x.numpy().cumsum()[-1])
    assert not is_rounding(torch.sum, x, x.sum() + x[0])
    assert not is_rounding(torch.round, torch.tensor([2.5]), [3.0])
    assert not is_rounding(lambda x: x.softmax(0), torch.tensor([0.0, 0.0, -1e9]), [0.505, 0.505, 0])
    assert not is_rounding(torch.exp, torch.tensor(-20.0), np.exp(-20) * 1.01)


def test_the_history_of_errors_stays_short_and_keeps_its_peak():
    drift = Drift()
    for step in range(100_000):
        drift.add(0.5 if step == 70_000 else 0.0)
    assert len(drift.peaks) <= 512 and drift.peaks[70_000 // drift.stretch] == 0.5


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int64", "uint8", "bool"])
@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (2, 3), (9, 11)])
def test_a_packed_tensor_keeps_its_numbers_and_is_the_same_on_both_engines(shape, dtype):
    values = np.random.default_rng(0).uniform(0, 9, shape)
    ours, theirs = (engine.tensor(values).to(getattr(engine, dtype)).t() for engine in (torch, minigrad))
    assert pack(ours) == pack(theirs)
    np.testing.assert_array_equal(unpack(pack(ours)), tensor_values(ours), strict=True)


@pytest.mark.parametrize("one, other", [(0.0, -0.0), ([0.0], [-0.0]), (1.0, [1.0]), ([1.0, 2.0], [[1.0, 2.0]])])
def test_packed_tensors_differ_in_the_sign_of_zero_and_in_shape(one, other):
    assert pack(torch.tensor(one)) != pack(torch.tensor(other))
