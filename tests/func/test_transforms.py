"""`torch.func` and dual tensors, composed with one another, on both engines."""

import importlib

import pytest
from parity.inputs import error_of, filled, ones, wave

import minigrad
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def scope(torch):
    names = {
        name: getattr(torch.func, name) for name in "grad grad_and_value vjp jvp jacrev jacfwd hessian vmap".split()
    }
    values = {"v": wave(torch, 3), "t": wave(torch, 3, phase=2), "M": wave(torch, 4, 3), "B": wave(torch, 2, 4, 3)}
    values = {name: value.double() for name, value in values.items()}
    w = wave(torch, 3, phase=1).double().requires_grad_()
    functions = {
        "f": lambda x: (x.sin() * x.flip(0)).softmax(0) * x.exp(),
        "s": lambda x: (x.tanh() * x.cumsum(0)).sum() ** 2,
    }
    return {"torch": torch, "F": torch.nn.functional, "w": w, "write": write, **names, **values, **functions}


def write(x):
    y = x.new_zeros(2, 3)
    row = y[1]
    y[0] = x * x
    y[:, 1:].add_(x[:2].exp())
    return y.sigmoid_() * row


VALID = """
vmap(lambda x: torch.distributions.Categorical(logits=x).entropy())(M)
grad(lambda x: F.pdist(x).sum())(M), vmap(grad(lambda x: F.pdist(x).sum()))(B)
vmap(grad(lambda x: F.grid_sample(x[None, None], x[None, None, :, :2] / 2).sum()))(B)
vmap(lambda x: x + x.is_inference() + x.output_nr + x.retains_grad)(M)
vmap(lambda x: x + torch.ones(3, device=x.device) * x.is_cpu)(M), vmap(lambda x: x.to(x.device) * x.is_meta)(M)
grad(s)(v), grad(lambda x: s(x * w))(v), grad(s)(w), grad_and_value(s)(v), grad_and_value(s)(w)
grad(lambda x: grad(s)(x).sum())(v), grad(lambda x: grad(lambda y: s(x * y))(x)[0])(v)
grad(lambda p, x: (s(p["a"] * x), p["a"]), (0, 1), True)({"a": v, "b": t}, t)
torch.no_grad()(lambda: grad(s)(w))(), grad(lambda x: s(x) + torch.no_grad()(s)(x))(v)
vjp(f, v)[0], vjp(f, v)[1](t), vjp(f, v)[1](w), vmap(vjp(f, v)[1])(M)
jvp(f, (v,), (t,)), jvp(f, (w,), (t,)), jvp(f, (v,), (w,)), jvp(lambda x: (x.detach() * x, t), (v,), (t,))
jvp(lambda x: jvp(f, (x,), (x,))[1], (v,), (t,)), jvp(grad(s), (v,), (t,)), grad(lambda x: jvp(s, (x,), (t,))[1])(v)
jvp(lambda x: ((h := w * 2), torch.no_grad()(torch.mul)(h, x)), (v,), (t,))[0]
jvp(lambda x: x * jvp(lambda y: x + y, (t,), (t,))[1], (v,), (t,))
jacrev(f)(v), jacfwd(f)(v), jacrev(f, chunk_size=2)(v), jacrev(write)(v), jacfwd(write)(v)
hessian(s)(v), jacrev(jacrev(f))(v), jacfwd(jacfwd(f))(v), jacrev(jacfwd(f))(v), hessian(f)(v)
jacfwd(jacfwd(jacrev(s)))(v), hessian(lambda x: x[x > 0].prod() if x.sum() < 9 else x)(v)
jacrev(lambda a, b: (a * b, {"k": a.sum()}), (0, 1))(v, t), jacfwd(lambda a, b: (a @ b, a), (0, 1), True)(M, t)
vmap(f)(M), vmap(vmap(f))(B), vmap(f, 1, 1)(M), vmap(f, chunk_size=3)(M), vmap(write)(M), vmap(lambda x: t)(M)
vmap(vmap(torch.dot, (0, None)), (None, 0))(M, M)
vmap(lambda d: (d["x"] * d["y"], t), ({"x": 0, "y": None},), (0, None))({"x": M, "y": v})
vmap(grad(s))(M), vmap(grad(lambda w, x: s(w * x)), (None, 0))(v, M), vmap(vmap(grad(s)))(B)
grad(lambda m: vmap(s)(m).sum())(M), grad(lambda m: vmap(grad(s))(m).square().sum())(M)
vmap(jacrev(f))(M), vmap(jacfwd(f))(M), vmap(hessian(s))(M), jacrev(vmap(f))(M), jacfwd(vmap(f))(M)
vmap(lambda u: jvp(f, (v,), (u,)))(M), vmap(lambda x: jvp(f, (x,), (t,)))(M), jvp(vmap(grad(s)), (M,), (M.cos(),))
torch.autograd.grad(vmap(lambda x: f(x * w))(M).sum() + vmap(grad(lambda x: s(x * w)))(M).sum(), w)
torch.autograd.grad(jvp(f, (w,), (w,))[1].sum() + hessian(s)(w).sum(), w)
vmap(lambda x: x * torch.ones(2))(v), vmap(lambda x, i: x[i])(M, torch.tensor([0, 2, 1, 0])), vmap(f)(M[:0])
[jacfwd(lambda m: F.embedding(torch.tensor([0, 1, 1]), m, 1, scale_grad_by_freq=on))(M) for on in (False, True)]
hessian(lambda m: F.embedding(torch.tensor([0, 0, 1, 2]), m, 2, scale_grad_by_freq=True).pow(3).sum())(M)
vmap(lambda i: (M[i, 0], M[:, i], M[i, ...]))(torch.tensor([0, 2, 1]))
[way(lambda x: F.cross_entropy(x, torch.tensor([1, -100, 2, 0])))(M) for way in (jacrev, jacfwd, hessian)]
[vmap(lambda x: x + torch.rand(3), randomness=how)(M) for how in ("same", "different")]
[vmap(lambda x: F.dropout(x), randomness=how)(M) for how in ("same", "different")]
[vmap(lambda x: x.clone().uniform_() + torch.rand_like(x), randomness=how)(M) for how in ("same", "different")]
vmap(lambda x: F.dropout(x, training=False))(M), torch.func.linearize(f, v)[1](t)
[torch.autograd.functional.jacobian(f, v, vectorize=True, strategy=way) for way in ("reverse-mode", "forward-mode")]
torch.autograd.functional.hessian(s, v, vectorize=True), torch.autograd.gradcheck(f, w, check_forward_ad=True)
"""
INVALID = """
vmap(lambda x: x.sum().item())(M)
vmap(lambda x: x if x.sum() > 0 else -x)(M)
vmap(lambda x: x[x > 0])(M)
vmap(torch.nonzero)(M)
vmap(lambda x: v.add_(x))(M)
vmap(lambda x: x + torch.randn(3))(M)
vmap(lambda x: v.normal_(), randomness="different")(M)
vmap(torch.add)(M, v)
vmap(f, 2)(M)
vmap(f, out_dims=None)(M)
vmap(lambda x: 1)(M)
vmap(f, randomness="often")(M)
vmap(lambda x: (x * w).sum().backward())(M)
vmap(torch.nn.BatchNorm1d(3).double())(B)
grad(f)(v)
grad(s, 1)(v)
grad(s, has_aux=True)(v)
grad(s)(3.0)
jvp(f, v, t)
jvp(f, (v,), (M,))
"""


def described(tree):
    """Graphs behind a transform are PyTorch's own business; whether there is one is not."""
    if isinstance(tree, dict | list | tuple):
        return [described(each) for each in (tree.values() if isinstance(tree, dict) else tree)]
    return (tree.detach(), tree.requires_grad) if hasattr(tree, "detach") else tree


@pytest.mark.parametrize("source", VALID.strip().splitlines())
def test_valid(source):
    assert_same(lambda torch: described(eval(source, scope(torch))))


@pytest.mark.parametrize("source", INVALID.strip().splitlines())
def test_invalid(source):
    assert_same(lambda torch: eval(source, scope(torch)), raises=True)


MODELS = {
    "mlp": ("nn.Linear(4, 5), nn.LayerNorm(5), nn.GELU(), nn.PReLU(), nn.Linear(5, 3)", (4,)),
    "cnn": (
        "nn.Conv2d(2, 4, 3, groups=2), nn.GroupNorm(2, 4), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3)",
        (2, 6, 6),
    ),
    "eval": ("nn.ConvTranspose1d(2, 3, 2), nn.BatchNorm1d(3), nn.AdaptiveAvgPool1d(1), nn.Flatten()", (2, 4)),
    "attention": ("nn.TransformerEncoderLayer(4, 2, 8, 0.0), nn.Flatten(), nn.Linear(8, 3)", (2, 4)),
    "tokens": ("nn.Embedding(5, 2), nn.Flatten(), nn.Linear(8, 3)", (4,)),
}


@pytest.mark.parametrize("name", MODELS)
def test_gradients_for_each_sample_and_ensembles(name):
    def program(torch):
        layers, shape = MODELS[name]
        models = [torch.nn.Sequential(*eval(layers, {"nn": torch.nn})).double().eval() for _ in range(2)]
        inputs = wave(torch, 3, *shape).double()
        inputs = (inputs * 2 + 2).long() if name == "tokens" else inputs
        model, func = models[0], torch.func

        def loss(weights, x, label):
            return torch.nn.functional.cross_entropy(func.functional_call(model, weights, x[None]), label[None])

        weights = {name: each.detach() for name, each in model.named_parameters()}
        each = torch.vmap(func.grad(loss), (None, 0, 0))(weights, inputs, torch.tensor([0, 2, 1]))
        ensemble = torch.vmap(lambda *state: func.functional_call(model, state, inputs))(
            *func.stack_module_state(models)
        )
        return described([each, ensemble])

    assert_same(program)


def case_grad_in_inference_mode(torch):
    with torch.inference_mode():
        return torch.func.grad(lambda x: (3 * x).sum())(torch.ones(2)).tolist()


def case_forward_mode_is_not_reverse_mode(torch):
    square = torch.no_grad()(lambda x: x * x)
    jacobian = torch.func.jacfwd(lambda x: torch.where(x > 0, x.sqrt(), x))(torch.tensor([-1.0, 4.0]))
    return jacobian, torch.func.jvp(square, (torch.ones(1),), (torch.ones(1),))


def case_call_replaces_a_plain_attribute(torch):
    class Gain(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = torch.ones(1)

        def forward(self, x):
            return x * self.gain

    return torch.func.functional_call(Gain(), {"gain": torch.tensor([5.0])}, torch.ones(1))


def case_backward_inside_vmap(torch):
    x = ones(torch, 2)
    y = x.exp()
    return torch.vmap(lambda row: torch.autograd.grad(y, x, row))(torch.eye(2))


def case_dropout_inside_vmap_raises(torch):
    torch.vmap(torch.nn.functional.dropout)(torch.ones(2, 3))


def case_dual_tensors(torch):
    ad = importlib.import_module(f"{torch.__name__}.autograd.forward_ad")
    layer = filled(torch, torch.nn.Linear(3, 2))
    with ad.dual_level():
        x = ad.make_dual(wave(torch, 3), wave(torch, 3, phase=1))
        plain, y = x.exp(), layer(x).tanh()
        seen = [
            repr(plain),
            repr(y),
            plain.requires_grad,
            plain.is_leaf,
            plain.numpy().shape,
            error_of(ad.enter_dual_level),
        ]
        seen += [described(ad.unpack_dual(each)) for each in (plain, y, layer.bias, x.detach())]
        (slope,) = torch.autograd.grad(y.sum(), layer.weight, retain_graph=True)
        seen.append(ad.unpack_dual(slope).tangent.detach())
    return seen, plain, y, ad.unpack_dual(y).tangent


def case_functions_of_ones_own(torch):
    class Cube(torch.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x, k: k * x**3)
        backward = staticmethod(lambda ctx, grad: (grad * 3 * ctx.k * ctx.saved_tensors[0] ** 2, None))
        jvp = staticmethod(lambda ctx, tangent, _: tangent * 3 * ctx.k * ctx.saved_tensors[0] ** 2)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(inputs[0])
            ctx.save_for_forward(inputs[0])
            ctx.k = inputs[1]

    class Sorted(torch.autograd.Function):
        forward = staticmethod(lambda x: torch.from_numpy(x.numpy().cumsum(-1)))
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        vmap = staticmethod(lambda info, dims, x: (Sorted.apply(x.movedim(dims[0], 0)), 0))

    func, x = torch.func, wave(torch, 2, 3)
    cubes = [each(lambda x: Cube.apply(x, 2).sum())(x) for each in (func.vmap, func.grad, func.jacfwd, func.hessian)]
    return cubes, func.vmap(Sorted.apply, 1)(x), error_of(lambda: func.jvp(Sorted.apply, (x,), (x,)))


@pytest.mark.parametrize("name", [name for name in list(globals()) if name.startswith("case_")])
def test_case(name):
    assert_same(globals()[name], raises=name.endswith("_raises"), graphs="vmap" not in name)


def test_an_op_that_is_recomputed_has_second_derivatives():
    """PyTorch has none for these, so they are checked against differences."""

    def warped(theta):
        grid = F.affine_grid(theta.sin(), (1, 1, 3, 3), align_corners=False)
        return F.pdist(F.grid_sample(theta[None].exp(), grid, "bicubic", align_corners=False)[0, 0]).sum()

    F, theta = minigrad.nn.functional, wave(minigrad, 1, 2, 3).double()
    assert minigrad.autograd.gradgradcheck(warped, theta.clone().requires_grad_())
    twice_reversed = minigrad.autograd.functional.hessian(warped, theta)
    minigrad.testing.assert_close(minigrad.func.hessian(warped)(theta), twice_reversed)
