"""The worked examples. Each is written once, as a function of the engine that it calls ``torch``."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_regression

Named = dict[str, Any]
Expression = Callable[[Any], tuple[Any, Named]]  # gives an output, and the leaves behind it by name


def _leaves(torch: Any, **values: Any) -> Named:
    return {name: torch.tensor(value, requires_grad=True) for name, value in values.items()}


def sine(torch: Any) -> tuple[Any, Named]:
    a, b = (leaves := _leaves(torch, a=2.0, b=3.0)).values()
    c = (a + b) * 2
    return torch.sin(c), leaves


def product(torch: Any) -> tuple[Any, Named]:
    a, b = (leaves := _leaves(torch, a=2.0, b=3.0)).values()
    return a * b, leaves


def reflected(torch: Any) -> tuple[Any, Named]:
    """A number on the left of each operator, and a value that is used three times."""
    x = torch.tensor(2.0, requires_grad=True)
    return (5 - x) * (6 / x) + 2**x, {"x": x}


def power(torch: Any) -> tuple[Any, Named]:
    x, y = (leaves := _leaves(torch, x=2.0, y=3.0)).values()
    return x**y, leaves


def squared_error(torch: Any) -> tuple[Any, Named]:
    predicted = torch.tensor([75.0, 85.0, 75.0], requires_grad=True)
    return ((predicted - torch.tensor([80.0, 90.0, 70.0])) ** 2).mean(), {"predicted": predicted}


def layer(torch: Any) -> tuple[Any, Named]:
    weight, bias = (leaves := _leaves(torch, W=[[0.5, -1.0, 0.25], [1.5, 0.75, -0.5]], b=[0.1, -0.2])).values()
    x = torch.linspace(-1, 1, 12).reshape(4, 3)
    return torch.tanh(x @ weight.T + bias).sum(), leaves


def evaluate(expression: Expression, torch: Any) -> Named:
    output, leaves = expression(torch)
    output.backward()
    return {"value": output} | {f"d/d{name}": leaf.grad for name, leaf in leaves.items()}


def derivative(function: Callable[[Any], Any], bound: int, at: float, torch: Any) -> Named:
    """A function and its slope on [-bound, bound). Each y depends on its own x alone, so one backward gives all."""
    x = (torch.arange(-100.0, 100.0) * bound / 100).requires_grad_()
    y = function(x)
    y.sum().backward()
    point = torch.tensor(at, requires_grad=True)
    function(point).backward()
    return {f"slope at {at:g}": point.grad, "x": x, "y": y, "slope": x.grad}


def loss_of(w: Any, b: Any, x: Any, y: Any) -> Any:
    return ((w * x + b - y) ** 2).mean()


def by_differences(w: Any, b: Any, x: Any, y: Any) -> tuple[Any, Any]:
    h = 0.001
    loss = loss_of(w, b, x, y)
    return (loss_of(w + h, b, x, y) - loss) / h, (loss_of(w, b + h, x, y) - loss) / h


def by_formula(w: Any, b: Any, x: Any, y: Any) -> tuple[Any, Any]:
    error = w * x + b - y
    return (2 * error * x).mean(), (2 * error).mean()


def by_autograd(w: Any, b: Any, x: Any, y: Any) -> tuple[Any, Any]:
    loss_of(w, b, x, y).backward()
    return w.grad, b.grad


def by_autograd_per_sample(w: Any, b: Any, x: Any, y: Any) -> tuple[Any, Any]:
    for one_x, one_y in zip(x, y):
        ((w * one_x + b - one_y) ** 2).backward()  # adds to .grad
    return w.grad / len(x), b.grad / len(x)


def descend(torch: Any, slopes: Any, x: Any, y: Any, start: tuple[float, float], epochs: int, rate: float) -> Named:
    """Fit ``y = w x + b`` by gradient descent, keeping the loss and the line of every epoch."""
    w, b = (torch.tensor(value, dtype=x.dtype, requires_grad=True) for value in start)
    history = [[loss_of(w, b, x, y).item(), w.item(), b.item()]]
    for _ in range(epochs):
        slope_w, slope_b = slopes(w, b, x, y)
        with torch.no_grad():
            w -= rate * slope_w
            b -= rate * slope_b
        w.grad = b.grad = None
        history.append([loss_of(w, b, x, y).item(), w.item(), b.item()])
    return {
        "loss before": history[0][0],
        "loss after": loss_of(w, b, x, y),
        "slope": w,
        "intercept": b,
        "history": torch.tensor(history, dtype=x.dtype),
        "x": x,
        "y": y,
    }


def regression_a(slopes: Any, torch: Any) -> Named:
    """In float64: a forward difference would magnify float32's rounding a thousandfold."""
    x = np.arange(-0.5, 0.5, 0.01)
    y = x + np.random.default_rng(0).normal(0, 0.2, len(x))
    return descend(torch, slopes, torch.from_numpy(x), torch.from_numpy(y), (0.1, 1.0), epochs=300, rate=0.08)


def regression_b(torch: Any) -> Named:
    features, targets = make_regression(n_samples=100, n_features=1, noise=0.1, random_state=0)
    # The features are a column: against the (100,) targets they would broadcast to (100, 100).
    x, y = torch.tensor(features, dtype=torch.float32)[:, 0], torch.tensor(targets, dtype=torch.float32)
    return descend(torch, by_autograd, x, y, (0.0, 0.0), epochs=2000, rate=0.001)


def regression_loss(torch: Any) -> tuple[Any, Named]:
    w, b = (leaves := _leaves(torch, w=0.1, b=1.0)).values()
    x = torch.arange(-0.5, 0.5, 0.01)
    return loss_of(w, b, x, x), leaves


# By the name of the picture: its title, and the expression.
EXPRESSIONS: dict[str, tuple[str, Expression]] = {
    "sine": ("sin((a + b) * 2)", sine),
    "product": ("a * b", product),
    "reflected": ("(5 - x) * (6 / x) + 2**x", reflected),
    "power": ("x ** y", power),
    "squared_error": ("mean squared error", squared_error),
    "layer": ("tanh(x @ W.T + b).sum()", layer),
    "regression_loss": ("((w*x + b - y)**2).mean()", regression_loss),
}
DERIVATIVES = {
    "sin x": partial(derivative, lambda x: x.sin(), 5, 0.0),
    "2x^2": partial(derivative, lambda x: 2 * x**2, 25, 3.0),
}
REGRESSIONS: dict[str, Callable[[Any], Named]] = {
    "A: forward differences": partial(regression_a, by_differences),
    "A: formulas": partial(regression_a, by_formula),
    "A: autograd": partial(regression_a, by_autograd),
    "A: autograd per sample": partial(regression_a, by_autograd_per_sample),
    "B: autograd": regression_b,
}
PROGRAMS: dict[str, Callable[[Any], Named]] = {
    **{title: partial(evaluate, expression) for title, expression in EXPRESSIONS.values()},
    **DERIVATIVES,
    **REGRESSIONS,
}
