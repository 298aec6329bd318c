"""Fit a line to noisy points by gradient descent: first updating by hand, then with an optimizer."""

import numpy as np
import torch

points = np.arange(-0.5, 0.5, 0.01)
noise = np.random.default_rng(0).normal(0, 0.2, len(points))
x = torch.tensor(points, dtype=torch.float32)
y = torch.tensor(points + noise, dtype=torch.float32)
epochs, rate = 300, 0.08


def starting_line():
    return torch.tensor(0.1, requires_grad=True), torch.tensor(1.0, requires_grad=True)


def mean_squared_error(w, b):
    return ((w * x + b - y) ** 2).mean()


w, b = starting_line()
print("loss before:", mean_squared_error(w, b))
for epoch in range(1, epochs + 1):
    loss = mean_squared_error(w, b)
    loss.backward()
    with torch.no_grad():
        w -= rate * w.grad
        b -= rate * b.grad
    w.grad.zero_()
    b.grad.zero_()
    if epoch % 100 == 0:
        print(f"epoch {epoch}: loss {loss.item():.4f}, w {w.item():.4f}, b {b.item():.4f}")
print("loss after: ", mean_squared_error(w, b))

w, b = starting_line()
optimizer = torch.optim.SGD([w, b], lr=rate)
for _ in range(epochs):
    optimizer.zero_grad()
    mean_squared_error(w, b).backward()
    optimizer.step()
print(f"with optim.SGD: w {w.item():.4f}, b {b.item():.4f}")
