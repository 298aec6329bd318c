"""Fit a small network to a noisy wave."""

import torch
from torch import nn

from minigrad import viz

torch.manual_seed(0)
x = torch.linspace(-3, 3, 80).unsqueeze(1)
y = torch.sin(2 * x) + 0.15 * torch.randn(80, 1)

layers = nn.Linear(1, 24), nn.Tanh(), nn.Linear(24, 1)
model = nn.Sequential(*layers)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
before = model(x)

losses = []
for step in range(1, 401):
    loss = ((model(x) - y) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
    if step % 100 == 0:
        print(f"step {step}  loss {loss:.4f}")

# display() shows a picture from anywhere in a program.
lines = {"before": before, "after": model(x)}
display(viz.plot(lines, dots={"data": y}, x=x, xlabel="x"))
viz.plot({"loss": losses}, xlabel="step", log=True)
