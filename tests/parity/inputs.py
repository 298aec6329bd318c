"""Inputs and probes that the parity cases share."""

import math

import numpy as np

INF, NAN = math.inf, math.nan


def leaf(torch, data):
    return torch.tensor(data, requires_grad=True)


def grads(torch, fn, *data):
    """fn's value at fresh leaves, then the gradient of its sum for each leaf."""
    leaves = [leaf(torch, d) for d in data]
    out = fn(*leaves)
    out.sum().backward()
    return [out] + [x.grad for x in leaves]


def nested(*shape, phase=0.4):
    """Distinct, sign-changing values without a period, as nested lists."""
    k = np.arange(math.prod(shape))
    return np.sin(k * 1.7 + k * k * 0.37 + phase).reshape(shape).tolist()


def wave(torch, *shape, phase=0.4):
    return torch.tensor(nested(*shape, phase=phase))


def probe(torch, out):
    """Backpropagate uneven weights, so that a misplaced gradient cannot cancel out."""
    (out * wave(torch, *out.shape, phase=1.1)).sum().backward()
    return out


def filled(torch, module):
    with torch.no_grad():
        for i, p in enumerate(module.parameters()):
            p.copy_(wave(torch, *p.shape, phase=i + 0.2) * 0.5)
    return module


def param_grads(module):
    return {name: p.grad for name, p in module.named_parameters()}


def error_of(fn):
    """The built-in exception type that fn raises, or 'ok'."""
    kinds = (NotImplementedError, IndexError, TypeError, ValueError, RuntimeError)
    try:
        fn()
    except kinds as error:
        return next(k.__name__ for k in kinds if isinstance(error, k))
    return "ok"


def bowl(torch):
    return torch.tensor([1.5, -2.0, 0.25], dtype=torch.float64, requires_grad=True)


def descend(torch, optimizer, p, steps):
    """The points visited on a float64 loss whose last coordinate has a gradient near Adam's eps."""
    scale = torch.tensor([1.0, 0.3, 1e-8], dtype=torch.float64)
    path = []
    for _ in range(steps):
        optimizer.zero_grad()
        (scale * ((p - 1) ** 2 + p.sin())).sum().backward()
        optimizer.step()
        path.append(p.detach().clone())
    return path


def noise(torch, *shape, low=0.0, high=1.0):
    return torch.from_numpy(np.random.default_rng(5).uniform(low, high, shape).astype("f"))


def ones(torch, *shape):
    return torch.ones(shape, requires_grad=True)
