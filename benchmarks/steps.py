"""Whole training steps, each written once. A workload takes the engine and returns a step that returns its loss."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

Step = Callable[[], Any]


def descend(torch: Any, parameters: list[Any], loss_of: Step, rate: float) -> Step:
    """Gradient descent by hand, as a first lesson writes it."""

    def step() -> Any:
        loss = loss_of()
        loss.backward()
        with torch.no_grad():
            for parameter in parameters:
                parameter -= rate * parameter.grad
                parameter.grad = None
        return loss

    return step


def optimize(optimizer: Any, loss_of: Step) -> Step:
    def step() -> Any:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return loss

    return step


def scalar_loop(torch: Any) -> Step:
    w, b = torch.tensor(0.1, requires_grad=True), torch.tensor(1.0, requires_grad=True)
    points = torch.randn(20, 2).tolist()
    return descend(torch, [w, b], lambda: sum((w * x + b - y) ** 2 for x, y in points) / len(points), 0.05)


def regression(torch: Any, points: int) -> Step:
    x = torch.linspace(-0.5, 0.5, points)
    y = x + 0.2 * torch.randn(points)
    w, b = torch.tensor(0.1, requires_grad=True), torch.tensor(1.0, requires_grad=True)
    return descend(torch, [w, b], lambda: ((w * x + b - y) ** 2).mean(), 0.08)


def stack_of(torch: Any, widths: list[int], activation: Any) -> Any:
    layers = [layer for pair in zip(widths, widths[1:]) for layer in (torch.nn.Linear(*pair), activation())]
    return torch.nn.Sequential(*layers[:-1])


def classify(torch: Any, model: Any, x: Any, classes: int) -> Step:
    labels, criterion = torch.randint(classes, (len(x),)), torch.nn.CrossEntropyLoss()
    return optimize(torch.optim.Adam(model.parameters(), lr=1e-4), lambda: criterion(model(x), labels))


def mlp(torch: Any, batch: int, widths: list[int]) -> Step:
    return classify(torch, stack_of(torch, widths, torch.nn.ReLU), torch.randn(batch, widths[0]), widths[-1])


def second_derivative(torch: Any) -> Step:
    model, x = stack_of(torch, [1, 20, 20, 1], torch.nn.Tanh), torch.rand(50, 1, requires_grad=True)

    def residual() -> Any:
        u = model(x)
        (slope,) = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)
        (curvature,) = torch.autograd.grad(slope, x, torch.ones_like(slope), create_graph=True)
        return ((curvature + u - 1) ** 2).mean()

    return optimize(torch.optim.Adam(model.parameters()), residual)


def recurrent_cell(torch: Any) -> Step:
    read, carry = torch.nn.Linear(8, 16), torch.nn.Linear(16, 16)
    inputs, target = torch.randn(20, 4, 8), torch.randn(4, 16)

    def unrolled() -> Any:
        hidden = torch.zeros(4, 16)
        for x in inputs:
            hidden = torch.tanh(read(x) + carry(hidden))
        return torch.nn.functional.mse_loss(hidden, target)

    return optimize(torch.optim.SGD([*read.parameters(), *carry.parameters()], lr=0.01), unrolled)


def cnn(torch: Any, batch: int = 64, channels: tuple[int, ...] = (1, 16, 32), side: int = 28) -> Step:
    nn, layers = torch.nn, []
    for before, after in zip(channels, channels[1:]):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]
    features = channels[-1] * (side >> len(channels) - 1) ** 2
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 10))
    return classify(torch, model, torch.randn(batch, channels[0], side, side), 10)


def transformer(torch: Any, batch: int = 16, length: int = 64, width: int = 128) -> Step:
    block = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True)
    x, target = torch.randn(2, batch, length, width)
    return optimize(torch.optim.AdamW(block.parameters()), lambda: torch.nn.functional.mse_loss(block(x), target))


SMALL: dict[str, Callable[[Any], Step]] = {
    "scalar loop": scalar_loop,
    "regression, 100 points": partial(regression, points=100),
    "small MLP with Adam": partial(mlp, batch=32, widths=[16, 32, 32, 4]),
    "second-derivative loss": second_derivative,
    "unrolled recurrent cell": recurrent_cell,
}
LARGE: dict[str, Callable[[Any], Step]] = {
    "regression, a million points": partial(regression, points=1_000_000),
    "medium MLP": partial(mlp, batch=64, widths=[784, 128, 10]),
    "large MLP": partial(mlp, batch=256, widths=[1024, 1024, 1024, 10]),
    "CNN with batch norm": cnn,
    "transformer block": transformer,
}
