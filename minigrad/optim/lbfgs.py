"""L-BFGS (Nocedal, 1980): Newton's method, with the curvature estimated from the last few moves.

It sees all the parameters as one vector, and one `step` takes several iterations, each calling the closure.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import enable_grad
from minigrad.core.base import count_write, wrap
from minigrad.core.mode import silence
from minigrad.kernels import Array
from minigrad.optim.line_search import Point, strong_wolfe
from minigrad.optim.optimizer import Optimizer, ParamsT, check_settings

Evaluate = Callable[[], Any]


class LBFGS(Optimizer):
    """p -= lr · H g, with H an inverse Hessian estimated from the last `history_size` moves. For full batches."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        settings = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, check_settings(settings))
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")

    @property
    def _params(self) -> list[Tensor]:
        return self.param_groups[0]["params"]

    def step(self, closure: Evaluate) -> Any:  # type: ignore[override]
        """Take up to `max_iter` iterations, and return the first loss. `closure` recomputes the loss and gradients."""
        state = self.state[self._params[0]]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        context = contextvars.copy_context()  # the closure keeps the user's NumPy settings; only our part is silenced

        def evaluate() -> Any:
            state["func_evals"] += 1
            with enable_grad():
                return context.run(closure)

        last_evaluation = state["func_evals"] + self.param_groups[0]["max_eval"]
        is_new, first_loss = "d" not in state, evaluate()
        silence().run(self._iterate, state, evaluate, float(first_loss), last_evaluation)
        if is_new and "al" in state:  # PyTorch's order of keys
            state.update({name: state.pop(name) for name in list(state)[2:-1]})
        return first_loss

    def _iterate(self, state: dict[str, Any], evaluate: Evaluate, loss: float, last_evaluation: int) -> None:
        group, grad = self.param_groups[0], self._gradient()
        lr, tolerance = _plain(group["lr"]), group["tolerance_change"]
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("only 'strong_wolfe' is supported")
        for remaining in reversed(range(group["max_iter"])):
            if abs(grad).max() <= group["tolerance_grad"]:
                return
            state["n_iter"] += 1
            if state["n_iter"] == 1:
                direction, t = -grad, min(1.0, 1 / abs(grad).sum()) * lr
                state.update(d=None, t=None, old_dirs=[], old_stps=[], ro=[], H_diag=1)
            else:
                _remember_move(state, grad, group["history_size"])
                direction, t = _newton_direction(state, grad), lr
            state.update(d=wrap(direction), t=_saved(t), prev_flat_grad=wrap(grad), prev_loss=loss)
            start, scale = Point(0, loss, grad.dot(direction), grad), abs(direction).max()
            if start.slope > -tolerance:
                return
            if group["line_search_fn"]:
                probe = functools.partial(self._probe, evaluate, direction)
                t, loss, _, grad = strong_wolfe(probe, start, t, scale, last_evaluation - state["func_evals"])
                state["t"] = _saved(t)
            self._move(t * direction)
            if remaining and not group["line_search_fn"]:
                loss, grad = float(evaluate()), self._gradient()
            stalled = abs(t * scale) <= tolerance or abs(loss - start.loss) < tolerance
            if stalled or state["func_evals"] >= last_evaluation:
                return

    def _gradient(self) -> Array:
        grads = [np.zeros_like(param._data) if param._grad is None else param._grad._data for param in self._params]
        return np.concatenate(grads, axis=None)

    def _move(self, change: Array) -> None:
        start = 0
        for param in self._params:
            data = param._data
            data += change[start : start + data.size].reshape(data.shape)
            start += data.size
            count_write(param)

    def _probe(self, evaluate: Evaluate, direction: Array, t: Any) -> Point:
        origin = [param._data.copy() for param in self._params]
        self._move(t * direction)
        loss, grad = float(evaluate()), self._gradient()
        for param, values in zip(self._params, origin):
            param._data[...] = values
            count_write(param)
        return Point(t, loss, grad.dot(direction), grad)


def _remember_move(state: dict[str, Any], grad: Array, history_size: int) -> None:
    """Keep the last move s, and the change y that it made in the gradient, if they show positive curvature."""
    s, y = state["d"]._data * _plain(state["t"]), grad - state["prev_flat_grad"]._data
    curvature = y.dot(s)
    if curvature > 1e-10:
        for name, value in (("old_stps", s), ("old_dirs", y), ("ro", 1 / curvature)):
            state[name] = [*state[name], wrap(value)][-history_size:]
        state["H_diag"] = wrap(curvature / y.dot(y))
    state.setdefault("al", [None] * history_size)


def _newton_direction(state: dict[str, Any], grad: Array) -> Array:
    """The two-loop recursion: minus the gradient, times the estimate of the inverse Hessian."""
    history = zip(state["old_stps"], state["old_dirs"], state["ro"])
    moves = [(s._data, y._data, rho._data[()]) for s, y, rho in history]
    direction, alphas = -grad, []
    for s, y, rho in reversed(moves):
        alphas.append(s.dot(direction) * rho)
        direction -= alphas[-1] * y
    alphas.reverse()
    direction *= _plain(state["H_diag"])
    for (s, y, rho), alpha in zip(moves, alphas):
        direction += (alpha - y.dot(direction) * rho) * s
    state["al"][: len(alphas)] = map(wrap, alphas)  # never read again, but part of PyTorch's state
    return direction


# The state holds a 0-d tensor wherever the arithmetic has a NumPy scalar.


def _saved(value: Any) -> Any:
    return wrap(value) if isinstance(value, np.generic) else value


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._data.flat[0]
    return value.item() if isinstance(value, np.generic) else value
