"""Modules, layers and losses."""

import copy

from parity.inputs import error_of, filled, grads, nested, param_grads, probe, wave


def case_batchnorm_running_stats(torch):
    """Training normalises by the biased variance but stores the unbiased one; eval stores nothing."""
    bn = filled(torch, torch.nn.BatchNorm2d(2))
    x = (wave(torch, 2, 2, 2, 1) * 3 + 1).requires_grad_()
    trained = probe(torch, bn(x))
    with torch.no_grad():
        bn(x * 2)
    return trained, x.grad, param_grads(bn), bn.eval()(x), bn.state_dict()


def case_batchnorm_single_sample_raises(torch):
    """Training statistics need more than one value for each channel."""
    bn = torch.nn.BatchNorm1d(3)
    bn(torch.ones(1, 3))


def case_registration_and_eval_mode(torch):
    """Parameters, buffers and children register by assignment, in order; eval() reaches them all."""
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList([nn.Linear(2, 2), nn.Sequential(nn.Dropout(0.9))])
            self.hidden_in_a_list = [nn.Linear(2, 2)]
            self.gain = nn.Parameter(torch.ones(2))
            self.constant = torch.ones(2)
            self.register_buffer("kept", torch.zeros(1))
            self.register_buffer("scratch", torch.zeros(1), persistent=False)

    net = Net().eval()
    return (
        [n for n, _ in net.named_parameters()],
        [n for n, _ in net.named_buffers()],
        list(net.state_dict()),
        {n: m.training for n, m in net.named_modules()},
        net.hidden_in_a_list[0].training,
        net.blocks[1](torch.ones(3)),
        error_of(lambda: setattr(net, "gain", torch.ones(2))),
    )


def case_state_dict_aliases_and_load_copies(torch):
    """state_dict() follows later updates, load_state_dict copies in place and checks keys and shapes."""
    model = filled(torch, torch.nn.Linear(2, 2))
    weight, live, saved = model.weight, model.state_dict(), copy.deepcopy(model.state_dict())
    with torch.no_grad():
        model.weight.add_(1)
    moved = live["weight"].clone()
    model.load_state_dict(saved)
    saved["weight"].zero_()
    report = model.load_state_dict({"bias": torch.ones(2), "extra": torch.ones(1)}, strict=False)
    return (
        moved,
        model.weight,
        model.weight is weight,
        report.missing_keys,
        report.unexpected_keys,
        error_of(lambda: model.load_state_dict({})),
        error_of(lambda: model.load_state_dict({"bias": torch.ones(3)}, strict=False)),
    )


def case_tied_weights(torch):
    """A tied weight is one parameter under two keys, sums both gradients and stays tied in a deep copy."""
    model = torch.nn.Sequential(torch.nn.Embedding(4, 3), torch.nn.Linear(3, 4, bias=False))
    model[1].weight = model[0].weight
    twin = copy.deepcopy(filled(torch, model))
    probe(torch, model(torch.tensor([1, 3, 1])))
    return param_grads(model), list(model.state_dict()), twin[0].weight is twin[1].weight, twin[0].weight.grad


def case_embedding_padding_idx(torch):
    """The padding row starts at zero, returns whatever it holds, and never gets a gradient."""
    table = torch.nn.Embedding(4, 2, padding_idx=1)
    start = table.weight[1].detach().clone()
    out = probe(torch, filled(torch, table)(torch.tensor([[1, 2, 2], [0, 1, 2]])))
    return start, out, table.weight.grad, error_of(lambda: table(torch.tensor([-1])))


def case_cross_entropy_options(torch):
    """The mean divides by the weight of counted targets, with smoothing, ignoring and soft labels."""
    ce = torch.nn.functional.cross_entropy
    target, weight = torch.tensor([0, -100, 2, 2]), torch.tensor([0.5, 1.0, 3.0])
    options = [
        {},
        {"weight": weight},
        {"label_smoothing": 0.2},
        {"weight": weight, "label_smoothing": 0.2},
        {"reduction": "none"},
        {"reduction": "sum", "weight": weight},
    ]
    soft, z = wave(torch, 4, 3).softmax(0), wave(torch, 4, 3)
    return (
        [grads(torch, lambda x: ce(x, target, **o), nested(4, 3)) for o in options],
        grads(torch, lambda x: ce(x, soft, weight=weight), nested(4, 3)),
        ce(z, torch.full((4,), -100)),
        error_of(lambda: ce(z, torch.tensor([0, 1, 2, -1]))),
    )


def case_conv_and_pool_geometry(torch):
    """Stride, padding, dilation and groups combine, including input that no window reaches."""
    nn, out = torch.nn, []
    layers = [
        nn.Conv2d(4, 2, 3, stride=2),
        nn.Conv2d(4, 6, (2, 3), (2, 1), (1, 2), (1, 2), groups=2),
        nn.Conv2d(4, 4, 2, padding="same", groups=4, bias=False),
        nn.MaxPool2d(3, 2, 1),
        nn.AvgPool2d(3, 2, 1),
    ]
    for layer in layers:
        x = wave(torch, 2, 4, 6, 5).requires_grad_()
        out.append([probe(torch, filled(torch, layer)(x)), x.grad, param_grads(layer)])
    return out


def case_lstm_and_gru(torch):
    """Gate order, both biases, and state layout under batch_first and two directions."""
    lstm = filled(torch, torch.nn.LSTM(2, 3, num_layers=2, batch_first=True, bidirectional=True))
    gru = filled(torch, torch.nn.GRU(2, 3))
    x = wave(torch, 2, 4, 2).requires_grad_()
    (a, state), (b, last) = lstm(x), gru(x, wave(torch, 1, 4, 3))
    return probe(torch, a), state, probe(torch, b), last, x.grad, param_grads(lstm), param_grads(gru)


def case_attention_masks(torch):
    """True means keep in scaled_dot_product_attention and means hide in MultiheadAttention."""
    attend = torch.nn.functional.scaled_dot_product_attention
    x = wave(torch, 2, 3, 4).requires_grad_()
    future, padding = torch.ones(3, 3).triu(1).bool(), torch.tensor([[False, False, True], [False, False, False]])
    layer = filled(torch, torch.nn.MultiheadAttention(4, 2, batch_first=True))
    out, weights = layer(x, x, x, attn_mask=future, key_padding_mask=padding)
    probe(torch, out)
    return (
        attend(x, x, x, attn_mask=~future),
        attend(x, x, x, is_causal=True),
        attend(x, x, x, attn_mask=wave(torch, 3, 3)),
        out,
        weights,
        x.grad,
        param_grads(layer),
    )


def case_layernorm(torch):
    """LayerNorm uses the biased variance over all trailing dims, with eps under the root."""
    layer = filled(torch, torch.nn.LayerNorm((2, 3), eps=0.1))
    x = wave(torch, 2, 2, 3).requires_grad_()
    return probe(torch, layer(x)), x.grad, param_grads(layer), torch.nn.functional.layer_norm(torch.ones(1, 4), (4,))
