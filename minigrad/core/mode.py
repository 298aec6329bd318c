"""The switches that change how ops run: grad mode, anomaly detection and NumPy's floating-point warnings."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from typing import Any

import numpy as np


class GradMode(threading.local):
    recording = True  # no_grad turns this off
    inference = False
    transformed = False  # whether a watcher must see the backward pass, which then computes with tensors


class AnomalyMode:
    """One for the whole process, as in PyTorch."""

    enabled = False
    check_nan = True


mode = GradMode()
anomaly = AnomalyMode()
# Stays empty until a thread enters inference mode. It is far quicker to test than a thread's own variable.
inference_used: set[bool] = set()

# PyTorch gives inf and NaN silently. NumPy keeps its warning settings in a context variable, so running in a copy of
# a silenced context, ``silence().run(function, ...)``, leaves the user's settings alone at a tenth of errstate's cost.
_silenced = contextvars.Context()
_silenced.run(np.seterr, all="ignore")
_silenced.run(np.setbufsize, 1024)  # with its default buffer, NumPy copies even long rows in order to broadcast
silence = _silenced.copy

# The backward pass runs silenced, and notes here the context that it was called from.
caller: contextvars.ContextVar[contextvars.Context] = contextvars.ContextVar("caller")
# For hooks: the nodes that the pass reaches, those that it wants if it has targets, and notes that last as it does.
this_pass: contextvars.ContextVar[tuple[Any, Any, dict[Any, Any]]] = contextvars.ContextVar("this_pass")


def call_user(function: Callable[..., Any], *args: Any) -> Any:
    """Run a user's hook, from inside the backward pass, under the user's own settings."""
    context, current = caller.get(), this_pass.get(((), None, {}))
    if context.get(this_pass) is not current:
        context.run(this_pass.set, current)
    return context.copy().run(function, *args)
