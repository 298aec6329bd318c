"""See the NumPy that a forward and a backward pass come down to."""

import torch

x = torch.tensor([1.0, 2.0, 3.0])
y = torch.tensor([0.2, 0.6, 0.9])
w = torch.tensor(0.5, requires_grad=True)
b = torch.tensor(0.0, requires_grad=True)


def step():
    loss = ((torch.tanh(w * x + b) - y) ** 2).sum()
    return torch.autograd.grad(loss, (w, b))


print(torch.compiler.explain(step)())
print("compiled:", torch.compile(step)())
