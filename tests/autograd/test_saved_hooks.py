"""`autograd.graph` on both engines: hooks on saved tensors, gradient edges and hooks on several gradients."""

import gc
import tracemalloc

import pytest
from parity.inputs import error_of, filled, probe, wave

import minigrad
from reference.testing import assert_same


def scope(torch):
    shapes = {"x": (3, 4), "y": (3, 4), "images": (2, 3, 4, 4)}
    leaves = {name: wave(torch, *shape, phase=i) for i, (name, shape) in enumerate(shapes.items())}
    leaves = {name: value.requires_grad_() for name, value in leaves.items()}
    return leaves, {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "k": torch.tensor([0, 2, 1]), **leaves}


SAVERS = """
x * y; x * 2; x / y; x**2; x.abs() ** y; x @ y.T; x.T.exp(); x.softmax(1); x.max(1)[0]; x[k]; x.std()
x.half() * y.half(); F.max_pool2d(images, 2)
F.relu(x * 1, True); (x * 1).mul_(y); (x * 1)[0].mul_(y[0]); (x * 1)[1].sigmoid_(); x.half().softmax(1)
F.linear(images, x); F.gelu(x); F.dropout(x); F.embedding(k, x); F.mse_loss(x, y); F.cross_entropy(x, k)
F.layer_norm(images, [4], x[0], x[1]); F.layer_norm(images, [4, 4]); F.group_norm(images, 1)
nn.BatchNorm2d(3, track_running_stats=False)(images)
nn.BatchNorm2d(3).eval()(images); nn.Conv2d(3, 2, 3)(images); nn.ConvTranspose2d(3, 2, 3)(images)
"""


@pytest.mark.parametrize("expression", SAVERS.strip().replace("\n", "; ").split("; "))
def test_hooks_see_the_same_tensors_in_the_same_order(expression):
    def program(torch):
        (leaves, names), packed, unpacked = scope(torch), [], []

        def pack(tensor):
            packed.append(tensor.detach().clone())
            return len(packed) - 1

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda number: unpacked.append(number) or packed[number]):
            result = eval(expression, names)
        return probe(torch, result), packed, unpacked, [leaf.grad for leaf in leaves.values()]

    assert_same(program)


def second_derivative(torch, graph, x, y):
    seen = []
    with graph.saved_tensors_hooks(lambda t: seen.append(t.requires_grad) or t.detach() * 2, lambda t: t / 2):
        (slope,) = torch.autograd.grad((x.exp() * y * x).sum(), x, create_graph=True)
    return seen, slope, torch.autograd.grad(slope.sum(), (x, y))


def only_the_innermost_packs(torch, graph, x, y):
    seen = []
    outer, inner = (graph.saved_tensors_hooks(lambda t, n=n: seen.append(n) or t.detach(), lambda t: t) for n in "oi")
    with outer:
        with inner:
            x.sin()
        x.cos()
        with torch.no_grad():
            x.sin()
    x.sin()
    return seen


def attributes_unpack_one_tensor(torch, graph, x, y):
    seen = []
    with graph.saved_tensors_hooks(lambda t: t.detach(), lambda t: seen.append(t) or t):
        z = (x * y.sin()).exp()
    product = z.grad_fn.next_functions[0][0]
    return z.grad_fn._saved_result, product._saved_self, product._saved_other, len(seen)


def hooks_on_one_tensor(torch, graph, x, y):
    z = x * y
    z.grad_fn._raw_saved_self.register_hooks(lambda t: t * 2, lambda t: t)
    again = error_of(lambda: z.grad_fn._raw_saved_self.register_hooks(lambda t: t, lambda t: t))
    absent = error_of(lambda: (x * y.detach()).grad_fn._raw_saved_self.register_hooks(lambda t: t, lambda t: t))
    probe(torch, z)
    return y.grad, again, absent, error_of(lambda: z.grad_fn._raw_saved_other.register_hooks(abs, abs))


def a_function_of_ones_own(torch, graph, x, y):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(result := x**3, None, x)
            return result

        @staticmethod
        def backward(ctx, grad):
            result, _, x = ctx.saved_tensors
            return 3 * grad * result / x

    seen = []
    with graph.saved_tensors_hooks(lambda t: seen.append(t.detach()) or t.detach(), lambda t: t):
        first = Cube.apply(x)
    second = Cube.apply(y)
    second.grad_fn._raw_saved_tensors[0].register_hooks(lambda t: t * 2, lambda t: t)
    return probe(torch, first + second), seen, x.grad, y.grad


def dual_tensors(torch, graph, x, y):
    duals, seen = torch.autograd.forward_ad, []
    with duals.dual_level(), graph.saved_tensors_hooks(lambda t: seen.append(1) or t.detach(), lambda t: t):
        with torch.no_grad():
            duals.make_dual(x.detach(), y.detach()).sin()
        unrecorded = len(seen)
        primal, tangent = duals.unpack_dual(duals.make_dual(x, y.detach()).sin().exp())
    return unrecorded, tangent.detach(), torch.autograd.grad(primal.sum(), x)


def misuse(torch, graph, x, y):
    def run(pack, unpack):
        with graph.saved_tensors_hooks(pack, unpack):
            (x * 1).sin().sum().backward()

    def disabled(outer, inner):
        with outer, inner:
            pass

    return (
        error_of(lambda: run(lambda t: t.add_(1), lambda t: t)),
        error_of(lambda: run(lambda t: t, lambda t: 1)),
        error_of(lambda: disabled(graph.disable_saved_tensors_hooks("no"), graph.save_on_cpu())),
        error_of(lambda: disabled(graph.save_on_cpu(), graph.disable_saved_tensors_hooks("no"))),
        error_of(lambda: disabled(graph.allow_mutation_on_saved_tensors(), graph.allow_mutation_on_saved_tensors())),
        error_of(lambda: run(lambda t: t, lambda t: t)),
    )


def mutation_allowed(torch, graph, x, y):
    with graph.allow_mutation_on_saved_tensors():
        a = x.clone()
        b = (a**2).exp()
        total = b.sum()
        a.sin_(), b.zero_(), a.mul_(a)
        (total + a.sum()).backward()
        late = x.sin().sum()
    with pytest.raises(AssertionError, match="outside of"):
        late.backward()
    return x.grad


def versions(torch, graph, x, y):
    z = x.exp()
    graph.increment_version(z), graph.increment_version([z, y])
    return z._version, y._version, error_of(z.sum().backward)


def edges(torch, graph, x, y):
    _, second, _ = (x * y).unbind()
    z = second.sin()
    leaf, middle, end = map(graph.get_gradient_edge, (x, second, z))
    found = torch.autograd.grad(end, (leaf, middle), z.detach(), retain_graph=True)
    torch.autograd.backward([end], [z.detach()], retain_graph=True, inputs=[leaf])
    z.sum().backward(inputs=graph.get_gradient_edge(y), retain_graph=True)
    errors = (
        error_of(lambda: graph.get_gradient_edge(x.detach())),
        error_of(lambda: torch.autograd.grad(end, leaf)),
        error_of(lambda: torch.autograd.grad(end, leaf, x)),
        error_of(lambda: torch.autograd.grad(y.sum(), [leaf], materialize_grads=True)),
    )
    return found, x.grad, y.grad, errors, [(edge.node.name(), edge.output_nr) for edge in (leaf, middle, end)]


def several_gradients(torch, graph, x, y):
    seen, product, unused = [], x * y, x * 2
    with graph.register_multi_grad_hook((x, y, product, unused), seen.append):
        first = graph.register_multi_grad_hook((x, product, x.detach()), seen.append, mode="any")
        product.sum().backward(retain_graph=True)
        first.remove()
        product.sum().backward(inputs=[x], retain_graph=True)
    product.sum().backward()
    return seen, error_of(lambda: graph.register_multi_grad_hook([x], print, mode="some"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "case",
    [
        *(second_derivative, only_the_innermost_packs, attributes_unpack_one_tensor, hooks_on_one_tensor),
        *(a_function_of_ones_own, dual_tensors, misuse, mutation_allowed, versions, edges, several_gradients),
    ],
)
def test_same_as_pytorch(case):
    assert_same(lambda torch: case(torch, torch.autograd.graph, *list(scope(torch)[0].values())[:2]))


def test_an_lstm_has_the_same_gradients_under_hooks():
    def program(torch):
        layer, (leaves, _) = filled(torch, torch.nn.LSTM(4, 2)), scope(torch)
        with torch.autograd.graph.saved_tensors_hooks(torch.neg, torch.neg):
            probe(torch, layer(leaves["images"][0])[0])
        return leaves["images"].grad, [parameter.grad for parameter in layer.parameters()]

    assert_same(program)


LAYERS = """
nn.Conv1d(32, 32, 3); nn.BatchNorm1d(32); nn.LayerNorm(32); nn.GroupNorm(4, 32); nn.LSTM(32, 32); nn.GRU(32, 32)
nn.Dropout(); nn.GELU(); nn.MaxPool1d(2); nn.ReLU(True); nn.RReLU()
nn.TransformerEncoderLayer(32, 2, 32, batch_first=True)
"""


@pytest.mark.parametrize("layer", LAYERS.strip().replace("\n", "; ").split("; "))
def test_the_graph_keeps_none_of_the_memory_that_hooks_let_go(layer):
    layer = eval(layer, {"nn": minigrad.nn})
    if isinstance(layer, minigrad.nn.RNNBase):
        x = minigrad.randn(2, 4096, 32, requires_grad=True)
    else:
        x = minigrad.randn(256, 32, 32, requires_grad=True)

    def run():
        with minigrad.autograd.graph.saved_tensors_hooks(lambda tensor: None, lambda nothing: nothing):
            return layer(x * 1)[0].sum()

    run()  # fills the caches of tables and random numbers
    gc.disable()
    tracemalloc.start()
    try:
        loss, (kept, _) = run(), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert loss.requires_grad and kept < x.nbytes / 8
