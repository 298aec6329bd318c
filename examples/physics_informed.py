"""Solve u'' + u = 0 with u(0) = 0 and u'(0) = 1, by training a network on the equation alone. The answer is sin t.

The loss holds the network's second derivative, so each training step differentiates three times.
"""

import torch
from torch import nn

torch.manual_seed(0)

u = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.Adam(u.parameters(), lr=3e-3)
t = torch.linspace(0, torch.pi, 40).unsqueeze(1).requires_grad_()


def derivative(values):
    return torch.autograd.grad(values, t, torch.ones_like(values), create_graph=True)[0]


for step in range(1, 501):
    position = u(t)
    velocity = derivative(position)
    residual = derivative(velocity) + position
    loss = residual.pow(2).mean() + position[0, 0] ** 2 + (velocity[0, 0] - 1) ** 2
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 100 == 0:
        print(f"step {step}  loss {loss.item():.5f}")

with torch.no_grad():
    print(f"largest error {(u(t) - t.sin()).abs().max():.3f}")
