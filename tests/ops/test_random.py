"""Seeded numbers: each case gives PyTorch's values, and leaves the generator in PyTorch's state."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch as pytorch
from hypothesis import given, settings, strategies as st

import minigrad
from reference.testing import assert_same

FILLS = {
    "uniform": lambda x: x.uniform_(-0.3, 2.1),
    "uniform_by_name": lambda x: x.uniform_(**{"from": -1, "to": 3}),
    "normal": lambda x: x.normal_(1.5, 0.02),
    "bernoulli": lambda x: x.bernoulli_(0.3),
    "bernoulli_tensor": lambda x: x.bernoulli_(x.new_full(x.shape[-1:], 0.4)),
    "random": lambda x: x.random_(),
    "random_to": lambda x: x.random_(7),
    "random_from_to": lambda x: x.random_(-3, to=90),
    "random_from": lambda x: x.random_(3, None),
    "exponential": lambda x: x.exponential_(2.5),
    "cauchy": lambda x: x.cauchy_(1, 0.5),
    "geometric": lambda x: x.geometric_(0.2),
    "log_normal": lambda x: x.log_normal_(0.1, 0.5),
}


def in_every_layout(torch, dtype):
    block = torch.zeros(4, 5, 6, dtype=getattr(torch, dtype))
    sized = [block.new_zeros(shape) for shape in [(), (0,), (3,), (16,), (17,), (31,), (40, 1000)]]
    return [*sized, block.clone().permute(2, 0, 1), block.clone()[:, ::2], block.clone().transpose(0, 1)[1:]]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", FILLS)
def test_fills(name, dtype):
    assert_same(lambda torch: ([FILLS[name](x) for x in in_every_layout(torch, dtype)], torch.rand(2)))


@pytest.mark.parametrize("name", FILLS)
def test_a_fill_in_pieces(name):
    assert_same(lambda torch: (FILLS[name](torch.empty(98_309)), torch.rand(2)))


@pytest.mark.parametrize("name", FILLS)
def test_a_fill_in_a_graph_passes_back_zeros(name):
    def program(torch):
        leaf = torch.ones(3, requires_grad=True)
        result = FILLS[name](leaf * 2)
        result.sum().backward()
        return result, leaf.grad

    assert_same(program)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int32", "int64"])
def test_integer_fills(dtype):
    def program(torch):
        x = torch.zeros(40, dtype=getattr(torch, dtype))
        return x.random_().clone(), x.random_(2).clone(), x.random_(0, None).clone(), x.bernoulli_()

    assert_same(program)


def ramp(torch, *shape, **options):
    return torch.linspace(0.05, 0.95, int(np.prod(shape)), **options).view(shape)


DRAWS = {
    "like": lambda t: [
        draw(x)
        for x in in_every_layout(t, "float32")
        for draw in (t.rand_like, t.randn_like, lambda x: t.randint_like(x, 9))
    ],
    "like_made_contiguous": lambda t: t.randn_like(t.ones(5, 6).T, memory_format=t.contiguous_format),
    "half": lambda t: (t.rand(9000, dtype=t.half), t.randn(37, dtype=t.half)),
    "spare_normal": lambda t: [t.randn(size) for size in (1, 0, 1, 3, 20, 2, 15, 1)],
    "options": lambda t: (t.randn(size=(2, 3), requires_grad=True), t.rand([2], out=t.empty(2).double())),
    "randint_forms": lambda t: (
        t.randint(5, (3,)),
        t.randint(5, size=(3,)),
        t.randint(high=5, size=[3]),
        t.randint(2, t.tensor(5), (), dtype=t.float),
        t.randint_like(t.ones(3), low=2, high=9),
        t.randint_like(t.ones(3), high=9),
    ),
    "randint_wide": lambda t: [t.randint(-5, 2**bits - 5, (n,)) for bits in (27, 28, 32, 40, 63) for n in (3, 900)],
    "full_range": lambda t: t.zeros(5, dtype=t.long).random_(-(2**63), None),
    "randperm": lambda t: [t.randperm(n) for n in (0, 1, 2, 9, 256, 257, 300, 1024, 50_000)],
    "randperm_dtype": lambda t: (t.randperm(256, dtype=t.uint8), t.randperm(5, dtype=t.float)),
    "normal_forms": lambda t: (
        t.normal(2, 3, (4, 5)),
        t.normal(mean=0.5, std=t.tensor(2.0), size=(2,), requires_grad=True),
        t.normal(ramp(t, 3, requires_grad=True)),
        t.normal(ramp(t, 5, 4).T, 2),
        t.normal(1, ramp(t, 5, 4, requires_grad=True).T),
        t.normal(ramp(t, 5, 1, requires_grad=True), ramp(t, 4)),
    ),
    "bernoulli_forms": lambda t: (
        t.bernoulli(ramp(t, 5, 4, requires_grad=True).T),
        ramp(t, 9).double().bernoulli(),
        t.bernoulli(ramp(t, 3, 4, requires_grad=True).T, 0.5),
        t.zeros(5, 4).T.bernoulli_(ramp(t, 4, 5)),
    ),
    "multinomial": lambda t: [
        t.multinomial(weights, count, replacement)
        for weights in (ramp(t, 7), ramp(t, 3, 7), ramp(t, 7, 3).T, ramp(t, 2, 7).double(), t.ones(0, 7))
        for count, replacement in [(1, False), (1, True), (4, False), (7, False), (50, True)]
    ],
    "poisson": lambda t: (t.poisson(t.arange(200.0) / 4), t.poisson(ramp(t, 3, 4, requires_grad=True).T * 1e4)),
    "seeds": lambda t: [(t.manual_seed(seed).initial_seed(), t.rand(2)) for seed in (-1, 2**40 + 3, 4.0, np.int64(5))],
    "own_generator": lambda t: (t.Generator().initial_seed(), t.randn(3, generator=t.Generator())),
    "state_bytes": lambda t: [(t.rand(count), t.get_rng_state()) for count in (0, 1, 623, 1)],
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws(name):
    assert_same(lambda torch: (DRAWS[name](torch), torch.rand(2)))


MISTAKES = {
    "integer_rand": lambda t: t.rand(2, dtype=t.long),
    "integer_randn": lambda t: t.randn_like(t.arange(3)),
    "empty_range": lambda t: t.randint(3, 3, (2,)),
    "no_size": lambda t: t.randint(0, 3),
    "range_overflows": lambda t: t.randint(300, (2,), dtype=t.uint8),
    "reversed_bounds": lambda t: t.ones(2).uniform_(2, 1),
    "negative_std": lambda t: t.normal(0, -1, (2,)),
    "negative_stds": lambda t: t.normal(0, -t.ones(2)),
    "normal_without_size": lambda t: t.normal(0.0, 1.0),
    "chance_above_one": lambda t: t.bernoulli(t.tensor([1.5])),
    "scalar_chance": lambda t: t.ones(2).bernoulli_(-0.1),
    "nan_weight": lambda t: t.multinomial(t.tensor([1, t.nan]), 1),
    "zero_weights": lambda t: t.multinomial(t.zeros(2, 3), 2, True),
    "too_many_samples": lambda t: t.multinomial(t.ones(2), 3),
    "negative_permutation": lambda t: t.randperm(-1),
    "leaf": lambda t: t.ones(2, requires_grad=True).normal_(),
    "expanded": lambda t: t.ones(1).expand(3).uniform_(),
    "not_a_generator": lambda t: t.rand(2, generator=3),
    "huge_seed": lambda t: t.manual_seed(2**64),
    "float_seed": lambda t: t.Generator().manual_seed(1.5),
    "short_state": lambda t: t.set_rng_state(t.zeros(5, dtype=t.uint8)),
    "blank_state": lambda t: t.set_rng_state(t.zeros_like(t.get_rng_state())),
    "float_state": lambda t: t.set_rng_state(t.get_rng_state().float()),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name):
    assert_same(MISTAKES[name], raises=True)


@pytest.mark.parametrize(("first", "second"), [(pytorch, minigrad), (minigrad, pytorch)])
def test_state_crosses_with_its_spare_normal(first, second):
    first.manual_seed(9)
    first.randn(3)
    second.set_rng_state(second.from_numpy(first.get_rng_state().numpy()))
    assert second.initial_seed() == 9
    assert second.randn(5).tolist() == first.randn(5).tolist()


def test_forks_and_copies_leave_the_stream_alone():
    def program(torch):
        with torch.random.fork_rng():
            inside = torch.rand(2)
        own = torch.Generator().manual_seed(3)
        copies = [copy.deepcopy(own), own.clone_state(), own]
        return inside, torch.rand(2), [torch.rand(2, generator=each) for each in copies]

    assert_same(program)
    assert pickle.loads(pickle.dumps(minigrad.manual_seed(4))).initial_seed() == 4


def test_threads_share_out_one_stream():
    minigrad.manual_seed(0)
    expected = sorted(minigrad.randn(()).item() for _ in range(2000))
    minigrad.manual_seed(0)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: minigrad.randn(()).item(), range(2000))) == expected


MOVES = {
    "randn": lambda t, n, source: t.randn(n, generator=source),
    "randn twice": lambda t, n, source: [t.randn(n, generator=source) for _ in range(2)],
    "double randn": lambda t, n, source: t.randn(n, generator=source, dtype=t.float64),
    "rand": lambda t, n, source: t.rand(n, generator=source),
    "double rand": lambda t, n, source: t.rand(n, generator=source, dtype=t.float64),
    "randint": lambda t, n, source: t.randint(2**40, (n,), generator=source),
    "randperm": lambda t, n, source: t.randperm(n, generator=source),
    "seed": lambda t, n, source: source.manual_seed(n).initial_seed(),
    "copy": lambda t, n, source: t.randn(n, generator=source.clone_state()),
}
SIZES = st.sampled_from([0, 1, 3, 16, 17, 100, 623, 624, 2000, 4095, 20_000])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(list(MOVES)), SIZES, st.booleans()), min_size=10, max_size=30))
def test_numbers_made_in_advance_are_those_of_the_stream(moves):
    def program(torch):
        sources = [torch.Generator().manual_seed(seed) for seed in (1, 2)]
        start = sources[0].get_state()
        results = [MOVES[name](torch, size, sources[which]) for name, size, which in moves]
        positions = [source.get_state()[8 : 24 + 8 * 624].tolist() for source in sources]
        return results, str(positions), torch.randn(20, generator=sources[0].set_state(start))

    assert_same(program)


@pytest.mark.parametrize("states", [1, 4, 5])
def test_a_draw_of_no_words_at_the_end_of_a_state_keeps_the_place(states):
    def program(torch):
        torch.randn(1), torch.randint(5, (624 * states - 4,)), torch.randn(1), torch.rand(0)
        torch.set_rng_state(torch.get_rng_state())
        return torch.rand(3)

    assert_same(program)


def test_a_generator_goes_on_in_another_thread():
    def program(torch):
        source = torch.Generator().manual_seed(1)
        with ThreadPoolExecutor(1) as pool:
            return [
                (torch.rand(3000, generator=source), pool.submit(torch.rand, 3000, generator=source).result())
                for _ in range(3)
            ]

    assert_same(program)


def test_seeding_does_not_load_numpy_random():
    script = "import sys, minigrad; minigrad.manual_seed(0); assert 'numpy.random' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
