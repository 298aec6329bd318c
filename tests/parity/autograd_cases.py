"""The rest of autograd's surface: mistakes that small engines make, Functions, checks and anomalies."""

import copy
import pickle
import warnings

import numpy as np

from parity.inputs import error_of, grads, leaf, nested, probe, wave


def case_reflected_operators_and_exponents(torch):
    one = [lambda x: 5 - x, lambda x: 6 / x, lambda x: 2**x, lambda x: x * x + x]
    return [grads(torch, f, 2.0) for f in one], grads(torch, lambda x, y: x**y, 2.0, 3.0)


def case_function_with_setup_context_and_second_order(torch):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(x, power=3):
            return x**power, x.exp(), (x > 0).long()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.power = ctx.shape = ctx.order = inputs[1]  # names that a node might want for itself
            ctx.save_for_backward(inputs[0], output[1], None)

        @staticmethod
        def backward(ctx, first, second, third):
            x, exp, _ = ctx.saved_tensors
            return first * ctx.shape * x ** (ctx.order - 1) + second * exp, None

    x = leaf(torch, [0.5, -2.0])
    cube, exp, sign = Cube.apply(x)
    (slope,) = torch.autograd.grad((cube * exp).sum(), x, create_graph=True)
    slope.sum().backward()
    return cube, exp, sign, slope.detach(), x.grad, cube.grad_fn.power, exp.output_nr


def case_function_dirty_and_non_differentiable(torch):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        @staticmethod
        def backward(ctx, grad):
            return grad * 2

    class WithMask(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            mask = (x > 0).float()
            ctx.mark_non_differentiable(mask)
            ctx.set_materialize_grads(False)
            return x * mask, mask

        @staticmethod
        def backward(ctx, grad, unused):
            return grad * (3 if unused is None else 0)

    x = leaf(torch, nested(2, 2))
    whole, base = x * 1, x * 1
    same = Double.apply(whole) is whole
    Double.apply(base[0])
    out, mask = WithMask.apply(whole + base)
    return same, probe(torch, out), mask, x.grad, error_of(lambda: Double.apply(x))


def case_function_that_returns_its_input(torch):
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, as_view):
            ctx.save_for_backward(x)
            return x.view_as(x) if as_view else x

        @staticmethod
        def backward(ctx, grad):
            return -grad * ctx.saved_tensors[0], None

    x = leaf(torch, [1.0, 2.0])
    outs = [probe(torch, Reverse.apply(x * 2, as_view)) for as_view in (False, True)]
    return outs, x.grad, error_of(lambda: Reverse.apply(x * 2, False).add_(1))


def case_function_gradient_is_checked(torch):
    def returning(make):
        class Wrong(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x, k: x * 2)
            backward = staticmethod(lambda ctx, grad: make(grad))

        x = leaf(torch, [1.0, 2.0])
        return error_of(Wrong.apply(x, 1).sum().backward), x.grad

    makes = [
        lambda g: (torch.ones(3), None),
        lambda g: (torch.ones(3, 2).double(), None, None),
        lambda g: (g, g),
        lambda g: (1.0, None),
        lambda g: (None, None),
    ]
    return [returning(make) for make in makes]


def case_once_differentiable(torch):
    class Square(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * x)
        backward = staticmethod(torch.autograd.function.once_differentiable(lambda ctx, grad: grad * 2))

    x = leaf(torch, 3.0)
    (slope,) = torch.autograd.grad(Square.apply(x) ** 2, x, create_graph=True)
    return slope.item(), error_of(slope.backward)


def case_functional_products(torch):
    functional, a, b = torch.autograd.functional, wave(torch, 3), wave(torch, 3, phase=2.0)

    def pair(x, y):
        return x * y, x.sin().sum()

    def bowl(x, y):
        return (x**3 * y).sum()

    return [
        functional.jvp(pair, (a, b), (b, a)),
        functional.vjp(pair, (a, b), (b, a[0])),
        functional.hvp(bowl, (a, b), (b, a)),
        functional.vhp(bowl, (a, b), (b, a)),
        functional.hessian(bowl, (a, b)),
        functional.jacobian(pair, (a, a)),
        functional.jacobian(torch.exp, a.clone().requires_grad_(), create_graph=True),
        error_of(lambda: functional.jacobian(pair, (a, b), strict=True)),
        error_of(lambda: functional.hessian(torch.exp, a)),
        error_of(lambda: functional.vjp(torch.exp, a)),
    ]


def case_gradcheck_finds_a_wrong_derivative(torch):
    def square(slope):
        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x * x

            @staticmethod
            def backward(ctx, grad):
                return grad * slope(ctx.saved_tensors[0])

        return Square.apply

    x = wave(torch, 2, 2).double().requires_grad_()
    right, wrong, first_only = square(lambda x: 2 * x), square(lambda x: 2.1 * x), square(lambda x: 2 * x.detach())
    checks = torch.autograd.gradcheck, torch.autograd.gradgradcheck
    verdicts = [[check(f, (x,), raise_exception=False) for check in checks] for f in (right, wrong, first_only)]
    return verdicts, error_of(lambda: checks[0](wrong, x)), error_of(lambda: checks[0](right, x.detach()))


def case_anomaly_names_the_node_and_the_forward_line(torch):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        with torch.autograd.detect_anomaly():
            root = leaf(torch, -1.0).sqrt()
            try:
                root.backward()
            except RuntimeError as error:
                message = str(error)
    return message, "root = leaf(torch, -1.0).sqrt()" in str(seen[-1].message), torch.is_anomaly_enabled()


def case_node_hooks_and_saved_values(torch):
    x, seen = leaf(torch, [1.0, 2.0]), []
    y = x * x.exp()
    y.grad_fn.register_prehook(lambda grads: (grads[0] * 2,))
    y.grad_fn.register_hook(lambda inputs, outputs: seen.append((inputs, outputs)))
    x.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.clone()))
    saved = y.grad_fn._saved_self is x, y.grad_fn._saved_other, x.exp().grad_fn._saved_result
    by_hand = y.grad_fn.next_functions[1][0](torch.ones(2))
    y.sum().backward()
    return seen, saved, by_hand, error_of(lambda: y.grad_fn._saved_self)


def case_old_leaves_get_their_gradients_as_soon_as_they_are_complete(torch):
    a, b, c, seen = leaf(torch, [[1.0]]), leaf(torch, [[2.0]]), leaf(torch, [[3.0]]), []
    earlier = (c * b * a).sum()  # keeps the leaves' nodes alive, as the last step's loss does
    for name, each in zip("abc", (a, b, c)):
        each.register_post_accumulate_grad_hook(lambda _, name=name: seen.append(name))
    inner = a.exp()
    inner.register_hook(lambda _: seen.append("inner"))
    (torch.addmm(b, inner, c) * c).backward()
    torch.addmm(c, a, b).backward()
    return seen, earlier


def case_a_recorded_gradient_of_an_extreme_keeps_float64(torch):
    x, seed = torch.tensor([1.0, 3.0, 2.0], dtype=torch.float64, requires_grad=True), torch.tensor(0.1).double() / 3
    slopes = [torch.autograd.grad(pick(x), x, seed, create_graph=True)[0] for pick in (torch.max, torch.median)]
    return [slope.sum().item() == seed.item() for slope in slopes]


def case_hooks_are_checked(torch):
    def with_hook(hook):
        x = leaf(torch, [1.0, 2.0])
        x.register_hook(hook)
        return error_of((x * 2).sum().backward)

    return [with_hook(hook) for hook in (lambda g: g[:1], lambda g: g.double(), lambda g: 3)]


def case_gradient_of_intermediates_and_batches(torch):
    x = leaf(torch, [1.0, 2.0])
    first, second = (x * 3).unbind()
    y = torch.stack([first * second, second**2])
    batched = torch.autograd.grad(y, x, torch.eye(2), retain_graph=True, is_grads_batched=True)
    partial = torch.autograd.grad(y.sum(), [second, y], allow_unused=True, retain_graph=True)
    y.sum().backward(inputs=[first])
    return batched, partial, first.grad, x.grad


def case_backward_with_create_graph(torch):
    x = leaf(torch, [1.0, 2.0])
    (x**3).sum().backward(create_graph=True)
    first = x.grad
    x.grad = None
    first.sum().backward()
    return first, x.grad


def case_inference_tensors(torch):
    w = leaf(torch, [1.0, 2.0])
    with torch.inference_mode():
        frozen = torch.ones(2) * w
        frozen += 1
    uses = [lambda: frozen * w, lambda: frozen + w, lambda: frozen.add_(1), frozen.requires_grad_, frozen.clone().zero_]
    return frozen.clone(), frozen.is_inference(), [error_of(use) for use in uses]


def case_views_whose_history_cannot_be_rebuilt(torch):
    x = leaf(torch, nested(2, 2))
    base = x * 1
    row = base.unbind()[0]
    with torch.no_grad():
        silent = base[0]
    before = str(silent), error_of(lambda: row.add_(1)), error_of(lambda: silent.add_(1))
    base.add_(1)
    return before, error_of(lambda: row * 2), error_of(lambda: silent * 2), str(row)


def case_second_order_through_a_write_to_a_transposed_base(torch):
    x = leaf(torch, nested(2, 3))
    base = x.t() * 2
    wide = base[0].expand(2, 2)
    base[:2, 1].exp_()
    (slope,) = torch.autograd.grad((base**2).sum() + (wide**3).sum(), x, create_graph=True)
    probe(torch, slope)
    return slope.detach(), x.grad


def case_overlapping_writes(torch):
    x = torch.arange(4.0)
    writes = [
        lambda: x[1:].add_(x[:-1]),
        lambda: x.__setitem__(slice(1, None), x[:-1]),
        lambda: x.add_(x),
        lambda: x[:2].copy_(x[2:]),
    ]
    return [error_of(write) for write in writes], x


def case_out_and_numpy_keywords(torch):
    x, out, small = wave(torch, 2, 3), torch.empty(0), torch.empty(3, dtype=torch.int64)
    same = torch.add(x, 1, out=out) is out
    refused = [
        lambda: torch.sin(x[0], out=small),
        lambda: torch.sin(leaf(torch, [1.0]), out=out),
        lambda: x.sum(axes=1),
    ]
    return same, out, x.sum(axis=1, keepdims=True), torch.ones(3, out=small), [error_of(call) for call in refused]


def case_copies_and_pickles(torch):
    base = torch.arange(6.0)
    twin, part = copy.deepcopy([base, base[2:].view(2, 2).t()])
    part.zero_()
    x = leaf(torch, [1.0, 2.0])
    x.label = "x"
    x.sum().backward()
    copied, pickled = copy.deepcopy(x), pickle.loads(pickle.dumps([x, x.shape, x.dtype, x.device]))
    return (
        base,
        twin,
        copied,
        copied.grad,
        copied.label,
        pickled,
        pickled[0].label,
        error_of(lambda: copy.deepcopy(x * 2)),
    )


def case_constructors_and_their_errors(torch):
    loop = []
    loop.append(loop)
    good = [
        [np.ones(2), np.zeros(2)],
        [torch.tensor(1.5), 2],
        range(3),
        [[], []],
        [np.float32(1), 2.0],
        ((1, 2), [3, 4]),
    ]
    bad = [
        [[1], 2],
        [1, [2]],
        ["a"],
        None,
        loop,
        [torch.ones(2), torch.ones(2)],
        np.array(["a"]),
        {1: 2},
        "ab",
        [1.0, "a"],
    ]
    legacy = (
        torch.LongTensor([1.5]),
        torch.FloatTensor(np.ones(2)),
        torch.Tensor(2, 3).shape,
        torch.Tensor(),
        torch.ones(1).new([2]),
    )
    kinds = isinstance(legacy[0], torch.LongTensor), isinstance(legacy[0], torch.FloatTensor), legacy[0].type()
    return [torch.tensor(data) for data in good], [error_of(lambda: torch.tensor(data)) for data in bad], legacy, kinds


def case_assert_close_messages(torch):
    def message(*args, **options):
        try:
            torch.testing.assert_close(*args, **options)
        except AssertionError as error:
            return str(error)

    x = torch.tensor([1.0, 2.0, 3.0])
    nan = torch.tensor([float("nan")])
    return [
        message(x, x + 1e-6),
        message(x, x * torch.tensor([1.0, 2.0, 1.5])),
        message({"a": [x[0]]}, {"a": [x[1]]}),
        message(x.long(), x.long() + 1),
        message(x, x.double()),
        message(x, x[:2]),
        message(1.0, 1.5),
        message(x, x + 1, rtol=0, atol=2),
        message(nan, nan) is None,
        message(nan, nan, equal_nan=True),
        error_of(lambda: message(x, 1.0)),
    ]


def case_probes(torch):
    torch.cuda.manual_seed_all(0)
    torch.backends.cudnn.deterministic = False
    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    answers = torch.backends.mps.is_available(), torch.accelerator.is_available(), torch.cuda.device_count()
    with torch.autocast("cpu", enabled=False):
        return (
            answers,
            repr(device),
            repr(torch.device("cuda", 1)),
            torch.ones(1, device=device).to(device, torch.float64),
        )
