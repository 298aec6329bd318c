"""Optimizers and schedulers."""

import copy

from parity.inputs import INF, bowl, descend, error_of


def case_sgd_variants(torch):
    """Momentum starts from the first gradient undamped; Nesterov, decay and maximize follow PyTorch."""
    out = []
    for options in [
        {"momentum": 0.9},
        {"momentum": 0.9, "dampening": 0.5},
        {"momentum": 0.8, "nesterov": True},
        {"momentum": 0.5, "weight_decay": 0.1},
        {"maximize": True, "weight_decay": 0.1},
    ]:
        p = bowl(torch)
        out.append(descend(torch, torch.optim.SGD([p], lr=0.1, **options), p, 5))
    return out


def case_adaptive_trajectories(torch):
    """Adam, AdamW and RMSprop agree in defaults, bias correction, eps placement and kind of decay."""
    optim, out = torch.optim, []
    for kind, options in [
        (optim.Adam, {}),
        (optim.Adam, {"lr": 0.1, "weight_decay": 0.1}),
        (optim.AdamW, {"lr": 0.1}),
        (optim.Adam, {"lr": 0.3, "betas": (0.5, 0.6), "amsgrad": True}),
        (optim.RMSprop, {}),
        (optim.RMSprop, {"momentum": 0.5, "centered": True, "alpha": 0.9}),
    ]:
        p = bowl(torch)
        out.append(descend(torch, kind([p], **options), p, 6))
    return out


def case_none_grad_is_skipped_zero_grad_is_not(torch):
    """A None gradient freezes a parameter and its step count; a zero gradient still moves it."""
    out = []
    for set_to_none in (True, False):
        a, b = bowl(torch), bowl(torch)
        optimizer = torch.optim.AdamW([a, b], lr=0.1)
        for step in range(4):
            optimizer.zero_grad(set_to_none=set_to_none)
            (a * b if step in (0, 3) else a * a).sum().backward()
            optimizer.step()
        out.append([a, b, float(optimizer.state[b]["step"])])
    return out


def case_param_groups(torch):
    """Groups override defaults, can be added or edited later, and are validated."""
    SGD, a, b, c = torch.optim.SGD, bowl(torch), bowl(torch), bowl(torch)
    optimizer = SGD([{"params": [a]}, {"params": b, "lr": 0.01, "momentum": 0}], lr=0.1, momentum=0.9)
    optimizer.add_param_group({"params": [c], "weight_decay": 0.5})
    for _ in range(3):
        optimizer.zero_grad()
        (a * b * c).sum().backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.5
    return (
        a,
        b,
        c,
        [g["lr"] for g in optimizer.param_groups],
        error_of(lambda: SGD([], lr=0.1)),
        error_of(lambda: SGD([a * 2], lr=0.1)),
        error_of(lambda: SGD(a, lr=0.1)),
        error_of(lambda: optimizer.add_param_group({"params": [a]})),
    )


def case_schedulers(torch):
    """Each schedule gives the same rate from construction on, also past its nominal end."""
    s, out = torch.optim.lr_scheduler, []
    for make in [
        lambda o: s.StepLR(o, 3, 0.5),
        lambda o: s.MultiStepLR(o, [2, 5]),
        lambda o: s.ExponentialLR(o, 0.8),
        lambda o: s.CosineAnnealingLR(o, 5, eta_min=0.1),
        lambda o: s.LambdaLR(o, lambda t: (t + 1) / 4),
        lambda o: s.LinearLR(o, 0.25, total_iters=4),
    ]:
        optimizer = torch.optim.SGD([bowl(torch)], lr=2.0)
        schedule, rates = make(optimizer), []
        for _ in range(8):
            rates.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            schedule.step()
        out.append([rates, schedule.get_last_lr()])
    return out


def case_clip_grad_norm(torch):
    """Clipping takes a generator, skips None, uses one joint norm and returns it from before the clip."""
    out = []
    for max_norm, norm_type in [(1.0, 2), (100.0, 2), (2.0, INF), (2.0, 1)]:
        a, b, unused = bowl(torch), bowl(torch), bowl(torch)
        (a * a + 3 * b).sum().backward()
        total = torch.nn.utils.clip_grad_norm_((p for p in (a, unused, b)), max_norm, norm_type=norm_type)
        out.append([total, a.grad, b.grad, unused.grad])
    return out


def case_state_dict_resume(torch):
    """A fresh optimizer loaded from a checkpoint continues the same path, with the saved rate."""
    p = bowl(torch)
    first = torch.optim.Adam([p], lr=0.1)
    descend(torch, first, p, 3)
    saved, q = copy.deepcopy(first.state_dict()), p.detach().clone().requires_grad_()
    second = torch.optim.Adam([q], lr=9.0)
    second.load_state_dict(copy.deepcopy(saved))
    return (
        descend(torch, first, p, 3),
        descend(torch, second, q, 3),
        dict(sorted(saved["state"][0].items())),
        saved["param_groups"][0]["params"],
    )


def case_small_parameters_that_share_memory_or_differ_in_type(torch):
    """Small parameters are updated together, which must lose no update and mix no types or step counts."""
    first, single, turned = bowl(torch), bowl(torch).detach().float().requires_grad_(), torch.ones(2, 3).t()
    parameters = [first, first.detach().requires_grad_(), single, turned.requires_grad_()]
    optimizer = torch.optim.Adam(parameters, lr=0.1)
    for step in range(3):
        optimizer.zero_grad()
        sum(((p - 3) ** 2).sum() for p in parameters[: 3 + step % 2]).backward()
        optimizer.step()
    return parameters


def case_state_that_is_edited_or_replaced_between_steps(torch):
    a, b = bowl(torch), bowl(torch)
    optimizer = torch.optim.Adam([a, b], lr=0.1)
    edits = [
        lambda: optimizer.state[b]["exp_avg"].mul_(3),
        lambda: optimizer.state[b].update(exp_avg=torch.ones_like(b)),
        lambda: setattr(optimizer.state[a]["exp_avg_sq"], "data", torch.ones_like(a)),
        lambda: optimizer.state.pop(a),
        lambda: optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict())),
        lambda: None,
    ]
    for edit in edits:
        optimizer.zero_grad()
        (a * b.sin()).sum().backward()
        optimizer.step()
        edit()
    return a, b, [optimizer.state[p]["exp_avg"] for p in (a, b)]
