"""Ops that take another route on large or tiny operands: PyTorch's numbers, in little more room than the result."""

import tracemalloc

import numpy as np
import pytest
import torch

import minigrad


def whole(t, *shape):
    """Numbers whose sums are exact in any order."""
    return t.randint(-9, 9, shape).float()


def index_gradient(t, shape, key):
    x = whole(t, *shape).requires_grad_()
    result = x[key]
    return result.detach(), t.autograd.grad(result, x, whole(t, *result.shape))[0]


def convolution(t, image, weight, stride):
    operands = whole(t, *image).requires_grad_(), whole(t, *weight).requires_grad_()
    result = t.nn.functional.conv2d(*operands, None, stride, 1)
    return result.detach(), *t.autograd.grad(result, operands, whole(t, *result.shape))


def tally(t, dtype, other):
    counts = t.ones(2, 2, dtype=dtype)
    counts[0, 1] += other
    counts[1, 1] *= other
    counts[1, 0] -= other
    counts[0, 0] = other
    return counts, t.tensor(counts._version)


EXACT = {
    **{f"randperm({n})": lambda t, n=n: t.randperm(n) for n in (0, 1, 300, 32769, 49153, 100_000)},
    "one point": lambda t: (t.linspace(0, float("inf"), 1), t.linspace(2.5, 9, 1, dtype=t.int32), t.linspace(0, 1, 0)),
    "log1p of -0": lambda t: t.full((3000,), -0.0).log1p().signbit(),
    "multinomial, few rows": lambda t: t.multinomial(t.rand(5, 11) * (t.arange(11) % 3), 40, True),
    "running sums of whole rows": lambda t: (whole(t, 3, 9, 300).cumsum(1), whole(t, 300, 5).t().sign().cumprod(0)),
    "isin": lambda t: tuple(t.isin(whole(t, n, 3).t(), whole(t, 2, 4), invert=n == 5) for n in (0, 5, 6, 900)),
    **{
        f"sum over {dims}": lambda t, dims=dims: (whole(t, 6, 3, 7, 5).sum(dims), whole(t, 70, 3, 7, 5).sum(dims, True))
        for dims in (0, -1, (0, 1), (0, 3), (-1, -2), (0, 2, 3), (1, 2), (0, 2))
    },
    "multinomial, many rows": lambda t: t.multinomial(t.rand(500, 11) * (t.arange(11) % 3), 5, True),
    "multinomial, one category": lambda t: t.multinomial(t.rand(40, 1), 2, True),
    "multinomial, no replacement": lambda t: t.multinomial(t.rand(500, 11), 4),
    "topk, wide rows": lambda t: t.randperm(600_000).float().view(3, -1).topk(20),
    "topk, one row": lambda t: t.randperm(600_000).float().topk(5, largest=False),
    "topk, with some left over": lambda t: t.arange(600_021.0).view(3, -1).topk(20),
    "topk, smallest beside NaN": lambda t: t.randperm(300_007).sub(10**5).double().sqrt().topk(30, largest=False),
    "argsort, integers": lambda t: tuple((t.randint(-9, 9, (3, 5000)) * by).argsort(stable=True) for by in (1, 2**30)),
    "multinomial, blocks of rows": lambda t: t.rand(9000, 20).multinomial(3, True),
    "nonzero": lambda t: t.randint(3, (50, 7, 300)).permute(2, 0, 1).nonzero(),
    "linspace and arange": lambda t: (t.linspace(-1, 3, 70_001), t.arange(0.5, 35_000, 0.5)),
    "topk, columns": lambda t: t.randperm(600_000).view(-1, 3).topk(9, 0),
    "gather": lambda t: whole(t, 4, 300, 200).transpose(0, 2).gather(1, t.randint(300, (150, 100, 3))),
    "scatter": lambda t: whole(t, 300, 200).scatter(1, t.rand(290, 200).argsort(1)[:, :150], whole(t, 300, 200)),
    "scatter a number": lambda t: whole(t, 300, 200).scatter(0, t.randint(300, (200, 190)), 2.0, reduce="add"),
    "scatter_add": lambda t: whole(t, 9, 64).scatter_add(0, t.randint(9, (900, 1)).expand(-1, 64), whole(t, 900, 64)),
    "scatter_add, a row": lambda t: whole(t, 2, 9).scatter_add(1, t.randint(9, (2, 40_000)), whole(t, 2, 40_000)),
    "index_add": lambda t: whole(t, 50, 9, 4).index_add(1, t.randint(9, (400,)), whole(t, 50, 400, 4)),
    "rows": lambda t: index_gradient(t, (50, 64), t.randint(-50, 50, (30, 40))),
    "rows that repeat unevenly": lambda t: index_gradient(
        t, (900, 8, 5), (t.randn(5000) ** 3 * 9).long().clamp(-900, 9)
    ),
    "one row, many times": lambda t: index_gradient(t, (3, 3000), t.ones(70, dtype=t.int32)),
    "a sum of one long row": lambda t: whole(t, 300_007).sum(),
    **{
        f"{scale} % {divisor}": lambda t, scale=scale, divisor=divisor: (
            (whole(t, 70, 70) * t.rand(70).square() * scale) % divisor
        )
        for scale, divisor in [(1, 0.3), (1e-30, -0.3), (3e6, 0.7), (1e12, -1.5), (1, float("inf")), (1, 0.0)]
    },
    "columns": lambda t: index_gradient(t, (3, 50), (slice(None), t.randint(-50, 50, (40_000,)))),
    "apart": lambda t: index_gradient(
        t, (3, 5, 6, 7), (slice(None), t.randint(5, (60, 1)), slice(None), t.randint(7, (50,)))
    ),
    "mask": lambda t: index_gradient(t, (300, 200), t.rand(200, 300).t() > 0.5),
    "pdist": lambda t: t.nn.functional.pdist(whole(t, 150, 20), 1),
    "rows, two floats at a time": lambda t: index_gradient(t, (50, 6), t.randint(-50, 50, (900,))),
    "rows of odd width": lambda t: index_gradient(t, (50, 7), t.randint(-50, 50, (900,))),
    "running sums of short rows": lambda t: whole(t, 300, 5).cumsum(1),
    "running sums along a middle dim": lambda t: whole(t, 20, 30, 17).cumsum(1),
    "bags": lambda t: t.nn.functional.embedding_bag(t.randint(9, (60, 7)), whole(t, 9, 8), mode="sum"),
    "pdist counts with a NaN": lambda t: t.nn.functional.pdist(t.tensor([[0, 1], [0, 2], [t.nan, 1]]), 0),
    "pdist in several blocks": lambda t: t.nn.functional.pdist(whole(t, 700, 3)),
    **{
        f"a few places in a long sequence, {right=}": lambda t, right=right: t.searchsorted(
            t.cat([whole(t, 100_000).sort()[0], t.full((9,), t.nan)]), t.tensor([-99, 0, 2.5, 99, t.nan]), right=right
        )
        for right in (False, True)
    },
    "convolution, short rows": lambda t: convolution(t, (2, 32, 5, 5), (48, 32, 3, 3), 1),
    "convolution, strided": lambda t: convolution(t, (1, 3, 40, 40), (64, 3, 7, 7), 2),
    "tally of integers": lambda t: tally(t, t.int32, 2**31 - 1),
    "tally of floats": lambda t: tally(t, t.float32, 0.1),
    "tally of tensors": lambda t: tally(t, t.float64, t.tensor(0.3, dtype=t.float64)),
    "expand": lambda t: whole(t, 3, 1, 2).bfloat16().permute(2, 1, 0).expand(2, -1, 4, 3).float(),
}


def on_both(case):
    for t in minigrad, torch:
        t.manual_seed(0)
        results = case(t)
        yield [each.numpy() for each in (*(results if isinstance(results, tuple) else [results]), t.rand(2))]


@pytest.mark.parametrize("approximate", ["none", "tanh"])
@pytest.mark.parametrize("factor", [1, 2])
def test_the_slope_that_gelu_keeps_follows_a_write_through_data(approximate, factor):
    def case(t):
        x = t.randn(300, 400).t().requires_grad_()
        y = t.nn.functional.gelu(x, approximate=approximate)
        x.data.mul_(factor)
        return y.detach(), *t.autograd.grad(y, x, t.randn(400, 300))

    for ours, theirs in zip(*on_both(case), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)


@pytest.mark.parametrize("name", EXACT)
def test_results_are_pytorchs(name):
    for ours, theirs in zip(*on_both(EXACT[name]), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("count", [1, 7, 16, 17, 47, 64, 2047, 2049])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normals_of_every_length(count, dtype):
    for ours, theirs in zip(*on_both(lambda t: t.randn(count, dtype=getattr(t, dtype)))):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 if dtype == "float32" else 1e-13)


@pytest.mark.parametrize("gap", [0, 1e-4, 1e-12])
def test_distances_between_close_points_far_from_the_origin(gap):
    def distances(t):
        x = t.rand(100, 20) + 1000
        x[:, 0], x[1] = 0, x[0]
        x[1, 0] = gap
        result = t.nn.functional.pdist(x.requires_grad_())
        return result.detach(), t.autograd.grad(result, x, t.rand(len(result)))[0]

    (ours, our_grad, _), (theirs, their_grad, _) = on_both(distances)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    np.testing.assert_allclose(our_grad, their_grad, rtol=1e-5, atol=1e-5)


def test_an_expanded_gradient_of_rows_is_not_copied():
    table = minigrad.ones(10, 250, requires_grad=True)
    sums = table[minigrad.randint(10, (40, 400))].sum(1)  # of 16 MB
    tracemalloc.start()
    sums.backward(minigrad.rand(40, 250))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


def test_a_saved_number_shares_the_memory_of_the_result():
    def case(t):
        y = t.tensor(2.0, requires_grad=True).exp()
        y.data.mul_(2)
        return y.grad_fn._saved_result.detach().div_(4), y.detach()

    np.testing.assert_allclose(*[results[:2] for results in on_both(case)], 1e-6)


def test_a_bad_index_in_an_expanded_tensor_is_named():
    index = minigrad.tensor([[0], [-3], [1]]).expand(3, 1000)
    with pytest.raises(RuntimeError, match="index -3 is out of bounds"):
        minigrad.zeros(3, 1000).gather(0, index)


# `x` is 1,000 by 1,000, and so 4 MB. Each case has the megabytes that it may take.
ROOM = {
    "randperm": (lambda x, rows: minigrad.randperm(10**6), 12),
    "uniform_": (lambda x, rows: x.uniform_(-1, 1), 2),
    "linspace": (lambda x, rows: minigrad.linspace(0, 1, 10**6), 6),
    "multinomial": (lambda x, rows: x.multinomial(5, True), 2),
    "topk": (lambda x, rows: x.view(2, -1).topk(50), 3),
    "scatter_add": (lambda x, rows: x[:10].scatter_add(0, rows[:, None].expand(-1, 1000), x), 2),
    "index backward": (lambda x, rows: x[:10].clone().requires_grad_()[rows].backward(x), 6),
}


@pytest.mark.parametrize("name", ROOM)
def test_memory(name):
    (call, megabytes), x, rows = ROOM[name], minigrad.rand(1000, 1000), minigrad.randint(10, (1000,))
    tracemalloc.start()
    try:
        call(x, rows)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()
