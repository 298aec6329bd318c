import torch

from minigrad import viz

x = torch.tensor(3.0, requires_grad=True)
w = torch.tensor(2.0, requires_grad=True)

# x is used twice, so two gradients
# will meet there and add up.
with viz.recording():
    y = w * x + x**2
graph = viz.draw(y, {"x": x, "w": w})

y.backward()
print("y =", y)
print("dy/dx =", x.grad)  # w + 2x
print("dy/dw =", w.grad)  # x

display(graph)
