"""The small steps outside the torch API: in JAX under `jit`, in HIPS autograd, and two in bare NumPy.

Each takes the numbers that minigrad draws for the same workload, so that its losses can be checked too.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import minigrad
from benchmarks.steps import POINTS, SMALL, Step, batches_like, feeding


def regression_by_hand(parameters: list[Any], x: Any, y: Any) -> tuple[Any, list[Any]]:
    error = parameters[0] * x + parameters[1] - y
    return error @ error / len(x), [2 * (error @ x) / len(x), 2 * error.sum() / len(x)]


def regression_loss(xp: Any, grad: Any, parameters: list[Any], x: Any, y: Any) -> Any:
    return xp.mean((parameters[0] * x + parameters[1] - y) ** 2)


def mlp_forward(xp: Any, parameters: list[Any], x: Any) -> tuple[list[Any], Any]:
    """Each layer's input, and the log-probabilities."""
    inputs = [x]
    for weight, bias in zip(parameters[:-2:2], parameters[1::2]):
        inputs.append(xp.maximum(xp.dot(inputs[-1], weight.T) + bias, 0))
    logits = xp.dot(inputs[-1], parameters[-2].T) + parameters[-1]
    return inputs, logits - xp.log(xp.sum(xp.exp(logits), 1, keepdims=True))


def mlp_loss(xp: Any, grad: Any, parameters: list[Any], x: Any, one_hot: Any) -> Any:
    return -xp.sum(mlp_forward(xp, parameters, x)[1] * one_hot) / len(x)


def mlp_by_hand(parameters: list[Any], x: Any, one_hot: Any) -> tuple[Any, list[Any]]:
    inputs, log_probabilities = mlp_forward(np, parameters, x)
    grad, grads = (np.exp(log_probabilities) - one_hot) / len(x), []
    for layer in reversed(range(len(inputs))):
        grads += [grad.sum(0), grad.T @ inputs[layer]]
        if layer:
            grad = grad @ parameters[2 * layer] * (inputs[layer] > 0)
    return -(log_probabilities * one_hot).sum() / len(x), grads[::-1]


def scalar_loss(xp: Any, grad: Any, parameters: list[Any]) -> Any:
    return sum((parameters[0] * x + parameters[1] - y) ** 2 for x, y in POINTS) / len(POINTS)


def residual_loss(xp: Any, grad: Any, parameters: list[Any], points: Any) -> Any:
    def model(x: Any) -> Any:
        for weight, bias in zip(parameters[:-2:2], parameters[1::2]):
            x = xp.tanh(xp.dot(x, weight.T) + bias)
        return xp.dot(x, parameters[-2].T) + parameters[-1]

    slope = grad(lambda x: xp.sum(model(x)))
    return xp.mean((grad(lambda x: xp.sum(slope(x)))(points) + model(points) - 1) ** 2)


def recurrent_loss(xp: Any, grad: Any, parameters: list[Any], inputs: Any, target: Any) -> Any:
    read, read_bias, carry, carry_bias = parameters
    hidden = xp.zeros_like(target)
    for x in inputs:
        hidden = xp.tanh(xp.dot(x, read.T) + read_bias + xp.dot(hidden, carry.T) + carry_bias)
    return xp.mean((hidden - target) ** 2)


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


PROBLEMS: dict[str, tuple[Any, ...]] = {  # the loss, the update, and the loss with its derivatives by hand
    "scalar loop": (scalar_loss, descent, None),
    "regression, 100 points": (regression_loss, descent, regression_by_hand),
    "small MLP with Adam": (mlp_loss, adam, mlp_by_hand),
    "second-derivative loss": (residual_loss, adam, None),
    "unrolled recurrent cell": (recurrent_loss, descent, None),
}


def available(name: str) -> list[str]:
    """The peers that have this workload, and are installed."""
    peers = ["jax", "autograd", *["numpy"] * bool(PROBLEMS[name][2])] if name in PROBLEMS else []
    return [peer for peer in peers if importlib.util.find_spec(peer)]


def build(peer: str, name: str) -> Step:
    minigrad.manual_seed(0)
    _, tensors, batch = SMALL[name](minigrad)
    loss, update, by_hand = PROBLEMS[name]
    library = importlib.import_module(peer)
    xp = np if peer == "numpy" else importlib.import_module(f"{peer}.numpy")
    value_and_grad = by_hand if peer == "numpy" else library.value_and_grad(partial(loss, xp, library.grad))

    def carried(tensor: Any) -> Any:
        values = tensor if tensor.is_floating_point() else minigrad.eye(len(tensors[-1]))[tensor]  # labels: one-hot
        return xp.array(values.detach().numpy())[()]

    parameters = [*map(carried, tensors)]
    state = (0, *[[xp.zeros_like(each) for each in parameters]] * 2) if update is adam else None

    def advance(parameters: list[Any], state: Any, *batch: Any) -> tuple[Any, ...]:
        value, grads = value_and_grad(parameters, *batch)
        return value, *update(xp, parameters, grads, state)

    run: Callable[..., Any] = library.jit(advance) if peer == "jax" else advance

    def step(*batch: Any) -> Any:
        nonlocal parameters, state
        value, parameters, state = run(parameters, state, *batch)
        return value.block_until_ready() if peer == "jax" else value

    return feeding(step, [tuple(map(carried, each)) for each in batches_like(batch)])
