"""A walk through autograd, with its graphs and the mistakes that beginners make."""

import torch
from torch import nn

torch.manual_seed(0)
x = torch.ones(2, 2, requires_grad=True)
y = x + 2
z = y * y * 3
out = z.mean()
print(y, y.grad_fn, type(y.grad_fn), z.grad_fn.next_functions, out.grad_fn.name(), x.grad_fn, x.is_leaf, sep="\n")
node = out.grad_fn
while node.next_functions:
    node = node.next_functions[0][0]
    print(node)
print(node.variable is x, type(node))
y.retain_grad()
handle = z.register_hook(lambda grad: print("hook", grad))
out.backward()
handle.remove()
print(x.grad, y.grad, type(handle))


def attempt(action):
    try:
        action()
    except Exception as error:
        print(f"{type(error).__name__}: {error}")


attempt(out.backward)
attempt(lambda: x.add_(1))
attempt(lambda: x[0].zero_())
attempt(lambda: (x * 2).backward())
attempt(lambda: (x * 2).backward(torch.ones(3)))
attempt(lambda: x.numpy())
attempt(lambda: torch.ones(1).backward())
attempt(lambda: torch.tensor([1, 2], requires_grad=True))
attempt(lambda: torch.arange(3).requires_grad_())
attempt(lambda: setattr(y, "requires_grad", False))
attempt(lambda: y.requires_grad_(False))
attempt(lambda: x.exp().add_(1).sum().backward())
attempt(lambda: torch.autograd.grad(x.sum(), torch.ones(1, requires_grad=True)))
attempt(lambda: torch.autograd.grad(x.sum(), torch.ones(1)))
attempt(lambda: x.resize_(4))
attempt(lambda: torch.ones(2).register_hook(print))
attempt(lambda: nn.Linear(3, 2)(torch.ones(4, 5)))
attempt(lambda: nn.Linear(3, 2)(torch.ones(4, 3).double()))
attempt(lambda: nn.Linear(3, 2)(torch.ones(4, 3).long()))
attempt(lambda: nn.Embedding(3, 2)(torch.tensor([3])))
attempt(lambda: nn.Embedding(3, 2)(torch.tensor([1.0])))
attempt(lambda: nn.Conv2d(3, 2, 3)(torch.ones(1, 1, 5, 5)))
attempt(lambda: nn.Conv2d(3, 2, 3)(torch.ones(5, 5)))
attempt(lambda: nn.CrossEntropyLoss()(torch.ones(2, 3), torch.tensor([0, 3])))
attempt(lambda: nn.CrossEntropyLoss()(torch.ones(2, 3), torch.tensor([0.0, 1.0])))
attempt(lambda: nn.CrossEntropyLoss()(torch.ones(2, 3), torch.tensor([0])))
attempt(lambda: nn.BCELoss()(torch.ones(2, 1), torch.ones(2)))
attempt(lambda: nn.BatchNorm1d(3)(torch.ones(1, 3)))
attempt(lambda: nn.LSTM(3, 2)(torch.ones(4, 1, 5)))
attempt(lambda: torch.optim.SGD([], lr=0.1))
attempt(lambda: nn.Linear(3, 2).missing)
v = torch.randn(3, requires_grad=True)
w = v * 2
while w.data.norm() < 1000:
    w = w * 2
w.backward(torch.tensor([0.1, 1.0, 0.0001]))
print(w, v.grad, v.pow(2).grad_fn._saved_self is v, v.exp().grad_fn._saved_result, v._version)
with torch.no_grad():
    print((v**2).requires_grad, torch.is_grad_enabled())
with torch.inference_mode():
    print((v * 2).is_inference())
functional = torch.autograd.functional
print(functional.jacobian(lambda a, b: 2 * a.exp() + 3 * b, (torch.rand(2), torch.rand(2))))
print(functional.hessian(lambda a: a.pow(3).sum(), torch.rand(2)), functional.vjp(torch.sin, v, torch.ones(3)))
layer = nn.Linear(2, 1)
print(type(layer), type(layer.weight), nn.Module, nn.MSELoss, type(layer.state_dict()), layer.parameters(), sep="\n")
for optimizer in torch.optim.SGD(layer.parameters(), 0.1, momentum=0.9), torch.optim.Adam(layer.parameters()):
    layer(x).sum().backward()
    optimizer.step()
    print(type(optimizer), optimizer, optimizer.state_dict(), optimizer.param_groups, optimizer.defaults, sep="\n")
