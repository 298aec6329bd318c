"""Layers, initializers and `nn.utils`, where PyTorch's own module samples do not reach."""

import inspect
import io

import pytest
import torch as pytorch

import minigrad
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")


def with_gradients(torch, layer, outputs, *inputs):
    sum((output * torch.randn(output.shape)).sum() for output in outputs).backward()
    return outputs, [tensor.grad for tensor in (*inputs, *layer.parameters())]


def build(torch, name):
    """The layer, with 2 for each size that it needs."""
    nn = torch.nn
    if name in ("TransformerEncoder", "TransformerDecoder"):
        return getattr(nn, name)(getattr(nn, f"{name}Layer")(2, 2, 4), 2)
    parameters = inspect.signature(getattr(pytorch.nn, name).__init__).parameters.values()
    needed = [2 for each in parameters if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD][1:]
    special = {"Unflatten": (1, (2, 2)), "Transformer": (2, 2, 1, 1, 4)} | dict.fromkeys(("RNN", "GRU", "LSTM"), (2, 3))
    special |= dict.fromkeys(("FractionalMaxPool2d", "FractionalMaxPool3d"), (2, 3))
    special["AdaptiveLogSoftmaxWithLoss"] = (8, 5, [2])
    return getattr(nn, name)(*special.get(name, needed))


LAYERS = [name for name in pytorch.nn.modules.__all__ if name in minigrad.nn.modules.__all__ and "Base" not in name]


@pytest.mark.parametrize("name", [name for name in LAYERS if not name.startswith("Lazy")])
def test_a_layer_has_pytorchs_attributes_and_crosses_in_a_checkpoint(name):
    def describe(layer):
        plain = int | float | str | tuple | None
        state = {key: value if isinstance(value, plain) else "object" for key, value in layer.__getstate__().items()}
        return repr(layer), sorted(state.items()), [tensor.tolist() for tensor in layer.state_dict().values()]

    assert_same(lambda torch: describe(build(torch, name)))
    for writer, reader in ((minigrad, pytorch), (pytorch, minigrad)):
        layer, file = build(writer, name), io.BytesIO()
        writer.save(layer, file)
        loaded = reader.load(io.BytesIO(file.getvalue()), weights_only=False)
        assert type(loaded) is getattr(reader.nn, name)
        assert describe(loaded) == describe(layer)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("packed", [False, True])
def test_recurrent_layers_with_dropout_in_both_directions(kind, packed):
    def program(torch):
        rnn = torch.nn.utils.rnn
        layer = getattr(torch.nn, kind)(2, 3, 2, batch_first=True, dropout=0.4, bidirectional=True)
        x, h = torch.randn(4, 5, 2, requires_grad=True), torch.randn(4, 4, 3, requires_grad=True)
        input = rnn.pack_padded_sequence(x, [2, 4, 1, 2], True, enforce_sorted=False) if packed else x
        output, state = layer(input, (h, h * 2) if kind == "LSTM" else h)
        output = rnn.pad_packed_sequence(output, True, -1.0, 5)[0] if packed else output
        return with_gradients(torch, layer, [output, *(state if kind == "LSTM" else [state])], x, h)

    assert_same(program, graphs=packed or kind != "LSTM")


def test_second_derivative_of_the_fused_lstm():
    def program(torch):
        layer, x = torch.nn.LSTM(2, 2, bidirectional=True), torch.randn(3, 2, 2, requires_grad=True)
        output, _ = layer(x, layer(x)[1])
        return with_gradients(
            torch, layer, torch.autograd.grad(output.sum(), [x, layer.weight_hh_l0], create_graph=True), x
        )

    assert_same(program, graphs=False)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("norm_first", [False, True])
def test_transformer_draws_the_same_dropout(batch_first, norm_first):
    def program(torch):
        model = torch.nn.Transformer(4, 2, 1, 2, 8, 0.3, batch_first=batch_first, norm_first=norm_first)
        source, target = torch.randn(2, 3, 3, 4)
        padding = torch.tensor([3, 2, 1])[:, None] <= torch.arange(3)
        future = model.generate_square_subsequent_mask(3)
        output = model(source, target, tgt_mask=future, src_key_padding_mask=padding, memory_key_padding_mask=padding)
        with torch.no_grad():
            inferred = model.eval().encoder(source, src_key_padding_mask=padding)
        return with_gradients(torch, model, [output]), inferred

    assert_same(program, graphs=False)


def attention_options(torch):
    layer = torch.nn.MultiheadAttention(4, 2, 0.3, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=2)
    inputs = torch.randn(2, 3, 4), torch.randn(5, 3, 3), torch.randn(5, 3, 2)
    outputs = layer(*inputs, torch.rand(3, 5) < 0.3, attn_mask=torch.randn(6, 2, 5), average_attn_weights=False)
    return with_gradients(torch, layer, outputs)


def padding_and_packing(torch):
    rnn, sequences = torch.nn.utils.rnn, [torch.randn(length, 2, requires_grad=True) for length in (2, 3, 1)]
    packed = rnn.pack_sequence(sequences, enforce_sorted=False)
    return rnn.pad_sequence(sequences, True, 9, "left"), tuple(packed), str(packed), rnn.unpack_sequence(packed)


def cumulative_batch_statistics(torch):
    layer = torch.nn.BatchNorm1d(2, momentum=None)
    return [layer(torch.randn(4, 2)) for _ in range(3)], layer.state_dict()


def transposed_convolution_to_a_size(torch):
    return torch.nn.ConvTranspose2d(1, 1, 3, 2, 1)(torch.randn(1, 1, 2, 2), output_size=(1, 1, 4, 3))


def pretrained_embeddings(torch):
    table = torch.randn(4, 2)
    layers = (
        torch.nn.Embedding.from_pretrained(table, padding_idx=1),
        torch.nn.EmbeddingBag.from_pretrained(table, False),
    )
    return [(repr(layer), layer(torch.tensor([[1, 3]]))) for layer in layers]


def changed_settings_print(torch):
    nn = torch.nn
    return repr(
        [
            nn.ELU(inplace=True),
            nn.ReLU6(True),
            nn.Hardswish(True),
            nn.Conv1d(1, 1, 2, padding="same", padding_mode="reflect"),
            nn.ConvTranspose2d(2, 2, 3, 2, 1, 1, 2, False, 2),
            nn.Embedding(3, 3, -1, 1.0, 1.0, True),
            nn.LSTM(2, 3, 2, False, True, 0.5, True, 1),
            nn.RNNCell(2, 3, False, "relu"),
            nn.Upsample(scale_factor=(2, 3)),
            nn.Linear(torch.tensor(2), 1),
            nn.MSELoss(size_average=False).reduction,
            nn.L1Loss(reduce=False).reduction,
        ]
    )


def clipping_and_vectors(torch):
    layer, utils = torch.nn.Linear(3, 2), torch.nn.utils
    utils.vector_to_parameters(torch.arange(8.0), layer.parameters())
    layer(torch.randn(3)).pow(2).sum().backward()
    norms = [utils.clip_grad_norm_(layer.parameters(), limit, order) for limit, order in ((1e3, 2), (9, 1), (2, "inf"))]
    utils.clip_grad_value_(layer.bias, 0.5)
    return (
        norms,
        layer.weight.grad,
        layer.bias.grad,
        utils.parameters_to_vector(layer.parameters()),
        utils.clip_grad_norm_([], 1),
    )


@pytest.mark.parametrize(
    "program",
    [
        attention_options,
        padding_and_packing,
        cumulative_batch_statistics,
        transposed_convolution_to_a_size,
        pretrained_embeddings,
        changed_settings_print,
        clipping_and_vectors,
    ],
)
def test_same_as_pytorch(program):
    assert_same(program)


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("kind", ["Conv1d", "ConvTranspose1d"])
def test_normalized_weights(name, kind):
    def program(torch):
        layer = getattr(torch.nn.utils, name)(getattr(torch.nn, kind)(2, 3, 2))
        trained = with_gradients(torch, layer, [layer(torch.randn(1, 2, 4)) for _ in range(2)]), layer.state_dict()
        return trained, getattr(torch.nn.utils, f"remove_{name}")(layer).state_dict()

    assert_same(program)


INITIALIZERS = {
    "xavier_uniform": lambda init, w: init.xavier_uniform_(w, init.calculate_gain("tanh")),
    "xavier_normal": lambda init, w: init.xavier_normal(w),
    "kaiming_uniform": lambda init, w: init.kaiming_uniform_(w, 0.2),
    "kaiming_normal": lambda init, w: init.kaiming_normal_(w, mode="fan_out", nonlinearity="relu"),
    "trunc_normal": lambda init, w: init.trunc_normal_(w, 0.1, 2.0),
    "trunc_normal in a tail": lambda init, w: init.trunc_normal_(w, a=1.0, b=3.0),
    "orthogonal, wide": lambda init, w: init.orthogonal_(w, 2),
    "orthogonal, tall": lambda init, w: init.orthogonal_(w.data.view(12, 3)),
    "dirac": lambda init, w: init.dirac_(w, 2),
    "eye": lambda init, w: init.eye_(w.data.view(4, 9)),
    "sparse": lambda init, w: init.sparse_(w.data.view(9, 4), 0.4),
}


@pytest.mark.parametrize("name", INITIALIZERS)
def test_initializers(name):
    assert_same(lambda torch: (INITIALIZERS[name](torch.nn.init, torch.zeros(4, 3, 3).requires_grad_()), torch.rand(1)))
