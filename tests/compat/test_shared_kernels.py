"""Each kernel that threads share, at a size where they do: it agrees with PyTorch, and with itself on one thread."""

import numpy as np
import pytest
import torch as pytorch

import minigrad

ROWS, MANY, WIDE, IMAGES = (379, 353), (727, 731), (5, 27_001), (7, 6, 83, 79)
CURVES = "exp expm1 sin cos tan atan sinh asinh tanh sigmoid erf erfc"
ACTIVATIONS = "elu silu mish softplus logsigmoid gelu"


def attention(t, q, k, v, *mask, **options):
    return t.nn.functional.scaled_dot_product_attention(q, k, v, *mask, **options)


def batch_norm(training):
    def run(t, x, w, b):
        mean, variance = b.detach().clone(), w.detach().abs() + 1
        return t.nn.functional.batch_norm(x, mean, variance, w, b, training), mean, variance

    return run


def functional(name, *args, **options):
    return lambda t, *tensors: getattr(t.nn.functional, name)(*tensors, *args, **options)


def lstm(t, x, from_input, from_hidden):
    layer = t.nn.LSTM(5, 187, bias=False, dtype=x.dtype)
    weights = {"weight_ih_l0": from_input, "weight_hh_l0": from_hidden / 16}
    output, state = t.func.functional_call(layer, weights, (x,))
    return output + state[1], *state


def partly_far(t, x, w, b):
    """Only some of the blocks need a second term for their means."""
    return t.nn.functional.layer_norm(x + 20 * (t.arange(len(x)) > 600)[:, None], w.shape, w, b)


# The shapes of the arguments, and the call.
CASES = {
    **{name: ([ROWS], lambda t, x, name=name: getattr(t, name)(x / 4)) for name in CURVES.split()},
    **{name: ([ROWS], functional(name)) for name in ACTIVATIONS.split()},
    "logs": ([ROWS], lambda t, x: (x.abs() + 0.5).log() + x.abs().log1p()),
    "powers": ([ROWS, ROWS[1:]], lambda t, x, y: (x.abs() + 0.5) ** y + x.abs() ** 1.5),
    "sinc": ([ROWS], lambda t, x: (x.abs() + 0.5).sinc()),
    "atan2": ([ROWS, ROWS[1:]], lambda t, x, y: x.atan2(y)),
    "remainder": ([ROWS], lambda t, x: (x % -0.25, x.fmod(0.25), x.detach() // 0.25, (x * 2**40) % 0.25)),
    "gamma": ([ROWS], lambda t, x: (x.abs() + 0.5).lgamma() + (x.abs() + 0.5).digamma()),
    "erfinv": ([ROWS], lambda t, x: (x / 8).erfinv()),
    "lerp": ([ROWS, ROWS[1:], ROWS], lambda t, x, y, weight: x.lerp(y, weight)),
    **{name: ([MANY], functional(name)) for name in "relu relu6 hardswish hardsigmoid leaky_relu softshrink".split()},
    "threshold": ([MANY], lambda t, x: t.nn.functional.threshold(x, 0.5, 2).abs()),
    "count": ([ROWS], lambda t, x: (x * 2, (x > 0).sum(), (x > 0).sum(0))),
    "masked_fill": ([(3, 421, 419)], lambda t, x: x.masked_fill(t.ones(421, 419).tril() == 0, 3)),
    "contiguous": ([IMAGES], lambda t, x: x.permute(2, 0, 3, 1).contiguous()),
    "bce_with_logits": ([ROWS, ROWS], lambda t, x, y: t.nn.functional.binary_cross_entropy_with_logits(x, y.abs())),
    "smooth_l1": ([MANY, MANY], functional("smooth_l1_loss")),
    "softmax": ([MANY], functional("softmax", 1)),
    "softmax of columns": ([WIDE], functional("softmax", 0)),
    "softmax of large scores": ([ROWS], lambda t, x: (x * t.linspace(0, 30, len(x))[:, None]).softmax(1)),
    "log_softmax": ([IMAGES], functional("log_softmax", 1)),
    "logsumexp": ([IMAGES], lambda t, x: x.logsumexp((0, 3))),
    "sum with gaps": ([IMAGES], lambda t, x: x[:, 1:, :, 3:].sum((0, 3))),
    "bmm": ([(9, 131, 67), (9, 67, 129)], lambda t, a, b: a @ b),
    "pdist": ([(150, 37)], functional("pdist", 3)),
    "layer_norm": ([(701, 389), (389,), (389,)], partly_far),
    "layer_norm of a round batch": ([(512, 1031), (1031,), (1031,)], partly_far),
    "group_norm": ([IMAGES, (6,), (6,)], lambda t, x, w, b: t.nn.functional.group_norm(x, 3, w, b)),
    "group_norm of one image": ([(1, 6, 211, 223)], functional("group_norm", 3)),
    "batch_norm": ([IMAGES, (6,), (6,)], batch_norm(True)),
    "batch_norm of a table": ([(131, 2003), (2003,), (2003,)], batch_norm(True)),
    "batch_norm in evaluation": ([IMAGES, (6,), (6,)], batch_norm(False)),
    "max_pool2d": ([IMAGES], lambda t, x: t.nn.functional.max_pool2d(x.round() + 0 * x, 3, 2, 1, return_indices=True)),
    "avg_pool2d": ([IMAGES], functional("avg_pool2d", 3, 2, 1)),
    "interpolate": ([IMAGES], functional("interpolate", None, 2)),
    "reflection": ([IMAGES], functional("pad", (2, 1, 0, 3), "reflect")),
    "relu in place": ([MANY], lambda t, x: (x * 2).relu_()),
    "global max": ([IMAGES], lambda t, x: t.nn.functional.adaptive_max_pool2d(x.round() + 0 * x, 1, True)),
    "transposed": ([(3, 101, 512)], lambda t, x: x.mT.contiguous()),
    "conv2d": ([(9, 6, 61, 59), (5, 6, 3, 3), (5,)], functional("conv2d", 1, 1)),
    "conv2d of one image": ([(1, 7, 151, 149), (9, 7, 3, 5), (9,)], functional("conv2d", (2, 1), (1, 2))),
    "conv2d in groups": ([(10, 6, 83, 79), (9, 2, 3, 3), (9,)], functional("conv2d", 1, 2, 2, 3)),
    "conv2d by depth": ([IMAGES, (6, 1, 3, 3)], functional("conv2d", None, 1, 1, 1, 6)),
    "conv2d by depth, strided": ([(2, 31, 83, 79), (31, 1, 5, 5)], functional("conv2d", None, 2, 2, 1, 31)),
    "conv2d of pixels": ([(10, 16, 41, 43), (17, 16, 1, 1)], functional("conv2d")),
    "conv1d": ([(11, 5, 3001), (7, 5, 4), (7,)], functional("conv1d")),
    "conv3d": ([(4, 3, 21, 22, 23), (4, 3, 3, 2, 3), (4,)], functional("conv3d", 1, 1)),
    "conv_transpose2d": ([(10, 6, 41, 43), (6, 5, 4, 4), (5,)], functional("conv_transpose2d", 2, 1)),
    "lstm": ([(7, 45, 5), (4 * 187, 5), (4 * 187, 187)], lstm),
    "attention": ([(3, 3, 181, 17)] * 3, lambda t, *qkv: attention(t, *qkv, is_causal=True)),
    "long attention": ([(2, 3, 613, 9)] * 3, lambda t, *qkv: attention(t, *qkv, is_causal=True)),
    "long attention, shared keys": ([(2, 3, 613, 9), (2, 1, 601, 9), (1, 3, 601, 5), (613, 601)], attention),
}


def outcome(t, name, dtype, channels_last):
    """The results, and the gradients of all arguments."""
    (shapes, call), draw = CASES[name], np.random.default_rng(0).standard_normal
    first, *others = (draw(shape, "f").astype(dtype) for shape in shapes)
    if channels_last:  # for a matrix, column order
        first = np.moveaxis(np.moveaxis(first, 1, -1).copy(), -1, 1) if first.ndim > 2 else first.T.copy().T
    leaves = [t.from_numpy(each).requires_grad_() for each in (first, *others)]
    results = call(t, *leaves)
    results = results if isinstance(results, tuple) else (results,)
    results[0].backward(t.from_numpy(np.asarray(draw(tuple(results[0].shape), "f"), dtype)))
    return [each.detach().numpy() for each in (*results, *[leaf.grad for leaf in leaves])]


@pytest.fixture(autouse=True)
def our_threads_alone(monkeypatch):
    """BLAS rounds a product differently with each number of its own threads, so it gets one."""
    before = minigrad.get_num_threads()
    minigrad.set_num_threads(1)
    monkeypatch.setattr("minigrad.kernels.threads._limit_blas", int)  # a trace would refuse a lambda
    yield
    monkeypatch.undo()
    minigrad.set_num_threads(before)


def on_threads(count, *args):
    minigrad.set_num_threads(count)
    return outcome(minigrad, *args)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_against_pytorch_and_one_thread(name, channels_last):
    shared, alone = (on_threads(count, name, "f", channels_last) for count in (3, 1))
    expected = outcome(pytorch, name, "d", channels_last)
    for ours, same, exact in zip(shared, alone, expected, strict=True):
        assert ours.tobytes() == same.tobytes() and ours.strides == same.strides
        assert ours.shape == exact.shape
        assert np.abs(ours - exact).max() <= 1e-5 * np.abs(exact).max()
    if name != "conv3d":  # whose format depends on the dtype
        assert shared[0].flags.c_contiguous == expected[0].flags.c_contiguous


@pytest.mark.parametrize("name", CASES)
def test_a_replay_shares_the_same_blocks(name, monkeypatch):
    monkeypatch.setattr("minigrad.compiler.tape.LARGEST_ARRAY", 2**22)
    monkeypatch.setattr("minigrad.compiler.tape.MOST_ELEMENTS", 2**27)
    minigrad.set_num_threads(3)
    shapes, call = CASES[name]

    def step(*given):
        leaves = [each.clone().requires_grad_() for each in given]
        result = call(minigrad, *leaves)
        result = result[0] if isinstance(result, tuple) else result
        return [each.clone() for each in minigrad.autograd.grad(result, leaves, result.detach())]

    # These two run eagerly: one makes a layer, and the other's tables come from Python's `math`.
    compiled = minigrad.compile(step, fullgraph=name not in ("lstm", "erfc"))
    for _ in range(3):
        given = [minigrad.randn(shape) for shape in shapes]
        assert all(map(minigrad.equal, compiled(*given), step(*given)))
