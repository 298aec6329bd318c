"""What only Pyodide can show: deep graphs are freed without overflowing its stack, and viz draws without Graphviz."""

import gc
import weakref

import minigrad as torch
from minigrad import viz


def add_in_place(total, x):
    total += x * x
    return total


x = torch.ones(2, requires_grad=True)
for grow in add_in_place, torch.mul, lambda total, x: torch.stack(total.unbind()):
    for in_a_cycle in False, True:
        total = x * 1
        first, holder = weakref.ref(total.grad_fn), []
        for _ in range(10_000):
            total = grow(total, x)
        holder += [total, holder if in_a_cycle else None]
        del total, holder
        gc.collect()
        assert first() is None
print("deep graphs: freed")

with viz.recording():
    loss = (x * 2).sum()
assert "x.grad = [2 2]" in viz.draw(loss, {"x": x}).html
print("viz: draws")
