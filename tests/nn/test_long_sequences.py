"""Attention and recurrent layers take long sequences in blocks: the same numbers, in memory linear in length."""

import math
import tracemalloc

import numpy as np
import pytest
import torch

import minigrad
from minigrad.nn.functional import attention, attention_blocks


@pytest.fixture
def tiny_blocks(monkeypatch):
    for name, value in {"_MOST_SCORES": 0, "_FEWEST_SCORES": 0, "_BLOCK": 1, "_FEWEST_ROWS": 7}.items():
        monkeypatch.setattr(attention_blocks, name, value)


def close(ours, theirs, tolerance=1e-9):
    for mine, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine.detach().numpy(), expected.detach().numpy(), tolerance, tolerance)


HEADS = [(2, 3, 20, 2), (2, 3, 24, 2), (2, 3, 24, 3)]
CASES = {
    "plain": (HEADS, lambda t: {}),
    "causal": (HEADS, lambda t: {"is_causal": True, "scale": 0.3}),
    "causal, few keys": ([(2, 30, 2), (2, 12, 2), (2, 12, 2)], lambda t: {"is_causal": True}),
    "causal with dropout": (HEADS, lambda t: {"is_causal": True, "dropout_p": 0.3}),
    "matrices": ([(20, 2), (24, 2), (24, 1)], lambda t: {"dropout_p": 0.5}),
    "shared keys": ([(2, 3, 20, 2), (3, 24, 2), (2, 1, 24, 3)], lambda t: {}),
    "groups": ([(2, 4, 20, 2), (2, 2, 24, 2), (2, 2, 24, 2)], lambda t: {"enable_gqa": True}),
    "rows that see nothing": (HEADS, lambda t: {"attn_mask": t.ones(20, 24).tril(-3).bool()}),
    "padding": (HEADS, lambda t: {"attn_mask": (t.rand(2, 1, 1, 24) > 0.3).expand(2, 3, 20, 24)}),
    "learned mask": ([*HEADS, (3, 1, 24)], lambda t: {}),
}


def derivatives(t, shapes, options):
    t.manual_seed(0)
    inputs = [t.randn(shape, dtype=t.float64, requires_grad=True) for shape in shapes]
    options = options(t)
    with t.nn.attention.sdpa_kernel(t.nn.attention.SDPBackend.MATH):
        result = t.nn.functional.scaled_dot_product_attention(*inputs, **options)
    if "attn_mask" in options:
        options["attn_mask"][..., 0, 0].fill_(False)
    seed = t.randn(result.shape, dtype=t.float64)
    first = t.autograd.grad(result, inputs, seed, retain_graph=True)
    again = t.autograd.grad(result, inputs, seed, create_graph=True)
    second = t.autograd.grad(sum((each * each).sum() for each in again), inputs)
    return result, *first, *again, *second, t.rand(3)


@pytest.mark.parametrize("name", CASES)
def test_attention_in_blocks_matches_pytorch(name, tiny_blocks):
    ours, theirs = (derivatives(t, *CASES[name]) for t in (minigrad, torch))
    assert "Attention" in ours[0].grad_fn.next_functions[0][0].name()
    assert ours[0].grad_fn.name() == theirs[0].grad_fn.name()
    close(ours, theirs)


def heads_last(t, *shape):
    return t.randn(shape[0], shape[2], shape[1], shape[3], dtype=t.float64).transpose(1, 2)


# The shapes of the queries and of the keys, and the options.
FUSED = {
    "plain": ((2, 3, 20, 2), (2, 3, 24, 2), lambda t: {}),
    "causal": ((2, 3, 20, 2), (2, 3, 24, 2), lambda t: {"is_causal": True, "scale": 0.3}),
    "short": ((5, 3, 3, 4), (5, 3, 2, 4), lambda t: {"is_causal": True}),
    "groups": ((2, 4, 20, 2), (2, 2, 24, 2), lambda t: {"enable_gqa": True}),
    "padding": ((2, 3, 20, 2), (2, 3, 24, 2), lambda t: {"attn_mask": t.rand(2, 1, 1, 24) > 0.3, "is_causal": True}),
    "added mask": ((2, 3, 20, 2), (2, 3, 24, 2), lambda t: {"attn_mask": t.rand(20, 24, dtype=t.float64)}),
    "not with a mask of three dims": ((2, 3, 4, 2), (2, 3, 4, 2), lambda t: {"attn_mask": t.rand(3, 4, 4) > 0.3}),
    "not with shared keys": ((2, 3, 4, 2), (1, 3, 4, 2), lambda t: {}),
    "not with dropout": ((2, 3, 4, 2), (2, 3, 4, 2), lambda t: {"dropout_p": 0.2}),
}


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("name", FUSED)
def test_attention_is_one_node_where_pytorchs_is(name, in_blocks, request):
    def run(t):
        t.manual_seed(0)
        query, key, options = FUSED[name]
        inputs = [heads_last(t, *shape).requires_grad_() for shape in (query, key, key)]
        result = t.nn.functional.scaled_dot_product_attention(*inputs, **options(t))
        graph = result.grad_fn.name(), [node.name() for node, _ in result.grad_fn.next_functions], result.stride()
        return graph, (result, *t.autograd.grad(result, inputs, heads_last(t, *query)))

    if in_blocks:
        request.getfixturevalue("tiny_blocks")
    ours, theirs = run(minigrad), run(torch)
    assert ours[0] == theirs[0]
    close(ours[1], theirs[1])


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("name", ["plain", "causal", "groups"])
def test_fused_attention_lays_out_its_gradients_as_pytorch_does(name, in_blocks, request):
    def strides(t):
        query, key, options = FUSED[name]
        inputs = [t.randn(shape, requires_grad=True) for shape in (query, key, key)]
        result = t.nn.functional.scaled_dot_product_attention(*inputs, **options(t))
        return [each.stride() for each in t.autograd.grad(result, inputs, t.ones(query))]

    if in_blocks:
        request.getfixturevalue("tiny_blocks")
    assert strides(minigrad) == strides(torch)


@pytest.mark.parametrize("name", [name for name in FUSED if not name.startswith(("not", "padding"))])
def test_fused_attention_has_the_second_derivative_of_its_steps(name):
    def run(t, backend):
        t.manual_seed(0)
        query, key, options = FUSED[name]
        inputs = [heads_last(t, *shape).requires_grad_() for shape in (query, key, key)]
        with t.nn.attention.sdpa_kernel(getattr(t.nn.attention.SDPBackend, backend)):
            result = t.nn.functional.scaled_dot_product_attention(*inputs, **options(t))
        first = t.autograd.grad(result.square().sum(), inputs, create_graph=True)
        return t.autograd.grad(sum(each.square().sum() for each in first), inputs)

    close(run(minigrad, "FLASH_ATTENTION"), run(torch, "MATH"))


@pytest.mark.parametrize("written", range(5))
@pytest.mark.parametrize("t", [minigrad, torch])
def test_fused_attention_notices_writes(t, written):
    tensors = [*(t.ones(1, 2, 3, 4, requires_grad=True) * 2 for _ in range(3)), t.zeros(3, 3)]
    tensors.append(t.nn.functional.scaled_dot_product_attention(*tensors))
    total = tensors[-1].sum()
    tensors[written].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def test_attention_maps_over_keys_alone():
    def run(t):
        t.manual_seed(0)
        layer, x = t.nn.MultiheadAttention(8, 2, batch_first=True).double(), t.rand(2, 5, 8, dtype=t.float64)
        return [t.vmap(lambda keys: layer(x, keys, keys, need_weights=False)[0])(t.rand(3, 2, 5, 8, dtype=t.float64))]

    close(run(minigrad), run(torch))


def test_a_boolean_mask_survives_hooks_that_cast():
    def run(t):
        t.manual_seed(0)
        x = t.rand(2, 2, 6, 3, requires_grad=True)
        with t.autograd.graph.saved_tensors_hooks(t.Tensor.double, t.Tensor.float):
            result = t.nn.functional.scaled_dot_product_attention(x, x, x, t.ones(6, 6).tril().bool())
        return t.autograd.grad(result.square().sum(), x)

    close(run(minigrad), run(torch), 1e-5)


@pytest.mark.parametrize("t", [minigrad, torch])
@pytest.mark.parametrize(
    ("option", "error"), [({"scale": "1"}, TypeError), ({"is_causal": 1}, TypeError), ({"dropout_p": 2}, RuntimeError)]
)
def test_attention_refuses_odd_options(t, option, error):
    with pytest.raises(error):
        t.nn.functional.scaled_dot_product_attention(*[t.ones(1, 1, 2, 2)] * 3, **option)


def test_a_compiled_step_follows_the_choice_of_kernel():
    def step(x):
        x = x.detach().requires_grad_()
        result = attention.scaled_dot_product_attention(x, x.sin(), x.cos(), is_causal=True)
        return minigrad.autograd.grad(result.square().sum(), x)[0]

    compiled, choice = minigrad.compile(step, fullgraph=True), minigrad.nn.attention
    for backend in 3 * [choice.SDPBackend.FLASH_ATTENTION, choice.SDPBackend.MATH]:
        x = minigrad.randn(2, 2, 6, 3)
        with choice.sdpa_kernel(backend):
            assert minigrad.equal(compiled(x), step(x))


@pytest.mark.parametrize("spoiled", range(4))
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_blocks_spread_nan_as_the_whole_does(spoiled, value, request):
    def run():
        minigrad.manual_seed(0)
        *inputs, seed = tensors = [minigrad.randn(1, 2, 20, 2, dtype=minigrad.float64) for _ in range(4)]
        tensors[spoiled][0, 0, 10, 0] = value
        inputs = [each.requires_grad_() for each in inputs]
        result = attention.scaled_dot_product_attention(*inputs, is_causal=True)
        return result, *minigrad.autograd.grad(result, inputs, seed)

    whole = run()
    request.getfixturevalue("tiny_blocks")
    close(run(), whole)


def test_attention_in_blocks_under_transforms(request):
    def run():
        minigrad.manual_seed(0)
        x, func = minigrad.randn(2, 1, 1, 12, 2, dtype=minigrad.float64), minigrad.func

        def attend(x):
            return attention.scaled_dot_product_attention(x, x.sin(), x.cos(), is_causal=True)

        slopes = func.vmap(func.grad(lambda x: attend(x).square().sum()))(x)
        return slopes, func.jvp(attend, (x[0],), (x[1],))[1], func.jacrev(attend)(x[0])

    whole = run()
    request.getfixturevalue("tiny_blocks")
    close(run(), whole)


def test_attention_in_blocks_under_autocast(request):
    def run():
        minigrad.manual_seed(0)
        x = minigrad.randn(1, 2, 20, 2, requires_grad=True)
        with minigrad.autocast("cpu"):
            result = attention.scaled_dot_product_attention(x, x, x)
            return result.float(), *minigrad.autograd.grad(result.sum(), x)

    whole = run()
    request.getfixturevalue("tiny_blocks")
    close(run(), whole, 1e-4)


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("options", [{"is_causal": True}, {"dropout_p": 0.1}], ids=str)
def test_attention_never_holds_all_its_scores(options):
    x = minigrad.randn(1, 2, 2048, 8, requires_grad=True)
    scores = 2 * 2048 * 2048 * 4
    assert peak_of(lambda: attention.scaled_dot_product_attention(x, x, x, **options).sum().backward()) < scores / 3


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_in_spans_match_pytorch(kind):
    def run(t):
        t.manual_seed(0)
        with t.no_grad():
            output, state = getattr(t.nn, kind)(3, 4, bidirectional=True, batch_first=True)(t.randn(2, 1100, 3))
        return output, *state

    close(run(minigrad), run(torch), 1e-5)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_without_a_graph_hold_little_but_their_output(kind):
    layer, x = getattr(minigrad.nn, kind)(4, 32).requires_grad_(False), minigrad.randn(600, 256, 4)
    assert peak_of(lambda: layer(x)) < 2.5 * (600 * 256 * 32 * 4)
