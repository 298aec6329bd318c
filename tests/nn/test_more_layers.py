"""CTC, convolution gradients, fusion, and the methods of layers that subclasses call or override."""

import pytest

import minigrad
from reference.testing import assert_same


def ctc(torch, steps=(6, 4, 5), lengths=(3, 0, 2), joined=False, **options):
    scores = torch.randn(6, 3, 5, requires_grad=True)
    targets = torch.tensor([[1, 1, 2], [3, 2, 1], [2, 2, 3]])
    targets = torch.cat([row[:length] for row, length in zip(targets, lengths)]) if joined else targets
    loss = torch.nn.CTCLoss(**options)(scores.log_softmax(2), targets, torch.tensor(steps), torch.tensor(lengths))
    return loss, torch.autograd.grad(loss, scores, torch.rand(loss.shape))


def conv_gradients(torch, rank):
    x, w = torch.randn(2, 4, *[8] * rank), torch.randn(6, 2, *[3] * rank)
    settings = {"stride": 2, "padding": 1, "dilation": 2, "groups": 2}
    seed = torch.randn_like(getattr(torch.nn.functional, f"conv{rank}d")(x, w, **settings))
    for_input, for_weight = (getattr(torch.nn.grad, f"conv{rank}d_{name}") for name in ("input", "weight"))
    return for_input(x.shape, w, seed, **settings), for_weight(x, w.shape, seed, **settings)


def fused(torch, name, layer, *args):
    norm = torch.nn.BatchNorm1d(4)
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        torch.nn.init.uniform_(tensor, 1, 2)
    return list(getattr(torch.nn.utils, name)(layer.eval(), norm.eval(), *args).parameters())


def synchronized(torch):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Sequential(torch.nn.BatchNorm1d(4, momentum=0.3)))
    weight, model = model[1][0].weight, torch.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    return model(torch.randn(5, 3)), repr(model), model.state_dict(), model[1][0].weight is weight


def overridden(torch, name, methods, settings, *inputs):
    base, called = getattr(torch.nn, name), set()

    def noting(method):
        return lambda self, *args: called.add(method) or getattr(base, method)(self, *args)

    return type("Sub", (base,), {each: noting(each) for each in methods.split()})(*settings)(*inputs), sorted(called)


def own_transposed_convolution(torch):
    layer = torch.nn.modules.conv._ConvTransposeNd(2, 4, (3,), (2,), (1,), (1,), True, (0,), 1, True, "zeros")
    return layer.weight, list(layer._output_padding(torch.ones(1, 2, 5), [10], (2,), (1,), (3,), 1))


def transferred(torch):
    source = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(2, 3))
    return torch.nn.utils.parametrize.transfer_parametrizations_and_params(source, torch.nn.Linear(2, 3)).state_dict()


def older_hooks(torch):
    layer, seen = torch.nn.PReLU(), []
    layer._register_state_dict_hook(lambda *args: seen.append(len(args)))
    for with_module in (False, True):
        layer._register_load_state_dict_pre_hook(lambda *args: seen.append(len(args)), with_module)
    layer.load_state_dict(layer.state_dict())
    return seen


def packed(torch):
    return torch.nn.utils.rnn.pack_sequence([torch.randn(n, 2) for n in (2, 4, 3)], enforce_sorted=False)


CHECKS = "check_forward_args check_input check_hidden_size get_expected_hidden_size"
CASES = {
    "ctc": ctc,
    "ctc_joined": lambda t: ctc(t, joined=True, reduction="sum", blank=4),
    "ctc_impossible": lambda t: ctc(t, (3, 0, 0), reduction="none"),
    "ctc_zero_infinity": lambda t: ctc(t, (3, 4, 2), zero_infinity=True),
    "ctc_unbatched": lambda t: t.nn.functional.ctc_loss(t.randn(5, 3), t.tensor([1, 2]), (5,), (2,), reduction="none"),
    **{f"conv{rank}d_gradients": lambda t, rank=rank: conv_gradients(t, rank) for rank in (1, 2, 3)},
    "fractional_ties": lambda t: t.nn.FractionalMaxPool2d(3, 5, None, True)(t.randint(3, (2, 3, 17, 11)).sub(1).log()),
    "with_indices": lambda t: t.nn.functional.max_pool1d_with_indices(t.randn(2, 9), 3, return_indices=False),
    "fuse_conv": lambda t: fused(t, "fuse_conv_bn_eval", t.nn.Conv1d(2, 4, 3, bias=False)),
    "fuse_transposed": lambda t: fused(t, "fuse_conv_bn_eval", t.nn.ConvTranspose1d(2, 4, 3), True),
    "fuse_linear": lambda t: fused(t, "fuse_linear_bn_eval", t.nn.Linear(2, 4)),
    "memory_format": lambda t: t.nn.utils.convert_conv2d_weight_memory_format(
        t.nn.Conv2d(2, 4, 3), t.channels_last
    ).weight.stride(),
    "older_hooks": older_hooks,
    "sync_batch_norm": synchronized,
    "transfer_parametrizations": transferred,
    "stateless": lambda t: t.nn.utils.stateless.functional_call(t.nn.PReLU(), {"weight": t.ones(1)}, t.randn(3)),
    "merge_masks": lambda t: t.nn.MultiheadAttention(4, 2).merge_masks(t.randn(3, 3), t.randn(2, 3), t.ones(2, 3, 4)),
    "own_transposed_convolution": own_transposed_convolution,
    "gru_methods": lambda t: overridden(t, "GRU", CHECKS, (2, 3, 2, True, True), t.randn(4, 5, 2))[1],
    "lstm_methods": lambda t: overridden(t, "LSTM", CHECKS, (2, 3), t.randn(4, 5, 2))[1],
    "packed_methods": lambda t: overridden(t, "LSTM", "permute_hidden", (2, 3), packed(t))[1],
    "conv_methods": lambda t: overridden(t, "ConvTranspose1d", "_output_padding", (2, 3, 3, 2), t.randn(2, 4), [10]),
    "embedding_methods": lambda t: overridden(t, "Embedding", "_fill_padding_idx_with_zero", (3, 2, 1), t.arange(3)),
    "norm_methods": lambda t: overridden(
        t, "InstanceNorm1d", "_check_input_dim _apply_instance_norm _handle_no_batch_input", (2,), t.randn(2, 4)
    ),
}
MISTAKES = {
    "ctc_too_many_steps": lambda t: ctc(t, (7, 4, 5)),
    "ctc_too_long_a_target": lambda t: ctc(t, lengths=(4, 0, 2)),
    "ctc_wrong_batch": lambda t: ctc(t, (6, 4)),
    "ctc_stray_blank": lambda t: ctc(t, blank=5),
    "fusing_in_training": lambda t: t.nn.utils.fuse_conv_bn_eval(t.nn.Conv1d(1, 1, 1), t.nn.BatchNorm1d(1)),
    "wrong_grad_output": lambda t: t.nn.grad.conv1d_input((1, 1, 5), t.ones(1, 1, 2), t.ones(1, 1, 5)),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", CASES)
def test_against_pytorch(name):
    assert_same(CASES[name])


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name):
    assert_same(MISTAKES[name], raises=True)


@pytest.mark.parametrize("path", ["nn.CrossMapLRN2d", "nn.LinearCrossEntropyOptions", "optim.SparseAdam"])
def test_what_is_left_out_refuses_by_name(path):
    package, name = path.split(".")
    with pytest.raises(NotImplementedError, match=name):
        getattr(getattr(minigrad, package), name)()
