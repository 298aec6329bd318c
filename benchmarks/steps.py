"""Whole training steps, each written once. A workload takes the engine, and returns a `Training`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

Step = Callable[[], Any]


class Training(NamedTuple):
    step: Callable[..., Any]  # takes a batch, and returns its loss
    parameters: list[Any]
    batch: tuple[Any, ...]


def batches_like(batch: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """Other batches of the same shapes, so that no call sees the tensors of the one before."""
    return [tuple(each.detach().roll(shift * n, 0) for n, each in enumerate(batch, 1)) for shift in range(4)]


def feeding(step: Callable[..., Any], batches: list[tuple[Any, ...]]) -> Step:
    take = itertools.cycle(batches).__next__
    return lambda: step(*take())


def descend(torch: Any, parameters: list[Any], loss_of: Callable[..., Any], rate: float, *batch: Any) -> Training:
    """Gradient descent by hand, as a first lesson writes it."""

    def step(*batch: Any) -> Any:
        loss = loss_of(*batch)
        loss.backward()
        with torch.no_grad():
            for parameter in parameters:
                parameter -= rate * parameter.grad
                parameter.grad = None
        return loss

    return Training(step, parameters, batch)


def optimize(optimizer: Any, loss_of: Callable[..., Any], *batch: Any) -> Training:
    def step(*batch: Any) -> Any:
        optimizer.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        optimizer.step()
        return loss

    return Training(step, optimizer.param_groups[0]["params"], batch)


POINTS = [(n / 10 - 1, n / 7 - n % 3) for n in range(20)]


def scalar_loop(torch: Any) -> Training:
    w, b = torch.tensor(0.1, requires_grad=True), torch.tensor(1.0, requires_grad=True)
    return descend(torch, [w, b], lambda: sum((w * x + b - y) ** 2 for x, y in POINTS) / len(POINTS), 0.08)


def regression(torch: Any, points: int) -> Training:
    x = torch.linspace(-0.5, 0.5, points)
    y = x + 0.2 * torch.randn(points)
    w, b = torch.tensor(0.1, requires_grad=True), torch.tensor(1.0, requires_grad=True)
    return descend(torch, [w, b], lambda x, y: ((w * x + b - y) ** 2).mean(), 0.08, x, y)


def stack_of(torch: Any, widths: list[int], activation: Any) -> Any:
    layers = [layer for pair in zip(widths, widths[1:]) for layer in (torch.nn.Linear(*pair), activation())]
    return torch.nn.Sequential(*layers[:-1])


def classify(torch: Any, model: Any, x: Any, classes: int) -> Training:
    labels, criterion = torch.randint(classes, (len(x),)), torch.nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    return optimize(optimizer, lambda x, labels: criterion(model(x), labels), x, labels)


def mlp(torch: Any, batch: int, widths: list[int], wrap: Callable[[Any], Any] = lambda model: model) -> Training:
    return classify(torch, wrap(stack_of(torch, widths, torch.nn.ReLU)), torch.randn(batch, widths[0]), widths[-1])


def second_derivative(torch: Any) -> Training:
    model = stack_of(torch, [1, 20, 20, 1], torch.nn.Tanh)

    def residual(points: Any) -> Any:
        x = points.clone().requires_grad_()
        u = model(x)
        (slope,) = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)
        (curvature,) = torch.autograd.grad(slope, x, torch.ones_like(slope), create_graph=True)
        return ((curvature + u - 1) ** 2).mean()

    return optimize(torch.optim.Adam(model.parameters(), lr=1e-4), residual, torch.rand(50, 1))


def recurrent_cell(torch: Any) -> Training:
    read, carry = torch.nn.Linear(8, 16), torch.nn.Linear(16, 16)

    def unrolled(inputs: Any, target: Any) -> Any:
        hidden = torch.zeros(4, 16)
        for x in inputs:
            hidden = torch.tanh(read(x) + carry(hidden))
        return torch.nn.functional.mse_loss(hidden, target)

    optimizer = torch.optim.SGD([*read.parameters(), *carry.parameters()], lr=0.08)
    return optimize(optimizer, unrolled, torch.randn(20, 4, 8), torch.randn(4, 16))


def cnn(torch: Any, batch: int = 64, channels: tuple[int, ...] = (1, 16, 32), side: int = 28) -> Training:
    nn, layers = torch.nn, []
    for before, after in zip(channels, channels[1:]):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]
    features = channels[-1] * (side >> len(channels) - 1) ** 2
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 10))
    return classify(torch, model, torch.randn(batch, channels[0], side, side), 10)


def transformer(torch: Any, batch: int = 16, length: int = 64, width: int = 128) -> Training:
    block = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True)
    optimizer, batch_of_two = torch.optim.AdamW(block.parameters()), torch.randn(2, batch, length, width)
    return optimize(optimizer, lambda x, target: torch.nn.functional.mse_loss(block(x), target), *batch_of_two)


SMALL: dict[str, Callable[..., Training]] = {
    "scalar loop": scalar_loop,
    "regression, 100 points": partial(regression, points=100),
    "small MLP with Adam": partial(mlp, batch=32, widths=[16, 32, 32, 4]),
    "second-derivative loss": second_derivative,
    "unrolled recurrent cell": recurrent_cell,
}
LARGE: dict[str, Callable[..., Training]] = {
    "regression, a million points": partial(regression, points=1_000_000),
    "medium MLP": partial(mlp, batch=64, widths=[784, 128, 10]),
    "large MLP": partial(mlp, batch=256, widths=[1024, 1024, 1024, 10]),
    "CNN with batch norm": cnn,
    "transformer block": transformer,
}
MODULE_ALONE = "small MLP with Adam"  # is also timed with only its module compiled


def build(torch: Any, name: str, compiled: str = "") -> Step:
    """One workload's step, fed with batches. `compiled` is "step" or "module"."""
    torch.manual_seed(0)
    step, _, batch = (SMALL | LARGE)[name](torch, **{"wrap": torch.compile} if compiled == "module" else {})
    return feeding(torch.compile(step) if compiled == "step" else step, batches_like(batch))
