"""Optimizers and schedules, where PyTorch's own samples do not reach: long runs, resuming, hooks and subclasses."""

import copy
import importlib
import io
import pickle

import numpy as np
import pytest
import torch as pytorch

import minigrad
from reference.testing import assert_same

OPTIMIZERS = {
    "SGD": {"lr": 0.01, "momentum": 0.9, "dampening": 0.2},
    "Adam": {"lr": 0.1, "amsgrad": True, "weight_decay": 0.1},
    "AdamW": {"lr": np.float64(0.1)},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "Adagrad": {"lr": 0.1, "lr_decay": 0.1},
    "Adadelta": {},
    "Adamax": {},
    "ASGD": {"t0": 2, "lambd": 0.1},
    "Rprop": {"lr": 0.2},
    "NAdam": {},
    "RAdam": {"lr": 0.1},
    "LBFGS": {"max_iter": 1, "history_size": 3, "lr": 0.3},
}


def parameter(torch, *shape):
    values = np.cos(np.arange(np.prod(shape, dtype=int), dtype=float)).reshape(shape)
    return torch.nn.Parameter(torch.tensor(values))


def train(optimizer, steps):
    def closure():
        optimizer.zero_grad()
        loss = sum(((p - 0.3) ** 2 + p**4).sum() for group in optimizer.param_groups for p in group["params"])
        loss.backward()
        return loss

    return [optimizer.step(closure).item() for _ in range(steps)]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_large_strided_and_empty_parameters(name):
    def program(torch):
        params = [parameter(torch, 70_001), torch.nn.Parameter(parameter(torch, 200, 200).T), parameter(torch, 0)]
        if name == "LBFGS":
            del params[1]  # PyTorch cannot flatten its gradient
        optimizer = getattr(torch.optim, name)(params, **OPTIMIZERS[name])
        return train(optimizer, 8), params, repr(optimizer)

    assert_same(program)


@pytest.mark.parametrize(("first", "second"), [(pytorch, minigrad), (minigrad, pytorch)])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_resumes_on_the_other_engine(name, first, second):
    settings = {key: float(value) if key == "lr" else value for key, value in OPTIMIZERS[name].items()}
    param, file = parameter(first, 2, 3), io.BytesIO()
    optimizer = getattr(first.optim, name)([("weight", param)], **settings)
    train(optimizer, 4)
    first.save([param, optimizer.state_dict()], file)
    loaded, state = second.load(io.BytesIO(file.getvalue()))
    resumed = getattr(second.optim, name)([loaded])
    resumed.load_state_dict(state)
    assert train(resumed, 4) == pytest.approx(train(optimizer, 4), rel=1e-6)


@pytest.mark.parametrize("start", [(-1.2, 1.0), (3.0, -4.0), (0.0, 9.0), (-7.0, -7.0)])
@pytest.mark.parametrize(("lr", "max_eval"), [(1, None), (1e-3, None), (40, None), (5, 3), (1e-6, 4)])
def test_the_line_search_probes_the_same_points(start, lr, max_eval):
    def program(torch):
        point, visited = torch.tensor(start, dtype=torch.float64, requires_grad=True), []
        optimizer = torch.optim.LBFGS([point], lr, 6, max_eval, history_size=4, line_search_fn="strong_wolfe")

        def closure():
            optimizer.zero_grad()
            x, y = point
            loss = (1 - x) ** 2 + 100 * (y - x**2) ** 2 + 3 * (4 * x).sin()
            loss.backward()
            visited.append(point.tolist())
            return loss

        return optimizer.step(closure), optimizer.step(closure), visited, point, optimizer.state[point]["n_iter"]

    assert_same(program)


def test_a_subclass_with_hooks():
    def program(torch):
        class Sign(torch.optim.Optimizer):
            def __init__(self, params, lr=0.1):
                super().__init__(params, {"lr": lr})

            @torch.no_grad()
            def step(self, closure=None, boost=1):
                with torch.enable_grad():
                    loss = closure()
                for group in self.param_groups:
                    for p in group["params"]:
                        self.state[p]["calls"] = self.state[p].get("calls", 0) + 1
                        p.add_(p.grad.sign(), alpha=-group["lr"] * boost)
                return loss

        optimizer, log = Sign([parameter(torch, 3)]), []
        handle = optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"boost": 2}))
        optimizer.register_step_post_hook(lambda _, args, kwargs: log.append((len(args), kwargs)))
        optimizer.register_state_dict_post_hook(lambda _, saved: log.append("second"))
        optimizer.register_state_dict_post_hook(lambda _, saved: log.append("first"), prepend=True)
        optimizer.register_load_state_dict_pre_hook(lambda _, saved: saved | {"state": {}})
        losses = train(optimizer, 2)
        handle.remove()
        losses += train(optimizer, 2)
        saved = optimizer.state_dict()
        optimizer.load_state_dict(saved)
        return losses, log, saved, len(optimizer.state), repr(optimizer)

    assert_same(program)


def test_copies_are_independent():
    def program(torch):
        optimizer = torch.optim.Adam([parameter(torch, 3)], lr=0.1)
        train(optimizer, 2)
        return [train(each, 2) for each in (copy.deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer)), optimizer)]

    assert_same(program)


def step_between_forward_and_backward(torch):
    p = parameter(torch, 2)
    optimizer, loss = torch.optim.SGD([p]), (p * p).sum()
    loss.backward(retain_graph=True)
    optimizer.step()
    loss.backward()


def state_of_another_shape(torch):
    first, second = (torch.optim.Adam([parameter(torch, size)]) for size in (3, 2))
    train(first, 1)
    second.load_state_dict(first.state_dict())
    train(second, 1)


def sgd(torch):
    groups = [{"params": parameter(torch, 1)}, {"params": parameter(torch, 1), "lr": 0.03}]
    return torch.optim.SGD(groups, lr=0.7, momentum=0.9)


MISTAKES = {
    "step_between": step_between_forward_and_backward,
    "another_shape": state_of_another_shape,
    "another_grouping": lambda t: t.optim.SGD([parameter(t, 1)]).load_state_dict(sgd(t).state_dict()),
    "not_a_leaf": lambda t: t.optim.SGD([parameter(t, 1) * 2]),
    "not_a_tensor": lambda t: t.optim.SGD([1.0]),
    "a_set": lambda t: t.optim.SGD([{"params": {parameter(t, 1)}}]),
    "nesterov_alone": lambda t: t.optim.SGD([parameter(t, 1)], nesterov=True),
    "not_an_optimizer": lambda t: t.optim.lr_scheduler.StepLR(3, 1),
    "resuming_from_nothing": lambda t: t.optim.lr_scheduler.StepLR(sgd(t), 1, last_epoch=3),
    "too_few_functions": lambda t: t.optim.lr_scheduler.LambdaLR(sgd(t), [abs]),
    "cycle_without_length": lambda t: t.optim.lr_scheduler.OneCycleLR(sgd(t), 0.1),
    "cycle_without_momentum": lambda t: t.optim.lr_scheduler.CyclicLR(t.optim.Adagrad([parameter(t, 1)]), 0.1, 1),
    "past_the_cycle": lambda t: follow(t.optim.lr_scheduler.OneCycleLR(sgd(t), 0.1, 5), 6),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name):
    assert_same(MISTAKES[name], raises=True)


def test_differentiable_steps_are_refused():
    with pytest.raises(NotImplementedError, match="differentiable"):
        minigrad.optim.SGD([parameter(minigrad, 1)], differentiable=True)


def warm_up(s, o):
    class WarmUp(s._LRScheduler):
        def get_lr(self):
            return [rate * min(1, self._step_count / 4) for rate in self.base_lrs]

    return WarmUp(o)


SCHEDULES = {
    "step": lambda s, o: s.StepLR(o, 3, 0.3),
    "multi_step": lambda s, o: s.MultiStepLR(o, [0, 2, 5, 5]),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.9),
    "constant": lambda s, o: s.ConstantLR(o),
    "linear": lambda s, o: s.LinearLR(o, 0.1, 0.9, 7),
    "polynomial": lambda s, o: s.PolynomialLR(o, 9, 2.0),
    "lambda": lambda s, o: s.LambdaLR(o, [lambda epoch: 0.9**epoch, lambda epoch: epoch / 7]),
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, lambda epoch: 0.95),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 4, 0.01),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3),
    "longer_restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.001),
    "cyclic": lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 3, 2, mode="triangular2"),
    "cyclic_fading": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 3, mode="exp_range", gamma=0.9, cycle_momentum=False),
    "cyclic_custom": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda cycle: 1 / cycle),
    "one_cycle": lambda s, o: s.OneCycleLR(o, [1.0, 0.1], epochs=4, steps_per_epoch=4),
    "three_phases": lambda s, o: s.OneCycleLR(o, 1.0, 17, anneal_strategy="linear", three_phase=True),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=[0.001, 0]),
    "plateau_max": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 0, 0.5, "abs"),
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o, 0.1, 3), s.ExponentialLR(o, 0.9)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 4), s.CosineAnnealingWarmRestarts(o, 2)], [3, 9]
    ),
    "subclass": warm_up,
}


def follow(schedule, steps):
    rates = []
    for step in range(steps):
        schedule.optimizer.step()
        schedule.step(*[step % 5] * hasattr(schedule, "patience"))
        rates.append((schedule.get_last_lr(), schedule.optimizer.param_groups[0].get("momentum")))
    return rates


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules_to_the_last_digit_and_across_a_resume(name):
    def program(torch):
        first, second = (SCHEDULES[name](torch.optim.lr_scheduler, sgd(torch)) for _ in range(2))
        rates = follow(first, 6)
        second.optimizer.load_state_dict(first.optimizer.state_dict())
        second.load_state_dict(copy.deepcopy(first.state_dict()))
        return [*map(repr, rates + follow(second, 10))], second.state_dict(), second.optimizer.state_dict()

    assert_same(program)


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize("name", list(SCHEDULES)[:11])
def test_jumping_to_an_epoch(name):
    def program(torch):
        schedule = SCHEDULES[name](torch.optim.lr_scheduler, sgd(torch))
        schedule.optimizer.step()
        return [(schedule.step(epoch), schedule.get_last_lr()) for epoch in (5, 0, 2.5, 14, None, 6)]

    assert_same(program)


@pytest.mark.parametrize("name", ["ExponentialLR", "CosineAnnealingLR", "StepLR", "PolynomialLR"])
def test_resuming_by_last_epoch_with_a_tensor_rate(name):
    def program(torch):
        optimizer = torch.optim.Adam([{"params": parameter(torch, 1), "initial_lr": 1.0}], lr=torch.tensor(0.5))
        return follow(getattr(torch.optim.lr_scheduler, name)(optimizer, 6, last_epoch=2), 4)

    assert_same(program)


def test_stepping_the_schedule_first_warns():
    with pytest.warns(UserWarning, match=r"before `optimizer.step\(\)`"):
        minigrad.optim.lr_scheduler.StepLR(sgd(minigrad), 1).step()


def test_hooks_for_every_optimizer_run_around_its_own():
    def program(torch):
        shared, order = importlib.import_module(f"{torch.__name__}.optim.optimizer"), []
        optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)])
        optimizer.register_step_pre_hook(lambda *_: order.append("own before"))
        optimizer.register_step_post_hook(lambda *_: order.append("own after"))
        with (
            shared.register_optimizer_step_pre_hook(lambda *_: order.append("before")),
            shared.register_optimizer_step_post_hook(lambda *_: order.append("after")),
        ):
            optimizer.step()
        optimizer.step()
        return order

    assert_same(program)
