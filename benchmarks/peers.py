"""Two of the small steps outside the torch API: in bare NumPy as the floor, and in JAX and HIPS autograd.

Each takes the numbers that minigrad draws for the same workload, so that its losses can be checked too.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad
from benchmarks.steps import Step, stack_of


def regression_by_hand(parameters: list[Any], x: Any, y: Any) -> tuple[Any, list[Any]]:
    error = parameters[0] * x + parameters[1] - y
    return error @ error / len(x), [2 * (error @ x) / len(x), 2 * error.sum() / len(x)]


def regression_loss(xp: Any, parameters: list[Any], x: Any, y: Any) -> Any:
    return xp.mean((parameters[0] * x + parameters[1] - y) ** 2)


def mlp_forward(xp: Any, parameters: list[Any], x: Any) -> tuple[list[Any], Any]:
    """Each layer's input, and the log-probabilities."""
    inputs = [x]
    for weight, bias in zip(parameters[:-2:2], parameters[1::2]):
        inputs.append(xp.maximum(xp.dot(inputs[-1], weight.T) + bias, 0))
    logits = xp.dot(inputs[-1], parameters[-2].T) + parameters[-1]
    return inputs, logits - xp.log(xp.sum(xp.exp(logits), 1, keepdims=True))


def mlp_loss(xp: Any, parameters: list[Any], x: Any, one_hot: Any) -> Any:
    return -xp.sum(mlp_forward(xp, parameters, x)[1] * one_hot) / len(x)


def mlp_by_hand(parameters: list[Any], x: Any, one_hot: Any) -> tuple[Any, list[Any]]:
    inputs, log_probabilities = mlp_forward(np, parameters, x)
    grad, grads = (np.exp(log_probabilities) - one_hot) / len(x), []
    for layer in reversed(range(len(inputs))):
        grads += [grad.sum(0), grad.T @ inputs[layer]]
        if layer:
            grad = grad @ parameters[2 * layer] * (inputs[layer] > 0)
    return -(log_probabilities * one_hot).sum() / len(x), grads[::-1]


def descent(xp: Any, parameters: list[Any], grads: list[Any], state: Any) -> tuple[list[Any], Any]:
    return [parameter - 0.08 * grad for parameter, grad in zip(parameters, grads)], state


def adam(xp: Any, parameters: list[Any], grads: list[Any], state: Any) -> tuple[list[Any], Any]:
    count = state[0] + 1
    means = [0.9 * mean + 0.1 * grad for mean, grad in zip(state[1], grads)]
    squares = [0.999 * square + 0.001 * grad * grad for square, grad in zip(state[2], grads)]
    rate, correction = 1e-4 / (1 - 0.9**count), 1 - 0.999**count
    moved = [
        p - rate * mean / (xp.sqrt(square / correction) + 1e-8) for p, mean, square in zip(parameters, means, squares)
    ]
    return moved, (count, means, squares)


def _regression() -> tuple[Any, ...]:
    x = minigrad.linspace(-0.5, 0.5, 100)
    data = x.numpy(), (x + 0.2 * minigrad.randn(100)).numpy()
    return regression_by_hand, regression_loss, descent, [np.float32(0.1), np.float32(1)], 0, data


def _mlp() -> tuple[Any, ...]:
    parameters = [p.detach().numpy() for p in stack_of(minigrad, [16, 32, 32, 4], minigrad.nn.ReLU).parameters()]
    data = minigrad.randn(32, 16).numpy(), np.eye(4, dtype=np.float32)[minigrad.randint(4, (32,)).numpy()]
    zeros = [np.zeros_like(parameter) for parameter in parameters]
    return mlp_by_hand, mlp_loss, adam, parameters, (0, zeros, zeros), data


PROBLEMS = {"regression, 100 points": _regression, "small MLP with Adam": _mlp}
PEERS = ("numpy", "jax", "autograd")


def build(peer: str, name: str) -> Step:
    minigrad.manual_seed(0)
    by_hand, loss, update, parameters, state, data = PROBLEMS[name]()
    library = importlib.import_module(peer)
    xp = np if peer == "numpy" else importlib.import_module(f"{peer}.numpy")
    value_and_grad = by_hand if peer == "numpy" else library.value_and_grad(lambda *args: loss(xp, *args))

    def advance(parameters: list[Any], state: Any) -> tuple[Any, ...]:
        value, grads = value_and_grad(parameters, *data)
        return value, *update(xp, parameters, grads, state)

    run: Callable[..., Any] = library.jit(advance) if peer == "jax" else advance

    def step() -> float:
        nonlocal parameters, state
        value, parameters, state = run(parameters, state)
        return float(value)

    return step
