"""Graphs and Python state that one node, or a plain guard, could get wrong. Each case runs eagerly and compiled."""

import collections
import contextlib
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import minigrad as torch
from minigrad import nn, randn
from minigrad.autograd import grad
from minigrad.compiler.compiled import Compiled
from minigrad.compiler.tracing import _warnings_as_errors, trace_call
from minigrad.kernels.threads import share


def two_passes_through_one_graph(compile):
    model = compile(nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Linear(4, 2)))
    for _ in range(3):
        yield torch.autograd.functional.jacobian(model, randn(4))
        yield torch.autograd.functional.jacobian(model, randn(4), vectorize=True).requires_grad


def an_unrolled_cell(compile):
    cell, state = compile(nn.LSTMCell(3, 4)), None
    for _ in range(4):
        state = cell(randn(2, 3), state)
    yield grad(state[0].sum(), cell.weight_hh)


def scores_and_their_loss(compile):
    """Each result has its own node, so the scores' hooks and gradients are there, with a weight that both use."""
    layer = nn.Linear(3, 4)

    def score(x, labels):
        scores = layer(layer(x)[:, :3].tanh())
        return {"loss": nn.functional.cross_entropy(scores, labels) * layer.bias.exp().sum(), "scores": scores}

    score = compile(score)
    for create_graph in False, False, False, False, True:
        loss, scores = score(randn(5, 3), torch.randint(4, (5,))).values()
        scores.register_hook(lambda slope: slope * 2)
        yield grad(scores.sum(), layer.weight, retain_graph=True)
        yield (slopes := grad(loss, [scores, layer.weight, layer.bias], create_graph=create_graph))
    yield grad(sum(each.square().sum() for each in slopes), [scores, layer.weight, layer.bias])


def a_penalty_through_a_result_that_its_own_node_saved(compile):
    function = compile(lambda x: (squashed := x.tanh(), squashed.sum()))
    for _ in range(3):
        squashed, total = function(x := randn(2, requires_grad=True))
    (slope,) = grad(total, x, create_graph=True)
    squashed.register_hook(lambda slope: slope * 3)
    yield grad(slope.sum(), [squashed, x])


def writes_to_results_that_are_views(compile):
    function = compile(lambda x: ((x * 2).view(1, 2), (x * 3).unbind()[0]))
    for _ in range(4):
        row, piece = function(x := randn(2, requires_grad=True))
        row.register_hook(lambda slope: slope * 10)
        yield grad(row.add_(1).sum(), x)
        with pytest.raises(RuntimeError, match="multiple views"):
            piece.mul_(2)


def passes_to_one_input_at_a_time(compile):
    w = randn(2, requires_grad=True)
    function = compile(lambda x: (scores := x * 3, scores.sin().sum() + (w * w).sum()))
    for _ in range(4):
        scores, loss = function(randn(2, requires_grad=True))
        yield grad(loss, scores), grad(loss, w)


def separate_results_that_are_taken_back_one_at_a_time(compile):
    a, b = nn.Linear(2, 2), nn.Linear(2, 2)
    both = compile(lambda x: (a(x).tanh(), b(x).sin()))
    for _ in range(4):
        first, second = both(x := randn(3, 2, requires_grad=True))
        yield grad(second.sum(), [x, b.weight]), grad(first.sum(), [x, a.weight])


def a_weight_that_is_frozen_before_a_second_derivative(compile):
    w = torch.ones(2, requires_grad=True)
    function = compile(lambda x: (x * w).sin())
    for _ in range(3):
        result = function(x := randn(2, requires_grad=True))
    w.requires_grad_(False)
    with contextlib.suppress(RuntimeError):
        grad(result.sum(), x, create_graph=True)
    yield w.requires_grad


def second_derivatives_of_nested_calls_with_a_hook(compile):
    model = compile(nn.Linear(2, 2))
    model.weight.register_hook(lambda slope: slope / 2)
    for _ in range(4):
        loss = model(model(randn(1, 2, requires_grad=True)).tanh()).square().sum()
        (slope,) = grad(loss, model.weight, create_graph=True)
        yield slope, grad(slope.square().sum(), model.weight)


def a_backward_pass_that_takes_another_branch(compile):
    w = torch.ones(2, requires_grad=True)
    product = compile(lambda x: (x * w).prod())
    for shift in 1, 1, 1, torch.tensor([1.0, -1]):
        yield grad(product(w + shift), w)


def a_written_input(compile):
    layer = nn.Linear(2, 2)
    function = compile(lambda x: layer(x.mul_(2)))
    for _ in range(3):
        yield grad(function(x := randn(1, 2)).sum(), layer.weight, create_graph=True), x


def one_call_on_both_sides_of_a_write_through_another_input(compile):
    memory = torch.ones(4)
    function = compile(lambda x: (x.exp() + x[0] * 2, memory.add_(1).sum(), x.exp() * (x + memory) + x[0] * 2))
    for x in randn(4), randn(4), randn(4), memory.detach(), memory[:], memory:
        yield function(x)


def equal_results_of_which_one_is_then_written_to(compile):
    def function(x, row):
        first, second = x.sin(), x.sin()
        third = (x + row).t()[1] * (x + row).t()[1]
        second[1] *= third[0]
        row += 1
        return first + second, third, x + row, x.sin()

    function = compile(function)
    for _ in range(5):
        yield function(randn(2, 3), randn(3))


def numbers_in_memory_that_a_replay_keeps(compile):
    function = compile(lambda x: (doubled := x * 2)[0] * doubled[1] + doubled[2].mul_(3) - doubled.sum())
    for _ in range(5):
        yield function(randn(3))


def a_kernel_that_copies_an_operand_which_numpy_handed_back(compile):
    function = compile(lambda x, source: x.masked_scatter(torch.tensor([True, False]), source))
    for _ in range(5):
        yield function(x := randn(2, 2), randn(4)), x


def a_kernel_that_compares_with_none(compile):
    bags = compile(nn.EmbeddingBag(9, 3))
    for _ in range(5):
        yield bags(torch.randint(9, (2, 4)))


def views_of_an_input_and_a_temporary_from_one_call(compile):
    select = compile(lambda x, limits: x.masked_select(limits > 0))
    for _ in range(5):
        yield select(randn(2, 3), torch.tensor([1.0, -1, 1]))


def a_returned_result_that_the_backward_pass_computes_too(compile):
    w = randn(3, requires_grad=True)
    function = compile(lambda x: ((w - x).detach(), (w - x).pow(2).sum()))
    for _ in range(5):
        errors, loss = function(randn(3))
        errors.abs_()
        yield grad(loss, w)


def a_batch_that_is_a_view_of_what_is_written(compile):
    memory, w = randn(4), randn(4, requires_grad=True)
    function = compile(lambda x: (loss := (w * x).sum(), memory.add_(1), grad(loss, w))[2])
    for x in randn(4), randn(4), randn(4), memory.detach():
        try:
            yield function(x)
        except RuntimeError as error:
            yield "modified by an inplace" in str(error)


def arguments_that_turn_out_to_be_one(compile):
    function = compile(lambda x, y: x * 2 if x is y else x * 3)
    yield [function(randn(1), randn(1)) for _ in range(3)], function(x := randn(1), x)


def written_arguments_that_share_memory(compile):
    function = compile(lambda x, y: (x.add_(1) * y.mul_(2)).sum())
    yield [function(randn(3), randn(3)) for _ in range(3)], function(x := randn(3), x.data), x


def a_power_that_changes_its_type(compile):
    function = compile(lambda x, n: x * 2 ** n.item())
    yield [function(torch.ones(2), torch.tensor(n)) for n in (1, 2, 3, -1)]


def points_that_the_step_makes_require_grad(compile):
    w, points = torch.ones((), requires_grad=True), randn(12)

    def step(x):
        (slope,) = grad((w * x.requires_grad_()).sin().sum(), x, create_graph=True)
        slope.square().sum().backward()

    step = compile(step)
    for x in points.split(2):
        yield step(x), x.requires_grad, x.grad, w.grad.clone()


def a_constant_that_is_written_to_after_its_last_use(compile):
    function = compile(lambda x: (x + (ones := torch.ones(2)), ones.mul_(0.5))[0])
    yield [function(randn(2)) for _ in range(4)]


def borrowed_parameters(compile):
    model = compile(nn.Linear(2, 2))
    for _ in range(4):
        doubled = {name: value * 2 for name, value in model.named_parameters()}
        yield grad(torch.func.functional_call(model, doubled, randn(2)).sum(), [*doubled.values()], create_graph=True)


def a_result_that_leads_to_another(compile):
    w = torch.ones(1, requires_grad=True)
    function = compile(lambda x: ((features := w * x) * 3, features))
    for _ in range(3):
        yield grad(*function(torch.ones(1)))


def changing(compile, function, change):
    function = compile(function)
    yield [function(torch.ones(2)) for _ in range(4)]
    change()
    yield function(torch.ones(2))


def a_subclass_of_dict(compile):
    counts = collections.Counter(a=2)
    yield from changing(compile, lambda x: x * counts["a"], lambda: counts.update("a"))


def a_module_read_by_a_variable_name(compile):
    config, names = ModuleType("config"), ["gain"]
    config.gain = 2.0
    yield from changing(compile, lambda x: x * getattr(config, names[0]), lambda: setattr(config, "gain", 3.0))


def a_match_statement(compile):
    config = SimpleNamespace(gain=2.0)

    def scaled(x):
        match config:
            case SimpleNamespace(gain=gain):
                return x * gain

    yield from changing(compile, scaled, lambda: setattr(config, "gain", 3.0))


def a_new_attribute_of_a_tensor(compile):
    w = torch.ones(2)
    yield from changing(compile, lambda x: x * getattr(w, "gain", 1.0), lambda: setattr(w, "gain", 3.0))


def the_order_of_keys(compile):
    table = {(0,): 1.0, (1,): 2.0}
    yield from changing(compile, lambda x: x * [*table.values()][0], lambda: table.update({(0,): table.pop((0,))}))


def a_patched_engine(compile):
    for owner, name in (nn.ReLU, "forward"), (nn.functional, "relu"):
        patch = mock.patch.object(owner, name, lambda *args, **kwargs: torch.zeros(2))
        try:
            yield from changing(compile, nn.Sequential(nn.ReLU()), patch.start)
        finally:
            patch.stop()


def identities(compile):
    batch = {"x": torch.ones(1)}
    by_truth = compile(lambda x: x * 2 if (x.sum() > 0).item() is True else x * 3)
    by_type = compile(lambda x: x * 2 if type(x.item()) is float else x * 3)
    passing_on, inferring = compile(lambda batch: batch), compile(torch.inference_mode()(lambda x: x * 2))
    for x in torch.ones(4, 1):
        yield by_truth(x), by_type(x), passing_on(batch) is batch, inferring(x).is_inference()


CASES = [each for name, each in list(globals().items()) if getattr(each, "__module__", None) == __name__]


@pytest.mark.parametrize("case", [each for each in CASES if each is not changing])
def test_compiled_as_eager(case):
    def observed(compile):
        torch.manual_seed(0)
        return list(case(compile))

    torch.testing.assert_close(observed(torch.compile), observed(lambda function: function))


def test_a_trace_that_comes_out_otherwise_than_the_eager_call_is_dropped(monkeypatch):
    monkeypatch.setattr("minigrad.kernels.sigmoid", lambda x: x + (type(x) is not np.ndarray))
    function = torch.compile(lambda x: x.sigmoid())
    assert [function(torch.zeros(1)).item() for _ in range(5)] == [0] * 5


def test_a_trace_leaves_the_warnings_of_other_threads_alone():
    def warn():
        warnings.warn("from another thread", stacklevel=1)

    with pytest.warns(UserWarning), _warnings_as_errors(), ThreadPoolExecutor(1) as pool:
        pool.submit(warn).result()
        pytest.raises(UserWarning, warn)


def test_running_again_refuses_an_input_that_has_been_refilled():
    w, buffer = torch.zeros(1, requires_grad=True), torch.zeros(1)
    function = torch.compile(lambda x: (x + w).tanh())
    result = [function(buffer) for _ in range(3)][-1]
    buffer.fill_(9)
    with pytest.raises(RuntimeError, match="the state that it read has changed"):
        grad(result, w, create_graph=True)


def test_a_saved_tensor_whose_data_was_replaced_is_noticed():
    function, w = torch.compile(lambda w: (w * w).sum()), torch.ones(2, requires_grad=True)
    result = [function(w) for _ in range(3)][-1]
    w.data = w.data * 2
    with pytest.raises(RuntimeError, match="have been written to since"):
        result.backward()


def test_a_step_with_an_lstm_replays():
    lstm = nn.LSTM(3, 4)
    assert torch.compiler.explain(lambda x: lstm(x)[0].sum().backward())(randn(2, 2, 3)).reason is None


@pytest.mark.parametrize("padding", [0, -100])
@pytest.mark.parametrize("weight", [None, torch.tensor([0.5, 1.0, 2.0])])
def test_one_replay_fits_any_amount_of_padding(padding, weight):
    def slopes(scores, labels):
        return grad(nn.functional.cross_entropy(scores, labels, weight, ignore_index=padding), scores)[0]

    compiled = Compiled(slopes, fullgraph=False)
    for count in range(1, 20):
        batch = (
            randn(20, 3, requires_grad=True),
            torch.randint(1, 3, (20,)).masked_fill(torch.arange(20) < count, padding),
        )
        assert torch.equal(compiled.run(batch, {}), slopes(*batch))
    assert compiled.misses == 2


def test_a_nan_through_gelu_still_replays_backward():
    model = nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Dropout(0.1))
    compiled = torch.compile(model, fullgraph=True)
    for value in 0, 1, 2, float("nan"):
        loss = compiled.train()(torch.full((3, 4), float(value))).sum()
        model.eval()  # so that running it again would be refused
        loss.backward()
    assert model[0].weight.grad.isnan().all()


def test_a_call_that_is_too_large_is_traced_once_and_a_passing_shape_never(monkeypatch):
    traced = []

    def noting(function, args, kwargs):
        traced.append(len(args[0]))
        return trace_call(function, args, kwargs)

    monkeypatch.setattr("minigrad.compiler.compiled.trace_call", noting)
    compiled = torch.compile(torch.neg)
    for size in [2_000_000] * 20 + [*range(10, 40)] + [5] * 20:
        assert compiled(torch.ones(size))[0] == -1
    assert traced == [2_000_000, 5]


@pytest.mark.parametrize("whole_step", [False, True])
def test_a_model_whose_kernels_threads_share_trains_as_it_does_eagerly(whole_step, three_threads, monkeypatch):
    def train(compile):
        torch.manual_seed(0)
        block = nn.TransformerEncoderLayer(64, 4, 256, 0.1, "gelu", batch_first=True)
        model = nn.Sequential(nn.Embedding(300, 64), block, nn.Linear(64, 300), nn.Flatten(0, 1))
        optimizer, forward = torch.optim.AdamW(model.parameters()), model if whole_step else compile(model)

        def step(tokens):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(forward(tokens), tokens.view(-1))
            loss.backward()
            optimizer.step()
            return loss

        step, batches = compile(step) if whole_step else step, torch.randint(300, (7, 16, 48))
        return [step(tokens).item() for tokens in batches], [each.detach() for each in model.parameters()]

    shared = []
    monkeypatch.setattr("minigrad.compiler.replay.share", lambda *args: shared.append(1) or share(*args))
    (losses, weights), (eager_losses, eager_weights) = train(torch.compile), train(lambda function: function)
    assert shared and losses == eager_losses and all(map(torch.equal, weights, eager_weights))


def test_losses_that_are_kept_do_not_keep_a_compiled_modules_activations():
    model, x = torch.compile(nn.Sequential(nn.Linear(4, 500), nn.Tanh(), nn.Linear(500, 500))), randn(200, 4)
    losses = []
    for count in range(23):
        if count == 3:
            tracemalloc.start()
        losses.append(model(x).sum())
        losses[-1].backward()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert "Compiled" in losses[-1].grad_fn.next_functions[0][0].name() and held < 200 * 500 * 4


@pytest.mark.parametrize("function", [lambda x: (x + 1).exp().sum(), lambda x: (x * 2).sum()])
def test_a_second_pass_is_refused_when_no_input_was_saved(function):
    saves, saves_nothing = torch.compile(function), torch.compile(lambda x: (x + 1).sum())
    for _ in range(4):
        x = randn(3, requires_grad=True)
        first, second = saves(x), saves_nothing(x)
        (first + second).backward()
        second.backward()
        with pytest.raises(RuntimeError, match="a second time"):
            first.backward()


def test_the_listing_of_several_results_runs_by_itself():
    source = torch.compiler.explain(lambda x: (y := x.sin(), y + 1))(torch.zeros(2, requires_grad=True)).source
    exec(source, {"print": (printed := []).append})
    assert printed[0]["x.grad from result_0"].tolist() == printed[0]["result_0.grad from result_1"].tolist() == [1, 1]


def replays_among(function, calls):
    compiled = Compiled(function, fullgraph=False)
    for args in calls:
        torch.testing.assert_close(compiled.run(args, {}), function(*args), rtol=0, atol=0)
    return len(calls) - compiled.misses


def test_the_gradient_of_many_embeddings_replays():
    table = nn.Embedding(65, 64)

    def slopes(tokens):
        with contextlib.nullcontext():
            return grad(table(tokens).square().sum(), table.weight)

    assert replays_among(slopes, [(tokens,) for tokens in torch.randint(65, (9, 12, 64))]) == 7


def test_a_mask_that_stays_the_same_replays_with_its_backward_pass():
    x, mask = randn(9, 2, requires_grad=True), randn(9) > 0
    assert torch.compiler.explain(lambda: x[mask].sum())().replays


def test_one_hot_replays_whichever_classes_occur():
    assert replays_among(lambda x: nn.functional.one_hot(x, 9), [(torch.tensor([k]),) for k in range(9)]) == 7


def test_the_end_of_a_growing_row_replays():
    assert replays_among(torch.sin, [(randn(1, length)[:, -4:],) for length in range(5, 14)]) == 7


def test_evaluation_replays_after_training_calls_that_cannot():
    w = torch.ones(2, requires_grad=True)
    compiled = Compiled(lambda x: ((trunk := x * w).sin(), trunk.cos()), fullgraph=False)
    for call in range(700):
        with torch.set_grad_enabled(call < 100):
            compiled.run((randn(2),), {})
    assert compiled.replays


@pytest.mark.parametrize("size", [255, 256, 400])
def test_gradients_in_mixed_layouts_are_summed_in_the_eager_order(size):
    bias = randn(size, requires_grad=True)
    function = torch.compile(eager := lambda x: (x + bias).tanh())
    for _ in range(4):
        x, seed = randn(size, size).T, randn(size, size)
        assert torch.equal(*[grad(each(x), bias, seed)[0] for each in (function, eager)])


def test_a_branch_inside_a_shared_kernel_is_guarded(three_threads):
    total = torch.zeros(600, 300)

    def accumulate(x):
        total.add_(1)
        return x.softmax(1) + total

    compiled = torch.compile(accumulate, fullgraph=True)
    for calls, x in enumerate(torch.randn(6, 600, 300), 1):
        x[-1 if calls % 2 else 0, 0] = 200 * (calls > 3)  # whose exp overflows, in one block alone
        assert torch.equal(compiled(x), x.softmax(1) + calls)


def test_shared_products_round_as_they_do_eagerly_even_after_calls_that_hide_it():
    def attend(x):
        return nn.functional.scaled_dot_product_attention(x, x, x)

    compiled, zeros, x = torch.compile(attend), torch.zeros(4, 4, 128, 32), torch.randn(4, 4, 128, 32)
    before = torch.get_num_threads()
    try:
        for count in 1, 2:
            torch.set_num_threads(count)
            assert torch.compiler.explain(attend)(x).replays
            for given in zeros, zeros, zeros, x:
                assert torch.equal(compiled(given), attend(given))
    finally:
        torch.set_num_threads(before)


def test_labels_written_through_data_give_the_eager_gradient_or_an_error():
    def gradient(loss_of, label):
        scores, labels = torch.arange(12.0).view(4, 3).sin().requires_grad_(), torch.tensor([0, 2, 1, 1])
        loss = loss_of(scores, labels)
        labels.data[0] = label
        return torch.autograd.grad(loss, scores)[0]

    def squared(scores, labels):
        return nn.functional.cross_entropy(scores, labels) ** 2

    compiled = torch.compile(squared, fullgraph=True)
    for label in 0, 0, 1, 2:
        assert torch.equal(gradient(compiled, label), gradient(squared, label))
    with pytest.raises(RuntimeError, match="written to since"):
        gradient(compiled, -100)  # which takes another branch than the replay's
