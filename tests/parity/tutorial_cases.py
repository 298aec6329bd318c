"""Habits of tutorials beyond those in scripts/: old argument orders, storages, and the tools around a model."""

import copy
import importlib
import pickle
import tempfile

from parity.inputs import error_of


def submodule(torch, name):
    return importlib.import_module(f"{torch.__name__}.{name}")


def message(action):
    try:
        return action()
    except (RuntimeError, IndexError, TypeError) as error:
        return str(error)


def small_net(torch):
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Tanh(), nn.Linear(4, 2))


def case_factor_before_the_operands(torch):
    a, b = torch.tensor([1.0, 2.0], requires_grad=True), torch.tensor([3.0, -4.0], requires_grad=True)
    results = [torch.add(a, 2, b), a.sub(3, b), torch.addcmul(a, 0.5, b, b), a.addcdiv(2, a, b)]
    results += [a.clone().add_(2, b), a.clone().sub_(2, b), a.clone().addcmul_(2, b, b), a.clone().addcdiv_(2, a, b)]
    sum(results).sum().backward()
    return results, a.grad, b.grad, error_of(lambda: a.add(b, b))


def case_storage_is_shared_by_views(torch):
    grid = torch.arange(6.0).view(2, 3)
    storage, raw = grid[1].storage(), grid.t().untyped_storage()
    storage[4] = 9
    return grid, repr(storage), list(storage), repr(raw), raw.nbytes(), raw.data_ptr() == grid.data_ptr()


def case_typename_and_old_attributes(torch):
    node = torch.ones(1, requires_grad=True).exp().grad_fn
    node.metadata["seen"] = 1
    return [torch.typename(each) for each in (torch.ones(1).long(), 3, [])], torch.ones(1).volatile, node.metadata


def case_wording_of_mismatches(torch):
    a, d = torch.ones(2, 2), torch.ones(2, 2).double()
    actions = [
        lambda: a @ d,
        lambda: a @ a.long(),
        lambda: a @ d[0],
        lambda: a[0] @ d[0],
        lambda: a[None] @ d[None],
        lambda: a.mm(a[0]),
        lambda: a[0].mm(a),
        lambda: a[torch.ones(2, 3).bool()],
        lambda: a[:, torch.ones(3).bool()],
        lambda: a.gather(0, torch.tensor([[2]])),
        lambda: a.bool() - 1,
        lambda: torch.nn.Linear(2, 2)(a.numpy()),
        lambda: torch.exp(1),
        lambda: torch.optim.SGD(a, 0.1),
    ]
    return [message(action) for action in actions]


def case_checkpoint_repeats_the_dropout_mask(torch):
    tools, results = submodule(torch, "utils.checkpoint"), []
    for segments in 1, 2:
        net, x = small_net(torch), torch.randn(5, 3, requires_grad=True)
        hidden = tools.checkpoint_sequential(net, segments, x, use_reentrant=True)
        y, _ = tools.checkpoint(lambda h, p: (torch.nn.functional.dropout(h, p), p), hidden, 0.5, use_reentrant=True)
        y.square().sum().backward()
        results += [y.detach(), type(y.grad_fn).__name__, x.grad, net[0].weight.grad, net[1].running_var, torch.rand(1)]
    return results


def case_weight_averaging(torch):
    swa, net = submodule(torch, "optim.swa_utils"), small_net(torch)
    averages = [
        swa.AveragedModel(net),
        swa.AveragedModel(net, multi_avg_fn=swa.get_ema_multi_avg_fn(0.8), use_buffers=True),
        swa.AveragedModel(net, avg_fn=lambda average, new, count: 0.1 * average + 0.9 * new),
    ]
    optimizer, rates = torch.optim.SGD(net.parameters(), 0.1), []
    schedule = swa.SWALR(optimizer, 0.01, anneal_epochs=3)
    for _ in range(5):
        net(torch.randn(5, 3)).square().mean().backward()
        optimizer.step()
        schedule.step()
        rates.append(round(schedule.get_last_lr()[0], 12))
        for average in averages:
            average.update_parameters(net)
    swa.update_bn([(torch.randn(5, 3), None)] * 2, averages[0])
    return rates, [dict(average.state_dict()) for average in averages]


def case_pruning(torch):
    prune, net = submodule(torch, "nn.utils.prune"), small_net(torch)
    prune.random_unstructured(net[0], "weight", 0.25)
    prune.l1_unstructured(net[0], "weight", 2)
    prune.ln_structured(net[4], "weight", 0.5, n=2, dim=1)
    prune.global_unstructured([(net[0], "weight"), (net[4], "bias")], prune.L1Unstructured, amount=0.3)
    net(torch.randn(5, 3)).sum().backward()
    state, original = {name: value.clone() for name, value in net.state_dict().items()}, net[0].weight_orig
    prune.remove(net[0], "weight")
    return state, net[4].weight, original.detach(), net[0].weight is original, prune.is_pruned(net[0])


def case_function_transforms(torch):
    func, net = submodule(torch, "func"), small_net(torch)[::3]
    x, weights = torch.randn(4, 3), {name: value.detach() for name, value in net.named_parameters()}
    per_sample = func.vmap(func.grad(lambda w, row: func.functional_call(net, w, row).sum()), in_dims=(None, 0))
    value, pull_back = func.vjp(torch.mul, x[0], x[1])
    outer = func.grad(lambda row: net(row).sum())(x[0])
    outer.sum().backward()
    return (
        per_sample(weights, x),
        func.grad(func.grad(torch.sin))(x[0, 0]),
        func.grad_and_value(lambda a, b: (a.dot(a), b * 2), (0, 1), has_aux=True)(x[0], x[1]),
        func.jacrev(torch.outer, (0, 1))(x[0], x[1]),
        func.hessian(torch.prod)(x[0]),
        torch.vmap(torch.outer, 1, 2)(x, x),
        value,
        pull_back(x[2]),
        net[0].weight.grad,
    )


def case_more_distributions(torch):
    torch.manual_seed(0)
    D, shapes, results = torch.distributions, torch.tensor([0.4, 1.0, 3.5]), []
    parts = D.Independent(D.Normal(torch.randn(3, 2), 0.5), 1)
    smooth = [D.Gamma(shapes, 2.0), D.Beta(shapes, 2.0), D.Dirichlet(shapes), D.LogNormal(shapes, 0.5)]
    for each in *smooth, D.Poisson(shapes), D.MixtureSameFamily(D.Categorical(shapes), parts):
        draws = each.sample((7,))
        results.append([draws, each.log_prob(draws), each.mean, each.variance])
    return results, [each.entropy() for each in smooth], [repr(each) for each in smooth]


def case_pruning_methods_as_classes(torch):
    prune, net = submodule(torch, "nn.utils.prune"), small_net(torch)

    class EveryOther(prune.BasePruningMethod):
        PRUNING_TYPE = "unstructured"

        def compute_mask(self, t, default_mask):
            return default_mask * (torch.arange(t.numel()).view_as(t) % 2)

    prune.random_structured(net[0], "weight", 1, dim=0)
    prune.ln_structured(net[0], "weight", 0.4, 1, 0)
    EveryOther.apply(net[0], "weight")
    prune.identity(net[0], "bias")
    prune.l1_unstructured(net[4], "weight", 3, importance_scores=torch.rand(2, 4))
    history = [type(method).__name__ for method in next(iter(net[0]._forward_pre_hooks.values()))]
    errors = [
        error_of(lambda: prune.l1_unstructured(torch.nn.Linear(1, 2), "bias", 3)),
        error_of(lambda: prune.remove(net[4], "bias")),
    ]
    return history, errors, dict(net.state_dict()), prune.L1Unstructured(0.5).prune(torch.randn(6))


def case_pruning_mask_of_another_shape_raises(torch):
    submodule(torch, "nn.utils.prune").custom_from_mask(torch.nn.Linear(1, 4), "bias", torch.ones(2, 4))


def case_parametrize(torch):
    parametrize, net = submodule(torch, "nn.utils.parametrize"), small_net(torch)

    class Doubled(torch.nn.Module):
        def forward(self, x):
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    weight, rnn = net[0].weight, torch.nn.GRU(2, 2)
    for module, name in [(net[0], "weight"), (net[0], "weight"), (net[0], "bias"), (rnn, "weight_hh_l0")]:
        parametrize.register_parametrization(module, name, Doubled())
    parametrize.register_parametrization(net[4], "weight", torch.nn.Softplus())
    net[0].bias = torch.ones(4)
    rnn(net(torch.randn(5, 3)))[0].sum().backward()
    with parametrize.cached():
        once = net[0].weight is net[0].weight
    twin, results = copy.deepcopy(net), [repr(net), repr(rnn), once, weight.grad, list(net.state_dict())]
    results += [
        error_of(lambda: setattr(net[4], "weight", torch.ones(2, 4))),
        error_of(lambda: parametrize.register_parametrization(net[1], "weight", torch.nn.Unflatten(0, (2, 2)))),
        error_of(lambda: pickle.dumps(net[4])),
        twin[0].weight.detach(),
    ]
    parametrize.remove_parametrizations(net[0], "weight")
    parametrize.remove_parametrizations(net[0], "bias", leave_parametrized=False)
    return results, repr(net), net[0].weight is weight, dict(net.state_dict()), [p.grad for p in rnn.parameters()]


def case_ready_made_parametrizations(torch):
    ready, nn, results = submodule(torch, "nn.utils.parametrizations"), torch.nn, []
    torch.manual_seed(0)
    layers = [ready.weight_norm(nn.Linear(3, 4)), ready.spectral_norm(nn.Linear(3, 4))]
    for way in (None, "cayley", "matrix_exp", "householder"):
        layers += [ready.orthogonal(nn.Linear(3, size), orthogonal_map=way) for size in (2, 3, 5)]
    for layer in layers:
        optimizer = torch.optim.SGD(layer.parameters(), 0.1)
        layer(torch.randn(2, 3)).sin().sum().backward()
        optimizer.step()
        results += [repr(layer), layer.weight.detach(), {k: v.contiguous() for k, v in layer.state_dict().items()}]
    return results


def case_skip_init_draws_nothing(torch):
    torch.manual_seed(0)
    return repr(torch.nn.utils.skip_init(torch.nn.Linear, 3, 2)), torch.rand(2)


def case_load_with_mmap(torch):
    with tempfile.TemporaryDirectory() as folder:
        torch.save(torch.arange(3), f"{folder}/saved.pt")
        return torch.load(f"{folder}/saved.pt", mmap=True).clone()


def case_forward_mode_and_ensembles(torch):
    func, nets = submodule(torch, "func"), [small_net(torch)[::4] for _ in range(2)]
    x, v = torch.randn(3), torch.randn(3)
    with torch.no_grad():
        nets[1][0].weight.neg_()
    state = func.stack_module_state(nets)
    return (
        func.jvp(lambda a, b: (a.sin() * b, b.sum()), (x, v), (v, x)),
        func.jvp(func.grad(lambda a: a.prod()), (x,), (v,)),
        func.jvp(lambda a: (a * a, a + 1), (x,), (v,), has_aux=True),
        func.grad(lambda a: func.jvp(torch.sin, (a,), (a,))[1].sum())(x),
        func.jacfwd(torch.outer, 1)(x, v).tolist(),
        state,
        func.vmap(lambda *each: func.functional_call(nets[0], each, (x,)))(*state).detach(),
    )


def case_a_bias_gradient_by_hand_is_exact(torch):
    torch.manual_seed(0)
    grad, flat, row = torch.randn(32, 27), torch.zeros(27, requires_grad=True), torch.zeros(1, 27, requires_grad=True)
    (torch.zeros(32, 27) + flat + row).backward(grad)
    return torch.equal(flat.grad, grad.sum(0)), torch.equal(row.grad, grad.sum(0, keepdim=True))


def case_transformed_distributions(torch):
    torch.manual_seed(0)
    D, results = torch.distributions, []
    loc = torch.tensor([0.1, -0.4], requires_grad=True)
    for base, steps in [
        (D.Uniform(torch.zeros(2), 1), [D.SigmoidTransform().inv, D.AffineTransform(loc, -2.0)]),
        (D.Normal(loc, 1), D.TanhTransform(cache_size=1)),
        (D.Normal(0.0, 1.0), D.ComposeTransform([D.AffineTransform(loc, loc.exp()), D.ExpTransform()])),
        (D.Normal(loc, 1), [D.AffineTransform(1.0, 3.0, event_dim=1), D.SigmoidTransform()]),
        (D.MultivariateNormal(loc, torch.eye(2)), [D.ExpTransform()]),
    ]:
        each = D.TransformedDistribution(base, steps)
        density = each.log_prob(each.rsample((3,)))
        results += [each.batch_shape, each.event_shape, density.detach(), torch.autograd.grad(density.sum(), loc)]
        if not each.event_shape:
            results += [each.cdf(each.sample()).detach(), each.icdf(torch.tensor([0.2, 0.7])).detach()]
    return results


def case_gumbel(torch):
    torch.manual_seed(0)
    loc, scale = torch.randn(3, requires_grad=True), torch.rand(3, requires_grad=True)
    noise = torch.distributions.Gumbel(loc, scale)
    x = noise.sample((4,))
    results = [noise.rsample((2,)), noise.log_prob(x), noise.cdf(x), noise.entropy(), noise.mean, noise.stddev]
    return (
        repr(noise),
        [each.detach() for each in results],
        torch.autograd.grad(sum(map(torch.sum, results)), (loc, scale)),
    )


def case_slopes_come_in_the_order_asked_for(torch):
    return torch.gradient(torch.arange(12.0).view(3, 4) ** 2, dim=[1, 0], spacing=[2.0, 3.0])


def case_sampling_outside_an_image_reads_no_pixel(torch):
    image, grid = torch.full((1, 1, 2, 2), torch.inf), torch.full((1, 1, 1, 2), -5.0)
    return torch.nn.functional.grid_sample(image, grid, align_corners=False)


def case_sobol_points(torch):
    torch.manual_seed(0)
    Sobol = submodule(torch, "quasirandom").SobolEngine
    engines = [Sobol(16), Sobol(3, scramble=True), Sobol(16, True, seed=5)]
    return [(each.draw(130), each.fast_forward(5000).draw(3), each.reset().draw_base2(2)) for each in engines]


def case_spatial_transformer(torch):
    torch.manual_seed(0)
    F, results = torch.nn.functional, []
    for size, corners in [((2, 2, 4, 5), False), ((2, 1, 1, 3), True), ((2, 1, 2, 3, 4), True)]:
        image, theta = torch.randn(size), torch.randn(2, len(size) - 2, len(size) - 1, requires_grad=True)
        for padding in ("zeros", "border", "reflection"):
            warped = F.grid_sample(image, F.affine_grid(theta, size, corners), "bilinear", padding, corners)
            results += [warped.detach(), torch.autograd.grad(warped.sin().sum(), theta)]
    return results


def case_functions_with_the_weights_first(torch):
    torch.manual_seed(0)
    table, mean, variance = torch.randn(5, 3, requires_grad=True), torch.zeros(3), torch.ones(3)
    rows = torch.dropout(torch.embedding(table, torch.tensor([0, 4, 4, 2])), 0.3, train=True)
    return torch.batch_norm(rows, table[0], table[1], mean, variance, True, 0.2, 1e-3, False), mean, variance


def case_adaptive_softmax(torch):
    torch.manual_seed(0)
    layer, x = torch.nn.AdaptiveLogSoftmaxWithLoss(16, 12, [3, 7], head_bias=True), torch.randn(5, 16)
    output, loss = layer(x, torch.tensor([0, 11, 4, 2, 7]))
    loss.backward()
    single, wrong = layer(x[0], torch.tensor(1)), error_of(lambda: layer(x[0], torch.tensor(12)))
    grads = [p.grad for p in layer.parameters()]
    return repr(layer), str(output), str(loss), str(single), wrong, grads, layer.log_prob(x).detach(), layer.predict(x)
