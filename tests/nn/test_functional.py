"""nn.functional: what PyTorch's own samples leave out, which is large inputs, odd geometry, extremes and mistakes."""

import random
import warnings

import numpy as np
import pytest
import torch as pytorch

import minigrad
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(source, torch, orders=2):
    """An expression's value and gradients. In it ``X(2, 3)`` is a fresh float64 leaf, and ``f(2, 3)`` float32."""
    leaves, rng = [], np.random.default_rng(0)

    def leaf(values, dtype=torch.float64):
        leaves.append(torch.tensor(values, dtype=dtype, requires_grad=True))
        return leaves[-1]

    names = {
        "X": lambda *shape: leaf(rng.normal(size=shape)),
        "f": lambda *shape: leaf(rng.normal(size=shape), torch.float32),
        "C": lambda *shape: torch.tensor(rng.normal(size=shape)),
        "labels": lambda classes, *shape: torch.tensor(rng.integers(classes, size=shape)),
    }
    names |= {"torch": torch, "F": torch.nn.functional, "T": torch.tensor, "L": leaf, "inf": np.inf, "nan": np.nan}
    result = eval(source, names)
    found, output = [result], result[0] if isinstance(result, tuple) else result
    if getattr(output, "requires_grad", False):
        incoming = torch.tensor(rng.normal(size=tuple(output.shape)), dtype=output.dtype)
        found.append(torch.autograd.grad(output, leaves, incoming, retain_graph=True))
        total = (output.sin() * incoming).sum()
        for _ in range(orders if orders > 1 else 0):
            grads = torch.autograd.grad(total, leaves, create_graph=True, materialize_grads=True)
            found.append([grad.detach() for grad in grads])
            total = sum(grad.sin().sum() for grad in grads)
    return found


# Compared up to the third derivative.
SMOOTH = """
F.softmax(X(3, 4), 1)
F.log_softmax(X(3, 4, 2), 1)
F.gelu(X(9))
F.gelu(X(9), approximate="tanh")
F.silu(X(9))
F.elu(X(9), 0.3)
F.celu(X(9), 0.5)
F.softplus(X(9), 2, 1)
F.mish(X(9))
F.logsigmoid(X(9))
F.glu(X(3, 4))
F.prelu(X(3, 4), X(4))
F.cross_entropy(X(4, 3), T([0, 2, 1, 1]), C(3).abs(), ignore_index=2)
F.softmax(X(), 0) * 1.5
F.nll_loss(X(2, 3), T([1, -100]), T([inf, 1, 2]).double(), reduction="sum") ** 2
F.nll_loss(X(2, 0), T([-100, -100]), reduction="sum")
F.conv2d(X(2, 2, 4, 5), X(2, 2, 3, 2), X(2), 2, 1)
F.conv_transpose1d(X(2, 2, 4), X(2, 3, 3), X(3), 2, 1)
F.max_pool2d(X(2, 5, 5), 3, 1, 1)
F.interpolate(X(1, 2, 3, 4), (5, 3), mode="bicubic")
F.embedding(T([[0, 2, 2], [1, 2, 0]]), X(3, 2), 1, scale_grad_by_freq=True)
F.bilinear(X(3, 2), X(3, 4), X(5, 2, 4), X(5))
"""

# Large enough for the kernels that work in blocks, by products or on whole rows.
LARGE = """
F.softmax(f(8, 30, 30), -1)
F.softmax(X(8, 30, 30) * 60, -1)
F.softmax(f(8, 30, 30) - 95, 1)
F.softmax(f(8, 30, 30).transpose(0, 2), 1).view(-1)
F.log_softmax(f(9, 300) * 30, -1)
F.cross_entropy(f(300, 10), labels(10, 300))
F.cross_entropy(f(6, 5, 9, 9), labels(5, 6, 9, 9), ignore_index=3, reduction="none")
F.gelu(f(70000) * 3)
F.gelu(f(300, 250).t() * 3, approximate="tanh")
F.layer_norm(X(7, 50, 40) + 100, (40,), X(40), X(40))
F.layer_norm(f(70, 40), (40,))
F.layer_norm(X(70, 1), (1,), X(1), X(1))
F.layer_norm(X(1, 40), (40,), X(40), X(40))
F.batch_norm(X(8, 6, 9, 9), None, None, X(6), X(6), True)
F.batch_norm(X(8, 1, 9, 9), None, None, X(1), X(1), True)
F.batch_norm(X(300, 20), None, None, X(20), X(20), True)
F.batch_norm(X(300, 20), C(20), C(20).abs(), X(20), X(20))
F.batch_norm(X(30, 9, 20).mT, C(20), C(20).abs(), X(20), X(20))
F.group_norm(X(5, 12, 9, 9), 3, X(12), X(12))
F.group_norm(X(5, 12, 9, 9), 12, X(12), X(12))
F.group_norm(X(5, 12), 1, X(12), X(12))
F.conv2d(X(9, 8, 14, 14), X(8, 8, 3, 3), X(8), padding=1)
F.conv2d(X(9, 14, 14, 8).permute(0, 3, 1, 2), X(8, 1, 3, 3), padding=1, groups=8)
F.conv2d(X(9, 2, 28, 28), X(32, 1, 3, 3), X(32), groups=2)
F.conv2d(X(5, 6, 20, 20), X(4, 6, 1, 1))
F.conv2d(X(5, 6, 20, 20), X(4, 6, 3, 3)).sum((2, 3))
F.conv1d(X(3, 4, 300), X(5, 4, 7), padding="same", dilation=2)
F.conv_transpose2d(X(6, 8, 12, 12), X(8, 6, 4, 4), X(6), 2, 1)
F.conv_transpose2d(X(3, 30, 16, 16), X(30, 1, 4, 4), X(1), 2, 1)
F.max_pool2d(X(9, 7, 28, 28).relu(), 2, return_indices=True)
F.max_pool2d(X(3, 300, 300).round(), 3, 2, 1, return_indices=True)
F.max_pool1d(X(4, 5, 400), 400)
F.avg_pool1d(X(2, 3, 1000), 5, 2, 2)
F.pad(X(2, 3, 1000), (5, 9), "reflect")
F.interpolate(X(1, 2, 500, 3), scale_factor=1.5, mode="bilinear")
F.fold(F.unfold(X(9, 8, 14, 14), 3, padding=1), 14, 3, padding=1)
F.embedding(labels(50, 20, 30), X(50, 16), 3)
"""

# Values and first derivatives at kinks, ties and extremes, in other dtypes, and by older spellings.
EDGES = """
F.max_pool1d(L([[1, 1, nan, 2, nan, nan, -inf, -inf]]), 2, return_indices=True)
F.max_pool2d(L([[[-inf, -inf], [-inf, -inf]]]), 3, 1, 1, return_indices=True)
F.adaptive_max_pool1d(L([[3, 3, 1, nan, 2]]), 3, True)
F.avg_pool1d(L([[1, inf, 2, 3, nan, 4, 5, 6]]), 2)
F.interpolate(L([[[1, inf, 2]]]), scale_factor=2)
F.interpolate(f(1, 1, 3, 24), scale_factor=(2.3, 1.1))
F.pad(T([[1, 2, 3]]), (2, 1), "reflect")
F.pad(X(2, 3, 4), (-1, 2, 2, -1), "circular")
F.softmax(L([[inf, 1], [-inf, -inf], [nan, 1], [-inf, 1]]), 1)
F.softmax(X(2, 3, 4))
F.log_softmax(X(2, 3))
F.softmax(T([1, 2]), 0, dtype=torch.float32)
X(2, 3).softmax(axis=1)
F.scaled_dot_product_attention(X(3, 4), X(3, 4), X(3, 2), T([[True], [False], [True]]))
F.scaled_dot_product_attention(X(2, 3, 4), X(2, 5, 4), X(2, 5, 2), X(3, 5), dropout_p=0.3, scale=-2)
F.scaled_dot_product_attention(C(2, 3, 4, 5), C(2, 3, 4, 5), C(2, 3, 4, 5), is_causal=True).view(-1)
F.scaled_dot_product_attention(*[C(2, 4, 3, 5).transpose(1, 2)] * 3).transpose(1, 2).view(2, 4, 15)
F.gelu(L([-30, -6, -0.0, 0, 6, 30, 1e10, nan], torch.float32))
F.relu6(L([-1, 0, 3, 6, 7]))
F.hardswish(L([-4, -3, 0, 3, 4]))
F.hardsigmoid(L([-4, -3, 0, 3, 4]))
F.hardshrink(L([-1, -0.5, 0, 0.5, 1]))
F.softshrink(L([-inf, -0.5, 0, 0.5, 1]))
F.threshold(L([0, 1, 2, nan]), 1, 5)
F.leaky_relu(L([-inf, -1, 0, 1, inf]), 0)
F.leaky_relu(L([-1, 0, 1]), 3)
F.elu(L([-inf, -800, -1e-12, 0, 800, inf]))
F.softplus(L([-inf, -800, -30, 0, 20, 21, 800, inf], torch.float32))
F.logsigmoid(L([-inf, -800, 0, 30, 800, inf]))
F.mish(L([-800, 0, 800]))
F.silu(L([-800, 0, 800]))
F.relu(X(5) * 1, inplace=True)
F.leaky_relu_(X(5) * 1, 0.2)
F.selu(X(5) * 1, True)
F.silu((X(3, 5) * 1)[1], inplace=True)
F.rrelu(f(20), training=True)
F.gumbel_softmax(f(4, 5), 0.5, hard=True)
F.dropout(f(4, 5).t(), 0.3)
F.dropout(f(20) * 1, 0.3, inplace=True)
F.dropout(X(3), 1)
F.dropout1d(f(6, 3))
F.dropout2d(f(3, 4, 2, 2))
F.alpha_dropout(f(20), 0.3, True)
F.smooth_l1_loss(L([-1, 0, 1, 2]), L([0, 0, 0, 0]))
F.mse_loss(X(4, 1), X(4))
F.mse_loss(f(4), T([1, 2, 3, 4])).detach()
F.mse_loss(X(0), X(0))
F.mse_loss(X(4), X(4), size_average=False)
F.l1_loss(X(4), X(4), reduce=False)
F.kl_div(X(2, 3), T([[0, 0.5, 0.5], [1, 0, 0]]), reduction="batchmean")
F.binary_cross_entropy_with_logits(X(4, 2), X(4, 2), C(4, 1), pos_weight=C(2))
F.binary_cross_entropy_with_logits(f(4), C(4))
F.cross_entropy(L([[200, 0], [0, 200]], torch.float32), T([0, 1])).reciprocal().detach()
F.cross_entropy(X(3), T(1), label_smoothing=0.1)
F.cross_entropy(X(2, 3), T([-100, -100]))
F.cross_entropy(X(0, 3), labels(3, 0))
F.cross_entropy(X(2, 3), T([2, 1], dtype=torch.uint8))
F.cross_entropy(X(2, 4, 3).mT, labels(3, 2, 4), C(3).abs(), label_smoothing=0.2)
F.nll_loss(X(3, 4).t(), T([2, -100, 0, 0]), reduction="none")
F.cosine_similarity(L([[0, 0], [1, 2]]), X(2, 2))
F.normalize(L([[0, 0], [1, 2]]))
F.normalize(C(2, 3), out=torch.empty(2, 3).double())
F.one_hot(T([[0, 3], [1, 1]]))
F.one_hot(T(2), T(5))
F.embedding(T(1), X(3, 2))
F.embedding(T([2, 0], dtype=torch.int32), X(2, 3).t()).view(-1)
F.embedding_bag(T([0, 1, 1, 2]), X(3, 2), T([0, 0, 3]), mode="max")
F.linear(X(2, 0), X(3, 0), X(3))
F.conv2d(X(0, 2, 4, 4), X(3, 2, 3, 3), X(3))
F.conv1d(T([[1, 2, 3]]), T([[[1, 1]]]))
F.layer_norm(X(0, 3), (3,), X(3), X(3))
F.layer_norm(C(2, 3).half(), (3,))
F.softmax(C(2, 3).half(), 1)
F.gelu(C(5).half())
(F.batch_norm(X(4, 3), (m := C(3)), (v := C(3).abs()), training=True, momentum=0.3), m, v)
(F.instance_norm(X(4, 3, 5), (m := C(3)), (v := C(3).abs())), m, v)
torch.conv2d(X(1, 1, 3, 3), X(1, 1, 2, 2), stride=[1], padding=(1, 0))
torch.cosine_similarity(X(3), X(3), dim=0)
"""

INVALID = """
F.linear(f(2, 3), f(4, 2), f(4))
F.linear(X(2, 3), f(4, 3), f(4))
F.linear(X(5, 2, 3), X(4, 2))
F.linear([1.0], f(1, 1))
F.softmax(T([1, 2]), 0)
F.softmax(X(2), 1)
F.gelu(T([1]))
F.gelu(X(1), approximate="fast")
F.elu(X(2), inplace=True)
F.dropout(X(2), 1.5)
F.dropout([1.0])
F.cross_entropy(X(2, 3), T([0, 3]))
F.cross_entropy(X(2, 3), T([0, 1, 2]))
F.cross_entropy(X(2, 3), T([0.0, 1.0]))
F.cross_entropy(X(2, 3), T([0, 1], dtype=torch.int32))
F.cross_entropy(X(2, 3), T([[0], [1]]))
F.cross_entropy(X(2, 3), T([[0, 1, 0], [1, 0, 0]]))
F.cross_entropy(X(2, 5, 3), labels(3, 2, 5))
F.cross_entropy(X(2, 3), T([0, 1]), C(2))
F.cross_entropy(f(2, 3), T([0, 1]), C(3))
F.cross_entropy(X(2, 3), T([0, 1]), reduction="average")
F.cross_entropy(X(2, 3), [0, 1])
F.mse_loss(X(3), X(4))
F.mse_loss(T([1]), T([1]))
F.binary_cross_entropy(T([1.5]), T([1.0]))
F.binary_cross_entropy(T([nan]), T([1.0]))
F.binary_cross_entropy(T([0.5]), T([1]))
F.binary_cross_entropy(T([[0.5]]), T([1.0]))
F.binary_cross_entropy_with_logits(T([0.5]), T([1]))
F.embedding(T([3]), X(3, 2))
F.embedding(T([1.0]), X(3, 2))
F.one_hot(T([3]), 3)
F.one_hot(T([1.0]))
F.conv2d(f(1, 3, 5, 5), f(2, 1, 3, 3))
F.conv2d(f(5, 5), f(2, 1, 3, 3))
F.conv2d(f(1, 1, 2, 2), f(2, 1, 3, 3))
F.conv2d(X(1, 1, 5, 5), f(2, 1, 3, 3))
F.conv2d(f(1, 1, 5, 5), f(2, 1, 3, 3), stride=1.5)
F.conv2d(f(1, 1, 5, 5), f(2, 1, 3, 3), stride=2, padding="same")
F.max_pool2d(f(1, 1, 1, 1), 2)
F.max_pool2d(f(1, 4, 4), 2, padding=2)
F.avg_pool2d(f(4, 4), 2)
F.avg_pool1d(f(4), 2)
F.batch_norm(f(2, 3), torch.zeros(4), torch.ones(4))
F.batch_norm(X(2, 3), torch.zeros(3), torch.ones(3))
F.layer_norm(f(2, 3), (2,))
F.layer_norm(f(2, 3), 3)
F.group_norm(f(2, 3, 4), 2)
F.pad(f(1, 3), (3, 0), "reflect")
F.pad(f(3, 3), (1, 1, 1, 1), "replicate")
F.interpolate(f(1, 1, 3))
F.interpolate(f(3, 4, 4), (2, 2))
F.interpolate(f(3, 4, 4), 2, mode="bilinear")
F.scaled_dot_product_attention(f(3, 4), f(3, 4), f(3, 4), T([1, 0, 1]))
F.scaled_dot_product_attention(f(3, 4), f(3, 4), f(3, 4), f(2, 2))
"""


@pytest.mark.parametrize(
    ("source", "orders"),
    [(line, orders) for table, orders in [(SMOOTH, 3), (LARGE, 1), (EDGES, 1)] for line in table.strip().splitlines()],
)
def test_agrees_with_pytorch(source, orders):
    assert_same(lambda torch: run(source, torch, orders))


@pytest.mark.parametrize("source", INVALID.strip().splitlines())
def test_refuses_what_pytorch_refuses(source):
    assert_same(lambda torch: run(source, torch, 1), raises=True)


@pytest.mark.parametrize(
    "source", ["F.mse_loss(C(4, 1), C(4))", "F.softmax(C(2))", "F.l1_loss(C(2), C(2), size_average=False)"]
)
def test_warns_at_the_callers_line(source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run(source, minigrad)
    assert [warning.filename for warning in caught] == ["<string>"]


@pytest.mark.parametrize(
    "name", ["layer_norm(x, (4,), w, w)", "batch_norm(x, None, None, w, w, True)", "group_norm(x, 1, w, w)"]
)
def test_third_derivative_of_a_norm_matches_finite_differences(name):
    def gradient(x, w):
        output = eval(f"F.{name}", {"F": minigrad.nn.functional, "x": x, "w": w})
        return minigrad.autograd.grad(output.sin().sum(), (x, w), create_graph=True)

    rng = np.random.default_rng(0)
    inputs = [minigrad.tensor(rng.normal(size=shape), requires_grad=True) for shape in [(3, 4), (4,)]]
    assert minigrad.autograd.gradgradcheck(gradient, inputs)


@pytest.mark.parametrize(
    "source",
    [
        "F.interpolate(X(1, 1, 4, 4, 4), scale_factor=1.1)",
        "F.interpolate(X(1, 1, 4, 11), scale_factor=1.1, mode='bilinear', antialias=True)",
    ],
)
def test_known_difference_where_pytorch_interpolates_backward_by_other_coordinates(source):
    def is_exact(torch):
        x = torch.rand(1, dtype=torch.float64, requires_grad=True)
        names = {"F": torch.nn.functional, "X": lambda *shape: x * torch.rand(shape)}
        total = eval(source, names).sum()
        return torch.allclose(torch.autograd.grad(total, x)[0] * x, total)  # Euler's identity for a linear function

    assert is_exact(minigrad)
    assert not is_exact(pytorch)


def random_geometry(draw):
    rank = draw.choice([1, 2, 2, 3])

    def each(low, high):
        return tuple(draw.randint(low, high) for _ in range(rank))

    kernel, stride, dilation, padding = each(1, 4), each(1, 3), draw.choice([(1,) * rank, each(1, 2)]), each(0, 3)
    sizes = tuple(d * (k - 1) + extra for d, k, extra in zip(dilation, kernel, each(1, [0, 400, 22, 4][rank])))
    batch, groups, channels, outputs = (
        draw.randint(1, 3),
        draw.randint(1, 2),
        draw.randint(1, 3),
        draw.choice([1, 2, 9]),
    )
    image, half = f"X{batch, groups * channels, *sizes}", tuple(min(p, k // 2) for p, k in zip(padding, kernel))
    extra, ceil, flag = tuple(draw.randrange(s) for s in stride), draw.random() < 0.5, draw.random() < 0.5
    resize = draw.choice([f"size={each(2, 12)}", f"scale_factor={draw.choice([1, 1.5, 1.7, 2, 2.6, 3])}"])
    smooth = draw.choice([[], ["linear"], ["bilinear", "bicubic"], ["trilinear"]][rank])
    weight, back = (groups * outputs, channels, *kernel), (groups * channels, outputs, *kernel)
    return [
        f"F.conv{rank}d({image}, X{weight}, X({groups * outputs}), {stride}, {padding}, {dilation}, {groups})",
        f"F.conv_transpose{rank}d({image}, X{back}, None, {stride}, {half}, {extra}, {groups}, {dilation})",
        f"F.max_pool{rank}d({image}.round(), {kernel}, {stride}, {half}, {dilation}, {ceil}, True)",
        f"F.avg_pool{rank}d({image}, {kernel}, {stride}, {half}, {ceil}, {flag})",
        f"F.adaptive_{draw.choice(['avg', 'max'])}_pool{rank}d({image}, {each(1, 7)})",
        f"F.interpolate({image}, {resize}, mode='{smooth}', align_corners={flag}, antialias={rank == 2 and ceil})",
        f"F.interpolate(f{image[1:]}, {resize}, mode='{draw.choice(['nearest', 'nearest-exact'])}')",
    ]


@pytest.mark.parametrize("seed", range(60))
def test_random_geometry(seed):
    for source in random_geometry(random.Random(seed)):
        print(source)
        assert_same(lambda torch, source=source: run(source, torch, 1))


def test_the_gradient_of_a_class_loss_reads_the_labels_afresh():
    def program(torch):
        scores, labels = torch.rand(4, 3, requires_grad=True), torch.tensor([0, 2, 1, 1])
        loss = torch.nn.functional.nll_loss(scores, labels)
        labels.data[0] = 1
        return torch.autograd.grad(loss, scores)

    assert_same(program)
