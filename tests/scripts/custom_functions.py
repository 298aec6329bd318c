"""Fitting a polynomial to a sine, with hand-written Functions and a hand-written optimizer."""

import math
import random

import torch
from torch.autograd import Function, gradcheck
from torch.autograd.function import once_differentiable
from torch.optim.optimizer import Optimizer, required
from torch.utils.checkpoint import checkpoint

torch.manual_seed(2)
random.seed(2)
device = torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else "cpu"
torch.set_default_device(device)


class Legendre(Function):
    @staticmethod
    def forward(ctx, u):
        ctx.save_for_backward(u)
        return 0.5 * (5 * u**3 - 3 * u)

    @staticmethod
    def backward(ctx, grad):
        (u,) = ctx.saved_tensors
        return grad * 1.5 * (5 * u**2 - 1)


class Affine(Function):
    @staticmethod
    def forward(ctx, data, weight, bias=None):
        ctx.save_for_backward(data, weight, bias)
        result = data.mm(weight.t())
        if bias is not None:
            result += bias.unsqueeze(0).expand_as(result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        data, weight, bias = ctx.saved_variables
        return grad.mm(weight), grad.t().mm(data), grad.sum(0) if ctx.needs_input_grad[2] else None


class SignDescent(Optimizer):
    def __init__(self, params, lr=required):
        super().__init__(params, dict(lr=lr))

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                average = self.state[p].setdefault("average", torch.zeros_like(p, memory_format=torch.preserve_format))
                p.add_(average.lerp_(p.grad, 0.1).sign(), alpha=-group["lr"])


x = torch.linspace(-math.pi, math.pi, 200, device=device, dtype=torch.float)
y = torch.sin(x)
a, b, c, d = (torch.full((), value, requires_grad=True) for value in (0.0, -1.0, 0.1, 0.3))
for t in range(200):
    loss = (a + b * Legendre.apply(c + d * x) - y).pow(2).sum()
    loss.backward()
    with torch.no_grad():
        for p in (a, b, c, d):
            p -= 5e-5 * p.grad
            p.grad = None
    if t % 50 == 49:
        print(t, round(loss.item(), 3))
print(f"y = {a:.4f} + {b.item():.4f} * P3({c:.4f} + {d:.4f} x)", Legendre.apply(d), Legendre.apply(d).grad_fn)
inputs = [torch.randn(*shape, dtype=torch.double, requires_grad=True) for shape in ((3, 4), (2, 4), (2,))]
print(gradcheck(Affine.apply, inputs, eps=1e-6, atol=1e-4))
powers = x.unsqueeze(-1).pow(torch.tensor([1, 2, 3]))
model = torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Flatten(0, 1))
optimizer = SignDescent(model.parameters(), lr=0.01)
for t in range(60):
    loss = torch.nn.MSELoss(reduction="mean")(checkpoint(model, powers, use_reentrant=False), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(optimizer, loss, model[0].weight[:, 0], torch.linalg.lstsq(powers, y[:, None]).solution[0], sep="\n")
